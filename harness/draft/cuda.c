/* Signatures from CUDA source and the user's headers. Types are followed through typedef, using,
 * #define, structs and template parameters by name alone: where scopes give a name several
 * meanings, the first is taken. */
#include <string.h>

#include "harness/draft/draft.h"
#include "harness/draft/macros.h"
#include "harness/inputs/declaration.h"
#include "harness/manifest/expression.h"
#include "support/error.h"

constexpr unsigned BLOCK_THREAD_LIMIT = 1024;

typedef struct {
    Tokens template_parameters;
    Tokens body;
} Struct;

typedef struct {
    GHashTable *aliases; /* a name to the text of its type or value */
    GHashTable *structs; /* a name to its Struct */
    unsigned args_left;
} Names;

static void add_alias(GHashTable *aliases, const char *name, const char *meaning)
{
    if (!g_hash_table_contains(aliases, name))
        g_hash_table_insert(aliases, g_strdup(name), g_strdup(meaning));
}

static const Lexeme *statement_end(const Lexeme *at, const Lexeme *end)
{
    while (at < end && !lexeme_is(at, ";"))
        at = tokens_skip(at, end);
    return at;
}

/* `at` is struct or class, and `template` the latest list of template parameters. */
static void note_struct(Names *names, const Lexeme *at, Tokens template, Tokens text)
{
    const Lexeme *open = at + 1;
    while (open < text.end && (open->kind == LEXEME_WORD || lexeme_is(open, "(")))
        open = tokens_skip(open, text.end);
    if (open == text.end || !lexeme_is(open, "{"))
        return;
    const Lexeme *after = tokens_skip(open, text.end);
    Struct found = {.body = {open + 1, MAX(after - 1, open + 1)}};
    if (template.end && template.end + 1 == at)
        found.template_parameters = template;
    bool is_typedef = at > text.first && lexeme_is(at - 1, "typedef") && after < text.end;
    if (open > at + 1)
        g_hash_table_insert(names->structs, lexeme_text(open - 1), g_memdup2(&found, sizeof found));
    if (is_typedef)
        g_hash_table_insert(names->structs, lexeme_text(after), g_memdup2(&found, sizeof found));
}

/* `at` is enum. Its type is the one after the colon, or int. */
static void note_enum(Names *names, const Lexeme *at, Tokens text)
{
    const Lexeme *name = at + 1 + (lexeme_is(at + 1, "class") || lexeme_is(at + 1, "struct"));
    const Lexeme *colon = name + (name->kind == LEXEME_WORD), *open = colon;
    while (open < text.end && !lexeme_is(open, "{") && !lexeme_is(open, ";") &&
           lexeme_is(colon, ":"))
        open++;
    g_autofree char *type = open > colon ? tokens_text((Tokens){colon + 1, open}) : g_strdup("int");
    if (open == text.end || !lexeme_is(open, "{"))
        return;
    if (colon > name)
        g_hash_table_insert(names->aliases, lexeme_text(name), g_strdup(type));
    if (at > text.first && lexeme_is(at - 1, "typedef"))
        g_hash_table_insert(names->aliases, lexeme_text(statement_end(open, text.end) - 1),
                            g_strdup(type));
}

static void note_names(Names *names, Tokens text)
{
    Tokens template = {};
    for (const Lexeme *at = text.first; at + 3 < text.end; at++) {
        Tokens meaning = {};
        const Lexeme *name = nullptr;
        if (lexeme_is(at, "template") && lexeme_is(at + 1, "<")) {
            template = (Tokens){at + 2, MAX(tokens_skip(at + 1, text.end) - 1, at + 2)};
        } else if (lexeme_is(at, "struct") || lexeme_is(at, "class")) {
            note_struct(names, at, template, text);
        } else if (lexeme_is(at, "typedef")) {
            name = statement_end(at, text.end) - 1;
            meaning = (Tokens){at + 1, name};
        } else if (lexeme_is(at, "using") && lexeme_is(at + 2, "=")) {
            name = at + 1;
            meaning = (Tokens){at + 3, statement_end(at, text.end)};
        } else if ((lexeme_is(at, "const") || lexeme_is(at, "constexpr")) &&
                   lexeme_is(at + 3, "=")) {
            name = at + 2;
            meaning = (Tokens){at + 4, statement_end(at, text.end)};
        } else if (lexeme_is(at, "enum")) {
            note_enum(names, at, text);
        }
        g_autofree char *word = name ? lexeme_text(name) : nullptr;
        g_autofree char *type = name ? tokens_text(meaning) : nullptr;
        if (name)
            add_alias(names->aliases, word, type);
    }
}

