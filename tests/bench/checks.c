/* The time and memory of one emulation with every check, on all cores:
 *
 *     bench-checks [-D NAME=VALUE]... KERNEL
 *
 * Prints the best wall-clock seconds, the buffers' bytes and the process's peak bytes. */
#include <math.h>
#include <stdio.h>
#include <sys/resource.h>

#include "tests/bench/specimen.h"

enum {
    RUNS = 5
};

int main(int argc, char **argv)
{
    int threads = (int)g_get_num_processors();
    const GOptionEntry options[] = {
        {"jobs", 'j', 0, G_OPTION_ARG_INT, &threads, "Host threads", "N"}, {}};
    Laboratory laboratory = laboratory_open(argc, argv, options);
    g_assert_true(laboratory.manifests->len == 1 && laboratory.frontends->len);
    const Manifest *manifest = laboratory.manifests->pdata[0];
    const Tool *frontend = laboratory.frontends->pdata[laboratory.frontends->len - 1];
    g_autoptr(Specimen) specimen = specimen_new(&laboratory, manifest, frontend, "3", FP_DEFAULT);
    g_assert_nonnull(specimen);
    g_autoptr(Trial) trial = trial_for_seed(manifest, 1);

    double best = INFINITY;
    for (int run = 0; run < RUNS; run++) {
        gint64 start_us = g_get_monotonic_time();
        g_autoptr(Outcome) outcome =
            emu_run(specimen->program, trial->workload, specimen->build->symbols,
                    &(EmuOptions){.threads = (unsigned)threads});
        best = fmin(best, (double)(g_get_monotonic_time() - start_us) * 1e-6);
        g_assert_cmpstr(outcome->detail, ==, nullptr);
    }
    size_t buffer_bytes = 0;
    for (guint i = 0; i < trial->workload->buffers->len; i++)
        buffer_bytes += g_bytes_get_size(((Buffer *)trial->workload->buffers->pdata[i])->initial);
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    printf("%.5f %zu %ld\n", best, buffer_bytes, usage.ru_maxrss * 1024);
    laboratory_close(&laboratory);
    return 0;
}
