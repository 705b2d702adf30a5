/* The edits of CUDA source and IR. They follow names, so that most candidates compile: a
 * declaration stays while it is used, or its uses get another variable, and it goes with its last
 * use. */
#include <string.h>

#include "harness/inputs/declaration.h"
#include "harness/reduce/outline.h"
#include "harness/reduce/search.h"

/* What becomes of the uses of a variable whose declaration is to go. */
typedef enum {
    USES_KEEP_IT,
    USES_TAKE_FIRST, /* variable of its value */
    USES_TAKE_LAST,
    USES_TAKE_ZERO,
    USES_COUNT,
} Uses;

enum {
    ITEM_STAYS = USES_COUNT,
    NO_ARGUMENT = -1,
};

typedef struct {
    Span items; /* to remove; if there are none, the edit is the splice */
    Uses uses;
    Splice splice;
    int argument; /* that goes with a parameter */
} Edit;

typedef struct {
    ReduceCandidate *base;
    Outline *outline;
    GArray *edits;
    guint zero, semicolon; /* words */
    /* By word. */
    guint *counts;
    bool *is_variable;
    bool *is_entry;
} Pass;

/* The text being edited. */
typedef struct {
    const Pass *pass;
    guint *words;  /* by token */
    guint *counts; /* by word */
} Draft;

static void mark_entries(Pass *pass, GArray *entry_words)
{
    const GPtrArray *entries = pass->base->source->entries;
    for (guint i = 0; i < entries->len; i++) {
        g_autofree char *global = g_strconcat("@", entries->pdata[i], nullptr);
        guint word = outline_word(pass->outline, global, strlen(global));
        g_array_append_val(entry_words, word);
        const char *cursor = entries->pdata[i];
        for (Lexeme lexeme; lexer_next(&cursor, &lexeme); g_array_append_val(entry_words, word))
            word = outline_word(pass->outline, lexeme.start, (size_t)(lexeme.end - lexeme.start));
    }
}

static void pass_open(Pass *pass, const Search *search)
{
    Outline *outline = outline_new(search->best->source->language, candidate_text(search->best));
    const char *zero = outline->language == LANGUAGE_IR ? "zeroinitializer" : "0";
    *pass = (Pass){candidate_ref(search->best), outline, g_array_new(FALSE, FALSE, sizeof(Edit)),
                   .zero = outline_word(outline, zero, strlen(zero)),
                   .semicolon = outline_word(outline, ";", 1)};
    g_autoptr(GArray) entry_words = g_array_new(FALSE, FALSE, sizeof(guint));
    mark_entries(pass, entry_words);
    pass->counts = g_new0(guint, outline->words->len);
    pass->is_variable = g_new0(bool, outline->words->len);
    pass->is_entry = g_new0(bool, outline->words->len);
    for (guint i = 0; i < entry_words->len; i++)
        pass->is_entry[g_array_index(entry_words, guint, i)] = true;
    for (guint i = 0; i < outline->tokens->len; i++) {
        guint word = outline_token(outline, i)->word;
        pass->counts[word]++;
        /* Parameters are no items. */
        pass->is_variable[word] |= outline->language == LANGUAGE_IR &&
                                   *outline_text(outline, i) == '%' &&
                                   outline_is(outline, i + 1, ", )");
    }
    for (guint i = 0; i < outline->items->len; i++) {
        const Item *item = outline_item(outline, i);
        if (item->is_variable && item->name != NO_TOKEN)
            pass->is_variable[outline_token(outline, item->name)->word] = true;
    }
}

static void pass_clear(Pass *pass)
{
    candidate_unref(pass->base);
    outline_free(pass->outline);
    g_array_unref(pass->edits);
    g_free(pass->counts);
    g_free(pass->is_variable);
    g_free(pass->is_entry);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Pass, pass_clear)

/* What is deleted stays deleted. */
static void set_word(Draft *draft, guint index, guint word)
{
    if (draft->words[index] == NO_WORD)
        return;
    draft->counts[draft->words[index]]--;
    draft->counts[word]++;
    draft->words[index] = word;
}

static void replace_span(Draft *draft, Span span, guint word)
{
    for (guint i = span.first; i < span.end; i++)
        set_word(draft, i, i == span.first ? word : NO_WORD);
}

static void make_splice(Draft *draft, const Splice *splice)
{
    replace_span(draft, (Span){splice->span.first, splice->kept.first}, splice->before);
    replace_span(draft, (Span){splice->kept.end, splice->span.end}, splice->after);
}

