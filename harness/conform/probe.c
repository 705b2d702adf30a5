/* From rows of the instruction table to probes. Each opcode has a plain probe, and a full one with
 * every optional operand. Varied ones add constants, guards, negations, selectors and wider
 * registers, since those reach other handlers. */
#include "harness/conform/probe.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <string.h>

#include "harness/conform/recipe.h"
#include "harness/conform/script.h"
#include "harness/conform/video_code.h"
#include "reference/emulator/float_op.h"

enum {
    VARIED_PROBES_A_ROW = 48,
    MOST_VARIED_AN_OPCODE = 8,
    LEAST_CELL_BYTES = 16,
    MOVE_CASE_DIVISOR = 16,
};

typedef enum {
    STYLE_PLAIN,
    STYLE_FULL,
    STYLE_VARIED, /* and beyond */
} Style;

typedef struct {
    Probe *probe;
    const Recipe *recipe;
    unsigned style;
    bool rewords; /* for Probe.reworded */
    unsigned operand_count;
    unsigned wide_count; /* of .b128 registers */
    const char *note;    /* what the instruction's text does not show */
    Rng rng;
    GString *before;
    GString *text;
    GString *after;
} Plan;

void probe_append_register(GString *text, ProbeValue value, unsigned number)
{
    static const char *const prefixes[] = {
        [1] = "p", [8] = "c", [16] = "h", [32] = "r", [64] = "d"};
    g_string_append_printf(text, "%%%s%u", prefixes[value.register_bits], number);
}

static bool varies(Plan *plan, unsigned one_in)
{
    return plan->style >= STYLE_VARIED && rng_below(&plan->rng, one_in) == 0;
}

static bool is_mnemonic(const Probe *probe, const char *const *mnemonics)
{
    g_autofree char *mnemonic = g_strndup(probe->opcode, strcspn(probe->opcode, "."));
    return g_strv_contains(mnemonics, mnemonic);
}

static void add_register(Plan *plan, GString *text, ProbeValue value, bool is_result)
{
    Probe *probe = plan->probe;
    probe_append_register(
        text, value, is_result ? PROBE_MOST_SOURCES + probe->result_count : probe->source_count);
    if (is_result)
        probe->results[probe->result_count++] = value;
    else
        probe->sources[probe->source_count++] = value;
}

static ProbeValue value_of(PtxType type, Domain domain)
{
    return (ProbeValue){type, ptx_types[type].bits, domain};
}

static void add_wide_register(Plan *plan, bool is_result)
{
    GString *text = is_result ? plan->after : plan->before;
    g_autofree char *name = g_strdup_printf("%%wide%u", plan->wide_count++);
    g_string_append_printf(plan->before, ".reg .b128 %s; ", name);
    g_string_append_printf(text, "mov.b128 %s%s{", is_result ? "" : name, is_result ? "" : ", ");
    add_register(plan, text, value_of(PTX_B64, DOMAIN_ANY), is_result);
    g_string_append(text, ", ");
    add_register(plan, text, value_of(PTX_B64, DOMAIN_ANY), is_result);
    g_string_append_printf(text, "}%s%s; ", is_result ? ", " : "", is_result ? name : "");
    g_string_append(plan->text, name);
}

static void add_constant(Plan *plan, ProbeValue value)
{
    uint64_t bits = sample_constant(&plan->rng, value);
    unsigned spare = 64 - value.register_bits;
    if (value.type == PTX_F32)
        g_string_append_printf(plan->text, "0f%08" PRIX64, bits);
    else if (value.type == PTX_F64)
        g_string_append_printf(plan->text, "0d%016" PRIX64, bits);
    else if (ptx_types[value.type].is_signed && spare > 0)
        g_string_append_printf(plan->text, "%" PRId64, (int64_t)(bits << spare) >> spare);
    else
        g_string_append_printf(plan->text, "0x%" PRIx64, bits);
}

