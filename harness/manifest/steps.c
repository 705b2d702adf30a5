/* A manifest's launches. Without `steps:`, the top level is the one step, and takes every argument
 * in order. */
#include <string.h>

#include "harness/manifest/model.h"
#include "support/error.h"

enum {
    STEP_LIMIT = 10000,
    BLOCK_LIMIT_THREADS = 1024,
    SHARED_LIMIT_BYTES = 1 << 20,
};

/* The same on every GPU from sm_60. */
static const uint32_t grid_limits[3] = {INT32_MAX, 65535, 65535};
static const uint32_t block_limits[3] = {1024, 1024, 64};

typedef struct {
    Manifest *manifest;
    const YamlNode *root;
    GHashTable *shared_args; /* name to the ArgSpec of `args:` */
    GHashTable *used;        /* a set of ArgSpec, and of the BufferSpec that they point to */
    GError **error;
} Reader;

void step_spec_free(StepSpec *step)
{
    g_ptr_array_unref(step->args);
    g_free(step);
}

static bool read_extents(const Reader *reader, const YamlNode *launch, const char *key,
                         const uint32_t *limits, uint32_t *extents)
{
    const YamlNode *node = yaml_require(launch, key, reader->error);
    if (!node)
        return false;
    bool is_list = node->kind == YAML_LIST;
    if (node->kind == YAML_MAP || (is_list && (node->count < 1 || node->count > 3)))
        return yaml_fail(node, reader->error, "%s: expected a number, or [x, y, z]", key);
    for (unsigned axis = 0; axis < 3; axis++) {
        uint64_t extent = 1;
        if (axis < (is_list ? node->count : 1) &&
            !manifest_read_count(reader->manifest, is_list ? node->items[axis] : node, 1,
                                 limits[axis], &extent, reader->error))
            return false;
        extents[axis] = (uint32_t)extent;
    }
    return true;
}

static bool read_launch(const Reader *reader, StepSpec *step)
{
    static const char *const keys[] = {"grid", "block", "shared_bytes", nullptr};
    const YamlNode *launch = yaml_get(step->node, "launch");
    launch = launch ? launch : yaml_get(reader->root, "launch");
    if (!launch)
        return yaml_require(step->node, "launch", reader->error);
    uint64_t shared_bytes = 0;
    if (!yaml_check_keys(launch, keys, reader->error) ||
        !read_extents(reader, launch, "grid", grid_limits, step->grid) ||
        !read_extents(reader, launch, "block", block_limits, step->block) ||
        !manifest_read_count(reader->manifest, yaml_get(launch, "shared_bytes"), 0,
                             SHARED_LIMIT_BYTES, &shared_bytes, reader->error))
        return false;
    step->shared_bytes = (uint32_t)shared_bytes;
    uint32_t threads = step->block[0] * step->block[1] * step->block[2];
    return threads <= BLOCK_LIMIT_THREADS ||
           yaml_fail(launch, reader->error, "block: expected at most %d threads, found %u",
                     BLOCK_LIMIT_THREADS, threads);
}

static bool read_entry(const Reader *reader, StepSpec *step)
{
    const YamlNode *entry = yaml_get(step->node, "entry");
    entry = entry ? entry : yaml_get(reader->root, "entry");
    if (!entry)
        return yaml_require(step->node, "entry", reader->error);
    if (!yaml_read_text(entry, &step->entry, reader->error))
        return false;
    if (!*step->entry || strpbrk(step->entry, "\n\r;{}\"#\\"))
        return yaml_fail(entry, reader->error,
                         "entry: expected a kernel's name, such as k or ns::scan<float, 32>");
    GPtrArray *entries = reader->manifest->source->entries;
    if (!g_ptr_array_find_with_equal_func(entries, step->entry, g_str_equal, nullptr))
        g_ptr_array_add(entries, g_strdup(step->entry));
    return true;
}

static const ArgSpec *find_shared_arg(const Reader *reader, const YamlNode *node)
{
    const char *name = "";
    if (!yaml_read_text(node, &name, reader->error))
        return nullptr;
    const ArgSpec *arg = g_hash_table_lookup(reader->shared_args, name);
    if (!arg) {
        g_autofree void *names = g_hash_table_get_keys_as_array(reader->shared_args, nullptr);
        g_autofree char *hint = error_suggestion(name, names);
        yaml_fail(node, reader->error, "args: no argument is named '%.80s'%s", name, hint);
    }
    return arg;
}

static void *buffer_of(const Reader *reader, const ArgSpec *arg, guint pointer)
{
    uint32_t index = g_array_index(arg->pointers, ArgPointer, pointer).buffer;
    return reader->manifest->buffers->pdata[index];
}

static bool is_used(const Reader *reader, const ArgSpec *arg)
{
    bool is_buffer = arg->parameter.kind == PARAMETER_BUFFER;
    return g_hash_table_contains(reader->used, is_buffer ? buffer_of(reader, arg, 0) : arg);
}

