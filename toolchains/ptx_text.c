/* Reading and changing PTX as text. Its comments and strings are C's, so the C++ lexer serves. */
#include "toolchains/ptx_text.h"

#include <string.h>

#include "toolchains/lexer.h"
#include "toolchains/source.h"

/* Moves `*cursor` past the next ".name"; false if there is none. */
static bool find_directive(const char **cursor, const char *name)
{
    const char *start = *cursor;
    for (Lexeme lexeme; lexer_next(cursor, &lexeme);) {
        if (lexeme.start > start && lexeme.start[-1] == '.' && lexeme_is(&lexeme, name))
            return true;
    }
    return false;
}

static const char *text_of(GBytes *ptx)
{
    return g_bytes_get_size(ptx) ? g_bytes_get_data(ptx, nullptr) : "";
}

static const char *find_version(GBytes *ptx)
{
    const char *at = text_of(ptx);
    Lexeme number;
    return find_directive(&at, "version") && lexer_next(&at, &number) ? number.start : nullptr;
}

unsigned ptx_text_version(GBytes *ptx)
{
    const char *at = find_version(ptx);
    char *end = nullptr;
    unsigned major = at ? (unsigned)g_ascii_strtoull(at, &end, 10) : 0;
    return major && end[0] == '.' && g_ascii_isdigit(end[1]) ? major * 10 + (unsigned)(end[1] - '0')
                                                             : 0;
}

char *ptx_text_target(GBytes *ptx)
{
    const char *at = text_of(ptx);
    Lexeme arch;
    return find_directive(&at, "target") && lexer_next(&at, &arch) ? lexeme_text(&arch) : nullptr;
}

GBytes *ptx_text_with_version(GBytes *ptx, unsigned version)
{
    const char *number = find_version(ptx);
    if (!number)
        return g_bytes_ref(ptx);
    GString *text = g_string_new_len(text_of(ptx), number - text_of(ptx));
    g_string_append_printf(text, "%u.%u", version / 10, version % 10);
    g_string_append(text, number + strspn(number, "0123456789."));
    return bytes_terminated(g_string_free_to_bytes(text));
}

GBytes *ptx_text_lower_version(GBytes *ptx, unsigned max_version)
{
    bool too_new = max_version && ptx_text_version(ptx) > max_version;
    return too_new ? ptx_text_with_version(ptx, max_version) : g_bytes_ref(ptx);
}

static bool starts(const char *line, const char *prefix)
{
    return strncmp(line, prefix, strlen(prefix)) == 0;
}

/* `.file 1 "/a/b.cu", 0, 0` and `.file 1 "/a" "b.cu"` both become `.file 1 "b.cu"`. */
static void append_file(GString *out, const char *line, const char *end)
{
    const char *open = memchr(line, '"', (size_t)(end - line));
    const char *close = memrchr(line, '"', (size_t)(end - line));
    if (open == close) {
        g_string_append_len(out, line, end - line);
        return;
    }
    const char *name = close;
    while (name[-1] != '/' && name[-1] != '"')
        name--;
    g_string_append_len(out, line, open + 1 - line);
    g_string_append_len(out, name, close + 1 - name);
}

/* Older LLVMs number call sites across all that a process compiles: in a comment, and in the label
 * of an indirect call's prototype. */
static void append_code(GString *out, const char *line, const char *end, GHashTable *prototypes)
{
    const char *comment = g_strstr_len(line, end - line, " // callseq");
    end = comment ?: end;
    const char *label = g_strstr_len(line, end - line, "prototype_");
    if (label && (label == line || strchr(" \t", label[-1]))) {
        const char *number = label + strlen("prototype_");
        size_t digits = strspn(number, "0123456789");
        if (digits && (starts(number + digits, " :") || number[digits] == ';')) {
            g_hash_table_add(prototypes, g_strndup(number, digits));
            g_string_append_len(out, line, number - line);
            g_string_append_printf(out, "%u", g_hash_table_size(prototypes));
            line = number + digits;
        }
    }
    g_string_append_len(out, line, end - line);
}

GBytes *ptx_text_normalise(GBytes *ptx)
{
    GString *out = g_string_sized_new(g_bytes_get_size(ptx));
    g_autoptr(GHashTable) prototypes =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr);
    for (const char *line = text_of(ptx), *end; *line; line = end + (*end != '\0')) {
        end = strchrnul(line, '\n');
        const char *word = line + strspn(line, " \t");
        const char *debug = nullptr;
        if (starts(word, ".section")) {
            const char *name = word + strlen(".section");
            name += strspn(name, " \t");
            /* .loc names inlined functions through .debug_str. */
            if (starts(name, ".debug_") && !starts(name, ".debug_str")) {
                end = strchrnul(strchrnul(line, '}'), '\n');
                continue;
            }
        }
        if (starts(word, ".file"))
            append_file(out, line, end);
        else if (starts(word, ".target") && (debug = g_strstr_len(line, end - line, ", debug")))
            g_string_append_len(out, line, debug - line);
        else
            append_code(out, line, end, prototypes);
        g_string_append_c(out, '\n');
    }
    return bytes_terminated(g_string_free_to_bytes(out));
}

/* Only a directive that has its line to itself, as compilers write them. */
static bool is_line_directive(const char *word, const char *end)
{
    size_t length = strcspn(word, " \t\n");
    bool is_named = (length == strlen(".loc") && starts(word, ".loc")) ||
                    (length == strlen(".file") && starts(word, ".file"));
    return is_named && !memchr(word, ';', (size_t)(end - word));
}

GBytes *ptx_text_without_lines(GBytes *ptx)
{
    g_autoptr(GBytes) plain =
        strstr(text_of(ptx), ".debug_info") ? ptx_text_normalise(ptx) : g_bytes_ref(ptx);
    GString *out = g_string_sized_new(g_bytes_get_size(plain));
    for (const char *line = text_of(plain), *end; *line; line = end + (*end != '\0')) {
        end = strchrnul(line, '\n');
        if (!is_line_directive(line + strspn(line, " \t"), end))
            g_string_append_len(out, line, end - line);
        g_string_append_c(out, '\n');
    }
    return bytes_terminated(g_string_free_to_bytes(out));
}

GPtrArray *ptx_text_entries(GBytes *ptx)
{
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    const char *at = text_of(ptx);
    for (Lexeme name; find_directive(&at, "entry") && lexer_next(&at, &name);) {
        g_autofree char *text = lexeme_text(&name);
        if (!g_hash_table_contains(seen, text)) {
            g_hash_table_add(seen, text);
            g_ptr_array_add(names, g_steal_pointer(&text));
        }
    }
    return names;
}

char *ptx_text_undefined_function(GBytes *ptx)
{
    static const char *const provided[] = {"vprintf", "malloc", "free", "__assertfail", nullptr};
    for (const char *at = text_of(ptx); (at = strstr(at, "\n.extern .func"));) {
        at += strlen("\n.extern .func");
        at += strspn(at, " \t");
        if (*at == '(')
            at = strchrnul(at, ')') + (strchr(at, ')') != nullptr);
        at += strspn(at, " \t");
        g_autofree char *name = g_strndup(at, strcspn(at, " \t\n(;"));
        /* In a call, and not in the declaration, a comma follows the name. */
        g_autofree char *with_arguments = g_strconcat(name, ",", nullptr);
        if (!g_strv_contains(provided, name) && strstr(at, with_arguments))
            return g_steal_pointer(&name);
    }
    return nullptr;
}
