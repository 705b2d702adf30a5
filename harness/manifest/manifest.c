/* Loading a manifest: its top level, macros and files. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "harness/manifest/model.h"
#include "support/error.h"
#include "support/files.h"

static const char *const top_keys[] = {
    "name",    "description", "source", "entry",  "reference", "generators", "frontends", "defines",
    "include", "params",      "passes", "launch", "args",      "steps",      "variables", nullptr,
};

static const char *const frontend_families[] = {"llvm", "nvrtc", nullptr};

char *manifest_path(const Manifest *manifest, const YamlNode *node, GError **error)
{
    const char *text = "";
    if (!yaml_read_text(node, &text, error))
        return nullptr;
    if (g_path_is_absolute(text) || g_str_equal(manifest->folder, "."))
        return g_strdup(text);
    return g_build_filename(manifest->folder, text, nullptr);
}

bool manifest_read_count(const Manifest *manifest, const YamlNode *node, uint64_t least,
                         uint64_t most, uint64_t *value, GError **error)
{
    const char *text = "";
    Number number = 0;
    if (!node)
        return true;
    if (!yaml_read_text(node, &text, error))
        return false;
    if (!expression_integer(text, manifest->scope, &number, error)) {
        g_prefix_error(error, "%s: ", node->key);
        return yaml_locate(node, error);
    }
    if (number < (Number)least || number > (Number)most)
        return yaml_fail(node, error,
                         "%s: expected %" PRIu64 " to %" PRIu64 ", and '%.80s' is %.0Lf", node->key,
                         least, most, text, number);
    *value = (uint64_t)number;
    return true;
}

bool manifest_read_identifier(const YamlNode *node, const char **name, GError **error)
{
    const char *text = "";
    if (!node || !yaml_read_text(node, &text, error))
        return !node;
    if (!*text || g_ascii_isdigit(*text) ||
        text[strspn(text, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_")])
        return yaml_fail(node, error, "expected a name of letters, digits and '_', found '%.80s'",
                         text);
    *name = text;
    return true;
}

/* The value that the last -D of this name gives, or null. */
static const char *overriding_value(const ManifestOverrides *overrides, const char *name)
{
    const char *value = nullptr;
    size_t length = strlen(name);
    for (const char *const *define = overrides->defines; define && *define; define++) {
        if (strncmp(*define, name, length) == 0 && strchr("=", (*define)[length]))
            value = (*define)[length] ? *define + length + 1 : "1";
    }
    return value;
}

/* Adds "NAME" or "NAME=VALUE" to the source, and to the scope if it is an integer. */
static void add_define(Manifest *manifest, const char *define)
{
    g_ptr_array_add(manifest->source->defines, g_strdup(define));
    const char *equals = strchr(define, '=');
    Number value = 0;
    if (equals && expression_integer(equals + 1, manifest->scope, &value, nullptr)) {
        g_autofree char *name = g_strndup(define, (size_t)(equals - define));
        scope_set(manifest->scope, name, value);
    }
}

static bool has_exact_key(const YamlNode *map, const char *name)
{
    for (unsigned i = 0; map && map->kind == YAML_MAP && i < map->count; i++) {
        if (g_str_equal(map->keys[i]->text, name))
            return true;
    }
    return false;
}

/* A map of names to values, or a list of NAME=VALUE as a compiler takes them. */
static bool read_define_texts(const YamlNode *node, GPtrArray *texts, GError **error)
{
    if (!node || node->kind != YAML_MAP)
        return yaml_read_texts(node, texts, error);
    for (unsigned i = 0; i < node->count; i++) {
        const char *value = nullptr;
        if (!yaml_read_text(node->items[i], &value, error))
            return false;
        g_ptr_array_add(texts,
                        g_strconcat(node->keys[i]->text, value ? "=" : nullptr, value, nullptr));
    }
    return true;
}

