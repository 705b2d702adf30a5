/* Matrices: checking axis values, the built-in matrices, and exclusions. */
#include "toolchains/matrix.h"

#include <string.h>

#include "support/error.h"
#include "support/verdict.h"
#include "support/yaml.h"
#include "toolchains/tool.h"

enum {
    OLDEST_ARCH = 60,
    VALUE_LIMIT = 65536, /* on one axis */
};

static const struct {
    const char *name;
    const char *text;
} built_in[] = {
    {"quick", "opt: [0, 3]\n"
              "bounds: off\n"
              "ptxas_opt: 3\n"},
    {"nightly", "opt: [0, 1, 2, 3]\n"
                "bounds: [on, off]\n"
                "fp: [default, strict, fast]\n"
                "ptxas_opt: [0, 3]\n"
                "needs_gpu: true\n"
                "exclude:\n"
                "  - opt: [1, 2]\n"
                "    fp: [strict, fast]\n"
                "    reason: nightly tries the other fp modes at opt 0 and 3 only\n"},
};

/* It leaves out the cells that match on everything that it names. */
typedef struct {
    GStrv values[AXIS_COUNT];
    GPtrArray *kernels; /* GRegex; empty matches all */
    char *reason;
} Exclusion;

static void exclusion_free(void *data)
{
    Exclusion *exclusion = data;
    for (int axis = 0; axis < AXIS_COUNT; axis++)
        g_strfreev(exclusion->values[axis]);
    g_ptr_array_unref(exclusion->kernels);
    g_free(exclusion->reason);
    g_free(exclusion);
}

Matrix *matrix_new(void)
{
    Matrix *matrix = g_new0(Matrix, 1);
    matrix->exclusions = g_ptr_array_new_with_free_func(exclusion_free);
    return matrix;
}

void matrix_free(Matrix *matrix)
{
    for (int axis = 0; axis < AXIS_COUNT; axis++)
        g_strfreev(matrix->values[axis]);
    g_ptr_array_unref(matrix->exclusions);
    g_free(matrix);
}

static char *refuse(const char *expected, const char *word, const char *const *choices,
                    GError **error)
{
    g_autofree char *hint = choices ? error_suggestion(word, choices) : g_strdup("");
    error_set(error, DK_ERROR_INPUT, "expected %s, found '%s'%s", expected, word, hint);
    return nullptr;
}

static char *spell_choice(const char *const *choices, const char *word, GError **error)
{
    if (names_find(choices, word) >= 0)
        return g_strdup(word);
    g_autofree char *list = g_strjoinv(", ", (char **)choices);
    g_autofree char *expected = g_strconcat("one of ", list, nullptr);
    return refuse(expected, word, choices, error);
}

static char *spell_frontend(const char *word, GError **error)
{
    ToolSpec spec;
    if (!tool_spec_parse_frontend(word, &spec, error))
        return nullptr;
    return g_strjoin("@", tool_kind_names[spec.kind], spec.version, nullptr);
}

static char *spell_ptxas(const char *word, GError **error)
{
    static const char *const words[] = {"driver", "none", nullptr};
    if (names_find(words, word) >= 0)
        return g_strdup(word);
    g_autofree char *named = g_strconcat(strchr(word, '@') ? "" : "ptxas@", word, nullptr);
    ToolSpec spec;
    if (tool_spec_parse(named, &spec, nullptr) && spec.kind == TOOL_PTXAS)
        return g_strdup(spec.version);
    return refuse("a version such as 12.4, 'driver' or 'none'", word,
                  g_ascii_isalpha(*word) ? words : nullptr, error);
}

static char *spell_arch(const char *word, GError **error)
{
    const char *number = word + strcspn(word, G_CSET_DIGITS);
    if (!g_regex_match_simple("^(sm_?|compute_)?[1-9][0-9]{1,2}[a-z]?$", word, G_REGEX_RAW, 0))
        return refuse("an architecture such as sm_90", word, nullptr, error);
    if (g_ascii_strtoull(number, nullptr, 10) < OLDEST_ARCH)
        return refuse("sm_60 or later", word, nullptr, error);
    return g_strconcat("sm_", number, nullptr);
}

static char *spell_host_cpu(const char *word, GError **error)
{
    if (g_ascii_isalpha(*word) && !word[strspn(word, G_CSET_a_2_z G_CSET_DIGITS "-_.")])
        return g_strdup(word);
    return refuse("'baseline' or a name that -march takes", word, nullptr, error);
}