/* The next use of what the item declares, from `from` on, or NO_TOKEN. */
static guint next_use(const Draft *draft, const Item *item, guint from)
{
    guint word = draft->words[item->name];
    for (guint i = from; draft->counts[word] > 1 && i < item->scope.end; i++) {
        if (draft->words[i] == word && (i < item->span.first || i >= item->span.end))
            return i;
    }
    return NO_TOKEN;
}

static guint choose_substitute(const Draft *draft, const Item *item, Uses uses)
{
    const Outline *outline = draft->pass->outline;
    if (uses == USES_TAKE_ZERO)
        return item->is_variable ? draft->pass->zero : NO_WORD;
    guint found = NO_WORD;
    for (guint i = item->value.first; uses != USES_KEEP_IT && i < item->value.end; i++) {
        if (outline_is(outline, i, "[") && outline->language == LANGUAGE_CUDA)
            i = outline_token(outline, i)->last;
        else if (draft->pass->is_variable[draft->words[i]] &&
                 !outline_is(outline, i + 1, "[ . ->") && !(found && uses == USES_TAKE_FIRST))
            found = draft->words[i];
    }
    return found;
}

/* Gives the item's uses something else, if it can, and says whether none are left. */
static bool release(Draft *draft, const Item *item, Uses uses)
{
    if (item->name == NO_TOKEN)
        return true;
    if (draft->pass->is_entry[draft->words[item->name]])
        return false;
    guint use = next_use(draft, item, item->scope.first);
    guint substitute = use == NO_TOKEN ? NO_WORD : choose_substitute(draft, item, uses);
    for (; substitute && use != NO_TOKEN; use = next_use(draft, item, use + 1))
        set_word(draft, use, substitute);
    return use == NO_TOKEN || item->is_assignment;
}

/* Backwards, so that a use goes before its declaration is looked at. */
static void remove_items(Draft *draft, const uint8_t *fates)
{
    const Pass *pass = draft->pass;
    for (guint i = pass->outline->items->len; i-- > 0;) {
        const Item *item = outline_item(pass->outline, i);
        guint word = item->name == NO_TOKEN ? NO_WORD : draft->words[item->name];
        bool lost_use = word && !item->is_assignment && draft->counts[word] < pass->counts[word];
        if (fates[i] == ITEM_STAYS ? lost_use && release(draft, item, USES_KEEP_IT)
                                   : release(draft, item, fates[i]))
            replace_span(draft, item->span, item->is_body ? pass->semicolon : NO_WORD);
    }
}

/* Marks the outermost items that lie wholly in the range. */
static void mark_items(const Outline *outline, const Edit *edit, uint8_t *fates)
{
    bool is_alone = edit->items.end == edit->items.first + 1;
    for (guint i = edit->items.first; i < edit->items.end;) {
        const Item *item = outline_item(outline, i);
        bool goes = is_alone || (item->next <= edit->items.end && !item->is_return);
        Uses uses = item->is_assignment && !is_alone ? USES_KEEP_IT : edit->uses;
        if (goes)
            fates[i] = (uint8_t)(fates[i] == ITEM_STAYS ? uses : MAX(fates[i], uses));
        i = goes ? item->next : i + 1;
    }
}

static ReduceCandidate *apply(const void *context, const guint *chosen, guint count)
{
    const Pass *pass = context;
    const Outline *outline = pass->outline;
    g_autofree guint *words = g_new(guint, outline->tokens->len + 1);
    g_autofree guint *counts = g_memdup2(pass->counts, outline->words->len * sizeof(guint));
    g_autofree uint8_t *fates =
        memset(g_malloc(outline->items->len + 1), ITEM_STAYS, outline->items->len);
    Draft draft = {pass, words, counts};
    for (guint i = 0; i < outline->tokens->len; i++)
        words[i] = outline_token(outline, i)->word;
    ReduceCandidate *candidate = candidate_derive(pass->base, nullptr);
    for (guint i = 0; i < count; i++) {
        const Edit *edit = &g_array_index(pass->edits, Edit, chosen[i]);
        mark_items(outline, edit, fates);
        make_splice(&draft, &edit->splice);
        if (edit->argument != NO_ARGUMENT)
            g_ptr_array_remove_index(candidate_step(candidate, 0)->args, (guint)edit->argument);
    }
    remove_items(&draft, fates);
    candidate_set_text(candidate, outline_print(outline, words));
    return candidate;
}

