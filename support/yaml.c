/* The tree is built from libyaml's events, so that limits apply before memory is spent. An alias
 * is a shallow copy of its anchor, and is charged for all that it stands for. */
#include "support/yaml.h"

#include <math.h>
#include <string.h>
#include <yaml.h>

#include "support/error.h"
#include "support/files.h"

struct YamlFile {
    GPtrArray *blocks; /* nodes and their arrays */
    GStringChunk *texts;
    const YamlNode *root;
};

typedef struct {
    const YamlNode *node;
    size_t node_count;
    unsigned height;
} Anchor;

typedef struct {
    YamlFile *file;
    const char *name;
    const char *input;
    size_t input_bytes;
    yaml_parser_t parser;
    yaml_event_t event;
    GHashTable *anchors;
    size_t node_count;
    unsigned deepest;
    GError **error;
} Reader;

static const char *const kind_names[] = {
    [YAML_EMPTY] = "nothing",
    [YAML_SCALAR] = "a single value",
    [YAML_LIST] = "a list",
    [YAML_MAP] = "a map of 'key: value' pairs",
};

bool yaml_locate(const YamlNode *node, GError **error)
{
    g_prefix_error(error, "%s:%u: ", node->file, node->line);
    return false;
}

bool yaml_fail(const YamlNode *node, GError **error, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *message = g_strdup_vprintf(format, args);
    va_end(args);
    error_set(error, DK_ERROR_INPUT, "%s", message);
    return yaml_locate(node, error);
}

/* libyaml does not name the characters that an editor does not show. */
static const char *invisible_cause(const Reader *reader, size_t line)
{
    g_autofree char *text = g_strndup(reader->input, reader->input_bytes);
    g_auto(GStrv) lines = g_strsplit(text, "\n", (int)line + 2);
    if (line < g_strv_length(lines) && lines[line][strspn(lines[line], " ")] == '\t')
        return "; indent with spaces, not tabs";
    return strstr(text, ":\u00a0") ? "; a colon is followed by a no-break space" : "";
}

static bool fail_to_parse(const Reader *reader)
{
    const yaml_parser_t *parser = &reader->parser;
    YamlNode place = {.file = reader->name, .line = (unsigned)parser->problem_mark.line + 1};
    if (parser->error == YAML_READER_ERROR) {
        for (size_t i = 0; i < parser->problem_offset; i++)
            place.line += reader->input[i] == '\n';
        return yaml_fail(&place, reader->error, "expected UTF-8 text: %s", parser->problem);
    }
    const char *cause = invisible_cause(reader, parser->problem_mark.line);
    if (!parser->context)
        return yaml_fail(&place, reader->error, "bad YAML: %s%s", parser->problem, cause);
    return yaml_fail(&place, reader->error, "bad YAML: %s (%s, from line %zu)%s", parser->problem,
                     parser->context, parser->context_mark.line + 1, cause);
}

static bool advance(Reader *reader)
{
    yaml_event_delete(&reader->event);
    return yaml_parser_parse(&reader->parser, &reader->event) || fail_to_parse(reader);
}

static void *keep(const Reader *reader, void *block)
{
    g_ptr_array_add(reader->file->blocks, block);
    return block;
}

static YamlNode *node_new(const Reader *reader, const char *key)
{
    YamlNode *node = keep(reader, g_new0(YamlNode, 1));
    node->file = reader->name;
    node->line = (unsigned)reader->event.start_mark.line + 1;
    node->key = key;
    return node;
}

static bool charge(Reader *reader, const YamlNode *node, size_t node_count, unsigned depth)
{
    reader->node_count += node_count;
    reader->deepest = MAX(reader->deepest, depth);
    if (depth > YAML_LIMIT_DEPTH)
        return yaml_fail(node, reader->error, "nested more than %d deep", YAML_LIMIT_DEPTH);
    if (reader->node_count > YAML_LIMIT_NODES)
        return yaml_fail(node, reader->error, "more than %d values, with aliases expanded",
                         YAML_LIMIT_NODES);
    return true;
}

static bool read_scalar(const Reader *reader, YamlNode *node)
{
    const char *text = (const char *)reader->event.data.scalar.value;
    if (strlen(text) != reader->event.data.scalar.length)
        return yaml_fail(node, reader->error, "a value holds a NUL character");
    bool is_plain = reader->event.data.scalar.style == YAML_PLAIN_SCALAR_STYLE;
    if (is_plain && (!*text || g_str_equal(text, "~") || !g_ascii_strcasecmp(text, "null")))
        return true;
    node->kind = YAML_SCALAR;
    node->text = g_string_chunk_insert(reader->file->texts, text);
    return true;
}

