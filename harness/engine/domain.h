/* A domain: a matrix with its defaults filled in and its tool names resolved. */
#pragma once

#include "toolchains/matrix.h"
#include "toolchains/toolbox.h"

#define DOMAIN_DEFAULT_ARCH "sm_90"
#define DOMAIN_DRIVER_JIT "driver"

/* Every array holds interned strings, in axis_value_compare's order. */
typedef struct {
    GPtrArray *values[AXIS_COUNT];
    bool frontends_named; /* the user chose them, so one that does not apply is worth a cell */
    /* All that there are, chosen or not: control cells may use any. */
    GPtrArray *all_frontends;
    GPtrArray *all_ptxas;
    GPtrArray *ir_only;   /* the front ends that are a libLLVM without a clang */
    const Matrix *matrix; /* borrowed, for its exclusions; may be null */
} Domain;

/* `gpu_arch` is null when there is no GPU. */
Domain *domain_new(const Matrix *matrix, const Toolbox *toolbox, const char *gpu_arch,
                   GError **error);
void domain_free(Domain *domain);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Domain, domain_free)

bool domain_has(const Domain *domain, Axis axis, const char *value);
