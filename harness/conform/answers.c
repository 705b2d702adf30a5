/* A file of answers is a compressed GVariant. Its lists are parallel and sorted by key, and the
 * values of -O3 are left out where they are those of -O0. */
#include "harness/conform/answers.h"

#include <string.h>

#include "harness/conform/conform.h"
#include "support/error.h"
#include "support/files.h"

#define MAGIC "diffkern answers 1"
#define FILE_TYPE "(ssuutatayaua(tayay))"

enum {
    FILE_LIMIT_BYTES = 1 << 30
};

static void answer_free(void *data)
{
    Answer *answer = data;
    for (int level = 0; level < DEVICE_LEVELS; level++)
        g_bytes_unref(answer->values[level]);
    g_free(answer);
}

Answers *answers_new(const char *origin, unsigned sm, unsigned cases, uint64_t seed)
{
    Answers answers = {g_strdup(origin), sm, cases, seed,
                       g_hash_table_new_full(g_int64_hash, g_int64_equal, nullptr, answer_free)};
    return g_memdup2(&answers, sizeof answers);
}

void answers_free(Answers *answers)
{
    g_hash_table_unref(answers->table);
    g_free(answers->origin);
    g_free(answers);
}

void answers_add(Answers *answers, const Answer *answer)
{
    Answer *copy = g_memdup2(answer, sizeof *answer);
    for (int level = 0; level < DEVICE_LEVELS && copy->values[level]; level++)
        g_bytes_ref(copy->values[level]);
    g_hash_table_replace(answers->table, &copy->key, copy);
}

const Answer *answers_find(const Answers *answers, uint64_t key)
{
    return g_hash_table_lookup(answers->table, &key);
}

/* A copy, which is aligned for its words. */
static GBytes *copy_of(GVariant *bytes)
{
    return g_bytes_new(g_variant_get_data(bytes), g_variant_get_size(bytes));
}

static bool read_values(Answers *answers, GVariantIter *values)
{
    uint64_t key;
    GVariant *plain, *optimised;
    bool is_sound = true;
    while (g_variant_iter_loop(values, "(t@ay@ay)", &key, &plain, &optimised)) {
        Answer *answer = g_hash_table_lookup(answers->table, &key);
        is_sound = is_sound && answer && !answer->values[0];
        if (!is_sound)
            continue;
        answer->values[0] = copy_of(plain);
        answer->values[1] =
            g_variant_get_size(optimised) ? copy_of(optimised) : g_bytes_ref(answer->values[0]);
    }
    return is_sound;
}

static Answers *from_variant(GVariant *file)
{
    const char *magic, *origin;
    unsigned sm, cases;
    uint64_t seed;
    g_autoptr(GVariantIter) keys = nullptr;
    g_autoptr(GVariantIter) standings = nullptr;
    g_autoptr(GVariantIter) digests = nullptr;
    g_autoptr(GVariantIter) values = nullptr;
    g_variant_get(file, "(&s&suutatayaua(tayay))", &magic, &origin, &sm, &cases, &seed, &keys,
                  &standings, &digests, &values);
    if (strcmp(magic, MAGIC) != 0 || cases > CONFORM_MOST_CASES)
        return nullptr;
    g_autoptr(Answers) answers = answers_new(origin, sm, cases, seed);
    Answer answer = {};
    for (uint64_t gap; g_variant_iter_next(keys, "t", &gap);) {
        uint8_t standing;
        if (!g_variant_iter_next(standings, "y", &standing) || standing >= STANDING_UNRECORDED ||
            !g_variant_iter_next(digests, "u", &answer.digest))
            return nullptr;
        answer.key += gap;
        answer.standing = standing;
        answers_add(answers, &answer);
    }
    return read_values(answers, values) ? g_steal_pointer(&answers) : nullptr;
}

static Answers *read_file(const char *path, GError **error)
{
    g_autoptr(GBytes) packed = files_read(path, FILE_LIMIT_BYTES, error);
    if (!packed)
        return nullptr;
    g_autoptr(GBytes) plain = files_decompress(packed, FILE_LIMIT_BYTES, nullptr);
    g_autoptr(GVariant) file =
        plain
            ? g_variant_ref_sink(g_variant_new_from_bytes(G_VARIANT_TYPE(FILE_TYPE), plain, false))
            : nullptr;
    Answers *answers = file ? from_variant(file) : nullptr;
    if (!answers)
        error_set(
            error, DK_ERROR_INPUT,
            "%s: expected answers from 'diffkern conform --save', found other or damaged data",
            path);
    return answers;
}

Answers *answers_read(const char *const *paths, GError **error)
{
    g_autoptr(Answers) all = read_file(paths[0], error);
    for (const char *const *path = paths + 1; all && *path; path++) {
        g_autoptr(Answers) more = read_file(*path, error);
        if (!more)
            return nullptr;
        if (more->sm != all->sm || more->cases != all->cases || more->seed != all->seed) {
            error_set(error, DK_ERROR_INPUT, "%s: expected the target, --cases and --seed of %s",
                      *path, paths[0]);
            return nullptr;
        }
        GHashTableIter rows;
        g_hash_table_iter_init(&rows, more->table);
        for (void *answer; g_hash_table_iter_next(&rows, nullptr, &answer);)
            answers_add(all, answer);
    }
    return g_steal_pointer(&all);
}

static int compare_keys(const void *a, const void *b)
{
    uint64_t first = ((const Answer *)a)->key, second = ((const Answer *)b)->key;
    return (first > second) - (first < second);
}

static GVariant *values_to_variant(const Answer *answer)
{
    g_autoptr(GBytes) none = g_bytes_new(nullptr, 0);
    bool is_same = g_bytes_equal(answer->values[0], answer->values[1]);
    return g_variant_new(
        "(t@ay@ay)", answer->key,
        g_variant_new_from_bytes(G_VARIANT_TYPE_BYTESTRING, answer->values[0], true),
        g_variant_new_from_bytes(G_VARIANT_TYPE_BYTESTRING, is_same ? none : answer->values[1],
                                 true));
}

bool answers_write(const Answers *answers, const char *path, bool with_values, GError **error)
{
    GVariantBuilder keys = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("at"));
    GVariantBuilder standings = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("ay"));
    GVariantBuilder digests = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("au"));
    GVariantBuilder values = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("a(tayay)"));
    g_autoptr(GList) sorted = g_list_sort(g_hash_table_get_values(answers->table), compare_keys);
    uint64_t last_key = 0;
    for (const GList *item = sorted; item; item = item->next) {
        const Answer *answer = item->data;
        g_variant_builder_add(&keys, "t", answer->key - last_key);
        g_variant_builder_add(&standings, "y", answer->standing);
        g_variant_builder_add(&digests, "u", answer->digest);
        if (with_values && answer->values[0])
            g_variant_builder_add_value(&values, values_to_variant(answer));
        last_key = answer->key;
    }
    g_autoptr(GVariant) file = g_variant_ref_sink(
        g_variant_new(FILE_TYPE, MAGIC, answers->origin, answers->sm, answers->cases, answers->seed,
                      &keys, &standings, &digests, &values));
    g_autoptr(GBytes) plain = g_variant_get_data_as_bytes(file);
    g_autoptr(GBytes) packed = files_compress(plain);
    return files_write(path, g_bytes_get_data(packed, nullptr), g_bytes_get_size(packed), error);
}