/* Adding -0 to a conversion's source flushes it as .ftz must, and changes only a NaN's payload. */
static void settle_source(Plan *plan, ProbeValue value, const char *name)
{
    if (value.type == PTX_F32 && strcmp(plan->probe->family, "convert") == 0)
        g_string_append_printf(plan->before, "add.rn%s.f32 %s, %s, 0f80000000; ",
                               strstr(plan->probe->opcode, ".ftz") ? ".ftz" : "", name, name);
}

static void add_constant_in_register(Plan *plan, ProbeValue value)
{
    g_autofree char *name = g_strdup_printf("%%constant%zu", plan->text->len);
    g_string_append_printf(plan->before, ".reg .b%u %s; mov.b%u %s, 0x%" PRIx64 "; ",
                           value.register_bits, name, value.register_bits, name,
                           sample_constant(&plan->rng, value));
    settle_source(plan, value, name);
    g_string_append(plan->text, name);
}

/* The bound on an approximation depends on the operand, and comparing knows only registers. */
static bool may_be_constant(const Probe *probe, ProbeValue value)
{
    if (float_form_approximation(probe->match.form, &(Approximation){}))
        return false;
    bool has_literals =
        (value.type >= PTX_B16 && value.type <= PTX_S64 && value.register_bits > 8) ||
        value.type == PTX_F32 || value.type == PTX_F64;
    return has_literals && value.domain <= DOMAIN_UP_TO_16 &&
           !g_strv_contains((const char *[]){"video", "matrix", nullptr}, probe->family);
}

static ProbeValue choose_value(Plan *plan, unsigned index)
{
    const FormMatch *match = &plan->probe->match;
    const FormOperand *operand = &match->operands[index];
    ProbeValue value = value_of(operand->type, plan->recipe->domains[index]);
    if (operand->steers && operand->type == PTX_U32 && value.domain == DOMAIN_ANY)
        value.domain = DOMAIN_COUNT;
    if (value.domain == DOMAIN_PITCH)
        value.type = match->type[0];
    if (value.domain == DOMAIN_MULTIPLICAND && ptx_types[match->type[index]].is_float &&
        !ptx_types[value.type].is_float)
        value.type = match->type[index];
    /* These may use a register that is wider than the type (PTX ISA 9.4.1). */
    bool is_relaxed =
        is_mnemonic(plan->probe, (const char *[]){"ld", "ldu", "st", "cvt", nullptr}) &&
        !strstr(plan->probe->opcode, ".pack");
    while (is_relaxed && value.type <= PTX_S64 && value.register_bits < 64 && varies(plan, 2))
        value.register_bits *= 2;
    return value;
}

static bool may_be_negated(const Plan *plan, unsigned index)
{
    const Probe *probe = plan->probe;
    if (probe->match.operands[index].type == PTX_PRED)
        return is_mnemonic(probe,
                           (const char *[]){"set", "setp", "vote", "bar", "barrier", nullptr});
    return g_str_has_prefix(probe->opcode, "vmad") && !strstr(probe->opcode, ".po");
}

static void add_scalar(Plan *plan, unsigned index, ProbeValue value)
{
    const FormOperand *operand = &plan->probe->match.operands[index];
    bool is_source = !operand->is_destination;
    if (value.type == PTX_B128) {
        add_wide_register(plan, operand->is_destination);
        return;
    }
    if (operand->is_constant ||
        (is_source && may_be_constant(plan->probe, value) &&
         value.register_bits == ptx_types[value.type].bits && varies(plan, 3))) {
        (plan->rewords && !operand->is_constant ? add_constant_in_register : add_constant)(plan,
                                                                                           value);
        return;
    }
    if (is_source && may_be_negated(plan, index) && varies(plan, 3))
        g_string_append_c(plan->text, value.type == PTX_PRED ? '!' : '-');
    add_register(plan, plan->text, value, operand->is_destination);
    g_autofree char *selector = recipe_selector(plan->probe->opcode, index, plan->operand_count,
                                                plan->style >= STYLE_VARIED ? &plan->rng : nullptr);
    g_string_append(plan->text, selector);
}