static char *spell_seed(const char *word, GError **error)
{
    bool is_hex = g_str_has_prefix(word, "0x");
    guint64 seed;
    if (g_ascii_string_to_unsigned(word + (is_hex ? 2 : 0), is_hex ? 16 : 10, 0, G_MAXUINT64, &seed,
                                   nullptr))
        return g_strdup_printf("%" G_GUINT64_FORMAT, seed);
    return refuse("a whole number from 0 to 2^64 - 1", word, nullptr, error);
}

static char *spell(Axis axis, const char *typed, GError **error)
{
    g_autofree char *word = g_strstrip(g_ascii_strdown(typed, -1));
    switch (axis) {
    case AXIS_FRONTEND:
        return spell_frontend(word, error);
    case AXIS_PTXAS:
        return spell_ptxas(word, error);
    case AXIS_ARCH:
        return spell_arch(word, error);
    case AXIS_HOST_CPU:
        return spell_host_cpu(word, error);
    case AXIS_SEED:
        return spell_seed(word, error);
    case AXIS_OPT:
    case AXIS_BOUNDS:
    case AXIS_FP:
    case AXIS_PTXAS_OPT:
    case AXIS_ON:
        break;
    }
    return spell_choice(axis_table[axis].choices, word, error);
}

/* Blank items and repeats are dropped. */
static GStrv spell_list(Axis axis, const char *list, GError **error)
{
    g_auto(GStrv) words = g_strsplit(list, ",", VALUE_LIMIT + 1);
    if (g_strv_length(words) > VALUE_LIMIT) {
        error_set(error, DK_ERROR_INPUT, "expected at most %d values", VALUE_LIMIT);
        return nullptr;
    }
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr);
    g_autoptr(GStrvBuilder) values = g_strv_builder_new();
    for (char **word = words; *word; word++) {
        if (!*g_strstrip(*word))
            continue;
        char *value = spell(axis, *word, error);
        if (!value)
            return nullptr;
        if (g_hash_table_add(seen, value))
            g_strv_builder_add(values, value);
    }
    if (g_hash_table_size(seen))
        return g_strv_builder_end(values);
    error_set(error, DK_ERROR_INPUT, "expected at least one value");
    return nullptr;
}

bool matrix_set(Matrix *matrix, Axis axis, const char *list, GError **error)
{
    GStrv values = spell_list(axis, list, error);
    if (!values) {
        g_prefix_error(error, "--%s: ", axis_table[axis].flag);
        return false;
    }
    g_strfreev(matrix->values[axis]);
    matrix->values[axis] = values;
    return true;
}

/* Reads the axes of a map, which may have two `other` keys as well. */
static bool read_axes(const YamlNode *map, const char *const other[2], GStrv *values,
                      GError **error)
{
    const char *keys[AXIS_COUNT + 3] = {[AXIS_COUNT] = other[0], other[1]};
    for (int axis = 0; axis < AXIS_COUNT; axis++)
        keys[axis] = axis_table[axis].key;
    if (!yaml_check_keys(map, keys, error))
        return false;
    for (int axis = 0; axis < AXIS_COUNT; axis++) {
        const YamlNode *node = yaml_get(map, keys[axis]);
        if (!node)
            continue;
        g_autoptr(GPtrArray) texts = g_ptr_array_new_with_free_func(g_free);
        if (!yaml_read_texts(node, texts, error))
            return false;
        g_ptr_array_add(texts, nullptr);
        g_autofree char *list = g_strjoinv(",", (char **)texts->pdata);
        values[axis] = spell_list((Axis)axis, list, error);
        if (!values[axis]) {
            g_prefix_error(error, "%s: ", keys[axis]);
            return yaml_locate(node, error);
        }
    }
    return true;
}

static bool read_kernel_patterns(const YamlNode *node, GPtrArray *patterns, GError **error)
{
    g_autoptr(GPtrArray) texts = g_ptr_array_new_with_free_func(g_free);
    if (!yaml_read_texts(node, texts, error))
        return false;
    for (guint i = 0; i < texts->len; i++) {
        g_autofree char *whole = g_strconcat("^(?:", texts->pdata[i], ")$", nullptr);
        GRegex *pattern = g_regex_new(whole, G_REGEX_RAW | G_REGEX_CASELESS, 0, nullptr);
        if (!pattern)
            return yaml_fail(node, error, "kernel: expected a name or a PCRE2 pattern, found '%s'",
                             (const char *)texts->pdata[i]);
        g_ptr_array_add(patterns, pattern);
    }
    return true;
}

