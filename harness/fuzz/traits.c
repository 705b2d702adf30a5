/* A program's traits are small sets, kept as arrays. */
#include "harness/fuzz/traits.h"

#include <string.h>

#include "support/hash.h"

void fuzz_traits_init(FuzzTraits *traits)
{
    *traits = (FuzzTraits){
        .operations = g_array_sized_new(FALSE, FALSE, sizeof(FuzzOperation), 32),
        .spellings = g_array_sized_new(FALSE, FALSE, sizeof(uint64_t), 64),
        .links = g_array_sized_new(FALSE, FALSE, sizeof(uint64_t), 128),
        .folds = g_array_new(FALSE, FALSE, sizeof(uint64_t)),
    };
}

void fuzz_traits_clear(FuzzTraits *traits)
{
    g_clear_pointer(&traits->operations, g_array_unref);
    g_clear_pointer(&traits->spellings, g_array_unref);
    g_clear_pointer(&traits->links, g_array_unref);
    g_clear_pointer(&traits->folds, g_array_unref);
}

static bool has_hash(const GArray *hashes, uint64_t hash)
{
    for (guint i = 0; i < hashes->len; i++) {
        if (g_array_index(hashes, uint64_t, i) == hash)
            return true;
    }
    return false;
}

static void add_pair(GArray *hashes, const char *first, const char *second)
{
    uint64_t hash = hash_data(first, strlen(first)).low + hash_data(second, strlen(second)).high;
    if (!has_hash(hashes, hash))
        g_array_append_val(hashes, hash);
}

void fuzz_traits_add(FuzzTraits *traits, FuzzOperation operation, const char *spelling)
{
    traits->instructions++;
    if (!fuzz_traits_has_family(traits, operation.family))
        g_array_append_val(traits->operations, operation);
    add_pair(traits->spellings, operation.family, spelling);
}

void fuzz_traits_link(FuzzTraits *traits, const char *producer, const char *consumer)
{
    add_pair(traits->links, producer, consumer);
}

void fuzz_traits_fold(FuzzTraits *traits, const char *producer, const char *consumer)
{
    add_pair(traits->folds, producer, consumer);
}

bool fuzz_traits_has_family(const FuzzTraits *traits, const char *family)
{
    for (guint i = 0; i < traits->operations->len; i++) {
        if (strcmp(g_array_index(traits->operations, FuzzOperation, i).family, family) == 0)
            return true;
    }
    return false;
}

bool fuzz_hashes_include(const GArray *whole, const GArray *part)
{
    for (guint i = 0; i < part->len; i++) {
        if (!has_hash(whole, g_array_index(part, uint64_t, i)))
            return false;
    }
    return true;
}
