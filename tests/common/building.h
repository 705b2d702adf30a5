/* What the tests of building share: a builder with an empty cache, in a scratch folder. */
#pragma once

#include "tests/common/fixture.h"
#include "toolchains/build.h"

typedef struct {
    Toolbox *toolbox;
    Builder *builder;
} Bench;

extern Bench bench;

/* A suite's .init: with this machine's compilers, or with none. Both need bench_close as .fini. */
void bench_open_real(void);
void bench_open_empty(void);
void bench_close(void);

/* Replaces the builder, as a second run of diffkern would. */
void bench_restart(unsigned timeout_ms);

/* How many compiler commands have started since the last call. */
unsigned bench_commands(void);

/* The oldest and newest tool of a kind that has what `language` needs. Skips if there is none. */
const Tool *bench_oldest(ToolKind kind, Language language);
const Tool *bench_newest(ToolKind kind, Language language);

/* With the entry "k". bench_data takes a file of tests/toolchains/data. */
Source *bench_source(Language language, const char *path, const char *text);
Source *bench_data(const char *name);

/* `settings` is like "opt=0 fp=fast variant=donor". Both require `expected` as the verdict. */
Build *bench_compile(const Tool *tool, const Source *source, const char *settings,
                     Verdict expected);
Build *bench_assemble(const Tool *tool, GBytes *ptx, const char *settings, Verdict expected);

const char *bench_text(const Build *build);
