/* Signatures from LLVM IR text, with typed or opaque pointers. */
#include <string.h>

#include "harness/draft/draft.h"
#include "support/error.h"

#define NAME_PATTERN "(\"[^\"\n]*\"|[-\\w$.]+)"

typedef struct {
    const char *module;
    const char *at;
    unsigned *args_left;
} Cursor;

static const struct {
    const char *name;
    ValueType type;
} scalars[] = {
    {"i1", VALUE_U8},       {"i8", VALUE_I8},     {"i16", VALUE_I16},
    {"i32", VALUE_I32},     {"i64", VALUE_I64},   {"half", VALUE_F16},
    {"bfloat", VALUE_BF16}, {"float", VALUE_F32}, {"double", VALUE_F64},
};

/* The first group in the first match of the pattern `before`, the literal `name` and the pattern
 * `after`; null if there is none. */
static char *search(const char *text, const char *before, const char *name, const char *after)
{
    g_autofree char *literal = g_regex_escape_string(name, -1);
    g_autofree char *pattern = g_strconcat(before, literal, after, nullptr);
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_MULTILINE | G_REGEX_RAW, 0, nullptr);
    g_autoptr(GMatchInfo) match = nullptr;
    return regex && g_regex_match(regex, text, 0, &match) ? g_match_info_fetch(match, 1) : nullptr;
}

static bool accept(Cursor *cursor, const char *text)
{
    cursor->at += strspn(cursor->at, " \t\r\n");
    if (strncmp(cursor->at, text, strlen(text)) != 0)
        return false;
    cursor->at += strlen(text);
    return true;
}

/* A word, or a string with its quotes. */
static char *read_word(Cursor *cursor)
{
    const char *start = cursor->at;
    if (accept(cursor, "\"")) {
        cursor->at += strcspn(cursor->at, "\"");
        accept(cursor, "\"");
    } else {
        cursor->at += strspn(cursor->at, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "-_$.");
    }
    return g_strstrip(g_strndup(start, (size_t)(cursor->at - start)));
}

static void read_type(Cursor *cursor, DraftArg *arg, unsigned depth);

static void read_fields(Cursor *cursor, DraftArg *arg, unsigned depth)
{
    arg->kind = DRAFT_STRUCT;
    while (*cursor->args_left && !accept(cursor, "}")) {
        --*cursor->args_left;
        g_autofree char *name = g_strdup_printf("field%u", arg->fields->len + 1);
        read_type(cursor, draft_add_arg(arg->fields, name), depth + 1);
        if (!accept(cursor, ",") && *cursor->at != '}')
            return;
    }
}

/* After the bracket of "[4 x i32]" or "<4 x i32>". */
static void read_elements(Cursor *cursor, DraftArg *arg, bool is_vector, unsigned depth)
{
    g_autofree char *digits = read_word(cursor);
    guint64 count = g_ascii_strtoull(digits, nullptr, 10);
    accept(cursor, "x");
    read_type(cursor, arg, depth + 1);
    accept(cursor, is_vector ? ">" : "]");
    if (count == 1)
        return;
    if (arg->kind != DRAFT_VALUE || count == 0 || count > DRAFT_ARG_LIMIT / arg->lanes) {
        arg->kind = DRAFT_UNKNOWN;
        return;
    }
    arg->lanes *= (unsigned)count;
    if (is_vector)
        arg->alignment = 1u << g_bit_storage(arg->lanes * value_size(arg->type) - 1);
}

static void make_buffer(DraftArg *arg)
{
    arg->type_is_guess = arg->kind != DRAFT_VALUE || value_size(arg->type) == 1;
    arg->type = arg->kind == DRAFT_VALUE ? arg->type : VALUE_F32;
    arg->kind = DRAFT_BUFFER;
    arg->role = ROLE_INOUT;
}

static void read_type(Cursor *cursor, DraftArg *arg, unsigned depth)
{
    if (depth > DRAFT_DEPTH_LIMIT)
        return;
    if (accept(cursor, "{")) {
        read_fields(cursor, arg, depth);
    } else if (accept(cursor, "[") || accept(cursor, "<")) {
        read_elements(cursor, arg, cursor->at[-1] == '<', depth);
    } else if (accept(cursor, "%")) {
        g_autofree char *name = read_word(cursor);
        g_autofree char *meaning = search(cursor->module, "^%", name, " *= *type (.*)");
        read_type(&(Cursor){cursor->module, meaning ? meaning : "", cursor->args_left}, arg,
                  depth + 1);
    } else {
        g_autofree char *word = read_word(cursor);
        for (size_t i = 0; i < G_N_ELEMENTS(scalars); i++) {
            if (g_str_equal(word, scalars[i].name)) {
                arg->kind = DRAFT_VALUE;
                arg->type = scalars[i].type;
            }
        }
        if (g_str_equal(word, "ptr"))
            make_buffer(arg);
    }
    while (accept(cursor, "addrspace(") || *cursor->at == '*') {
        if (accept(cursor, "*"))
            make_buffer(arg);
        else if (strchr(cursor->at, ')'))
            cursor->at = strchr(cursor->at, ')') + 1;
    }
}

static void replace_type(const Cursor *cursor, DraftArg *arg, const char *type)
{
    g_ptr_array_set_size(arg->fields, 0);
    arg->kind = DRAFT_UNKNOWN;
    arg->lanes = 1;
    arg->type_is_guess = false;
    read_type(&(Cursor){cursor->module, type, cursor->args_left}, arg, 0);
}

