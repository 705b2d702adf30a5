/* The result of one build, and its stored form. */
#include "toolchains/build.h"

#include "support/error.h"
#include "support/worker.h"
#include "toolchains/builder.h"

#define BUILD_VARIANT_TYPE "(ymayayayayma(ayay))"

Build *build_new(Verdict verdict, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *detail = format ? g_strdup_vprintf(format, arguments) : nullptr;
    va_end(arguments);
    Build build = {
        .verdict = verdict,
        .detail = detail ? g_utf8_make_valid(detail, -1) : nullptr,
        .log = g_strdup(""),
        .command = g_strdup(""),
    };
    return g_memdup2(&build, sizeof build);
}

void build_fail(Build *build, Verdict verdict, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *detail = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_free(build->detail);
    build->detail = g_utf8_make_valid(detail, -1);
    build->verdict = verdict;
    build->hash = (Hash){};
    g_clear_pointer(&build->output, g_bytes_unref);
    g_clear_pointer(&build->symbols, g_hash_table_unref);
}

void build_set_output(Build *build, GBytes *output)
{
    g_clear_pointer(&build->output, g_bytes_unref);
    build->output = bytes_terminated(output);
    build->hash = hash_bytes(build->output);
}

void build_free(Build *build)
{
    if (!build)
        return;
    g_free(build->detail);
    g_free(build->log);
    g_free(build->command);
    g_clear_pointer(&build->output, g_bytes_unref);
    g_clear_pointer(&build->symbols, g_hash_table_unref);
    g_free(build);
}

static GVariant *symbols_to_variant(GHashTable *symbols)
{
    GVariantBuilder rows;
    g_variant_builder_init(&rows, G_VARIANT_TYPE("a(ayay)"));
    g_autoptr(GList) names = g_list_sort(g_hash_table_get_keys(symbols), (GCompareFunc)g_strcmp0);
    for (const GList *name = names; name; name = name->next)
        g_variant_builder_add(&rows, "(^ay^ay)", name->data,
                              g_hash_table_lookup(symbols, name->data));
    return g_variant_builder_end(&rows);
}

GBytes *build_serialise(const Build *build)
{
    g_autoptr(GVariant) variant = g_variant_ref_sink(
        g_variant_new("(ym@ay^ay^ay@aym@a(ayay))", build->verdict,
                      build->detail ? g_variant_new_bytestring(build->detail) : nullptr,
                      build->log ?: "", build->command ?: "", variant_new_bytes(build->output),
                      build->symbols ? symbols_to_variant(build->symbols) : nullptr));
    return g_variant_get_data_as_bytes(variant);
}

static GHashTable *symbols_from_variant(GVariant *rows)
{
    GHashTable *symbols = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    for (size_t i = 0; i < g_variant_n_children(rows); i++) {
        char *name = nullptr;
        char *symbol = nullptr;
        g_variant_get_child(rows, i, "(^ay^ay)", &name, &symbol);
        g_hash_table_insert(symbols, name, symbol);
    }
    return symbols;
}

Build *build_deserialise(GBytes *bytes, GError **error)
{
    g_autoptr(GVariant) variant = g_variant_ref_sink(
        g_variant_new_from_bytes(G_VARIANT_TYPE(BUILD_VARIANT_TYPE), bytes, FALSE));
    guint8 verdict = 0;
    g_autoptr(GVariant) detail = nullptr;
    g_autoptr(GVariant) output = nullptr;
    g_autoptr(GVariant) symbols = nullptr;
    g_autoptr(Build) build = g_new0(Build, 1);
    g_variant_get(variant, "(ym@ay^ay^ay@aym@a(ayay))", &verdict, &detail, &build->log,
                  &build->command, &output, &symbols);
    bool passed = verdict == VERDICT_PASS;
    if (!g_variant_is_normal_form(variant) || verdict >= VERDICT_COUNT ||
        verdict_is_wrong(verdict) || passed != (g_variant_get_size(output) > 0) ||
        passed != !detail) {
        error_set(error, DK_ERROR_INPUT, "the stored build is damaged");
        return nullptr;
    }
    build->verdict = verdict;
    build->detail = detail ? g_utf8_make_valid(g_variant_get_bytestring(detail), -1) : nullptr;
    build->symbols = symbols ? symbols_from_variant(symbols) : nullptr;
    if (passed)
        build_set_output(build, g_variant_get_data_as_bytes(output));
    return g_steal_pointer(&build);
}
