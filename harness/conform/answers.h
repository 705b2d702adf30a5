/* What a GPU answered to probes, kept so that the emulator can be checked without one. */
#pragma once

#include "harness/conform/device.h"

/* From STANDING_EXACT to STANDING_BOUNDED, the same as Match. The values are stored. */
typedef enum {
    STANDING_EXACT,
    STANDING_BUT_NANS,
    STANDING_BOUNDED,
    STANDING_DIFFERS,
    STANDING_PTXAS,   /* the GPU agrees at only one level of ptxas, or only when reworded */
    STANDING_REFUSED, /* by ptxas or by the emulator's decoder */
    STANDING_UNRECORDED,
} Standing;
enum {
    STANDING_COUNT = STANDING_UNRECORDED + 1
};

typedef struct {
    uint64_t key; /* Sample.key */
    Standing standing;
    /* compare_digest of the GPU's answer; with STANDING_BOUNDED, of the emulator's that was close
     * enough to it. */
    uint32_t digest;
    GBytes *values[DEVICE_LEVELS]; /* both or neither */
} Answer;

typedef struct {
    char *origin; /* the GPU and ptxas */
    unsigned sm;
    unsigned cases;
    uint64_t seed;
    GHashTable *table; /* of Answer, by its key */
} Answers;

Answers *answers_new(const char *origin, unsigned sm, unsigned cases, uint64_t seed);
void answers_free(Answers *answers);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Answers, answers_free)

/* Adds a copy. */
void answers_add(Answers *answers, const Answer *answer);
const Answer *answers_find(const Answers *answers, uint64_t key);

/* `paths` is null-terminated and not empty. Where several files answer a probe, the last counts. */
Answers *answers_read(const char *const *paths, GError **error);
bool answers_write(const Answers *answers, const char *path, bool with_values, GError **error);
