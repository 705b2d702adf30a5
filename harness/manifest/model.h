/* A loaded manifest, for the files of this folder alone. */
#pragma once

#include "harness/inputs/fill.h"
#include "harness/inputs/host_library.h"
#include "harness/manifest/expression.h"
#include "harness/manifest/manifest.h"
#include "support/yaml.h"

enum {
    NO_CALL = -1
};

typedef struct {
    char *name; /* "a.data" for a struct's field */
    const YamlNode *node;
    ValueType type;
    BufferRole role;
    bool is_scratch;
    bool is_from_file;
    size_t count;
    Fill fill;
    int generator; /* in Manifest.generator_calls, or NO_CALL; it runs after the fill */
    GBytes *expect;
    Tolerance tolerance;
    bool unordered;
} BufferSpec;

/* An argument, or a field of one. */
typedef struct {
    Parameter parameter;
    const YamlNode *node;
    size_t alignment;
    GByteArray *bytes;
    GArray *pointers; /* ArgPointer, into Manifest.buffers */
} ArgSpec;

typedef struct {
    const char *entry;
    const YamlNode *node;
    uint32_t grid[3];
    uint32_t block[3];
    uint32_t shared_bytes;
    uint32_t repeat;
    GPtrArray *args; /* borrowed ArgSpec */
    int call;        /* in Manifest.reference_calls, or NO_CALL */
} StepSpec;

/* The libraries built so far. */
typedef struct {
    GMutex lock;
    GHashTable *by_name;
} Libraries;

struct Manifest {
    YamlFile *yaml; /* owns the nodes, and the names that point into them */
    char *folder;
    char *name;
    Source *source;
    GHashTable *scope;     /* params and integer defines */
    GHashTable *arg_names; /* a set: every argument's and field's own name */
    GPtrArray *buffers;    /* BufferSpec */
    size_t buffer_bytes;
    unsigned scalar_types;
    GPtrArray *args;            /* ArgSpec: those of `args:`, then those that steps define */
    GPtrArray *steps;           /* StepSpec, as written */
    GPtrArray *sequence;        /* borrowed StepSpec, with repeated groups unrolled */
    Source *reference;          /* C; null if there is none */
    Source *generators;         /* null if they are in the reference */
    GPtrArray *reference_calls; /* HostCall */
    GPtrArray *generator_calls;
    GPtrArray *variables; /* a HostCall for each of `variables:` */
    Libraries *libraries;
    Hash hash;
};

/* The path that a scalar node names, relative to the manifest. */
char *manifest_path(const Manifest *manifest, const YamlNode *node, GError **error);

/* An integer expression within limits. An absent node leaves `value` alone. */
bool manifest_read_count(const Manifest *manifest, const YamlNode *node, uint64_t least,
                         uint64_t most, uint64_t *value, GError **error);

/* A C identifier. */
bool manifest_read_identifier(const YamlNode *node, const char **name, GError **error);

/* Adds an argument, and its buffers, to the manifest. */
const ArgSpec *arguments_read(Manifest *manifest, const YamlNode *node, GError **error);

/* Adds one of `variables:`, as a buffer. */
bool arguments_read_variable(Manifest *manifest, const YamlNode *node, GError **error);
void arg_spec_free(ArgSpec *arg);
void buffer_spec_free(BufferSpec *buffer);

/* Reads `steps:`, or the one step that the top level describes. */
bool steps_read(Manifest *manifest, const YamlNode *root, GError **error);
void step_spec_free(StepSpec *step);

/* Whether each step's arguments fit what the source plainly declares. */
bool signature_check_source(const Manifest *manifest, GError **error);