static void add_address(Plan *plan)
{
    const char *base = plan->probe->match.space == PTX_GENERIC ? "%generic" : "%home";
    if (plan->probe->home != PTX_PARAM && varies(plan, 2)) {
        g_string_append_printf(plan->before, "sub.u64 %%t, %s, 32; ", base);
        base = "%t+32";
    }
    g_string_append_printf(plan->text, "[%s]", base);
}

static bool is_cache_policy(const Probe *probe, unsigned index)
{
    const FormOperand *operand = &probe->match.operands[index];
    return operand->type == PTX_B64 &&
           (operand->is_optional || strcmp(probe->family, "async") == 0);
}

static bool has_operand(Plan *plan, unsigned index)
{
    if (is_cache_policy(plan->probe, index))
        return strstr(plan->probe->opcode, "cache_hint");
    return !plan->probe->match.operands[index].is_optional || plan->style == STYLE_FULL ||
           varies(plan, 2);
}

static void add_operand(Plan *plan, unsigned index)
{
    const FormOperand *operand = &plan->probe->match.operands[index];
    g_string_append(plan->text, index ? ", " : " ");
    if (is_cache_policy(plan->probe, index)) {
        g_string_append(plan->before, "createpolicy.fractional.L2::evict_last.b64 %u; ");
        g_string_append(plan->text, "%u");
        return;
    }
    if (plan->recipe->texts[index] && operand->type != PTX_PRED) {
        g_string_append(plan->text, plan->recipe->texts[index]);
        return;
    }
    if (operand->shape == SHAPE_ADDRESS) {
        add_address(plan);
        return;
    }
    ProbeValue value = choose_value(plan, index);
    for (unsigned i = 0; i < operand->count; i++) {
        g_string_append(plan->text, i ? ", " : operand->shape == SHAPE_VECTOR ? "{" : "");
        add_scalar(plan, index, value);
    }
    g_string_append(plan->text, operand->shape == SHAPE_VECTOR ? "}" : "");
    if (operand->paired != PTX_NO_TYPE && (plan->style == STYLE_FULL || varies(plan, 2)))
        add_register(plan, g_string_append_c(plan->text, '|'),
                     value_of(operand->paired, DOMAIN_ANY), true);
}

static void place_memory(Plan *plan)
{
    static const PtxSpace windows[] = {PTX_GLOBAL, PTX_SHARED, PTX_LOCAL, PTX_CONST};
    Probe *probe = plan->probe;
    const FormMatch *match = &probe->match;
    bool is_addressed = plan->recipe->any_home || plan->recipe->home;
    for (unsigned i = 0; i < match->operand_count; i++)
        is_addressed |= match->operands[i].shape == SHAPE_ADDRESS;
    if (!is_addressed)
        return;
    bool asks = g_str_has_prefix(probe->opcode, "isspacep");
    bool is_plain_access = is_mnemonic(probe, (const char *[]){"ld", "st", nullptr}) &&
                           strcspn(probe->opcode + 3, ".") + 3 == strlen(probe->opcode);
    bool is_global_only = match->vector > 1 || strstr(probe->opcode, "L2") ||
                          strstr(probe->opcode, ".mmio") || g_str_has_prefix(probe->opcode, "ldu");
    unsigned choices = asks ? 4 : is_plain_access ? 3 : is_global_only ? 1 : 2;
    probe->home = match->space && !asks ? match->space
                  : plan->recipe->home
                      ? plan->recipe->home
                      : windows[(rng_new(1, probe->opcode).state + plan->style) % choices];
    probe->cell_type = match->type[0] ?: PTX_B64;
    probe->cell_bytes = MAX(plan->recipe->cell_bytes, LEAST_CELL_BYTES);
    if (!is_mnemonic(probe, (const char *[]){"atom", "red", nullptr}))
        probe->case_divisor = MOVE_CASE_DIVISOR;
}

