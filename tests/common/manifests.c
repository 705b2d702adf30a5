/* Manifests and trials for tests. */
#include "tests/common/manifests.h"

Manifest *manifests_try(const char *rest, GError **error)
{
    g_autofree char *text =
        g_strconcat("source: kernel.cu\nentry: k\nlaunch: {grid: 1, block: 4}\n", rest, nullptr);
    if (!g_file_test("kernel.cu", G_FILE_TEST_EXISTS))
        fixture_write("kernel.cu", "");
    fixture_write("kernel.yaml", text);
    return manifest_load("kernel.yaml", nullptr, error);
}

Trial *manifests_try_trial(const char *reference, const char *rest, GError **error)
{
    g_autofree char *text = g_strconcat(reference ? "reference: host.c\n" : "", rest, nullptr);
    if (reference)
        fixture_write("host.c", reference);
    g_autoptr(Manifest) manifest = manifests_try(text, error);
    TrialRequest request = {.seed = 1, .timeout_ms = 60000};
    return manifest ? manifest_trial(manifest, &request, error) : nullptr;
}

Trial *manifests_trial(const char *reference, const char *rest)
{
    g_autoptr(GError) error = nullptr;
    Trial *trial = manifests_try_trial(reference, rest, &error);
    assert_no_error(error);
    return trial;
}

const void *manifests_initial(const Trial *trial, unsigned buffer)
{
    return g_bytes_get_data(((Buffer *)trial->workload->buffers->pdata[buffer])->initial, nullptr);
}

const Expected *manifests_output(const Trial *trial, unsigned output)
{
    cr_assert_lt(output, trial->outputs->len);
    return &g_array_index(trial->outputs, Expected, output);
}

const void *manifests_expected(const Trial *trial, unsigned output)
{
    cr_assert_eq(trial->verdict, VERDICT_PASS, "%s", trial->detail);
    return g_bytes_get_data(manifests_output(trial, output)->bits, nullptr);
}
