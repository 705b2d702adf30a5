/* Choosing the PTX target and version that a front end emits, from what probing it showed. */
#pragma once

#include "support/axes.h"
#include "toolchains/tool.h"

typedef struct {
    const char *requested; /* the arch axis: "sm_90" */
    const char *arch;      /* what the tool is asked for; null if it has nothing to offer */
    unsigned ptx;          /* 80 for 8.0; 0 leaves the choice to the tool */
} Target;

/* The arch axis's value, or its default. */
const char *target_requested(const Axes *axes);

/* 90 for "sm_90" and "sm_90a"; 0 for anything else. */
unsigned target_number(const char *arch);

/* True as well when the probe could not tell. */
bool target_is_known(const Tool *tool, const char *arch);

/* The requested arch or, as PTX runs on any later GPU, the newest before it that `tool` knows. */
Target target_choose(const Tool *tool, const char *requested);

/* "ptxas@13.0.88 cannot target sm_61; it knows sm_75 to sm_121". The caller frees it. */
char *target_refusal(const Tool *tool, const char *arch);
