/* `diffkern worker ROLE`: the child's side of support/worker.h. Not for users. */
#include <string.h>

#include "harness/cli/command.h"
#include "harness/gpu/gpu.h"
#include "harness/inputs/reference.h"
#include "harness/reduce/reduce.h"
#include "support/error.h"
#include "toolchains/compiler_worker.h"
#include "toolchains/probe.h"

static const struct {
    const char *role;
    int (*main)(char **args);
} roles[] = {
    {"nvrtc", nvrtc_worker_main},         {"llvm", llvm_worker_main},
    {"reference", reference_worker_main}, {"gpu", gpu_worker_main},
    {"probe", probe_worker_main},         {"check", reduce_check_main},
};

static int run(char **argv, GError **error)
{
    for (size_t i = 0; argv[1] && i < G_N_ELEMENTS(roles); i++) {
        if (strcmp(roles[i].role, argv[1]) == 0)
            return roles[i].main(argv + 2);
    }
    error_set(error, DK_ERROR_INPUT, "worker: only diffkern itself starts workers");
    return EXIT_ERROR;
}

const Command command_worker = {.name = "worker", .run = run};
