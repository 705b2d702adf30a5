/* Small stand-ins for compilers and micromamba, on a machine that has nothing else. */
#pragma once

#include "tests/common/fixture.h"

/* A suite's .init, with fixture_leave_scratch as its .fini. Home, the cache and the installed
 * toolchains are in the scratch folder; discovery sees "tools" and what is installed. */
void stand_ins_open(void);

/* Scripts that answer probes. Each start adds a byte to the file "starts". */
void stand_in_ptxas(const char *path, const char *version, const char *max_ptx);
void stand_in_clang(const char *path, const char *version);
unsigned stand_in_starts(void);

/* Puts this script first on the path as C-Vise. It gets the test's folder as $HERE. */
void stand_in_cvise(const char *script);

/* A toolkit with cuda.h and libdevice. `version` is as CUDA_VERSION gives it. */
void stand_in_toolkit(const char *folder, int version);

/* A shared library of this C source. */
void stand_in_library(const char *path, const char *source);

/* A shared library whose header says that it is 32-bit. */
void stand_in_32_bit_library(const char *path);

/* Sets a variable to the absolute path of `relative`. */
void stand_in_setenv(const char *variable, const char *relative);

/* Runs diffkern, and requires this exit status and this text on standard output or error. */
void expect_diffkern(int status, const char *arguments, const char *text);