/* A constant from 1 to DRAFT_ARG_LIMIT; else 0. */
static unsigned evaluate(const Names *names, Tokens expression)
{
    g_autoptr(GHashTable) scope = scope_new();
    g_autofree char *text = macros_expand(names->aliases, expression);
    Number value = 0;
    bool is_plain = expression_integer(text, scope, &value, nullptr);
    return is_plain && value >= 1 && value <= DRAFT_ARG_LIMIT ? (unsigned)value : 0;
}

/* The number of elements in "[2][N]"; 0 if that is not plain. */
static unsigned count_elements(const Names *names, Tokens extents)
{
    unsigned product = 1;
    for (const Lexeme *at = extents.first, *next; at + 2 < extents.end; at = next) {
        next = tokens_skip(at, extents.end);
        product *= evaluate(names, (Tokens){at + 1, next - 1});
        if (product > DRAFT_ARG_LIMIT)
            return 0;
    }
    return product;
}

static bool describe(Names *names, const Declaration *declaration, DraftArg *arg, unsigned depth);

static bool is_data_member(Tokens statement)
{
    static const char *const others[] = {"(", "static", "typedef", "using", "friend", "template"};
    for (const Lexeme *at = statement.first; at < statement.end && !lexeme_is(at, "="); at++) {
        for (size_t i = 0; i < G_N_ELEMENTS(others); i++) {
            if (lexeme_is(at, others[i]))
                return false;
        }
    }
    return statement.end > statement.first + 1;
}

/* One declarator of a statement, as a declaration of its own. */
static char *member_text(const GArray *parts, guint index, const Declaration *first)
{
    g_autofree char *part = tokens_text(g_array_index(parts, Tokens, index));
    return index ? g_strconcat(first->is_const ? "const " : "", first->type, " ", part, nullptr)
                 : g_steal_pointer(&part);
}

/* `statement` is like "float x, *y, z[3]". */
static void add_members(Names *names, Tokens statement, DraftArg *owner, unsigned depth)
{
    g_autoptr(GArray) parts = tokens_split(statement);
    g_auto(Declaration) first = declaration_read(g_array_index(parts, Tokens, 0));
    for (guint i = 0; i < parts->len && names->args_left;
         i++, names->args_left -= !!names->args_left) {
        g_autofree char *text = member_text(parts, i, &first);
        g_autoptr(GArray) lexemes = tokens_read(text);
        g_auto(Declaration) member = declaration_read(tokens_all(lexemes));
        g_autofree char *name = member.name ? lexeme_text(member.name) : nullptr;
        DraftArg *field = draft_add_arg(owner->fields, name);
        unsigned count = count_elements(names, member.extents);
        describe(names, &member, field, depth + 1);
        if (count != 1 && (count == 0 || field->kind != DRAFT_VALUE))
            field->kind = DRAFT_UNKNOWN;
        field->lanes *= MAX(count, 1);
        field->comment = field->kind == DRAFT_UNKNOWN ? g_steal_pointer(&text) : nullptr;
    }
}

