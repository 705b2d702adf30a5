/* Lock files, in YAML. A tool is identified by its hash alone; the rest is for installing it and
 * for messages. */
#include "toolchains/lock.h"

#include <string.h>

#include "support/error.h"
#include "support/files.h"
#include "support/yaml.h"
#include "toolchains/conda.h"

enum {
    LOCK_FORMAT = 1,
    LOCK_LIMIT_TOOLS = 1000,
};

typedef struct {
    const YamlNode *node;
    ToolSpec spec;
    Hash hash;
    const char *path; /* where it was; may be null */
    GPtrArray *pins;  /* null-terminated; empty if diffkern did not install it */
} Entry;

typedef struct {
    YamlFile *file;
    GPtrArray *entries;
} Lock;

static void entry_free(void *data)
{
    Entry *entry = data;
    g_ptr_array_unref(entry->pins);
    g_free(entry);
}

static void lock_clear(Lock *lock)
{
    g_clear_pointer(&lock->entries, g_ptr_array_unref);
    g_clear_pointer(&lock->file, yaml_file_free);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Lock, lock_clear)

static GStrv installed_pins(const Toolbox *toolbox, const Tool *tool)
{
    const Place *place = toolbox_place(toolbox, tool, "installed");
    return place ? conda_read_pins(place->path) : g_new0(char *, 1);
}

static bool is_wanted(const Tool *tool, const GPtrArray *tools)
{
    for (guint i = 0; i < tools->len; i++) {
        const Tool *wanted = tools->pdata[i];
        if (wanted == tool || (tool->kind == TOOL_CUDA &&
                               g_strcmp0(wanted->cuda_includes[0], tool->cuda_includes[0]) == 0))
            return true;
    }
    return false;
}

bool lock_write(const char *path, const Toolbox *toolbox, const GPtrArray *tools,
                GPtrArray *foreign, GError **error)
{
    g_autoptr(GString) text = g_string_new("");
    g_string_printf(text,
                    "# 'diffkern toolchain install FILE' installs these tools.\n"
                    "# 'diffkern run --lock FILE' uses them and no others.\n"
                    "format: %d\ntools:\n",
                    LOCK_FORMAT);
    const GPtrArray *all = toolbox_tools(toolbox);
    for (guint i = 0; i < all->len; i++) {
        const Tool *tool = all->pdata[i];
        if (!is_wanted(tool, tools))
            continue;
        g_autofree char *label = tool_label(tool);
        g_string_append_printf(text, "  - name: %s\n    hash: \"%s\"\n", label,
                               hash_hex(tool->hash).text);
        g_auto(GStrv) pins = installed_pins(toolbox, tool);
        g_autofree char *readable = g_utf8_make_valid(tool->path, -1);
        g_autofree char *quoted = yaml_quote(readable);
        if (*pins) {
            g_string_append(text, "    packages:\n");
        } else {
            g_string_append_printf(text, "    path: %s\n", quoted);
            g_ptr_array_add(foreign, g_steal_pointer(&label));
        }
        for (char **pin = pins; *pin; pin++)
            g_string_append_printf(text, "      - %s\n", *pin);
    }
    return files_write(path, text->str, text->len, error);
}

static bool read_entry(const YamlNode *node, Entry *entry, GError **error)
{
    static const char *const keys[] = {"name", "hash", "path", "packages", nullptr};
    const char *name = "";
    const char *hash = "";
    const YamlNode *packages = yaml_get(node, "packages");
    if (!yaml_check_keys(node, keys, error) || !yaml_require(node, "name", error) ||
        !yaml_require(node, "hash", error) ||
        !yaml_read_text(yaml_get(node, "name"), &name, error) ||
        !yaml_read_text(yaml_get(node, "hash"), &hash, error) ||
        !yaml_read_text(yaml_get(node, "path"), &entry->path, error) ||
        !yaml_read_texts(packages, entry->pins, error))
        return false;
    if (!tool_spec_parse(name, &entry->spec, error))
        return yaml_locate(node, error);
    if (!entry->spec.version)
        return yaml_fail(node, error, "name: expected NAME@VERSION, found '%s'", name);
    if (!hash_from_hex(hash, &entry->hash))
        return yaml_fail(node, error, "hash: expected 32 hexadecimal digits, found '%s'", hash);
    for (guint i = 0; i < entry->pins->len; i++) {
        if (!conda_is_pin(entry->pins->pdata[i]))
            return yaml_fail(packages, error, "packages: expected SUBDIR/FILE#SHA256, found '%s'",
                             (const char *)entry->pins->pdata[i]);
    }
    return true;
}

