/* Writing files. */
#include <sys/stat.h>
#include <unistd.h>

#include "support/files.h"
#include "tests/common/fixture.h"

TestSuite(files, .init = fixture_enter_scratch, .fini = fixture_leave_scratch);

Test(files, a_write_replaces_only_regular_files)
{
    cr_assert(mkfifo("pipe", 0666) == 0 && symlink("pipe", "to-pipe") == 0 &&
              symlink("nothing", "dangling") == 0);
    static const char *const paths[] = {"pipe", "to-pipe", "dangling"};
    for (size_t i = 0; i < G_N_ELEMENTS(paths); i++) {
        g_autoptr(GError) error = nullptr;
        cr_assert_not(files_write(paths[i], "x", 1, &error));
        assert_contains(error->message, paths[i]);
        cr_assert_not(g_file_test(paths[i], G_FILE_TEST_IS_REGULAR));
    }
}

Test(files, a_write_goes_through_a_link)
{
    fixture_write("folder/real", "old");
    cr_assert_eq(symlink("folder/real", "link"), 0);
    fixture_write("link", "new");
    g_autofree char *text = files_read_text("folder/real", 10, nullptr);
    cr_assert_str_eq(text, "new");
    cr_assert(g_file_test("link", G_FILE_TEST_IS_SYMLINK));
}