static void describe_struct(Names *names, Tokens body, DraftArg *arg, unsigned depth)
{
    arg->kind = DRAFT_STRUCT;
    Tokens statement = {body.first, body.first};
    while (statement.end < body.end) {
        const Lexeme *at = statement.end;
        bool is_label = lexeme_is(at, ":") && at == statement.first + 1 &&
                        (at + 1 == body.end || !lexeme_is(at + 1, ":"));
        bool ends_function = lexeme_is(at, "{") && !is_data_member(statement);
        if (lexeme_is(at, ";") && is_data_member(statement))
            add_members(names, statement, arg, depth);
        statement.end = lexeme_is(at, "<") ? at + 1 : tokens_skip(at, body.end);
        if (lexeme_is(at, ";") || is_label || ends_function)
            statement.first = statement.end;
    }
}

/* A buffer of structs is a buffer of their first scalar type, with enough of it for each. */
static size_t flatten(const DraftArg *arg, const DraftArg **first, bool *mixed)
{
    size_t size = arg->kind == DRAFT_VALUE ? arg->lanes * value_size(arg->type) : 0;
    if (arg->kind == DRAFT_VALUE && !*first)
        *first = arg;
    *mixed |=
        arg->kind != DRAFT_STRUCT && (arg->kind != DRAFT_VALUE || arg->type != (*first)->type);
    for (guint i = 0; i < arg->fields->len; i++)
        size += flatten(arg->fields->pdata[i], first, mixed);
    return size;
}

static void make_buffer(DraftArg *arg, bool is_const)
{
    const DraftArg *first = nullptr;
    size_t size = flatten(arg, &first, &arg->type_is_guess);
    arg->type = first ? first->type : VALUE_F32;
    arg->lanes = (unsigned)MAX((size + value_size(arg->type) - 1) / value_size(arg->type), 1);
    arg->kind = DRAFT_BUFFER;
    arg->role = is_const ? ROLE_IN : ROLE_INOUT;
}

/* What a template parameter is taken to be: its default, else float, true or 32. */
static char *guess_argument(Tokens parameter, const Declaration *declaration)
{
    if (declaration->whole.end + 1 < parameter.end)
        return tokens_text((Tokens){declaration->whole.end + 1, parameter.end});
    if (lexeme_is(parameter.first, "typename") || lexeme_is(parameter.first, "class"))
        return g_strdup("float");
    return g_strdup(g_str_equal(declaration->type, "bool") ? "true" : "32");
}

/* Binds the parameters to the arguments that `use` has, if any. Returns "<float, 32>", or "". */
static char *instantiate(Names *names, Tokens parameters, const char *use)
{
    const char *angle = use ? strchr(use, '<') : nullptr;
    g_autoptr(GArray) lexemes = tokens_read(angle ? angle + 1 : "");
    Tokens list = tokens_all(lexemes);
    list.end -= list.end > list.first;
    g_autoptr(GArray) given = tokens_split(list), declared = tokens_split(parameters);
    g_autoptr(GPtrArray) meanings = g_ptr_array_new();
    for (guint i = 0; i < MIN(given->len, declared->len); i++)
        g_ptr_array_add(meanings, macros_expand(names->aliases, g_array_index(given, Tokens, i)));
    GString *text = g_string_new(nullptr);
    for (guint i = 0; i < declared->len; i++) {
        Tokens parameter = g_array_index(declared, Tokens, i);
        g_auto(Declaration) declaration = declaration_read(parameter);
        g_autofree char *argument = i < given->len ? tokens_text(g_array_index(given, Tokens, i))
                                                   : guess_argument(parameter, &declaration);
        g_string_append_printf(text, "%s%s%s", i ? ", " : "<", argument,
                               i + 1 == declared->len ? ">" : "");
        g_hash_table_insert(names->aliases, lexeme_text(declaration.whole.end - 1),
                            i < given->len ? meanings->pdata[i] : g_strdup(argument));
    }
    return g_string_free(text, FALSE);
}