/* Each is the name of one of `args:`, or is defined in place. */
static bool read_step_args(const Reader *reader, StepSpec *step)
{
    const YamlNode *list = step->node == reader->root ? nullptr : yaml_get(step->node, "args");
    if (!yaml_expect(list, YAML_LIST, reader->error))
        return false;
    for (unsigned i = 0; i < (list ? list->count : g_hash_table_size(reader->shared_args)); i++) {
        const ArgSpec *arg;
        if (!list)
            arg = reader->manifest->args->pdata[i];
        else if (list->items[i]->kind == YAML_MAP)
            arg = arguments_read(reader->manifest, list->items[i], reader->error);
        else
            arg = find_shared_arg(reader, list->items[i]);
        if (!arg)
            return false;
        g_ptr_array_add(step->args, (void *)arg);
        g_hash_table_add(reader->used, (void *)arg);
        for (guint j = 0; j < arg->pointers->len; j++)
            g_hash_table_add(reader->used, buffer_of(reader, arg, j));
    }
    return true;
}

/* The function is `reference` for the only step, and otherwise has the entry's name, without
 * namespaces or template arguments, unless the step names another. */
static bool read_reference(const Reader *reader, StepSpec *step)
{
    const YamlNode *file = yaml_get(reader->root, "reference");
    const YamlNode *node = step->node == reader->root ? nullptr : yaml_get(step->node, "reference");
    g_autofree char *qualified = g_strndup(step->entry, strcspn(step->entry, "<"));
    const char *bare = strrchr(qualified, ':') ? strrchr(qualified, ':') + 1 : qualified;
    const char *function = step->node == reader->root ? "reference" : bare;
    if (!manifest_read_identifier(node, &function, reader->error))
        return false;
    if (g_str_equal(function, "none") || (!node && !file))
        return true;
    if (!file)
        return yaml_fail(node, reader->error,
                         "reference: the top level has no 'reference' to name the C file with %s()",
                         function);
    const YamlNode *place = node ? node : step->node == reader->root ? file : step->node;
    HostCall *call = host_call_new(function, place->file, place->line);
    for (guint i = 0; i < step->args->len; i++)
        g_array_append_val(call->parameters, ((ArgSpec *)step->args->pdata[i])->parameter);
    step->call = (int)reader->manifest->reference_calls->len;
    g_ptr_array_add(reader->manifest->reference_calls, call);
    return true;
}

static bool read_step(const Reader *reader, const YamlNode *node, uint32_t repeat)
{
    StepSpec *step = g_new(StepSpec, 1);
    *step = (StepSpec){.node = node, .repeat = repeat, .args = g_ptr_array_new(), .call = NO_CALL};
    g_ptr_array_add(reader->manifest->steps, step);
    g_ptr_array_add(reader->manifest->sequence, step);
    return read_entry(reader, step) && read_launch(reader, step) && read_step_args(reader, step) &&
           read_reference(reader, step);
}

static bool read_list(const Reader *reader, const YamlNode *list);

/* A step, or a group of them with its own `steps:`. */
static bool read_item(const Reader *reader, const YamlNode *node)
{
    static const char *const step_keys[] = {"entry",     "launch", "args",
                                            "reference", "repeat", nullptr};
    static const char *const group_keys[] = {"steps", "repeat", nullptr};
    const YamlNode *group = yaml_get(node, "steps");
    GPtrArray *sequence = reader->manifest->sequence;
    guint start = sequence->len;
    uint64_t repeat = 1;
    if (!yaml_check_keys(node, group ? group_keys : step_keys, reader->error) ||
        !manifest_read_count(reader->manifest, yaml_get(node, "repeat"), 1, INT32_MAX, &repeat,
                             reader->error) ||
        !(group ? read_list(reader, group) : read_step(reader, node, (uint32_t)repeat)))
        return false;
    uint64_t end = start + (sequence->len - start) * (group ? repeat : 1);
    if (end > STEP_LIMIT)
        return yaml_fail(node, reader->error, "more than %d steps, with groups repeated",
                         STEP_LIMIT);
    for (guint i = start; sequence->len < end; i++)
        g_ptr_array_add(sequence, sequence->pdata[i]);
    return true;
}

static bool read_list(const Reader *reader, const YamlNode *list)
{
    if (!yaml_expect(list, YAML_LIST, reader->error))
        return false;
    for (unsigned i = 0; i < list->count; i++) {
        if (!read_item(reader, list->items[i]))
            return false;
    }
    return list->count > 0 || yaml_fail(list, reader->error, "steps: the list is empty");
}

/* Where files give every output, the reference is only a home for generators. */
static void drop_needless_reference(Manifest *manifest)
{
    for (guint i = 0; i < manifest->buffers->len; i++) {
        const BufferSpec *buffer = manifest->buffers->pdata[i];
        if (buffer->role != ROLE_IN && !buffer->is_scratch && !buffer->expect)
            return;
    }
    g_ptr_array_set_size(manifest->reference_calls, 0);
}

bool steps_read(Manifest *manifest, const YamlNode *root, GError **error)
{
    g_autoptr(GHashTable) shared_args = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) used = g_hash_table_new(nullptr, nullptr);
    for (guint i = 0; i < manifest->args->len; i++) {
        ArgSpec *arg = manifest->args->pdata[i];
        g_hash_table_insert(shared_args, (char *)arg->parameter.name, arg);
    }
    Reader reader = {manifest, root, shared_args, used, error};
    const YamlNode *list = yaml_get(root, "steps");
    if (!(list ? read_list(&reader, list) : read_step(&reader, root, 1)))
        return false;
    for (guint i = 0; i < manifest->args->len; i++) {
        const ArgSpec *arg = manifest->args->pdata[i];
        if (!is_used(&reader, arg))
            return yaml_fail(arg->node, error, "no step takes '%s'", arg->parameter.name);
    }
    drop_needless_reference(manifest);
    return true;
}
