/* The options that choose kernels, tools and cells, for every command that builds. */
#pragma once

#include "harness/engine/engine.h"

enum {
    DEFAULT_TIMEOUT_S = 120
};

typedef struct {
    GStrv axes[AXIS_COUNT]; /* each use of the axis's flag */
    char *matrix;
    char *lock;
    GStrv defines;
    GStrv include_dirs;
    int seeds;
    int jobs;
    double timeout_s;
    int repeat;
    gint64 step_budget;
    char *builds;
    /* For command_parse; they point into this struct. */
    GOptionEntry entries[AXIS_COUNT + 8];
    const GOptionEntry *limit_entries; /* the end of `entries`: -j and --timeout */
    GOptionEntry launch_entries[4];    /* for the last three, which only a run takes */
} MatrixOptions;

void matrix_options_init(MatrixOptions *options);
void matrix_options_clear(MatrixOptions *options);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(MatrixOptions, matrix_options_clear)

/* Checks the numeric options. */
bool matrix_options_check_limits(const MatrixOptions *options, GError **error);

/* The named matrix with the flags laid over it. It also checks the numeric options. */
Matrix *matrix_options_matrix(const MatrixOptions *options, GError **error);

Toolbox *matrix_options_toolbox(const MatrixOptions *options, GError **error);

/* Refuses a --host-cpu that is no CPU's name. One that only cannot run here is a cell's verdict. */
bool matrix_options_check_hosts(const Matrix *matrix, GError **error);

/* A Job for each manifest that `words` select. */
GPtrArray *matrix_options_jobs(const MatrixOptions *options, const char *const *words,
                               GError **error);

/* With the numbers set, and no builder, GPU or observer. */
EngineOptions matrix_options_engine(const MatrixOptions *options);

/* A Plan for each Job. */
GPtrArray *matrix_options_plans(const GPtrArray *jobs, const Domain *domain, GError **error);

/* Waits for `gpu`, which is null if none was opened. A missing GPU is an error only if the matrix
 * asks for one; otherwise `info` is null, and a broken driver gets a note on standard error. */
bool matrix_options_gpu(const Matrix *matrix, Gpu *gpu, const GpuInfo **info, GError **error);

/* Whether the GPU matters to this matrix: it may run there, or take its arch from there. */
bool matrix_options_may_use_gpu(const Matrix *matrix);

/* Parses "I/N". null gives zeros. */
bool matrix_options_shard(const char *text, unsigned *index, unsigned *count, GError **error);
