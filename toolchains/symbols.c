/* Finding kernels in PTX. Mangled names follow the Itanium C++ ABI. */
#include "toolchains/symbols.h"

#include <string.h>

#include "support/error.h"
#include "toolchains/builder.h"
#include "toolchains/ptx_text.h"

bool symbols_need_probe(const char *entry)
{
    return entry[strspn(entry, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_$:")] != '\0';
}

/* Returns each probe's symbol by its number. */
static GHashTable *take_probes(Build *build)
{
    GHashTable *found = g_hash_table_new_full(nullptr, nullptr, nullptr, g_free);
    const char *text = g_bytes_get_data(build->output, nullptr);
    if (!strstr(text, SYMBOLS_PROBE))
        return found;
    GString *rest = g_string_new("");
    for (const char *line = text, *end; *line; line = end) {
        end = strchrnul(line, '\n');
        end += *end != '\0';
        const char *probe = g_strstr_len(line, end - line, SYMBOLS_PROBE);
        const char *value = probe ? g_strstr_len(probe, end - probe, " = ") : nullptr;
        if (!probe)
            g_string_append_len(rest, line, end - line);
        if (!value)
            continue;
        guint64 number = g_ascii_strtoull(probe + strlen(SYMBOLS_PROBE), nullptr, 10);
        value += g_str_has_prefix(value, " = generic(") ? strlen(" = generic(") : strlen(" = ");
        g_hash_table_insert(found, GSIZE_TO_POINTER(number),
                            g_strndup(value, strcspn(value, ");")));
    }
    build_set_output(build, g_string_free_to_bytes(rest));
    return found;
}

/* "ns::scan" for "_ZN2ns4scanIfEEvPT_"; a symbol that is not mangled stays as it is. Anonymous
 * namespaces are left out. */
static char *source_name(const char *symbol)
{
    if (!g_str_has_prefix(symbol, "_Z"))
        return g_strdup(symbol);
    bool nested = symbol[2] == 'N';
    GString *name = g_string_new("");
    char *at = (char *)symbol + 2 + nested;
    do {
        at += *at == 'L';
        size_t length = g_ascii_isdigit(*at) ? g_ascii_strtoull(at, &at, 10) : 0;
        if (!length || length > strlen(at))
            break;
        if (!g_str_has_prefix(at, "_GLOBAL__N") && !g_str_has_prefix(at, "_INTERNAL_"))
            g_string_append_printf(name, "%s%.*s", name->len ? "::" : "", (int)length, at);
        at += length;
    } while (nested);
    return g_string_free(name, FALSE);
}

/* Takes, in this order: the symbol itself, the qualified name, the name in any namespace. */
static GPtrArray *candidates(const char *entry, const GPtrArray *symbols, const GPtrArray *names)
{
    GPtrArray *found = g_ptr_array_new_null_terminated(1, nullptr, TRUE);
    g_autofree char *suffix = g_strconcat("::", entry, nullptr);
    const char *qualified = g_str_has_prefix(entry, "::") ? entry + 2 : entry;
    for (int pass = 0; pass < 3 && !found->len; pass++) {
        for (unsigned i = 0; i < symbols->len; i++) {
            if (pass == 0   ? strcmp(symbols->pdata[i], entry) == 0
                : pass == 1 ? strcmp(names->pdata[i], qualified) == 0
                            : g_str_has_suffix(names->pdata[i], suffix))
                g_ptr_array_add(found, symbols->pdata[i]);
        }
    }
    return found;
}

static void fail_lookup(Build *build, const Source *source, const char *entry,
                        const GPtrArray *found, const GPtrArray *names)
{
    g_autofree char *file = g_path_get_basename(source->path);
    if (found->len) {
        g_autofree char *list = g_strjoinv(", ", (char **)found->pdata);
        build_fail(build, VERDICT_COMPILE_ERROR, "%s: '%s' names %u kernels; give one of %s", file,
                   entry, found->len, list);
        return;
    }
    g_autofree char *suggestion = error_suggestion(entry, (const char *const *)names->pdata);
    const char *text = g_bytes_get_data(source->text, nullptr);
    const char *scope_end = strrchr(entry, ':');
    g_autofree char *declared = g_strconcat(" ", scope_end ? scope_end + 1 : entry, "(", nullptr);
    bool may_be_template =
        source->language == LANGUAGE_CUDA && strstr(text, "template") && strstr(text, declared);
    build_fail(build, VERDICT_COMPILE_ERROR, "%s: there is no kernel '%s'%s", file, entry,
               may_be_template ? "; a template needs its arguments, as in 'scan<float>'"
                               : suggestion);
}

void symbols_resolve(Build *build, const Source *source)
{
    g_autoptr(GHashTable) probes = take_probes(build);
    build->symbols = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    if (!source->entries->len)
        return;
    g_autoptr(GPtrArray) symbols = ptx_text_entries(build->output);
    g_autoptr(GPtrArray) names = g_ptr_array_new_null_terminated(1, g_free, TRUE);
    for (unsigned i = 0; i < symbols->len; i++)
        g_ptr_array_add(names, source_name(symbols->pdata[i]));
    size_t probe = 0;
    for (unsigned i = 0; i < source->entries->len; i++) {
        const char *entry = source->entries->pdata[i];
        const char *probed = symbols_need_probe(entry)
                                 ? g_hash_table_lookup(probes, GSIZE_TO_POINTER(probe++))
                                 : nullptr;
        g_autoptr(GPtrArray) found = candidates(probed ?: entry, symbols, names);
        if (found->len != 1) {
            fail_lookup(build, source, entry, found, names);
            return;
        }
        g_hash_table_insert(build->symbols, g_strdup(entry), g_strdup(found->pdata[0]));
    }
}
