/* YAML files as a small immutable tree. Every error starts with file:line.
 *
 * Scalars stay text until they are read. A reader takes null or an empty value as "absent": it
 * succeeds and leaves its result alone, so set defaults first. */
#pragma once

#include <glib.h>
#include <stdint.h>

enum {
    YAML_LIMIT_BYTES = 4 << 20,
    YAML_LIMIT_DEPTH = 32,
    YAML_LIMIT_NODES = 500000, /* with every alias expanded */
};

typedef enum {
    YAML_EMPTY, /* nothing, ~ or null */
    YAML_SCALAR,
    YAML_LIST,
    YAML_MAP,
} YamlKind;

typedef struct YamlNode YamlNode;
struct YamlNode {
    YamlKind kind;
    const char *file;
    unsigned line;          /* from 1 */
    const char *key;        /* the key it is under (a list's, for its items); null at the top */
    const char *text;       /* YAML_SCALAR */
    unsigned count;         /* of `items`; 0 unless it is a list or a map */
    const YamlNode **items; /* a list's items or a map's values, in order */
    const YamlNode **keys;  /* a map's keys: scalars, all different */
};

/* Owns all the nodes and their text. */
typedef struct YamlFile YamlFile;

/* One document, in UTF-8 or UTF-16. Aliases and `<<` merges are resolved. */
YamlFile *yaml_file_load(const char *path, GError **error);
YamlFile *yaml_file_parse(const char *text, size_t size_bytes, const char *name, GError **error);
void yaml_file_free(YamlFile *file);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(YamlFile, yaml_file_free)

/* Never null: an empty file has a YAML_EMPTY root. */
const YamlNode *yaml_root(const YamlFile *file);

/* Sets DK_ERROR_INPUT as "file:line: message", and returns false. */
bool yaml_fail(const YamlNode *node, GError **error, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* Puts "file:line: " before an error that is already set, and returns false. */
bool yaml_locate(const YamlNode *node, GError **error);

/* Whether the node is absent or of this kind. */
bool yaml_expect(const YamlNode *node, YamlKind kind, GError **error);

/* Whether the node is absent, or a map with only the null-terminated `valid` keys. */
bool yaml_check_keys(const YamlNode *map, const char *const *valid, GError **error);

/* The value of `key`, in any letter case. null if it is missing or empty, or `map` is no map. */
const YamlNode *yaml_get(const YamlNode *map, const char *key);

/* As yaml_get, but absence is an error. `map` is not null. */
const YamlNode *yaml_require(const YamlNode *map, const char *key, GError **error);

bool yaml_read_text(const YamlNode *node, const char **text, GError **error);
bool yaml_read_bool(const YamlNode *node, bool *value, GError **error);
bool yaml_read_double(const YamlNode *node, double *value, GError **error);
bool yaml_read_integer(const YamlNode *node, int64_t least, int64_t most, int64_t *value,
                       GError **error);

/* The index among the null-terminated `choices`, in any letter case. */
bool yaml_read_choice(const YamlNode *node, const char *const *choices, int *index, GError **error);

/* Appends a copy of each scalar of a list, or of a lone scalar. */
bool yaml_read_texts(const YamlNode *node, GPtrArray *texts, GError **error);

/* For writing YAML: `text` as a scalar, quoted unless that is needless. The caller frees it. */
char *yaml_quote(const char *text);