static bool read_exclusion(Matrix *matrix, const YamlNode *node, GError **error)
{
    Exclusion *exclusion = g_new0(Exclusion, 1);
    exclusion->kernels = g_ptr_array_new_with_free_func((GDestroyNotify)g_regex_unref);
    g_ptr_array_add(matrix->exclusions, exclusion);
    const char *reason = nullptr;
    if (!read_axes(node, (const char *[]){"kernel", "reason"}, exclusion->values, error) ||
        !read_kernel_patterns(yaml_get(node, "kernel"), exclusion->kernels, error) ||
        !yaml_read_text(yaml_get(node, "reason"), &reason, error))
        return false;
    exclusion->reason =
        reason ? g_strdup(reason) : g_strdup_printf("excluded at %s:%u", node->file, node->line);

    bool names_something = exclusion->kernels->len > 0;
    for (int axis = 0; axis < AXIS_COUNT; axis++)
        names_something |= exclusion->values[axis] != nullptr;
    return names_something ||
           yaml_fail(node, error, "this exclusion names no kernel and no axis value");
}

static Matrix *read_matrix(const YamlNode *root, GError **error)
{
    if (root->kind == YAML_EMPTY) {
        yaml_fail(root, error, "the matrix is empty; write {} to take every default");
        return nullptr;
    }
    g_autoptr(Matrix) matrix = matrix_new();
    const YamlNode *exclusions = yaml_get(root, "exclude");
    if (!read_axes(root, (const char *[]){"needs_gpu", "exclude"}, matrix->values, error) ||
        !yaml_read_bool(yaml_get(root, "needs_gpu"), &matrix->needs_gpu, error) ||
        !yaml_expect(exclusions, YAML_LIST, error))
        return nullptr;
    for (unsigned i = 0; exclusions && i < exclusions->count; i++) {
        if (!read_exclusion(matrix, exclusions->items[i], error))
            return nullptr;
    }
    return g_steal_pointer(&matrix);
}

static YamlFile *open_matrix(const char *name, GError **error)
{
    const char *names[G_N_ELEMENTS(built_in) + 1] = {};
    for (size_t i = 0; i < G_N_ELEMENTS(built_in); i++) {
        names[i] = built_in[i].name;
        if (g_ascii_strcasecmp(name, names[i]) == 0)
            return yaml_file_parse(built_in[i].text, strlen(built_in[i].text), names[i], error);
    }
    if (strpbrk(name, "./") || g_file_test(name, G_FILE_TEST_EXISTS))
        return yaml_file_load(name, error);
    g_autofree char *hint = error_suggestion(name, names);
    error_set(error, DK_ERROR_INPUT, "--matrix: '%s' is neither a named matrix nor a file%s", name,
              hint);
    return nullptr;
}

Matrix *matrix_load(const char *name, GError **error)
{
    g_autoptr(YamlFile) file = open_matrix(name, error);
    return file ? read_matrix(yaml_root(file), error) : nullptr;
}

static bool axis_matches(Axis axis, char *const *wanted, const char *value)
{
    bool by_prefix = axis == AXIS_FRONTEND || axis == AXIS_PTXAS;
    for (; value && *wanted; wanted++) {
        if (by_prefix ? tool_version_matches(value, *wanted) : strcmp(value, *wanted) == 0)
            return true;
    }
    return false;
}

static bool excludes(const Exclusion *exclusion, const char *kernel, const Axes *axes)
{
    for (int axis = 0; axis < AXIS_COUNT; axis++) {
        if (exclusion->values[axis] &&
            !axis_matches((Axis)axis, exclusion->values[axis], axes->value[axis]))
            return false;
    }
    for (guint i = 0; i < exclusion->kernels->len; i++) {
        if (g_regex_match(exclusion->kernels->pdata[i], kernel, 0, nullptr))
            return true;
    }
    return exclusion->kernels->len == 0;
}

const char *matrix_exclusion(const Matrix *matrix, const char *kernel, const Axes *axes)
{
    for (guint i = 0; i < matrix->exclusions->len; i++) {
        const Exclusion *exclusion = matrix->exclusions->pdata[i];
        if (excludes(exclusion, kernel, axes))
            return exclusion->reason;
    }
    return nullptr;
}