/* Hardware keeps a borrow inverted, which shows only when additions and subtractions are mixed. */
static void add_carry(Plan *plan)
{
    unsigned flags = plan->probe->match.form->flags;
    bool mixes = flags & (FORM_READS_CARRY | FORM_WRITES_CARRY) && varies(plan, 4);
    bool borrows = g_str_has_prefix(plan->probe->opcode, "sub") != mixes;
    plan->note = mixes ? "mixed carry" : nullptr;
    if (flags & FORM_READS_CARRY) {
        g_string_append(plan->before, "selp.u32 %w, 1, 0, ");
        add_register(plan, plan->before, value_of(PTX_PRED, DOMAIN_ANY), false);
        g_string_append(plan->before,
                        borrows ? "; sub.cc.u32 %w, 0, %w; " : "; add.cc.u32 %w, %w, 0xffffffff; ");
    }
    if (flags & FORM_WRITES_CARRY) {
        g_string_append(plan->after, borrows ? "subc.u32 " : "addc.u32 ");
        add_register(plan, plan->after, value_of(PTX_U32, DOMAIN_ANY), true);
        g_string_append(plan->after, ", 0, 0; ");
    }
}

static void add_guard(Plan *plan)
{
    const Form *form = plan->probe->match.form;
    bool is_independent = form->kind <= FORM_EFFECT && strcmp(plan->probe->family, "warp") != 0 &&
                          !(form->flags & FORM_WRITES_CARRY) && !plan->recipe->after &&
                          plan->wide_count == 0;
    if (!is_independent || !varies(plan, 6))
        return;
    bool is_negated = varies(plan, 2);
    g_autoptr(GString) guard = g_string_new(is_negated != plan->rewords ? "@!" : "@");
    add_register(plan, guard, value_of(PTX_PRED, DOMAIN_ANY), false);
    g_string_prepend(plan->text, g_string_append(guard, plan->rewords ? " bra skip; " : " ")->str);
    if (plan->rewords)
        g_string_prepend(plan->after, "skip: ");
}

static void reword_instruction(Plan *plan)
{
    for (unsigned i = 0; i < plan->probe->source_count; i++) {
        g_autofree char *name = g_strdup_printf("%%r%u", i);
        settle_source(plan, plan->probe->sources[i], name);
    }
    g_autofree char *code = video_code(plan->text->str);
    if (code)
        g_string_assign(plan->text, code);
}

static char *assemble_body(Plan *plan)
{
    GString *body = g_string_new(nullptr);
    g_string_printf(body, "%s%s%s; %s%s", plan->recipe->before ?: "", plan->before->str,
                    plan->text->str, plan->after->str, plan->recipe->after ?: "");
    g_string_replace(body, "$S", ptx_space_names[plan->probe->home], 0);
    if (strstr(body->str, "%extra")) {
        g_autoptr(GString) extra = g_string_new(nullptr);
        add_register(plan, extra, value_of(PTX_B64, DOMAIN_ANY), true);
        g_string_replace(body, "%extra", extra->str, 0);
    }
    return g_string_free(body, false);
}

