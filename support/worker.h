/* Workers: `diffkern worker ROLE ARG...` children that hold a library which may crash (NVRTC,
 * libLLVM, a reference, the GPU driver) and answer GVariant requests. One thread at a time may use
 * a worker. */
#pragma once

#include <glib.h>

#include "support/process.h"

typedef struct Worker Worker;

/* spec->argv is the role and its arguments; its input and timeout are not used. */
Worker *worker_start(const ProcessSpec *spec, GError **error);

/* Sends `request` (a floating reference is consumed) and returns the reply, read as `reply_type`.
 * null means that the worker died or was killed: `failure` says how, and it can only be freed. */
GVariant *worker_call(Worker *worker, GVariant *request, const char *reply_type,
                      unsigned timeout_ms, ProcessResult *failure);

/* Kills the worker. */
void worker_free(Worker *worker);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Worker, worker_free)

/* Returns the reply; a floating reference is consumed. */
typedef GVariant *WorkerHandler(GVariant *request, void *context);

/* The child's side: answers requests until the parent goes, then returns the exit status. */
int worker_serve(const char *request_type, WorkerHandler *handler, void *context);

/* Byte arrays ("ay") in messages and stored records, without a copy. null gives an empty one. */
GVariant *variant_new_bytes(GBytes *bytes);
