/* `diffkern gc`: trims the build cache, and the results of old runs that are evidence of nothing.
 */
#include <inttypes.h>
#include <sys/stat.h>

#include "harness/cli/command.h"
#include "harness/cli/results.h"
#include "reports/describe.h"
#include "support/error.h"
#include "toolchains/cache.h"

enum {
    DAY_SECONDS = 24 * 60 * 60
};

typedef struct {
    int days;
    int keep_runs;
    int cache_megabytes;
    gboolean dry_run;
} GcOptions;

static bool trim_database(const GcOptions *options, const ResultsOptions *results,
                          TrimResult *dropped, GError **error)
{
    g_autoptr(Store) store = results_open(results, STORE_WRITE, error);
    TrimOptions trim = {
        .started_by = g_get_real_time() / G_USEC_PER_SEC - (int64_t)options->days * DAY_SECONDS,
        .keep_runs = (unsigned)options->keep_runs,
        .dry_run = options->dry_run,
    };
    return store && store_trim(store, &trim, dropped, error);
}

static void print_database(const char *path, const TrimResult *dropped, const char *verb)
{
    struct stat status = {};
    stat(path, &status);
    g_autofree char *size = g_format_size((guint64)status.st_size);
    printf("%s: %s %u cell%s, %u whole run%s and %u stored file%s; it takes %s.\n", path, verb,
           dropped->cells, describe_plural(dropped->cells), dropped->runs,
           describe_plural(dropped->runs), dropped->blobs, describe_plural(dropped->blobs), size);
}

static void print_cache(const CacheTotals *totals, const char *verb)
{
    g_autofree char *folder = cache_folder();
    g_autofree char *freed = g_format_size(totals->freed_bytes);
    g_autofree char *kept = g_format_size(totals->kept_bytes);
    printf("%s: %s %" PRIu64 " build%s (%s), leaving %" PRIu64 " (%s).\n", folder, verb,
           totals->freed_entries, describe_plural(totals->freed_entries), freed,
           totals->kept_entries, kept);
}

static void print_json(const TrimResult *dropped, const CacheTotals *totals)
{
    g_autoptr(json_t) json =
        json_pack("{sisisisIsI}", "runs", dropped->runs, "cells", dropped->cells, "blobs",
                  dropped->blobs, "builds", (json_int_t)totals->freed_entries, "cache_bytes",
                  (json_int_t)totals->freed_bytes);
    json_print(json, stdout);
}

static bool collect(const GcOptions *options, const ResultsOptions *results, GError **error)
{
    if (options->days < 0 || options->keep_runs < 0 || options->cache_megabytes < 0)
        return error_set(error, DK_ERROR_INPUT,
                         "gc: --older-than, --keep and --cache-size take 0 or more");
    /* With no database here there is still the cache. */
    bool has_database = results->db || g_file_test(COMMAND_DEFAULT_DB, G_FILE_TEST_EXISTS);
    TrimResult dropped = {};
    if (has_database && !trim_database(options, results, &dropped, error))
        return false;
    CacheTotals totals = cache_trim(&(CacheTrim){
        .max_age_s = (uint64_t)options->days * DAY_SECONDS,
        .max_size_bytes = (uint64_t)options->cache_megabytes * 1000 * 1000,
        .dry_run = options->dry_run,
    });
    if (results->json) {
        print_json(&dropped, &totals);
        return true;
    }
    const char *verb = options->dry_run ? "would drop" : "dropped";
    if (has_database)
        print_database(results->db ? results->db : COMMAND_DEFAULT_DB, &dropped, verb);
    print_cache(&totals, verb);
    return true;
}

static int run_gc(char **argv, GError **error)
{
    g_auto(ResultsOptions) results = {};
    GcOptions options = {.days = 30, .keep_runs = 10, .cache_megabytes = 2000};
    const GOptionEntry entries[] = {
        {"older-than", 0, 0, G_OPTION_ARG_INT, &options.days,
         "Trim runs and unused builds of this age (30)", "DAYS"},
        {"keep", 0, 0, G_OPTION_ARG_INT, &options.keep_runs,
         "Leave this many of the latest runs whole (10)", "N"},
        {"cache-size", 0, 0, G_OPTION_ARG_INT, &options.cache_megabytes,
         "Shrink the build cache to this size (2000)", "MB"},
        {"dry-run", 'n', 0, G_OPTION_ARG_NONE, &options.dry_run, "Only say what would go", nullptr},
        RESULTS_JSON_OPTION(results),
        RESULTS_DB_OPTION(results),
        {},
    };
    g_auto(GStrv) operands = command_parse(&command_gc, argv, entries, nullptr, 0, 0, error);
    return operands && collect(&options, &results, error) ? EXIT_CLEAN : EXIT_ERROR;
}

const Command command_gc = {
    .name = "gc",
    .operands = "",
    .summary = "Trim the build cache and old passing results\n"
               "The evidence of findings, and their history, are always kept.",
    .example = "  diffkern gc --older-than 90 --dry-run",
    .run = run_gc,
};