static Probe *probe_new(const char *family, const char *opcode, const FormMatch *match,
                        unsigned style, bool rewords)
{
    Probe *probe = g_new(Probe, 1);
    *probe = (Probe){.family = family,
                     .opcode = g_strdup(opcode),
                     .match = *match,
                     .block_threads = PROBE_BLOCK_THREADS,
                     .case_divisor = 1};
    g_autoptr(GString) before = g_string_new(nullptr);
    g_autoptr(GString) text = g_string_new(opcode);
    g_autoptr(GString) after = g_string_new(nullptr);
    Plan plan = {.probe = probe,
                 .recipe = recipe_find(opcode),
                 .style = style,
                 .rewords = rewords,
                 .rng = rng_new(style, opcode),
                 .before = before,
                 .text = text,
                 .after = after};
    while (plan.operand_count < match->operand_count && has_operand(&plan, plan.operand_count))
        plan.operand_count++;
    place_memory(&plan);
    for (unsigned i = 0; i < plan.operand_count; i++)
        add_operand(&plan, i);
    if (rewords)
        reword_instruction(&plan);
    add_carry(&plan);
    add_guard(&plan);
    probe->body = assemble_body(&plan);
    if (probe->home && probe->home != match->space)
        plan.note = ptx_space_names[probe->home];
    if (plan.note)
        g_string_append_printf(text, " (%s)", plan.note);
    probe->name = g_strdup(text->str);
    return probe;
}

static Probe *scripted_probe_new(const char *family, const Script *script, const FormMatch *match)
{
    const ProbeValue word = value_of(PTX_U32, DOMAIN_ANY);
    Probe probe = {
        .family = family,
        .opcode = g_strdup(script->opcode),
        .match = *match,
        .name = g_strdup_printf("%s (%s)", script->opcode, script->name),
        .body = g_strdup_printf(".reg .b32 %%a, %%b, %%x, %%y, %%i, %%j; .reg .pred %%p, %%q; "
                                "mov.b32 %%a, %%r0; mov.b32 %%b, %%r1; mov.b32 %%x, 0; "
                                "mov.b32 %%y, 0; %s mov.b32 %%r%d, %%x; mov.b32 %%r%d, %%y;",
                                script->body, PROBE_MOST_SOURCES, PROBE_MOST_SOURCES + 1),
        .globals = script->globals,
        .block_threads = script->block_threads ?: PROBE_BLOCK_THREADS,
        .case_divisor = 1,
        .source_count = 2,
        .result_count = 2,
        .sources = {word, word},
        .results = {word, word},
    };
    return g_memdup2(&probe, sizeof probe);
}

static void probe_free(void *data)
{
    Probe *probe = data;
    g_free(probe->opcode);
    g_free(probe->name);
    g_free(probe->body);
    g_free(probe->reworded);
    g_free(probe);
}

static void add_rewording(Probe *probe, unsigned style)
{
    Probe *twin = probe_new(probe->family, probe->opcode, &probe->match, style, true);
    if (strcmp(twin->body, probe->body) != 0)
        probe->reworded = g_steal_pointer(&twin->body);
    probe_free(twin);
}

static uint64_t rank_of(const char *opcode)
{
    return rng_new(0, opcode).state;
}

static int compare_ranks(const void *a, const void *b)
{
    uint64_t first = *(const uint64_t *)a, second = *(const uint64_t *)b;
    return (first > second) - (first < second);
}

/* The sample is the spellings of the lowest ranks, which a new modifier disturbs least. */
static uint64_t highest_rank(char **spellings, unsigned count, unsigned most)
{
    if (count <= most)
        return UINT64_MAX;
    g_autofree uint64_t *ranks = g_new(uint64_t, count);
    for (unsigned i = 0; i < count; i++)
        ranks[i] = rank_of(spellings[i]);
    qsort(ranks, count, sizeof *ranks, compare_ranks);
    return ranks[most - 1];
}

static bool is_selected(const ProbeChoice *choice, const char *family, const char *opcode)
{
    for (const char *const *pattern = choice->patterns; *pattern; pattern++) {
        if (strcmp(*pattern, family) == 0 || fnmatch(*pattern, opcode, 0) == 0)
            return true;
    }
    return !*choice->patterns;
}

static bool can_probe(const ProbeChoice *choice, const char *opcode, const FormMatch *match)
{
    const Recipe *recipe = recipe_find(opcode);
    bool is_scripted = strcmp(recipe->pattern, "*") != 0;
    return match->form->min_sm <= choice->sm && !recipe->is_unprobed &&
           (match->form->kind != FORM_CONTROL || is_scripted) &&
           match->vector * ptx_types[match->type[0]].bits <= 8 * LEAST_CELL_BYTES;
}