static bool read_alias(Reader *reader, YamlNode *node, unsigned depth)
{
    const char *name = (const char *)reader->event.data.alias.anchor;
    const Anchor *anchor = g_hash_table_lookup(reader->anchors, name);
    if (!anchor)
        return yaml_fail(node, reader->error, "the alias *%s follows no complete &%s", name, name);
    YamlNode place = *node;
    *node = *anchor->node;
    node->line = place.line;
    node->key = place.key;
    return charge(reader, node, anchor->node_count, depth + anchor->height);
}

static const YamlNode *read_node(Reader *reader, const char *key, unsigned depth);

static const YamlNode **keep_nodes(const Reader *reader, const GPtrArray *nodes)
{
    return keep(reader, g_memdup2(nodes->pdata, nodes->len * sizeof *nodes->pdata));
}

static bool read_list(Reader *reader, YamlNode *list, unsigned depth)
{
    g_autoptr(GPtrArray) items = g_ptr_array_new();
    while (advance(reader)) {
        if (reader->event.type == YAML_SEQUENCE_END_EVENT) {
            list->kind = YAML_LIST;
            list->count = items->len;
            list->items = keep_nodes(reader, items);
            return true;
        }
        const YamlNode *item = read_node(reader, list->key, depth + 1);
        if (!item)
            return false;
        g_ptr_array_add(items, (void *)item);
    }
    return false;
}

typedef struct {
    GPtrArray *keys;
    GPtrArray *values;
    GHashTable *seen; /* a key's text to its node */
    const YamlNode *merged;
} Pairs;

static void pairs_clear(Pairs *pairs)
{
    g_ptr_array_unref(pairs->keys);
    g_ptr_array_unref(pairs->values);
    g_hash_table_unref(pairs->seen);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Pairs, pairs_clear)

static void pairs_add(Pairs *pairs, const YamlNode *key, const YamlNode *value)
{
    g_ptr_array_add(pairs->keys, (void *)key);
    g_ptr_array_add(pairs->values, (void *)value);
}

static bool fail_duplicate(const YamlNode *key, const YamlNode *first, GError **error)
{
    return yaml_fail(key, error, "duplicate key '%s' (the first is on line %u)", key->text,
                     first->line);
}

static bool read_pair(Reader *reader, Pairs *pairs, unsigned depth)
{
    const YamlNode *key = read_node(reader, nullptr, depth + 1);
    if (!key)
        return false;
    if (key->kind != YAML_SCALAR)
        return yaml_fail(key, reader->error, "expected a key, found %s", kind_names[key->kind]);
    const YamlNode *first = g_hash_table_lookup(pairs->seen, key->text);
    if (first)
        return fail_duplicate(key, first, reader->error);
    g_hash_table_insert(pairs->seen, (void *)key->text, (void *)key);
    const YamlNode *value = advance(reader) ? read_node(reader, key->text, depth + 1) : nullptr;
    if (value && g_str_equal(key->text, "<<"))
        pairs->merged = value;
    else if (value)
        pairs_add(pairs, key, value);
    return value != nullptr;
}

/* Adds the pairs of a map, or of a list of maps, whose keys are not yet taken. */
static bool merge(Pairs *pairs, const YamlNode *from, GError **error)
{
    if (from->kind != YAML_LIST && !yaml_expect(from, YAML_MAP, error))
        return false;
    for (unsigned i = 0; i < from->count; i++) {
        if (from->kind == YAML_LIST) {
            if (!merge(pairs, from->items[i], error))
                return false;
        } else if (!g_hash_table_contains(pairs->seen, from->keys[i]->text)) {
            g_hash_table_insert(pairs->seen, (void *)from->keys[i]->text, (void *)from->keys[i]);
            pairs_add(pairs, from->keys[i], from->items[i]);
        }
    }
    return true;
}

static bool read_map(Reader *reader, YamlNode *map, unsigned depth)
{
    g_auto(Pairs) pairs = {g_ptr_array_new(), g_ptr_array_new(),
                           g_hash_table_new(g_str_hash, g_str_equal), nullptr};
    for (;;) {
        if (!advance(reader))
            return false;
        if (reader->event.type == YAML_MAPPING_END_EVENT)
            break;
        if (!read_pair(reader, &pairs, depth))
            return false;
    }
    if (pairs.merged && !merge(&pairs, pairs.merged, reader->error))
        return false;
    map->kind = YAML_MAP;
    map->count = pairs.keys->len;
    map->keys = keep_nodes(reader, pairs.keys);
    map->items = keep_nodes(reader, pairs.values);
    return true;
}

