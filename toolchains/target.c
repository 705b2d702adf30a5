/* Choosing the PTX target and version. */
#include "toolchains/target.h"

#include <string.h>

/* Every ptxas and driver of CUDA 12 takes this version, and it covers targets up to this one. For
 * a later target the tool's newest version is used, and lowered when it is assembled. */
enum {
    COMMON_PTX = 80,
    COMMON_PTX_LAST_ARCH = 90,
};

const char *target_requested(const Axes *axes)
{
    return axes->value[AXIS_ARCH] ?: "sm_90";
}

unsigned target_number(const char *arch)
{
    return arch && g_str_has_prefix(arch, "sm_") ? (unsigned)g_ascii_strtoull(arch + 3, nullptr, 10)
                                                 : 0;
}

bool target_is_known(const Tool *tool, const char *arch)
{
    return !tool->archs[0] || g_strv_contains((const char *const *)tool->archs, arch);
}

Target target_choose(const Tool *tool, const char *requested)
{
    Target target = {requested, target_is_known(tool, requested) ? requested : nullptr,
                     tool->max_ptx};
    for (char **arch = tool->archs; *arch && target.arch != requested; arch++) {
        /* Code for "sm_90a" runs on nothing later. */
        bool is_portable = g_ascii_isdigit((*arch)[strlen(*arch) - 1]);
        unsigned number = target_number(*arch);
        if (is_portable && number <= target_number(requested) &&
            number > target_number(target.arch))
            target.arch = *arch;
    }
    if (target_number(target.arch) <= COMMON_PTX_LAST_ARCH)
        target.ptx = MIN(target.ptx, COMMON_PTX);
    return target;
}

char *target_refusal(const Tool *tool, const char *arch)
{
    g_autofree char *label = tool_label(tool);
    return g_strdup_printf("%s cannot target %s; it knows sm_%u to sm_%u", label, arch,
                           target_number(tool->archs[0]),
                           target_number(tool->archs[g_strv_length(tool->archs) - 1]));
}