static bool sweep(Search *search, const Pass *pass)
{
    return search_sweep(search, pass->edits->len, apply, pass);
}

static bool remove_chunks(Search *search)
{
    bool changed = false;
    for (guint length = 0; length != 1 && !search_is_over(search);) {
        g_auto(Pass) pass;
        pass_open(&pass, search);
        guint count = pass.outline->items->len;
        length = search_chunk_length(search, count, length);
        for (guint end = count; end > 0; end -= MIN(end, length)) {
            /* Boldest first: once it works, the others are no smaller, and cost nothing. */
            for (int uses = length == 1 ? USES_TAKE_ZERO : USES_TAKE_LAST; uses >= 0; uses--)
                g_array_append_vals(
                    pass.edits,
                    &(Edit){{end - MIN(end, length), end}, (Uses)uses, .argument = NO_ARGUMENT}, 1);
        }
        changed |= sweep(search, &pass);
    }
    return changed;
}

static bool make_splices(Search *search, bool of_expressions)
{
    g_auto(Pass) pass;
    pass_open(&pass, search);
    const GArray *splices = of_expressions ? pass.outline->expressions : pass.outline->structures;
    for (guint i = 0; i < splices->len; i++)
        g_array_append_vals(
            pass.edits,
            &(Edit){.splice = g_array_index(splices, Splice, i), .argument = NO_ARGUMENT}, 1);
    return sweep(search, &pass);
}

static guint token_at(const Pass *pass, const Lexeme *lexeme)
{
    size_t offset = (size_t)(lexeme->start - candidate_text(pass->base));
    guint index = 0;
    while (index < pass->outline->tokens->len &&
           outline_token(pass->outline, index)->offset < offset)
        index++;
    return index;
}

/* One that nothing mentions, of the only kernel. */
static bool remove_parameter(Search *search)
{
    g_auto(Pass) pass;
    pass_open(&pass, search);
    g_autoptr(GArray) lexemes = tokens_read(candidate_text(pass.base));
    g_autoptr(GArray) kernels = declaration_find_kernels(tokens_all(lexemes));
    if (kernels->len != 1 || pass.base->trial->workload->steps->len != 1)
        return false;
    g_autoptr(GArray) list = tokens_split(g_array_index(kernels, KernelDeclaration, 0).parameters);
    for (guint i = 0; list->len == candidate_step(pass.base, 0)->args->len && i < list->len; i++) {
        Tokens parameter = g_array_index(list, Tokens, i);
        if (parameter.first == parameter.end)
            continue;
        Span span = {token_at(&pass, parameter.first), token_at(&pass, parameter.end - 1) + 1};
        if (span.end > pass.outline->tokens->len ||
            pass.counts[outline_token(pass.outline, span.end - 1)->word] > 1)
            continue;
        span.end += i + 1 < list->len;
        span.first -= i > 0 && i + 1 == list->len;
        Edit edit = {.splice = {.span = span, .kept = {span.end, span.end}}, .argument = (int)i};
        g_array_append_val(pass.edits, edit);
    }
    return search_choose(search, pass.edits->len, apply, &pass);
}

/* Without its promises, IR has fewer ways to be undefined. */
static void drop_promises(Search *search)
{
    g_autoptr(GRegex) promise =
        g_regex_new(" (?:nsw|nuw|exact|disjoint|nneg|inbounds)(?= )", G_REGEX_RAW, 0, nullptr);
    char *text =
        g_regex_replace_literal(promise, candidate_text(search->best), -1, 0, "", 0, nullptr);
    search_rewrite(search, candidate_derive(search->best, text));
}

void tidy_source(Search *search)
{
    g_auto(Pass) pass;
    pass_open(&pass, search);
    search_rewrite(search, apply(&pass, nullptr, 0));
}

bool shrink_source(Search *search)
{
    bool is_cuda = search->best->source->language == LANGUAGE_CUDA, changed = false;
    if (!is_cuda)
        drop_promises(search);
    tidy_source(search);
    for (bool again = true; again; changed |= again) {
        again = remove_chunks(search);
        again |= make_splices(search, false);
        /* Expressions are many, so they wait until no statement can go. */
        again = again || make_splices(search, true);
    }
    while (is_cuda && remove_parameter(search))
        changed = true;
    return changed;
}