static char *event_anchor(const yaml_event_t *event)
{
    if (event->type == YAML_SCALAR_EVENT)
        return g_strdup((const char *)event->data.scalar.anchor);
    if (event->type == YAML_SEQUENCE_START_EVENT)
        return g_strdup((const char *)event->data.sequence_start.anchor);
    return g_strdup((const char *)event->data.mapping_start.anchor);
}

/* Reads the node that starts at the current event. */
static const YamlNode *read_node(Reader *reader, const char *key, unsigned depth)
{
    YamlNode *node = node_new(reader, key);
    yaml_event_type_t type = reader->event.type;
    if (type == YAML_ALIAS_EVENT)
        return read_alias(reader, node, depth) ? node : nullptr;

    g_autofree char *name = event_anchor(&reader->event);
    size_t count_before = reader->node_count;
    unsigned deepest_before = reader->deepest;
    reader->deepest = 0;
    bool read = charge(reader, node, 1, depth) &&
                (type == YAML_SCALAR_EVENT           ? read_scalar(reader, node)
                 : type == YAML_SEQUENCE_START_EVENT ? read_list(reader, node, depth)
                                                     : read_map(reader, node, depth));
    if (read && name) {
        Anchor anchor = {node, reader->node_count - count_before, reader->deepest - depth};
        g_hash_table_insert(reader->anchors, g_steal_pointer(&name),
                            g_memdup2(&anchor, sizeof anchor));
    }
    reader->deepest = MAX(reader->deepest, deepest_before);
    return read ? node : nullptr;
}

static bool read_stream(Reader *reader)
{
    YamlFile *file = reader->file;
    file->root = node_new(reader, nullptr);
    while (advance(reader)) {
        if (reader->event.type == YAML_STREAM_END_EVENT)
            return true;
        if (reader->event.type != YAML_DOCUMENT_START_EVENT)
            continue;
        const YamlNode *root = advance(reader) ? read_node(reader, nullptr, 0) : nullptr;
        if (!root)
            return false;
        if (root->kind == YAML_EMPTY)
            continue;
        if (file->root->kind != YAML_EMPTY)
            return yaml_fail(root, reader->error, "expected one YAML document, found a second");
        file->root = root;
    }
    return false;
}

YamlFile *yaml_file_parse(const char *text, size_t size_bytes, const char *name, GError **error)
{
    g_autoptr(YamlFile) file = g_new0(YamlFile, 1);
    file->blocks = g_ptr_array_new_with_free_func(g_free);
    file->texts = g_string_chunk_new(1024);
    g_autoptr(GHashTable) anchors = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    Reader reader = {.file = file,
                     .name = g_string_chunk_insert(file->texts, name),
                     .input = text,
                     .input_bytes = size_bytes,
                     .anchors = anchors,
                     .error = error};
    yaml_parser_initialize(&reader.parser);
    yaml_parser_set_input_string(&reader.parser, (const unsigned char *)text, size_bytes);
    bool read = read_stream(&reader);
    yaml_event_delete(&reader.event);
    yaml_parser_delete(&reader.parser);
    return read ? g_steal_pointer(&file) : nullptr;
}

YamlFile *yaml_file_load(const char *path, GError **error)
{
    g_autoptr(GBytes) bytes = files_read(path, YAML_LIMIT_BYTES, error);
    if (!bytes)
        return nullptr;
    return yaml_file_parse(g_bytes_get_data(bytes, nullptr), g_bytes_get_size(bytes), path, error);
}

void yaml_file_free(YamlFile *file)
{
    g_ptr_array_unref(file->blocks);
    g_string_chunk_free(file->texts);
    g_free(file);
}

const YamlNode *yaml_root(const YamlFile *file)
{
    return file->root;
}

static bool is_absent(const YamlNode *node)
{
    return !node || node->kind == YAML_EMPTY;
}

static bool fail_expected(const YamlNode *node, const char *expected, const char *hint,
                          GError **error)
{
    g_autofree char *found = node->kind == YAML_SCALAR ? g_strdup_printf("'%.80s'", node->text)
                                                       : g_strdup(kind_names[node->kind]);
    return yaml_fail(node, error, "%s%sexpected %s, found %s%s", node->key ? node->key : "",
                     node->key ? ": " : "", expected, found, hint);
}

bool yaml_expect(const YamlNode *node, YamlKind kind, GError **error)
{
    return is_absent(node) || node->kind == kind ||
           fail_expected(node, kind_names[kind], "", error);
}

static int find_name(const char *const *names, const char *name)
{
    for (int i = 0; names[i]; i++) {
        if (!g_ascii_strcasecmp(names[i], name))
            return i;
    }
    return -1;
}