static void describe_instance(Names *names, const Struct *found, const char *use, DraftArg *arg,
                              unsigned depth)
{
    /* Its parameters hide the names outside it only while it is read. */
    g_autoptr(GPtrArray) hidden = g_ptr_array_new();
    for (const Lexeme *at = found->template_parameters.first; at < found->template_parameters.end;
         at++) {
        char *name = lexeme_text(at);
        g_ptr_array_add(hidden, name);
        g_ptr_array_add(hidden, g_strdup(g_hash_table_lookup(names->aliases, name)));
    }
    g_free(instantiate(names, found->template_parameters, use));
    describe_struct(names, found->body, arg, depth);
    for (guint i = 0; i < hidden->len; i += 2)
        g_hash_table_insert(names->aliases, hidden->pdata[i], hidden->pdata[i + 1]);
}

/* Returns whether the type is const, which an alias may make it. */
static bool describe(Names *names, const Declaration *declaration, DraftArg *arg, unsigned depth)
{
    g_autofree char *stem = g_strndup(declaration->type, strcspn(declaration->type, "<"));
    const char *colon = strrchr(stem, ':'), *member = strstr(declaration->type, ">::");
    const char *bare = member ? member + strlen(">::") : colon ? colon + 1 : stem;
    const char *alias = g_hash_table_lookup(names->aliases, bare);
    const Struct *found = g_hash_table_lookup(names->structs, bare);
    bool is_const = declaration->is_const;
    if (declaration->stars > 1 || depth > DRAFT_DEPTH_LIMIT)
        return false;
    if (declaration_builtin_type(declaration->type, &arg->type, &arg->lanes)) {
        arg->kind = DRAFT_VALUE;
        arg->is_bool = g_str_equal(declaration->type, "bool");
        if (arg->lanes % 2 == 0)
            arg->alignment = MIN(arg->lanes * (unsigned)value_size(arg->type), 16);
    } else if (found) {
        describe_instance(names, found, declaration->type, arg, depth);
    } else if (alias) {
        g_autofree char *text = g_strconcat(alias, " name", nullptr);
        g_autoptr(GArray) lexemes = tokens_read(text);
        g_auto(Declaration) meaning = declaration_read(tokens_all(lexemes));
        is_const |= describe(names, &meaning, arg, depth + 1);
    }
    if (declaration->stars)
        make_buffer(arg, is_const);
    return is_const;
}

static void describe_kernel(Names *names, const KernelDeclaration *found, const char *wanted,
                            DraftKernel *kernel)
{
    g_autofree char *arguments = instantiate(names, found->template_parameters, wanted);
    g_free(kernel->entry);
    kernel->entry = g_strconcat(kernel->name, arguments, nullptr);
    g_autoptr(GArray) parameters = tokens_split(found->parameters);
    for (guint i = 0; i < MIN(parameters->len, DRAFT_ARG_LIMIT); i++) {
        g_auto(Declaration) declaration = declaration_read(g_array_index(parameters, Tokens, i));
        g_autofree char *name = declaration.name ? lexeme_text(declaration.name) : nullptr;
        DraftArg *arg = draft_add_arg(kernel->args, name);
        declaration.stars += declaration.extents.first < declaration.extents.end;
        describe(names, &declaration, arg, 0);
        arg->comment = tokens_text(declaration.whole);
    }
    for (const Lexeme *at = found->body.first; at + 2 < found->body.end; at++) {
        kernel->has_rows |= lexeme_is(at, "threadIdx") && lexeme_is(at + 2, "y");
        kernel->has_dynamic_shared |= lexeme_is(at, "extern") && lexeme_is(at + 1, "__shared__");
    }
}

static bool is_thrice(const Lexeme *at, const Lexeme *end, const char *bracket)
{
    return at + 2 < end && lexeme_is(at, bracket) && lexeme_is(at + 1, bracket) &&
           lexeme_is(at + 2, bracket);
}

/* What the nearest "name(...)" or "name = ...;" before `use` gives the variable. */
static Tokens find_initialiser(Tokens text, const Lexeme *use)
{
    g_autofree char *name = lexeme_text(use);
    for (const Lexeme *at = use; at-- > text.first;) {
        if (lexeme_is(at, name) && (lexeme_is(at + 1, "(") || lexeme_is(at + 1, "{")))
            return (Tokens){at + 1, tokens_skip(at + 1, use)};
        if (lexeme_is(at, name) && lexeme_is(at + 1, "="))
            return (Tokens){at + 2, statement_end(at, use)};
    }
    return (Tokens){use, use + 1};
}