static bool read_defines(Manifest *manifest, const YamlNode *root,
                         const ManifestOverrides *overrides, GError **error)
{
    const YamlNode *node = yaml_get(root, "defines"), *params = yaml_get(root, "params");
    g_autoptr(GPtrArray) texts = g_ptr_array_new_with_free_func(g_free);
    if (!read_define_texts(node, texts, error))
        return false;
    for (guint i = 0; i < texts->len; i++) {
        g_autofree char *name = g_strndup(texts->pdata[i], strcspn(texts->pdata[i], "=("));
        YamlNode word = {.kind = YAML_SCALAR, .file = node->file, .line = node->line, .text = name};
        if (!manifest_read_identifier(&word, &word.text, error))
            return false;
        if (strchr(texts->pdata[i], '\n'))
            return yaml_fail(node, error, "defines: the value of %s has a line break", name);
        if (has_exact_key(params, name))
            return yaml_fail(node, error, "'%s' is in both defines and params", name);
        if (!overriding_value(overrides, name))
            add_define(manifest, texts->pdata[i]);
    }
    for (const char *const *define = overrides->defines; define && *define; define++) {
        g_autofree char *name = g_strndup(*define, strcspn(*define, "="));
        if (!has_exact_key(params, name))
            add_define(manifest, *define);
    }
    return true;
}

static bool read_params(Manifest *manifest, const YamlNode *params,
                        const ManifestOverrides *overrides, GError **error)
{
    if (!yaml_expect(params, YAML_MAP, error))
        return false;
    for (unsigned i = 0; params && i < params->count; i++) {
        const char *name = nullptr, *text = "";
        Number value = 0;
        if (!manifest_read_identifier(params->keys[i], &name, error) ||
            !yaml_read_text(params->items[i], &text, error))
            return false;
        const char *given = overriding_value(overrides, name);
        if (!expression_integer(given ? given : text, manifest->scope, &value, error)) {
            g_prefix_error(error, "%s%s: ", given ? "-D " : "", name);
            return yaml_locate(params->items[i], error);
        }
        scope_set(manifest->scope, name, value);
    }
    return true;
}

static void add_param_macros(Manifest *manifest, const YamlNode *params)
{
    for (unsigned i = 0; params && i < params->count; i++) {
        const char *name = params->keys[i]->text;
        const Number *value = g_hash_table_lookup(manifest->scope, name);
        if (!g_hash_table_contains(manifest->arg_names, name))
            g_ptr_array_add(
                manifest->source->defines,
                g_strdup_printf("%s=%.0Lf%s", name, *value, *value > (Number)INT64_MAX ? "u" : ""));
    }
}

static bool add_include_dir(Source *source, const char *path, GError **error)
{
    g_autofree char *absolute = realpath(path, nullptr);
    if (!absolute || !g_file_test(absolute, G_FILE_TEST_IS_DIR))
        return error_set(error, DK_ERROR_INPUT, "the include folder %s does not exist", path);
    g_ptr_array_add(source->include_dirs, g_strdup(absolute));
    return true;
}

static bool read_include_dirs(Manifest *manifest, const YamlNode *node,
                              const ManifestOverrides *overrides, GError **error)
{
    for (const char *const *path = overrides->include_dirs; path && *path; path++) {
        if (!add_include_dir(manifest->source, *path, error)) {
            g_prefix_error(error, "-I: ");
            return false;
        }
    }
    bool is_list = node && node->kind == YAML_LIST;
    for (unsigned i = 0; node && i < (is_list ? node->count : 1); i++) {
        const YamlNode *item = is_list ? node->items[i] : node;
        g_autofree char *path = manifest_path(manifest, item, error);
        if (!path)
            return false;
        if (!add_include_dir(manifest->source, path, error))
            return yaml_locate(item, error);
    }
    return true;
}

static bool read_frontends(Source *source, const YamlNode *node, GError **error)
{
    bool is_list = node && node->kind == YAML_LIST;
    for (unsigned i = 0; node && i < (is_list ? node->count : 1); i++) {
        int family = 0;
        if (!yaml_read_choice(is_list ? node->items[i] : node, frontend_families, &family, error))
            return false;
        g_ptr_array_add(source->frontends, g_strdup(frontend_families[family]));
    }
    return true;
}

static bool read_source(Manifest *manifest, const YamlNode *root, GError **error)
{
    const YamlNode *node = yaml_require(root, "source", error), *passes = yaml_get(root, "passes");
    g_autofree char *path = node ? manifest_path(manifest, node, error) : nullptr;
    const char *pipeline = nullptr;
    if (!path || !yaml_read_text(passes, &pipeline, error))
        return false;
    manifest->source = source_load(path, error);
    if (!manifest->source)
        return yaml_locate(node, error);
    if (pipeline && manifest->source->language != LANGUAGE_IR)
        return yaml_fail(passes, error, "passes: only LLVM IR takes a pipeline, and %s is not IR",
                         path);
    manifest->source->passes = g_strdup(pipeline);
    return read_frontends(manifest->source, yaml_get(root, "frontends"), error);
}

