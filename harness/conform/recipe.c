/* The first recipe that matches an opcode applies. Operands stay where the manual defines the
 * result, and addresses, which differ between executors, never reach an answer. */
#include "harness/conform/recipe.h"

#include <fnmatch.h>
#include <string.h>

#define LOAD_EXTRA(space, address) "ld" space ".u64 %extra, [" address "];"
#define COPY                                                                                       \
    .before = "mov.b64 %t, -1; st.shared.v2.b64 [%home], {%t, %t};", .after = "cp.async.wait_all;"

static const Recipe recipes[] = {
    {"div.[su]*", .domains = {[2] = DOMAIN_NONZERO}},
    {"rem.*", .domains = {[2] = DOMAIN_NONZERO}},
    {"fns.*", .domains = {[2] = DOMAIN_LANE, DOMAIN_SIGNED_LANE}},
    {"bfe.*", .domains = {[2] = DOMAIN_BYTE, DOMAIN_BYTE}},
    {"bfi.*", .domains = {[3] = DOMAIN_BYTE, DOMAIN_BYTE}},
    {"bmsk.*", .domains = {[1] = DOMAIN_COUNT, DOMAIN_COUNT}},
    {"vsh[lr].*", .domains = {[2] = DOMAIN_COUNT}},

    {"shfl.sync.*", .texts = {[4] = "0xffffffff"}},
    {"vote.sync.*", .domains = {[1] = DOMAIN_SHARED, DOMAIN_GROUP}},
    {"match.*", .domains = {[1] = DOMAIN_SHARED, DOMAIN_GROUP}},
    {"redux.*", .domains = {[2] = DOMAIN_GROUP}},
    {"elect.*", .domains = {[1] = DOMAIN_GROUP}},
    {"bar.warp.sync", .domains = {DOMAIN_GROUP}},
    {"bar*.red.*", .texts = {[1] = "1", "64"}, .domains = {[2] = DOMAIN_SHARED, DOMAIN_SHARED}},
    {"bar*", .texts = {"1", "64"}},
    {"nanosleep.*", .texts = {"20"}},

    {"cvta.to.*", .texts = {"%t", "%generic"}, .after = LOAD_EXTRA(".$S", "%t"), .any_home = true},
    {"cvta.*", .texts = {"%t", "%home"}, .after = LOAD_EXTRA("", "%t"), .any_home = true},
    {"isspacep.*", .texts = {[1] = "%generic"}, .any_home = true},
    {"*mbarrier.*", .is_unprobed = true},
    {"st*.param*", .is_unprobed = true},
    {"ld*.param::func*", .is_unprobed = true},
    {"createpolicy.*", .texts = {"%t", "0f3F000000"}},
    {"alloca*", .texts = {"%t", "24", "8"},
     .after = "st.local.u64 [%t+16], 77;" LOAD_EXTRA(".local", "%t+16")},
    {"stacksave.*", .texts = {"%t"}, .after = "stackrestore.u64 %t;"},
    {"stackrestore.*", .texts = {"%t"}, .before = "stacksave.u64 %t;"},
    {"cp.async.wait_group", .texts = {"0"}},
    {"cp.async.ca.*", .texts = {[1] = "[%cell]"}, COPY,
     .domains = {[2] = DOMAIN_COPY_SIZE, DOMAIN_UP_TO_4}},
    {"cp.async.cg.*", .texts = {[1] = "[%cell]", "16"}, COPY, .domains = {[3] = DOMAIN_UP_TO_16}},

    {"wgmma.*", .is_unprobed = true},
    {"wmma.load.*", .domains = {[2] = DOMAIN_PITCH}, .cell_bytes = PROBE_TILE_CELL_BYTES},
    {"wmma.store.*", .domains = {[2] = DOMAIN_PITCH}, .cell_bytes = PROBE_TILE_CELL_BYTES},
    {"*mma.*", .domains = {[1] = DOMAIN_MULTIPLICAND, DOMAIN_MULTIPLICAND, DOMAIN_ACCUMULATOR}},
    {"??matrix.*", .home = PTX_SHARED},
    {"*", .is_unprobed = false},
};

const Recipe *recipe_find(const char *opcode)
{
    const Recipe *recipe = recipes;
    while (fnmatch(recipe->pattern, opcode, 0) != 0)
        recipe++;
    return recipe;
}

bool recipe_is_plausible(const char *opcode)
{
    static const char *const refused[] = {
        "wmma*.sync.[cr]*",
        "*.shared*cache_hint.*",
        "*cache_hint.cas.*",
        "[ar]*.shared*.v[248].*",
        "*.[clw][abgstuv].L1::*",
        "*.volatile*.L1::*",
        "*.volatile*.[cln][acgsuv].*",
        "*.weak*.nc.*",
        "*.@(volatile|relaxed|acquire|release)*.@(local|const|param)*",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(refused); i++) {
        if (fnmatch(refused[i], opcode, FNM_EXTMATCH) == 0)
            return false;
    }
    return true;
}

/* PTX ISA 9.7.18.2. */
static char *simd_selector(unsigned parts, bool is_mask, Rng *rng)
{
    GString *text = g_string_new(parts == 2 ? ".h" : ".b");
    uint64_t mask = 1 + rng_below(rng, low_bits(parts));
    for (unsigned part = parts; part-- > 0;) {
        if (!is_mask || mask >> part & 1)
            g_string_append_printf(text, "%u",
                                   is_mask ? part : (unsigned)rng_below(rng, 2ul * parts));
    }
    return g_string_free(text, false);
}

char *recipe_selector(const char *opcode, unsigned operand, unsigned operand_count, Rng *rng)
{
    static const char *const parts[] = {".b0", ".b1", ".b2", ".b3", ".h0", ".h1", "", ""};
    if (opcode[0] != 'v' || g_str_has_prefix(opcode, "vote") || operand > 2)
        return g_strdup("");
    char last = opcode[strcspn(opcode, ".") - 1];
    if (g_ascii_isdigit(last))
        return rng ? simd_selector((unsigned)(last - '0'), operand == 0, rng) : g_strdup("");
    if (operand > 0)
        return g_strdup(rng ? parts[rng_below(rng, G_N_ELEMENTS(parts))] : "");
    /* A fourth operand is for a second operation, or else to merge into (PTX ISA 9.7.18.1). */
    bool merges =
        operand_count == 4 && !g_str_has_prefix(opcode, "vmad") &&
        !g_strv_contains((const char *[]){".add", ".min", ".max", nullptr}, strrchr(opcode, '.'));
    return g_strdup(merges ? parts[rng ? rng_below(rng, 6) : 0] : "");
}
