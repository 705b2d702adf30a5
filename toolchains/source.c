/* Loading, copying and storing device source. */
#include "toolchains/source.h"

#include <string.h>

#include "support/error.h"
#include "support/files.h"
#include "support/worker.h"

/* Paths and defines need not be UTF-8, so they are stored as byte strings. */
#define SOURCE_VARIANT_TYPE "(yayayaayaayaayaaymay)"

typedef struct {
    const char *extension;
    Language language;
    bool binary;
} Format;

static const Format formats[] = {
    {".cu", LANGUAGE_CUDA, false},  {".cuh", LANGUAGE_CUDA, false}, {".h", LANGUAGE_CUDA, false},
    {".hpp", LANGUAGE_CUDA, false}, {".cpp", LANGUAGE_CUDA, false}, {".cc", LANGUAGE_CUDA, false},
    {".ll", LANGUAGE_IR, false},    {".bc", LANGUAGE_IR, true},     {".ptx", LANGUAGE_PTX, false},
};

GBytes *bytes_terminated(GBytes *bytes)
{
    GByteArray *data = g_bytes_unref_to_array(bytes);
    size_t size = data->len;
    g_byte_array_append(data, (const guint8 *)"", 1);
    return g_bytes_new_take(g_byte_array_free(data, FALSE), size);
}

Source *source_new(Language language, const char *path, GBytes *text)
{
    Source source = {
        .language = language,
        .path = g_strdup(path),
        .text = bytes_terminated(text),
        .defines = g_ptr_array_new_with_free_func(g_free),
        .include_dirs = g_ptr_array_new_with_free_func(g_free),
        .entries = g_ptr_array_new_with_free_func(g_free),
        .frontends = g_ptr_array_new_with_free_func(g_free),
    };
    return g_memdup2(&source, sizeof source);
}

static GBytes *read_with_unix_newlines(const char *path, GError **error)
{
    char *text = files_read_text(path, SOURCE_LIMIT_BYTES, error);
    if (!text)
        return nullptr;
    size_t size = 0;
    for (const char *at = text; *at; at++) {
        if (at[0] != '\r' || at[1] != '\n')
            text[size++] = *at;
    }
    return g_bytes_new_take(text, size);
}

static const Format *find_format(const char *path)
{
    const char *extension = strrchr(path, '.');
    for (size_t i = 0; extension && i < G_N_ELEMENTS(formats); i++) {
        if (g_ascii_strcasecmp(extension, formats[i].extension) == 0)
            return &formats[i];
    }
    return nullptr;
}

bool source_has_extension(const char *path)
{
    return find_format(path);
}

Source *source_load(const char *path, GError **error)
{
    const Format *format = find_format(path);
    if (!format) {
        error_set(error, DK_ERROR_INPUT,
                  "%s: expected a .cu, .ll, .bc or .ptx file, or CUDA in a .cuh, .h, .hpp, .cpp or "
                  ".cc file",
                  path);
        return nullptr;
    }
    GBytes *text = format->binary ? files_read(path, SOURCE_LIMIT_BYTES, error)
                                  : read_with_unix_newlines(path, error);
    return text ? source_new(format->language, path, text) : nullptr;
}

static void add_copies(GPtrArray *to, const GPtrArray *from)
{
    for (unsigned i = 0; i < from->len; i++)
        g_ptr_array_add(to, g_strdup(from->pdata[i]));
}

Source *source_with_text(const Source *source, GBytes *text)
{
    Source *copy = source_new(source->language, source->path, text);
    add_copies(copy->defines, source->defines);
    add_copies(copy->include_dirs, source->include_dirs);
    add_copies(copy->entries, source->entries);
    add_copies(copy->frontends, source->frontends);
    copy->passes = g_strdup(source->passes);
    return copy;
}

void source_free(Source *source)
{
    if (!source)
        return;
    g_free(source->path);
    g_bytes_unref(source->text);
    g_ptr_array_unref(source->defines);
    g_ptr_array_unref(source->include_dirs);
    g_ptr_array_unref(source->entries);
    g_ptr_array_unref(source->frontends);
    g_free(source->passes);
    g_free(source);
}

static GVariant *list_to_variant(const GPtrArray *list)
{
    return g_variant_new_bytestring_array((const char *const *)list->pdata, list->len);
}

GBytes *source_serialise(const Source *source)
{
    g_autoptr(GVariant) variant = g_variant_ref_sink(
        g_variant_new("(y^ay@ay@aay@aay@aay@aaym@ay)", source->language, source->path,
                      variant_new_bytes(source->text), list_to_variant(source->defines),
                      list_to_variant(source->include_dirs), list_to_variant(source->entries),
                      list_to_variant(source->frontends),
                      source->passes ? g_variant_new_bytestring(source->passes) : nullptr));
    return g_variant_get_data_as_bytes(variant);
}

Source *source_deserialise(GBytes *bytes, GError **error)
{
    g_autoptr(GVariant) variant = g_variant_ref_sink(
        g_variant_new_from_bytes(G_VARIANT_TYPE(SOURCE_VARIANT_TYPE), bytes, FALSE));
    guint8 language = 0;
    g_autofree char *path = nullptr;
    g_autoptr(GVariant) text = nullptr;
    g_autoptr(GVariant) passes = nullptr;
    char **lists[4];
    g_variant_get(variant, "(y^ay@ay^aay^aay^aay^aaym@ay)", &language, &path, &text, &lists[0],
                  &lists[1], &lists[2], &lists[3], &passes);
    g_autoptr(Source) source = source_new(language, path, g_variant_get_data_as_bytes(text));
    GPtrArray *fields[] = {source->defines, source->include_dirs, source->entries,
                           source->frontends};
    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++) {
        for (char **item = lists[i]; *item; item++)
            g_ptr_array_add(fields[i], *item);
        g_free(lists[i]);
    }
    source->passes = passes ? g_variant_dup_bytestring(passes, nullptr) : nullptr;
    if (language <= LANGUAGE_PTX && *path && g_variant_is_normal_form(variant))
        return g_steal_pointer(&source);
    error_set(error, DK_ERROR_INPUT, "the stored source is damaged");
    return nullptr;
}