/* Without `name:`, the file's name, or the folder's for kernel.yaml. */
static bool read_name(Manifest *manifest, const YamlNode *root, GError **error)
{
    g_autofree char *folder = g_canonicalize_filename(manifest->folder, nullptr);
    g_autofree char *folder_name = g_filename_display_basename(folder);
    g_autofree char *stem = g_filename_display_basename(root->file);
    stem[strcspn(stem, ".")] = '\0';
    const char *name = *stem && g_ascii_strcasecmp(stem, "kernel") ? stem : folder_name;
    const YamlNode *node = yaml_get(root, "name");
    if (!yaml_read_text(node, &name, error))
        return false;
    bool printable = *name && strlen(name) <= 200;
    for (const char *c = name; *c; c++)
        printable = printable && !g_ascii_iscntrl(*c);
    if (!printable)
        return yaml_fail(node ? node : root, error, "name: expected 1 to 200 printable characters");
    manifest->name = g_strdup(name);
    return true;
}

static bool read_args(Manifest *manifest, const YamlNode *root, GError **error)
{
    const YamlNode *args = yaml_require(root, "args", error);
    if (!args || !yaml_expect(args, YAML_LIST, error))
        return false;
    g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);
    for (unsigned i = 0; i < args->count; i++) {
        const ArgSpec *arg = arguments_read(manifest, args->items[i], error);
        if (!arg)
            return false;
        if (!g_hash_table_add(names, (char *)arg->parameter.name))
            return yaml_fail(arg->node, error, "a second argument is named '%s'",
                             arg->parameter.name);
    }
    return true;
}

static bool read_variables(Manifest *manifest, const YamlNode *list, GError **error)
{
    bool read = yaml_expect(list, YAML_LIST, error);
    for (unsigned i = 0; read && list && i < list->count; i++)
        read = arguments_read_variable(manifest, list->items[i], error);
    return read;
}

/* A C file, with the kernel's macros and include folders. */
static bool read_host_source(const Manifest *manifest, const YamlNode *node, Source **source,
                             GError **error)
{
    g_autofree char *path = node ? manifest_path(manifest, node, error) : nullptr;
    if (!path)
        return !node;
    char *text = files_read_text(path, SOURCE_LIMIT_BYTES, error);
    if (!text)
        return yaml_locate(node, error);
    *source = source_with_text(manifest->source, g_bytes_new_take(text, strlen(text)));
    g_free((*source)->path);
    (*source)->path = g_steal_pointer(&path);
    char *headers = files_data_path("kernels/include", nullptr);
    if (headers)
        g_ptr_array_add((*source)->include_dirs, headers);
    return true;
}

static bool check_outputs(const Manifest *manifest, const YamlNode *root, GError **error)
{
    bool any_output = false;
    for (guint i = 0; i < manifest->buffers->len; i++) {
        const BufferSpec *buffer = manifest->buffers->pdata[i];
        any_output |= buffer->role != ROLE_IN && !buffer->is_scratch;
        if (buffer->generator != NO_CALL && !manifest->reference && !manifest->generators)
            return yaml_fail(buffer->node, error,
                             "a generator needs the C file that defines it, in 'reference' or "
                             "'generators'");
    }
    return any_output || yaml_fail(yaml_get(root, "args"), error,
                                   "no buffer has role out or inout, so nothing would be checked");
}

static Hash hash_node(Hash key, const YamlNode *node)
{
    key = hash_add_text(hash_combine(key, (Hash){node->kind, node->count}), node->text);
    for (unsigned i = 0; i < node->count; i++)
        key = hash_node(node->keys ? hash_node(key, node->keys[i]) : key, node->items[i]);
    return key;
}

static Hash hash_content(const Manifest *manifest, const ManifestOverrides *overrides)
{
    Hash key = hash_node((Hash){}, yaml_root(manifest->yaml));
    for (const char *const *define = overrides->defines; define && *define; define++)
        key = hash_add_text(key, *define);
    return key;
}

