/* The emulator's side of a probe, and what counts as agreeing with it. */
#include "harness/conform/compare.h"

#include <inttypes.h>
#include <math.h>

#include "reference/emulator/emulator.h"
#include "reference/emulator/float_op.h"

/* Eight bytes of an answer. */
typedef struct {
    PtxType type;
    unsigned case_index;
    unsigned index; /* among the case's results, or within its cell */
    bool is_cell;
} Word;

static Word word_at(const Sample *sample, size_t at)
{
    const Probe *probe = sample->probe;
    size_t results = MAX(probe->result_count, 1), cells = MAX(probe->cell_bytes / 8, 1);
    if (at < results * sample->cases)
        return (Word){probe->results[at % results].type, (unsigned)(at / results),
                      (unsigned)(at % results), false};
    at -= results * sample->cases;
    return (Word){probe->cell_type, (unsigned)(at / cells), (unsigned)(at % cells), true};
}

static FloatFormat stored_format(PtxType type)
{
    return type == PTX_TF32 ? FLOAT_F32 : float_format_of(type);
}

static bool is_choice(const Emulation *emulation, size_t at)
{
    return ((const uint8_t *)g_bytes_get_data(emulation->flags, nullptr))[at] & ELEMENT_CHOICE;
}

static uint64_t without_payloads(PtxType type, uint64_t bits)
{
    FloatFormat format = stored_format(type);
    unsigned width = float_width(format);
    for (unsigned shift = 0; ptx_types[type].is_float && shift < 64; shift += width) {
        if (float_is_nan(format, bits >> shift))
            bits |= low_bits(width) << shift;
    }
    return bits;
}

/* The emulator's value is the true one rounded, so it may be a neighbour of the bound's end. */
static bool is_within_bound(Approximation function, FloatMode mode, uint64_t operand,
                            uint64_t expected, uint64_t found)
{
    if (expected == found)
        return true;
    double ours = float_to_double(mode.format, expected),
           theirs = float_to_double(mode.format, found);
    double bound = approximate_error(function, mode, float_to_double(mode.format, operand), ours);
    if (isinf(bound))
        return true;
    uint64_t size = expected & ~float_sign_bit(mode.format);
    double rounding = size ? (fabs(ours) - float_to_double(mode.format, size - 1)) / 2 : 0;
    return fabs(theirs - ours) <= bound + rounding;
}

static Match match_word(const Sample *sample, Word word, uint64_t expected, uint64_t found)
{
    const Probe *probe = sample->probe;
    expected = without_payloads(word.type, expected);
    found = without_payloads(word.type, found);
    Approximation function;
    if (expected == found)
        return MATCH_BUT_NANS;
    if (!float_form_approximation(probe->match.form, &function))
        return MATCH_NONE;
    const uint64_t *operands = g_bytes_get_data(sample->operands, nullptr);
    uint64_t operand = operands[(size_t)word.case_index * probe_operand_slots(probe)];
    FloatMode mode = {.format = stored_format(word.type), .ftz = strstr(probe->opcode, ".ftz")};
    unsigned width = float_width(mode.format);
    for (unsigned shift = 0; shift < 64; shift += width) {
        if (!is_within_bound(function, mode, operand >> shift & low_bits(width),
                             expected >> shift & low_bits(width), found >> shift & low_bits(width)))
            return MATCH_NONE;
    }
    return MATCH_WITHIN_BOUND;
}

static void describe_word(GString *text, const Sample *sample, Word word)
{
    const Probe *probe = sample->probe;
    const uint64_t *operands = g_bytes_get_data(sample->operands, nullptr);
    const uint64_t *cells = g_bytes_get_data(sample->cells, nullptr);
    g_string_append_printf(text, "    case %u:", word.case_index);
    for (unsigned i = 0; i < probe->source_count; i++) {
        probe_append_register(g_string_append_c(text, ' '), probe->sources[i], i);
        g_string_append_printf(text, "=%" PRIx64,
                               operands[(size_t)word.case_index * probe_operand_slots(probe) + i]);
    }
    if (probe->cell_bytes)
        g_string_append_printf(text, " memory=%" PRIx64,
                               cells[(size_t)word.case_index * probe->cell_bytes / 8 +
                                     (word.is_cell ? word.index : 0)]);
    g_string_append(text, " -> ");
    if (word.is_cell)
        g_string_append_printf(text, "memory+%u", 8 * word.index);
    else
        probe_append_register(text, probe->results[word.index], PROBE_MOST_SOURCES + word.index);
}