/* An opaque pointer's type shows only in its uses. */
static void refine_pointer(const Cursor *cursor, DraftArg *arg, const char *name, const char *body)
{
    g_autofree char *used =
        search(body,
               "(?:getelementptr|load|store)(?: inbounds| nuw| nusw| volatile)* "
               "(<[^>]*>|\\S+?)(?: \\S+)?, ptr(?: addrspace\\(\\d\\))? %",
               name, "(?![-\\w$.])");
    if (used) {
        replace_type(cursor, arg, used);
        make_buffer(arg);
    }
}

static void read_parameter(const Cursor *cursor, const char *text, const char *body,
                           DraftKernel *kernel)
{
    g_autofree char *name = search(text, "\\s%", "", NAME_PATTERN "$");
    DraftArg *arg = draft_add_arg(kernel->args, name);
    const char *by_value = strstr(text, "byval(");
    replace_type(cursor, arg, by_value ? by_value + strlen("byval(") : text);
    if (!by_value && name && g_str_has_prefix(text, "ptr"))
        refine_pointer(cursor, arg, name, body);
    if (strstr(text, " readonly") || strstr(text, " writeonly"))
        arg->role = strstr(text, " readonly") ? ROLE_IN : ROLE_OUT;
    if (arg->kind == DRAFT_BUFFER && strstr(text, " readnone")) {
        arg->kind = DRAFT_NULL;
        arg->type_is_guess = false;
    }
    arg->comment = g_strdup(text);
}

static void read_required_block(const char *module, const char *definition, DraftKernel *kernel)
{
    g_autofree char *group = search(definition, "\\A[^\n]* #", "", "(\\d+)");
    g_autofree char *list =
        group ? search(module, "^attributes #", group, " = .*\"nvvm.reqntid\"=\"([\\d,]+)")
              : nullptr;
    g_auto(GStrv) extents = g_strsplit(list ? list : "", ",", 3);
    for (unsigned axis = 0; extents[axis]; axis++)
        kernel->block[axis] = (uint32_t)g_ascii_strtoull(extents[axis], nullptr, 10);
}

/* `cursor` is after the parenthesis that opens the parameters. */
static void describe_kernel(const Cursor *cursor, DraftKernel *kernel)
{
    const char *end = strstr(cursor->at, "\n}");
    g_autofree char *body =
        g_strndup(cursor->at, end ? (size_t)(end - cursor->at) : strlen(cursor->at));
    int depth = 0;
    for (const char *start = body, *at = body; *at && depth >= 0; at++) {
        depth += (strchr("([{<", *at) != nullptr) - (strchr(")]}>", *at) != nullptr);
        if ((depth >= 0 && (depth > 0 || *at != ',')) || kernel->args->len == DRAFT_ARG_LIMIT)
            continue;
        g_autofree char *text = g_strstrip(g_strndup(start, (size_t)(at - start)));
        if (*text)
            read_parameter(cursor, text, body, kernel);
        start = at + 1;
    }
    read_required_block(cursor->module, body, kernel);
    kernel->has_rows = strstr(body, "sreg.tid.y") != nullptr;
    kernel->has_dynamic_shared = strstr(cursor->module, "addrspace(3) global [0 x") != nullptr;
}

/* The names that !nvvm.annotations marks as kernels. */
static GHashTable *annotated_kernels(const char *module)
{
    GHashTable *names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr);
    g_autoptr(GRegex) regex =
        g_regex_new("@" NAME_PATTERN ",[^@}]*!\"kernel\"", G_REGEX_RAW, 0, nullptr);
    g_autoptr(GMatchInfo) match = nullptr;
    for (g_regex_match(regex, module, 0, &match); g_match_info_matches(match);
         g_match_info_next(match, nullptr))
        g_hash_table_add(names, g_match_info_fetch(match, 1));
    return names;
}

bool draft_read_ir(const Source *source, const char *wanted, GPtrArray *kernels, GError **error)
{
    const char *module = g_bytes_get_data(source->text, nullptr);
    if (strncmp(module, "BC\xc0\xde", 4) == 0)
        return error_set(error, DK_ERROR_INPUT,
                         "%s is bitcode: run this on the text that llvm-dis gives", source->path);
    g_autoptr(GHashTable) annotated = annotated_kernels(module);
    g_autoptr(GRegex) regex = g_regex_new("^[ \t]*define ([^@\n]*)@" NAME_PATTERN "\\(",
                                          G_REGEX_MULTILINE | G_REGEX_RAW, 0, nullptr);
    g_autoptr(GMatchInfo) match = nullptr;
    for (g_regex_match(regex, module, 0, &match); g_match_info_matches(match);
         g_match_info_next(match, nullptr)) {
        g_autofree char *head = g_match_info_fetch(match, 1), *name = g_match_info_fetch(match, 2);
        if (!strstr(head, "ptx_kernel") && !g_hash_table_contains(annotated, name))
            continue;
        DraftKernel *kernel = draft_add_kernel(kernels, g_strstrip(g_strdelimit(name, "\"", ' ')));
        int end = 0;
        unsigned args_left = DRAFT_ARG_LIMIT;
        g_match_info_fetch_pos(match, 0, nullptr, &end);
        if (draft_is_wanted(kernels, wanted))
            describe_kernel(&(Cursor){module, module + end, &args_left}, kernel);
    }
    return true;
}