Hash manifest_hash(const Manifest *manifest)
{
    Hash key = manifest->hash;
    if (manifest->reference)
        key = hash_combine(key, host_library_hash(manifest->reference));
    if (manifest->generators)
        key = hash_combine(key, host_library_hash(manifest->generators));
    for (guint i = 0; i < manifest->buffers->len; i++) {
        const BufferSpec *buffer = manifest->buffers->pdata[i];
        key = hash_combine(key, buffer->is_from_file ? hash_bytes(buffer->fill.pattern) : (Hash){});
        key = hash_combine(key, buffer->expect ? hash_bytes(buffer->expect) : (Hash){});
    }
    return key;
}

static bool read_manifest(Manifest *manifest, const ManifestOverrides *overrides, GError **error)
{
    const YamlNode *root = yaml_root(manifest->yaml), *params = yaml_get(root, "params");
    if (!(yaml_check_keys(root, top_keys, error) && read_name(manifest, root, error) &&
          read_source(manifest, root, error) &&
          read_include_dirs(manifest, yaml_get(root, "include"), overrides, error) &&
          read_defines(manifest, root, overrides, error) &&
          read_params(manifest, params, overrides, error) && read_args(manifest, root, error) &&
          steps_read(manifest, root, error) &&
          read_variables(manifest, yaml_get(root, "variables"), error)))
        return false;
    add_param_macros(manifest, params);
    manifest->hash = hash_content(manifest, overrides);
    return read_host_source(manifest, yaml_get(root, "reference"), &manifest->reference, error) &&
           read_host_source(manifest, yaml_get(root, "generators"), &manifest->generators, error) &&
           check_outputs(manifest, root, error) && signature_check_source(manifest, error);
}

Manifest *manifest_load(const char *path, const ManifestOverrides *overrides, GError **error)
{
    YamlFile *yaml = yaml_file_load(path, error);
    if (!yaml)
        return nullptr;
    g_autoptr(Manifest) manifest = g_new(Manifest, 1);
    *manifest = (Manifest){
        .yaml = yaml,
        .folder = g_path_get_dirname(path),
        .scope = scope_new(),
        .arg_names = g_hash_table_new(g_str_hash, g_str_equal),
        .buffers = g_ptr_array_new_with_free_func((GDestroyNotify)buffer_spec_free),
        .args = g_ptr_array_new_with_free_func((GDestroyNotify)arg_spec_free),
        .steps = g_ptr_array_new_with_free_func((GDestroyNotify)step_spec_free),
        .sequence = g_ptr_array_new(),
        .reference_calls = g_ptr_array_new_with_free_func((GDestroyNotify)host_call_free),
        .generator_calls = g_ptr_array_new_with_free_func((GDestroyNotify)host_call_free),
        .variables = g_ptr_array_new_with_free_func((GDestroyNotify)host_call_free),
        .libraries = g_new0(Libraries, 1),
    };
    g_mutex_init(&manifest->libraries->lock);
    manifest->libraries->by_name =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_bytes_unref);
    if (!read_manifest(manifest, overrides ? overrides : &(ManifestOverrides){}, error))
        return nullptr;
    return g_steal_pointer(&manifest);
}

void manifest_free(Manifest *manifest)
{
    g_hash_table_unref(manifest->libraries->by_name);
    g_mutex_clear(&manifest->libraries->lock);
    g_free(manifest->libraries);
    g_ptr_array_unref(manifest->variables);
    g_ptr_array_unref(manifest->generator_calls);
    g_ptr_array_unref(manifest->reference_calls);
    source_free(manifest->generators);
    source_free(manifest->reference);
    g_ptr_array_unref(manifest->sequence);
    g_ptr_array_unref(manifest->steps);
    g_ptr_array_unref(manifest->args);
    g_ptr_array_unref(manifest->buffers);
    g_hash_table_unref(manifest->arg_names);
    g_hash_table_unref(manifest->scope);
    source_free(manifest->source);
    g_free(manifest->name);
    g_free(manifest->folder);
    yaml_file_free(manifest->yaml);
    g_free(manifest);
}

const char *manifest_name(const Manifest *manifest)
{
    return manifest->name;
}

const Source *manifest_source(const Manifest *manifest)
{
    return manifest->source;
}

unsigned manifest_step_count(const Manifest *manifest)
{
    return manifest->sequence->len;
}

bool manifest_has_reference(const Manifest *manifest)
{
    return manifest->reference_calls->len > 0;
}
