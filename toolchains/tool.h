/* One compiler, assembler or disassembler on this machine, and what probing it showed. */
#pragma once

#include <glib.h>

#include "support/hash.h"

typedef enum {
    TOOL_LLVM, /* a clang, a libLLVM, or both */
    TOOL_NVRTC,
    TOOL_PTXAS,
    TOOL_NVDISASM,
    TOOL_CUDA, /* the headers and libdevice that front ends use */
} ToolKind;
enum {
    TOOL_KIND_COUNT = TOOL_CUDA + 1
};

/* "llvm", "nvrtc" and so on: indexed by kind, and null-terminated. */
extern const char *const tool_kind_names[TOOL_KIND_COUNT + 1];

/* A tool owns its strings. A path that does not apply is null; the lists are never null. */
typedef struct {
    ToolKind kind;
    /* The axis value, interned and unique in the toolbox: "llvm@14.0.6", "nvrtc@13.0.88", and for
     * ptxas the bare version, "12.4.131". A second build of one version has a suffix. */
    const char *name;
    char *version; /* "14.0.6" */
    int major;
    int minor;
    char *path; /* the program; failing that, the library or the folder */
    Hash hash;  /* of the program and its compiler libraries, wherever they are */

    char *clang;
    char *library;     /* libLLVM or libnvrtc */
    char *builtins;    /* libnvrtc-builtins, to load before `library` */
    GStrv clang_flags; /* what this clang needs to find the host's C and C++ headers */

    /* The highest PTX version that it knows (LLVM), emits (NVRTC) or takes (ptxas), as 87 for
     * 8.7. 0 and an empty list mean that the probe could not tell. */
    unsigned max_ptx;
    GStrv archs; /* "sm_60", "sm_90a": oldest first */

    /* For front ends, these come from the TOOL_CUDA that suits them best. */
    char *libdevice;
    Hash libdevice_hash;
    GStrv cuda_includes; /* the folder of cuda.h, then that of CCCL if it has its own */
} Tool;

Tool *tool_new(ToolKind kind, const char *version, const char *path);
void tool_free(Tool *tool);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Tool, tool_free)

/* "llvm@14.0.6", or "12.4.131" for ptxas. The caller frees it. */
char *tool_spell_name(ToolKind kind, const char *version);

/* Orders pointers to strings by the numbers in them, for qsort and g_ptr_array_sort. */
int tool_compare_versions(const void *a, const void *b);

/* The name with its kind, even for ptxas: "ptxas@12.4.131". The caller frees it. */
char *tool_label(const Tool *tool);

/* "12.4" selects "12.4" and "12.4.131", but not "12.40". null selects every version. */
bool tool_version_matches(const char *version, const char *prefix);

/* Up to four of the sorted `versions` around `wanted`, as "llvm@12.0.1, llvm@14.0.6". */
char *tool_nearest_versions(ToolKind kind, const GPtrArray *versions, const char *wanted);

/* A kind and a version prefix, as users write them: "llvm@14", or "llvm" for any version. */
typedef struct {
    ToolKind kind;
    const char *version; /* interned, in lower case; may be null */
} ToolSpec;

bool tool_spec_parse(const char *text, ToolSpec *spec, GError **error);

/* Takes only LLVM and NVRTC. */
bool tool_spec_parse_frontend(const char *text, ToolSpec *spec, GError **error);