static unsigned count_styles(const char *family, const char *opcode, unsigned spellings)
{
    unsigned varied = MIN(VARIED_PROBES_A_ROW / spellings, MOST_VARIED_AN_OPCODE);
    varied += rank_of(opcode) % 4 == 0 && varied == 0;
    return STYLE_VARIED + (strcmp(family, "video") == 0 ? MAX(varied, 3) : varied);
}

static GStrv plausible_spellings(const Form *form)
{
    GStrv spellings = form_spellings(form), kept = spellings;
    for (char **next = spellings; *next; next++) {
        char *opcode = g_steal_pointer(next);
        if (recipe_is_plausible(opcode))
            *kept++ = opcode;
        else
            g_free(opcode);
    }
    return spellings;
}

static bool is_in_a_script(char **spellings)
{
    for (char **opcode = spellings; *opcode; opcode++) {
        for (const Script *script = scripts; script->opcode; script++) {
            if (strstr(script->body, *opcode))
                return true;
        }
    }
    return false;
}

/* A script goes with the first row that spells its opcode. False if this row has none. */
static bool add_scripts(const ProbeChoice *choice, const char *family, const Form *form,
                        GPtrArray *probes)
{
    bool is_used = false;
    for (const Script *script = scripts; script->opcode; script++) {
        g_autoptr(GArray) matches = g_array_new(false, false, sizeof(FormMatch));
        form_find(script->opcode, matches);
        const FormMatch *match = &g_array_index(matches, FormMatch, 0);
        is_used |= match->form == form;
        if (match->form == form && form->min_sm <= choice->sm &&
            is_selected(choice, family, script->opcode))
            g_ptr_array_add(probes, scripted_probe_new(family, script, match));
    }
    return is_used;
}

/* False if the row was selected, but has no probe. */
static bool add_row(const ProbeChoice *choice, const char *family, const Form *form,
                    GHashTable *names, GPtrArray *probes)
{
    g_auto(GStrv) spellings = plausible_spellings(form);
    unsigned count = g_strv_length(spellings);
    /* Most spellings of a memory access differ only in hints and in ordering. */
    unsigned most =
        form->kind == FORM_EFFECT ? (choice->most_spellings + 1) / 2 : choice->most_spellings;
    uint64_t highest = highest_rank(spellings, count, most);
    bool selected = false;
    unsigned probed = 0;
    for (char **opcode = spellings; *opcode; opcode++) {
        FormMatch match;
        if (rank_of(*opcode) > highest || !is_selected(choice, family, *opcode))
            continue;
        selected = true;
        if (!form_match(form, *opcode, &match) || !can_probe(choice, *opcode, &match) ||
            probed++ % choice->every != 0)
            continue;
        for (unsigned style = 0; style < count_styles(family, *opcode, count); style++) {
            Probe *probe = probe_new(family, *opcode, &match, style, false);
            if (g_hash_table_contains(names, probe->name)) {
                probe_free(probe);
                continue;
            }
            add_rewording(probe, style);
            g_hash_table_add(names, probe->name);
            g_ptr_array_add(probes, probe);
        }
    }
    return add_scripts(choice, family, form, probes) || probed || !selected ||
           is_in_a_script(spellings);
}

GPtrArray *probes_enumerate(const ProbeChoice *choice, GPtrArray *unprobed)
{
    GPtrArray *probes = g_ptr_array_new_with_free_func(probe_free);
    g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);
    for (const FormFamily *family = form_families; family->name; family++) {
        for (const Form *form = family->forms; form && form->spelling; form++) {
            if (!add_row(choice, family->name, form, names, probes))
                g_ptr_array_add(unprobed, (gpointer)form->spelling);
        }
    }
    return probes;
}