static bool check_unique(const GPtrArray *entries, GError **error)
{
    const Entry *last = entries->pdata[entries->len - 1];
    for (guint i = 0; i + 1 < entries->len; i++) {
        const Entry *other = entries->pdata[i];
        if (other->spec.kind == last->spec.kind && other->spec.version == last->spec.version)
            return yaml_fail(last->node, error, "this name is also on line %u", other->node->line);
    }
    return true;
}

static bool lock_read(const char *path, Lock *lock, GError **error)
{
    lock->entries = g_ptr_array_new_with_free_func(entry_free);
    lock->file = yaml_file_load(path, error);
    if (!lock->file)
        return false;
    const YamlNode *root = yaml_root(lock->file);
    int64_t format = LOCK_FORMAT;
    if (!yaml_read_integer(yaml_get(root, "format"), 1, INT32_MAX, &format, error))
        return false;
    if (format != LOCK_FORMAT)
        return yaml_fail(root, error, "this lock file needs a newer diffkern");
    if (!yaml_check_keys(root, (const char *[]){"format", "tools", nullptr}, error))
        return false;
    const YamlNode *tools = yaml_require(root, "tools", error);
    if (!tools || !yaml_expect(tools, YAML_LIST, error))
        return false;
    if (tools->count > LOCK_LIMIT_TOOLS)
        return yaml_fail(tools, error, "expected at most %d tools", LOCK_LIMIT_TOOLS);
    for (unsigned i = 0; i < tools->count; i++) {
        Entry *entry = g_new0(Entry, 1);
        entry->node = tools->items[i];
        entry->pins = g_ptr_array_new_null_terminated(1, g_free, TRUE);
        g_ptr_array_add(lock->entries, entry);
        if (!read_entry(entry->node, entry, error) || !check_unique(lock->entries, error))
            return false;
    }
    return true;
}

static const Tool *find_locked(const Toolbox *toolbox, const Entry *entry)
{
    return toolbox_find_hash(toolbox, entry->spec.kind, entry->hash);
}

static void describe_drift(GString *message, const Toolbox *toolbox, const Entry *entry)
{
    g_string_append_printf(message, "\n  %s:%u: %s@%s ", entry->node->file, entry->node->line,
                           tool_kind_names[entry->spec.kind], entry->spec.version);
    g_autoptr(GPtrArray) namesakes = toolbox_select(toolbox, entry->spec);
    if (namesakes->len) {
        const Tool *other = namesakes->pdata[0];
        g_string_append_printf(message, "has hash %.8s, but %s has %.8s",
                               hash_hex(entry->hash).text, other->path, hash_hex(other->hash).text);
    } else {
        g_string_append(message, "is missing");
    }
    g_autofree char *word = files_shell_word(entry->node->file);
    if (entry->pins->len)
        g_string_append_printf(message, "; run 'diffkern toolchain install %s'", word);
    else
        g_string_append_printf(message,
                               "; it was at %s and diffkern did not install it, so give a copy to "
                               "'diffkern toolchain add', or lock again",
                               entry->path ? entry->path : "an unknown place");
}

static Toolbox *discover_locked(const Lock *lock, GError **error)
{
    g_autoptr(Toolbox) toolbox = toolbox_discover(error);
    if (!toolbox)
        return nullptr;
    g_autoptr(GPtrArray) tools = g_ptr_array_new();
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GString) drift = g_string_new("");
    for (guint i = 0; i < lock->entries->len; i++) {
        const Entry *entry = lock->entries->pdata[i];
        const Tool *tool = find_locked(toolbox, entry);
        if (!tool)
            describe_drift(drift, toolbox, entry);
        g_ptr_array_add(tools, (Tool *)tool);
        g_ptr_array_add(names, tool_spell_name(entry->spec.kind, entry->spec.version));
    }
    if (drift->len) {
        error_set(error, DK_ERROR_ENVIRONMENT, "the tools have drifted from the lock file:%s",
                  drift->str);
        return nullptr;
    }
    toolbox_keep_only(toolbox, tools, names);
    return g_steal_pointer(&toolbox);
}

Toolbox *lock_discover(const char *path, GError **error)
{
    g_auto(Lock) lock = {};
    return lock_read(path, &lock, error) ? discover_locked(&lock, error) : nullptr;
}

bool lock_install(const char *path, Installer *installer, GError **error)
{
    g_auto(Lock) lock = {};
    g_autoptr(Toolbox) before = lock_read(path, &lock, error) ? toolbox_discover(error) : nullptr;
    if (!before)
        return false;
    for (guint i = 0; i < lock.entries->len; i++) {
        const Entry *entry = lock.entries->pdata[i];
        if (entry->pins->len && !find_locked(before, entry) &&
            !installer_install_pinned(installer, entry->spec, (char **)entry->pins->pdata,
                                      entry->hash, error))
            return false;
    }
    g_autoptr(Toolbox) after = discover_locked(&lock, error);
    return after != nullptr;
}
