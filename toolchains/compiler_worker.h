/* Compilers that are libraries, made to look like programs: options and input go in, and a status,
 * output and log come out. */
#pragma once

#include <glib.h>

#include "support/worker.h"

/* Fills `result` either way. False means that the worker is gone. */
bool compiler_worker_call(Worker *worker, const GPtrArray *options, GBytes *input,
                          unsigned timeout_ms, ProcessResult *result);

/* Returns whether it succeeded, and prints its log to standard error. A NUL follows `input`. */
typedef bool CompileFunction(char **options, GBytes *input, GString *output, const void *library);

/* The child's side. Returns the exit status. */
int compiler_worker_serve(CompileFunction *compile, const void *library);

/* dlopen and dlsym, which print why they failed. */
void *compiler_worker_open(const char *path);
bool compiler_worker_bind(void *handle, const char *name, void *function_pointer, bool required);

/* `diffkern worker nvrtc LIBRARY [BUILTINS]`. It takes NVRTC's options, and also --entry=NAME, to
 * instantiate a kernel and note its symbol after the PTX, and --header=NAME=TEXT. */
int nvrtc_worker_main(char **args);

/* `diffkern worker llvm LIBRARY [LLVM OPTION...]`. It takes --cpu=, --features=, --opt=, --fp=,
 * --passes=, --libdevice=, --name= and --emit-ir. */
int llvm_worker_main(char **args);
