/* Blobs: compressed content, kept once under its hash. */
#include <string.h>

#include "reports/store/sql.h"
#include "support/files.h"

static constexpr size_t BLOB_LIMIT_BYTES = (size_t)8 << 30;
#define MISMATCH_TYPE "(sstta(tttdbb)au)"

Hash blob_save(Store *store, GBytes *content)
{
    Hash hash = hash_bytes(content);
    if (!sql_do(store, "SELECT 1 FROM blobs WHERE hash = ?", SQL_HASH(hash))) {
        g_autoptr(GBytes) packed = files_compress(content);
        sql_do(store, "INSERT INTO blobs VALUES (?, ?)", SQL_HASH(hash), SQL_BYTES(packed));
    }
    return hash;
}

GBytes *blob_load(Store *store, Hash hash)
{
    sqlite3_stmt *rows = sql_query(store, "SELECT zstd FROM blobs WHERE hash = ?", SQL_HASH(hash));
    if (!sql_next(store, rows)) {
        sql_fail(store, "the database holds no content with the hash %s", hash_hex(hash).text);
        return nullptr;
    }
    const void *data = sqlite3_column_blob(rows, 0);
    g_autoptr(GBytes) packed = g_bytes_new_static(data, (size_t)sqlite3_column_bytes(rows, 0));
    GBytes *content = files_decompress(packed, BLOB_LIMIT_BYTES, nullptr);
    if (!content)
        sql_fail(store, "the content with the hash %s is damaged", hash_hex(hash).text);
    return content;
}

GBytes *store_load_blob(Store *store, Hash hash, GError **error)
{
    g_autoptr(GBytes) content = blob_load(store, hash);
    return sql_end(store, error) ? g_steal_pointer(&content) : nullptr;
}

Hash blob_save_mismatch(Store *store, const Mismatch *mismatch)
{
    if (!mismatch)
        return (Hash){};
    GVariantBuilder samples;
    g_variant_builder_init(&samples, G_VARIANT_TYPE("a(tttdbb)"));
    for (unsigned i = 0; i < mismatch->sample_count; i++) {
        const WrongElement *wrong = &mismatch->samples[i];
        g_variant_builder_add(&samples, "(tttdbb)", wrong->index, wrong->expected, wrong->actual,
                              wrong->bound, wrong->expected_unwritten, wrong->actual_unwritten);
    }
    GVariant *map = g_variant_new_fixed_array(G_VARIANT_TYPE_UINT32, mismatch->map,
                                              MISMATCH_MAP_BINS, sizeof mismatch->map[0]);
    g_autofree char *output = g_utf8_make_valid(mismatch->output ? mismatch->output : "", -1);
    g_autoptr(GVariant) variant = g_variant_ref_sink(
        g_variant_new("(sstta(tttdbb)@au)", output, value_type_names[mismatch->type],
                      mismatch->count, mismatch->wrong, &samples, map));
    g_autoptr(GBytes) content = g_variant_get_data_as_bytes(variant);
    return blob_save(store, content);
}

static void read_samples(Mismatch *mismatch, GVariantIter *samples)
{
    while (mismatch->sample_count < MISMATCH_SAMPLES) {
        WrongElement *wrong = &mismatch->samples[mismatch->sample_count];
        gboolean unwritten[2];
        if (!g_variant_iter_next(samples, "(tttdbb)", &wrong->index, &wrong->expected,
                                 &wrong->actual, &wrong->bound, &unwritten[0], &unwritten[1]))
            return;
        wrong->expected_unwritten = unwritten[0];
        wrong->actual_unwritten = unwritten[1];
        mismatch->sample_count++;
    }
}

Mismatch *blob_load_mismatch(Store *store, Hash hash)
{
    g_autoptr(GBytes) content = hash_is_none(hash) ? nullptr : blob_load(store, hash);
    if (!content)
        return nullptr;
    g_autoptr(GVariant) variant =
        g_variant_ref_sink(g_variant_new_from_bytes(G_VARIANT_TYPE(MISMATCH_TYPE), content, FALSE));
    g_autofree Mismatch *mismatch = g_new0(Mismatch, 1);
    g_autoptr(GVariantIter) samples = nullptr;
    g_autoptr(GVariant) map = nullptr;
    const char *output;
    const char *type_name;
    g_variant_get(variant, "(&s&stta(tttdbb)@au)", &output, &type_name, &mismatch->count,
                  &mismatch->wrong, &samples, &map);
    size_t bins;
    const uint32_t *counts = g_variant_get_fixed_array(map, &bins, sizeof *counts);
    int type = names_find(value_type_names, type_name);
    if (type < 0 || bins != MISMATCH_MAP_BINS) {
        sql_fail(store, "the wrong elements with the hash %s are damaged", hash_hex(hash).text);
        return nullptr;
    }
    mismatch->output = g_intern_string(output);
    mismatch->type = (ValueType)type;
    memcpy(mismatch->map, counts, sizeof mismatch->map);
    read_samples(mismatch, samples);
    return g_steal_pointer(&mismatch);
}
