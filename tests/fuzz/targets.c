/* The table of fuzz targets, and all of them but the PTX one. */
#include "tests/fuzz/targets.h"

#include <stdio.h>
#include <string.h>

#include "harness/bundle/bundle.h"
#include "harness/bundle/format.h"
#include "harness/inputs/data_file.h"
#include "harness/manifest/expression.h"
#include "support/error.h"
#include "support/files.h"
#include "toolchains/diagnose.h"
#include "toolchains/lock.h"

/* A parser gives either a result or the reason why not. */
static gboolean accepted(bool succeeded, const GError *error)
{
    g_assert_true(succeeded ? !error : error && *error->message);
    return succeeded;
}

/* Unlike files_write, or truncating the last input, it does not wait for the disk. */
static const char *as_file(const char *path, const void *data, size_t size_bytes)
{
    remove(path);
    FILE *file = fopen(path, "wbe");
    g_assert_true(file && fwrite(data, 1, size_bytes, file) == size_bytes && fclose(file) == 0);
    return path;
}

static gboolean fuzz_expression(const char *data, [[maybe_unused]] size_t size_bytes)
{
    g_autoptr(GHashTable) scope = scope_new();
    scope_set(scope, "n", 4096);
    scope_set(scope, "least", INT64_MIN);
    scope_set(scope, "most", UINT64_MAX);
    Number value;
    g_autoptr(GError) error = nullptr;
    bool is_integer = expression_integer(data, scope, &value, &error);
    if (accepted(is_integer, error))
        g_assert_true(value >= INT64_MIN && value <= UINT64_MAX);
    g_clear_error(&error);
    bool is_real = expression_real(data, scope, &value, &error);
    return accepted(is_real, error) || is_integer;
}

static gboolean fuzz_npy(const char *data, size_t size_bytes)
{
    const char *path = as_file("input.npy", data, size_bytes);
    gboolean any = FALSE;
    for (int type = 0; type < VALUE_TYPE_COUNT; type++) {
        DataRequest request = {.type = (ValueType)type,
                               .count = size_bytes % 5 ? 0 : 6,
                               .column_major = size_bytes % 2};
        g_autoptr(GError) error = nullptr;
        g_autoptr(GBytes) elements = data_file_read(path, &request, &error);
        any |= accepted(elements, error);
        g_assert_true(!elements || g_bytes_get_size(elements) < size_bytes);
    }
    return any;
}

static void unpack_job(const Job *job)
{
    for (unsigned step_count = 0; step_count < 2; step_count++) {
        g_autoptr(GError) error = nullptr;
        g_autoptr(Trial) trial =
            job->make_trial(job, &(TrialRequest){.seed = 1, .step_count = step_count}, &error);
        accepted(trial, error);
    }
    GHashTableIter builds;
    g_hash_table_iter_init(&builds, job->prebuilt);
    for (void *stored; g_hash_table_iter_next(&builds, nullptr, &stored);) {
        g_autoptr(GError) error = nullptr;
        g_autoptr(Build) build = build_deserialise(stored, &error);
        accepted(build, error);
    }
}

/* Hardly a mutation would get past the checksum, so the input is what lies under the compression,
 * unless it starts as a whole bundle does. */
static const char *as_bundle(const char *data, size_t size_bytes)
{
    if (g_str_has_prefix(data, BUNDLE_MAGIC))
        return as_file("input.dkb", data, size_bytes);
    g_autoptr(GBytes) plain = g_bytes_new_static(data, size_bytes);
    g_autoptr(GBytes) packed = files_compress(plain);
    g_autoptr(GString) file = g_string_append_c(g_string_new(BUNDLE_MAGIC), BUNDLE_VERSION);
    g_string_append_len(file, g_bytes_get_data(packed, nullptr), (gssize)g_bytes_get_size(packed));
    return as_file("input.dkb", file->str, file->len);
}

static gboolean fuzz_bundle(const char *data, size_t size_bytes)
{
    g_autoptr(GError) error = nullptr;
    g_autoptr(Bundle) bundle = bundle_open(as_bundle(data, size_bytes), &error);
    g_autoptr(Matrix) matrix = matrix_new();
    g_autoptr(GPtrArray) jobs = bundle && bundle_constrain(bundle, matrix, true, &error)
                                    ? bundle_jobs(bundle, (const char *[]){nullptr}, &error)
                                    : nullptr;
    for (guint i = 0; jobs && i < jobs->len; i++)
        unpack_job(jobs->pdata[i]);
    return accepted(jobs, error);
}

/* Discovery finds no tools here, so a well-formed lock has drifted. */
static gboolean fuzz_lock(const char *data, size_t size_bytes)
{
    g_setenv("DIFFKERN_TOOLCHAINS", "no-tools", TRUE);
    g_autoptr(GError) error = nullptr;
    g_autoptr(Toolbox) toolbox = lock_discover(as_file("input.lock", data, size_bytes), &error);
    return accepted(toolbox, error) || error->code == DK_ERROR_ENVIRONMENT;
}

static gboolean fuzz_log(const char *data, size_t size_bytes)
{
    g_auto(ProcessResult) result = {.end = (ProcessEnd)(size_bytes % PROCESS_INTERRUPTED),
                                    .code = 1 + (int)(size_bytes % 13),
                                    .output = g_bytes_new_static("", 0),
                                    .log = g_utf8_make_valid(data, (gssize)size_bytes)};
    g_autofree char *detail = nullptr;
    Verdict verdict = diagnose(&result, "tool@1", &(Target){"sm_90", "sm_80", 70}, &detail);
    g_assert_true(verdict >= VERDICT_COMPILER_CRASH && g_utf8_validate(detail, -1, nullptr));
    g_assert_null(strchr(detail, '\n'));
    return TRUE;
}

const ParserTarget parser_targets[] = {
    {"ptx", fuzz_ptx},
    {"expression", fuzz_expression},
    {"npy", fuzz_npy},
    {"bundle", fuzz_bundle},
    {"lock", fuzz_lock},
    {"log", fuzz_log},
    {},
};
