/* Compiling the user's C (references and generators) into a library that the `reference` worker can
 * call without knowing its types. */
#pragma once

#include <glib.h>

#include "support/hash.h"
#include "support/value.h"
#include "toolchains/source.h"

typedef enum {
    PARAMETER_SCALAR,
    PARAMETER_BUFFER,  /* a pointer to elements of `type` */
    PARAMETER_POINTER, /* a null pointer, or a second one to a buffer */
    PARAMETER_STRUCT,
} ParameterKind;

/* What an argument asks of the parameter that takes it. */
typedef struct {
    const char *name;
    ParameterKind kind;
    ValueType type;
    size_t size_bytes;
} Parameter;

/* "an f32 value", "a buffer of u8". The caller frees it. */
char *parameter_describe(const Parameter *parameter);

typedef struct {
    char *function;
    GArray *parameters;    /* Parameter */
    char *place;           /* "file:line", for errors */
    size_t variable_bytes; /* if not 0, `function` names a variable of this size, to be set */
} HostCall;

HostCall *host_call_new(const char *function, const char *file, unsigned line);
void host_call_free(HostCall *call);

/* Call N of a library is `void dk_call_N(void **arguments)`, with each argument by address. */
#define HOST_CALL_PREFIX "dk_call_"

/* A variable is set by `void dk_set_NAME(const void *value)`. */
#define HOST_SETTER_PREFIX "dk_set_"

/* Stands for the text of `source`, its defines and the user's headers that it can reach. */
Hash host_library_hash(const Source *source);

/* The shared object, from the cache if it is there. `source` is C, and `calls` holds HostCall, or
 * null for a number to leave out. `cpu` has passed host_cpu_check. A function that is missing or
 * whose parameters do not fit is an error. */
GBytes *host_library_build(const Source *source, const GPtrArray *calls, const char *cpu,
                           GError **error);
