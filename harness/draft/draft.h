/* A first manifest for a kernel, from its signature. What a signature cannot say (sizes, and often
 * roles) is a guess, and is marked as one. No compiler runs. */
#pragma once

#include <glib.h>

#include "support/value.h"
#include "support/workload.h"
#include "toolchains/source.h"

typedef enum {
    DRAFT_VALUE,
    DRAFT_BUFFER,
    DRAFT_STRUCT,
    DRAFT_NULL,    /* a pointer that the kernel never follows */
    DRAFT_UNKNOWN, /* the user must describe it */
} DraftKind;

typedef struct {
    char *name;
    char *comment; /* how it was declared; may be null */
    char *amount;  /* an expression for the value or the count, where one is known */
    DraftKind kind;
    ValueType type;
    unsigned lanes;     /* elements of `type` in the value, or in each item of the buffer */
    unsigned alignment; /* 0 is the natural one */
    BufferRole role;
    bool type_is_guess;
    bool is_bool;      /* any value but 0 and 1 is undefined */
    GPtrArray *fields; /* DraftArg */
} DraftArg;

typedef struct {
    char *name;
    char *entry;          /* with any template arguments */
    GPtrArray *args;      /* DraftArg */
    GPtrArray *variables; /* DraftArg: those in constant memory that have no initialiser */
    bool has_rows;        /* it reads threadIdx.y */
    bool has_dynamic_shared;
    uint32_t block[3]; /* what it demands; 0 where it does not say */
    char *host_launch; /* the statement that launches it; may be null */
    unsigned side;     /* if not 0, the value of DRAFT_SIDE, which amounts use */
} DraftKernel;

#define DRAFT_SIDE "SIDE"

enum {
    DRAFT_DEPTH_LIMIT = 8,  /* of structs and aliases */
    DRAFT_ARG_LIMIT = 4096, /* arguments and fields in one kernel, or elements in one value */
};

GPtrArray *draft_args_new(void);

/* Each adds a row to the list, and returns it to be filled in. An argument starts as unknown, and
 * its name is made an identifier that no other row has. */
DraftKernel *draft_add_kernel(GPtrArray *kernels, const char *name);
DraftArg *draft_add_arg(GPtrArray *args, const char *name);

/* The kernels of `source`: an array of DraftKernel, never empty. Only `wanted`, or the first kernel
 * if that is null, is described beyond its name; it comes first. */
GPtrArray *draft_kernels(const Source *source, const char *wanted, GError **error);

/* The manifest's text. `includes` and `defines` are null-terminated, or null. */
char *draft_manifest(const DraftKernel *kernel, const char *source_path,
                     const char *const *includes, const char *const *defines);

/* For the readers: whether the kernel just added is the one to describe. */
bool draft_is_wanted(const GPtrArray *kernels, const char *wanted);

/* Describes the arguments again if the entry's name is one that Numba made, and fits them. */
void draft_recognise_numba(DraftKernel *kernel);

bool draft_read_cuda(const Source *source, const char *wanted, GPtrArray *kernels, GError **error);
bool draft_read_ir(const Source *source, const char *wanted, GPtrArray *kernels, GError **error);
bool draft_read_ptx(const Source *source, const char *wanted, GPtrArray *kernels, GError **error);