Match compare_answer(const Sample *sample, const Emulation *emulation, GBytes *answer,
                     const char *label, unsigned examples, GString *text)
{
    size_t count = g_bytes_get_size(answer) / 8, wrong = 0;
    if (g_bytes_get_size(answer) != g_bytes_get_size(emulation->answer))
        return MATCH_NONE;
    const uint64_t *expected = g_bytes_get_data(emulation->answer, nullptr);
    const uint64_t *found = g_bytes_get_data(answer, nullptr);
    Match worst = MATCH_EXACT;
    for (size_t at = 0; at < count; at++) {
        if (expected[at] == found[at])
            continue;
        Word word = word_at(sample, at);
        Match match = is_choice(emulation, at) ? match_word(sample, word, expected[at], found[at])
                                               : MATCH_NONE;
        worst = MAX(worst, match);
        if (match != MATCH_NONE || wrong++ >= examples || !text)
            continue;
        describe_word(text, sample, word);
        g_string_append_printf(text, " is %" PRIx64 ", but %" PRIx64 " %s\n", expected[at],
                               found[at], label);
    }
    if (text && wrong > examples)
        g_string_append_printf(text, "    and %zu more %s\n", wrong - examples, label);
    return worst;
}

uint32_t compare_digest(const Sample *sample, const Emulation *emulation, GBytes *answer)
{
    size_t size_bytes = g_bytes_get_size(answer);
    g_autofree uint64_t *words = g_memdup2(g_bytes_get_data(answer, nullptr), size_bytes);
    for (size_t at = 0; at < MIN(size_bytes / 8, g_bytes_get_size(emulation->flags)); at++) {
        if (is_choice(emulation, at))
            words[at] = without_payloads(word_at(sample, at).type, words[at]);
    }
    return (uint32_t)hash_data(words, size_bytes).low;
}

static bool fail(Emulation *emulation, Verdict verdict, const char *detail)
{
    emulation->verdict = verdict;
    emulation->detail = g_strdup_printf("    %s\n", detail);
    return false;
}

static bool run_unchecked(Emulation *emulation, const Sample *sample, const EmuProgram *program,
                          const Workload *workload, const char *isa)
{
    g_autoptr(Outcome) outcome =
        emu_run(program, workload, nullptr, &(EmuOptions){.unchecked = true});
    if (outcome->verdict != VERDICT_PASS)
        return fail(emulation, outcome->verdict, outcome->detail);
    g_autoptr(GBytes) answer = kernel_answer(outcome->buffers, 0);
    g_autoptr(GString) text = g_string_new(nullptr);
    g_autofree char *label = g_strdup_printf("without checks on %s", isa);
    if (compare_answer(sample, emulation, answer, label, 1, text) <= MATCH_BUT_NANS)
        return true;
    return fail(emulation, VERDICT_MISMATCH, *text->str ? g_strstrip(text->str) : label);
}

void emulation_init(Emulation *emulation, const Sample *sample, unsigned sm)
{
    *emulation = (Emulation){.verdict = VERDICT_PASS};
    g_autoptr(GString) module = kernel_begin_module(sm);
    kernel_append(module, sample->probe, 0);
    g_autoptr(Workload) workload = workload_new();
    kernel_add_launch(workload, sample, 0);
    g_autoptr(GError) error = nullptr;
    g_autoptr(EmuProgram) program = emu_program_new(module->str, module->len, "probe.ptx", &error);
    if (!program) {
        fail(emulation, VERDICT_COMPILE_ERROR, error->message);
        return;
    }
    g_autoptr(Outcome) outcome = emu_run(program, workload, nullptr, &(EmuOptions){});
    if (outcome->verdict != VERDICT_PASS) {
        fail(emulation, outcome->verdict, outcome->detail);
        return;
    }
    emulation->answer = kernel_answer(outcome->buffers, 0);
    emulation->flags = kernel_answer(outcome->flags, 0);
    for (unsigned isa = 0; isa < emu_isa_count(); isa++) {
        emu_program_use_isa(program, isa);
        if (!run_unchecked(emulation, sample, program, workload, emu_isa_names[isa]))
            return;
    }
}

void emulation_clear(Emulation *emulation)
{
    g_clear_pointer(&emulation->detail, g_free);
    g_clear_pointer(&emulation->answer, g_bytes_unref);
    g_clear_pointer(&emulation->flags, g_bytes_unref);
}