/* `block` is a number, a dim3 or a variable that holds either. */
static void read_block(const Names *names, Tokens text, Tokens block, DraftKernel *kernel)
{
    if (block.end == block.first + 1)
        block = find_initialiser(text, block.first);
    block.first += block.first < block.end && lexeme_is(block.first, "dim3");
    if (block.first + 2 < block.end && tokens_skip(block.first, block.end) == block.end)
        block = (Tokens){block.first + 1, block.end - 1};
    g_autoptr(GArray) sides = tokens_split(block);
    uint32_t found[3] = {};
    uint64_t threads = sides->len >= 1 && sides->len <= G_N_ELEMENTS(found);
    for (guint i = 0; threads && i < sides->len; i++)
        threads *= found[i] = evaluate(names, g_array_index(sides, Tokens, i));
    if (threads && threads <= BLOCK_THREAD_LIMIT)
        memcpy(kernel->block, found, sizeof found);
}

/* The file's first name<<<grid, block, shared>>>(...) is better than any guess. */
static void read_host_launch(const Names *names, Tokens text, const char *name, DraftKernel *kernel)
{
    for (const Lexeme *at = text.first; at + 1 < text.end; at++) {
        if (!lexeme_is(at, name))
            continue;
        const Lexeme *open = at + 1;
        if (lexeme_is(open, "<") && !is_thrice(open, text.end, "<"))
            open = tokens_skip(open, text.end);
        if (!is_thrice(open, text.end, "<"))
            continue;
        const Lexeme *close = open + 3;
        while (close < text.end && !is_thrice(close, text.end, ">"))
            close++;
        if (close + 3 >= text.end)
            return;
        kernel->host_launch = tokens_text((Tokens){at, tokens_skip(close + 3, text.end)});
        g_autoptr(GArray) parts = tokens_split((Tokens){open + 3, close});
        if (parts->len > 1)
            read_block(names, text, g_array_index(parts, Tokens, 1), kernel);
        kernel->has_dynamic_shared |=
            parts->len > 2 && !lexeme_is(g_array_index(parts, Tokens, 2).first, "0");
        return;
    }
}

/* Tokens leave attributes out, so this reads the text. */
static void read_launch_bounds(const Names *names, const char *text, const char *name,
                               DraftKernel *kernel)
{
    g_autoptr(GArray) bound = nullptr;
    g_autofree char *limit = nullptr;
    for (Lexeme word; !bound && lexer_next(&text, &word);) {
        if (lexeme_is(&word, "__launch_bounds__") && lexer_next(&text, &word)) {
            g_free(limit);
            limit = g_strndup(text, strcspn(text, ",)"));
        } else if (lexeme_is(&word, "{") || lexeme_is(&word, ";")) {
            g_clear_pointer(&limit, g_free);
        } else if (limit && lexeme_is(&word, name)) {
            bound = tokens_read(limit);
        }
    }
    if (bound && !kernel->has_rows)
        kernel->block[0] = MIN(evaluate(names, tokens_all(bound)), BLOCK_THREAD_LIMIT);
}

/* An array becomes a buffer, whose count stays an expression for the user to resolve if it is not
 * plain. */
static void add_variables(Names *names, Tokens statement, DraftKernel *kernel)
{
    g_autoptr(GArray) parts = tokens_split(statement);
    g_auto(Declaration) first = declaration_read(g_array_index(parts, Tokens, 0));
    for (guint i = 0; i < parts->len; i++) {
        g_autofree char *text = member_text(parts, i, &first);
        g_autoptr(GArray) lexemes = tokens_read(text);
        g_auto(Declaration) declaration = declaration_read(tokens_all(lexemes));
        if (!declaration.name || declaration.stars ||
            declaration.whole.end < tokens_all(lexemes).end)
            continue;
        g_autofree char *name = lexeme_text(declaration.name);
        DraftArg *variable = draft_add_arg(kernel->variables, name);
        declaration.stars = declaration.extents.first < declaration.extents.end;
        declaration.is_const = true;
        describe(names, &declaration, variable, 0);
        unsigned count = count_elements(names, declaration.extents);
        if (declaration.stars)
            variable->amount = count ? g_strdup_printf("%u", count) : g_strdup("FILL_IN");
        variable->comment = g_steal_pointer(&text);
    }
}