bool yaml_check_keys(const YamlNode *map, const char *const *valid, GError **error)
{
    if (!yaml_expect(map, YAML_MAP, error))
        return false;
    for (unsigned i = 0; map && i < map->count; i++) {
        const YamlNode *key = map->keys[i];
        if (find_name(valid, key->text) < 0) {
            g_autofree char *typed =
                g_utf8_substring(key->text, 0, MIN(g_utf8_strlen(key->text, -1), 80));
            g_autofree char *hint = error_suggestion(typed, valid);
            return yaml_fail(key, error, "unknown key '%s'%s", typed, hint);
        }
        for (unsigned j = 0; j < i; j++) {
            if (!g_ascii_strcasecmp(map->keys[j]->text, key->text))
                return fail_duplicate(key, map->keys[j], error);
        }
    }
    return true;
}

const YamlNode *yaml_get(const YamlNode *map, const char *key)
{
    for (unsigned i = 0; map && map->kind == YAML_MAP && i < map->count; i++) {
        if (!g_ascii_strcasecmp(map->keys[i]->text, key))
            return is_absent(map->items[i]) ? nullptr : map->items[i];
    }
    return nullptr;
}

const YamlNode *yaml_require(const YamlNode *map, const char *key, GError **error)
{
    const YamlNode *value = yaml_get(map, key);
    if (!value && yaml_expect(map, YAML_MAP, error))
        yaml_fail(map, error, "'%s' is missing", key);
    return value;
}

bool yaml_read_text(const YamlNode *node, const char **text, GError **error)
{
    if (!yaml_expect(node, YAML_SCALAR, error))
        return false;
    if (!is_absent(node))
        *text = node->text;
    return true;
}

bool yaml_read_bool(const YamlNode *node, bool *value, GError **error)
{
    static const char *const words[] = {"false", "true", "no", "yes", "off", "on", nullptr};
    if (is_absent(node))
        return true;
    int index = node->text ? find_name(words, node->text) : -1;
    if (index < 0)
        return fail_expected(node, "true or false", "", error);
    *value = index % 2;
    return true;
}

bool yaml_read_double(const YamlNode *node, double *value, GError **error)
{
    if (is_absent(node))
        return true;
    char *end = nullptr;
    double number = node->text ? g_ascii_strtod(node->text, &end) : NAN;
    if (!isfinite(number) || end == node->text || *end)
        return fail_expected(node, "a finite number", "", error);
    *value = number;
    return true;
}

bool yaml_read_integer(const YamlNode *node, int64_t least, int64_t most, int64_t *value,
                       GError **error)
{
    if (is_absent(node) ||
        (node->text && g_ascii_string_to_signed(node->text, 10, least, most, value, nullptr)))
        return true;
    g_autofree char *expected =
        g_strdup_printf("an integer from %" G_GINT64_FORMAT " to %" G_GINT64_FORMAT, least, most);
    return fail_expected(node, expected, "", error);
}

bool yaml_read_choice(const YamlNode *node, const char *const *choices, int *index, GError **error)
{
    if (is_absent(node))
        return true;
    int found = node->text ? find_name(choices, node->text) : -1;
    if (found >= 0) {
        *index = found;
        return true;
    }
    g_autofree char *names = g_strjoinv(", ", (char **)choices);
    g_autofree char *expected = g_strconcat("one of ", names, nullptr);
    g_autofree char *hint = node->text ? error_suggestion(node->text, choices) : g_strdup("");
    return fail_expected(node, expected, hint, error);
}

bool yaml_read_texts(const YamlNode *node, GPtrArray *texts, GError **error)
{
    if (is_absent(node))
        return true;
    bool is_list = node->kind == YAML_LIST;
    for (unsigned i = 0; i < (is_list ? node->count : 1); i++) {
        const YamlNode *item = is_list ? node->items[i] : node;
        if (item->kind != YAML_SCALAR)
            return fail_expected(item, "a value or a list of values", "", error);
        g_ptr_array_add(texts, g_strdup(item->text));
    }
    return true;
}

char *yaml_quote(const char *text)
{
    const char *safe = G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_./+-@";
    if (*text && !strchr("-@", *text) && !text[strspn(text, safe)] &&
        g_ascii_strcasecmp(text, "null"))
        return g_strdup(text);
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    GString *quoted = g_string_new("\"");
    for (const char *next = valid; *next; next = g_utf8_next_char(next)) {
        gunichar c = g_utf8_get_char(next);
        if (c == '"' || c == '\\')
            g_string_append_printf(quoted, "\\%c", *next);
        else if (g_unichar_isprint(c) && c != 0x2028 && c != 0x2029)
            g_string_append_unichar(quoted, c);
        else
            g_string_append_printf(quoted, "\\U%08x", c);
    }
    return g_string_free(g_string_append_c(quoted, '"'), FALSE);
}
