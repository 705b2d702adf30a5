/* Every fuzz target accepts its seeds, and survives them cut short. Inputs named refused-* once
 * broke a target, which must now refuse them. */
#include "support/files.h"
#include "tests/common/fixture.h"
#include "tests/fuzz/targets.h"

enum {
    SEED_LIMIT_BYTES = 1 << 16,
    CUTS = 16,
};

TestSuite(seeds, .init = fixture_enter_scratch, .fini = fixture_leave_scratch);

static void try_seed(const ParserTarget *target, const char *folder, const char *name)
{
    g_autofree char *path = g_build_filename(folder, name, nullptr);
    g_autoptr(GBytes) seed = files_read(path, SEED_LIMIT_BYTES, nullptr);
    size_t size;
    const char *data = g_bytes_get_data(seed, &size);
    cr_expect_eq(target->run(data, size), !g_str_has_prefix(name, "refused-"), "%s", path);
    for (size_t cut = 0; cut < CUTS; cut++) {
        size_t length = size * cut / CUTS;
        g_autofree char *part = memcpy(g_malloc0(length + 1), data, length);
        target->run(part, length);
    }
}

Test(seeds, reach_past_the_parsers)
{
    g_autofree char *seeds = fixture_source_path("tests/fuzz/seeds");
    for (const ParserTarget *target = parser_targets; target->name; target++) {
        g_autofree char *folder = g_build_filename(seeds, target->name, nullptr);
        g_autoptr(GDir) names = g_dir_open(folder, 0, nullptr);
        cr_assert_not_null(names, "%s has no seeds", target->name);
        for (const char *name; (name = g_dir_read_name(names));)
            try_seed(target, folder, name);
    }
}