static void find_variables(Names *names, Tokens text, DraftKernel *kernel)
{
    for (const Lexeme *at = text.first; at + 2 < text.end;
         at = lexeme_is(at, "<") ? at + 1 : tokens_skip(at, text.end)) {
        if (!lexeme_is(at, "__constant__") || (at > text.first && lexeme_is(at - 1, "static")))
            continue;
        Tokens statement = {at + 1 + lexeme_is(at + 1, "__device__"), statement_end(at, text.end)};
        if (statement.end > statement.first + 1 && !lexeme_is(statement.first, "static"))
            add_variables(names, statement, kernel);
    }
}

/* The file's own first kernel goes before those of its headers. */
static void put_own_kernel_first(const Source *source, GArray *found)
{
    g_autoptr(GArray) lexemes = tokens_read(g_bytes_get_data(source->text, nullptr));
    g_autoptr(GArray) own = declaration_find_kernels(tokens_all(lexemes));
    KernelDeclaration *all = (KernelDeclaration *)found->data;
    for (guint i = 0; own->len && i < found->len; i++) {
        KernelDeclaration kernel = all[i];
        if (g_str_equal(kernel.name, g_array_index(own, KernelDeclaration, 0).name)) {
            memmove(all + 1, all, i * sizeof *all);
            all[0] = kernel;
            return;
        }
    }
}

/* Says why there is no kernel, if a conditional hides one. */
static bool check_hidden_kernels(const Source *flat, GError **error)
{
    g_autoptr(GArray) lexemes = tokens_read(g_bytes_get_data(flat->text, nullptr));
    g_autoptr(GArray) hidden = declaration_find_kernels(tokens_all(lexemes));
    return !hidden->len ||
           error_set(
               error, DK_ERROR_INPUT,
               "%s: a conditional leaves out the kernel %s; give the macros of your build with -D",
               flat->path, g_array_index(hidden, KernelDeclaration, 0).name);
}

bool draft_read_cuda(const Source *source, const char *wanted, GPtrArray *kernels, GError **error)
{
    g_autoptr(Source) flat = source_flatten(source, error);
    if (!flat)
        return false;
    g_autoptr(GHashTable) aliases = macros_new();
    for (guint i = 0; i < source->defines->len; i++)
        macros_define(aliases, source->defines->pdata[i]);
    g_autofree char *text = macros_take_branches(aliases, g_bytes_get_data(flat->text, nullptr));
    g_autoptr(GArray) lexemes = tokens_read(text);
    g_autoptr(GHashTable) structs = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    Names names = {aliases, structs, DRAFT_ARG_LIMIT};
    note_names(&names, tokens_all(lexemes));

    g_autoptr(GArray) found = declaration_find_kernels(tokens_all(lexemes));
    if (!found->len)
        return check_hidden_kernels(flat, error);
    put_own_kernel_first(source, found);
    for (guint i = 0; i < found->len; i++) {
        const KernelDeclaration *declaration = &g_array_index(found, KernelDeclaration, i);
        DraftKernel *kernel = draft_add_kernel(kernels, declaration->name);
        if (draft_is_wanted(kernels, wanted)) {
            describe_kernel(&names, declaration, wanted, kernel);
            const char *colon = strrchr(kernel->name, ':'),
                       *bare = colon ? colon + 1 : kernel->name;
            read_launch_bounds(&names, text, bare, kernel);
            read_host_launch(&names, tokens_all(lexemes), bare, kernel);
            find_variables(&names, tokens_all(lexemes), kernel);
        }
    }
    return true;
}
