/* The conform command: how it judges answers, saves them, and checks the shipped ones. */
#include "harness/conform/compare.h"
#include "harness/conform/conform.h"
#include "tests/common/kernels.h"
#include "toolchains/toolbox.h"

enum {
    SM = 90,
    CASES = 64,
    ONE_CASE = 8, /* whose first operand is 1.0 */
    NAN_CASE = 19,
};

TestSuite(conform, .init = fixture_enter_scratch, .fini = fixture_leave_scratch);

/* Judges a GPU that gives the emulator's answer to the plain probe of `opcode`, but for the bits
 * `plain` and `optimised` of one result, which its two levels flip. The answers go to `path`. */
static Standing judge(const char *opcode, unsigned at, uint64_t plain, uint64_t optimised,
                      const char *path)
{
    g_autoptr(GPtrArray) unprobed = g_ptr_array_new();
    g_autoptr(GPtrArray) probes =
        probes_enumerate(&(ProbeChoice){(const char *[]){opcode, nullptr}, 400, 1, SM}, unprobed);
    g_ptr_array_set_size(probes, 1);
    Sample sample;
    sample_init(&sample, probes->pdata[0], CASES, 0);
    g_auto(Emulation) emulation = {};
    emulation_init(&emulation, &sample, SM);

    size_t size_bytes = g_bytes_get_size(emulation.answer);
    Answer answer = {.key = sample.key, .standing = STANDING_DIFFERS};
    for (int level = 0; level < DEVICE_LEVELS; level++) {
        uint64_t *words = g_memdup2(g_bytes_get_data(emulation.answer, nullptr), size_bytes);
        words[at] ^= level ? optimised : plain;
        answer.values[level] = g_bytes_new_take(words, size_bytes);
    }
    g_autoptr(Answers) saved = answers_new("a test", SM, CASES, 0);
    answers_add(saved, &answer);
    for (int level = 0; level < DEVICE_LEVELS; level++)
        g_bytes_unref(answer.values[level]);
    sample_clear(&sample);

    g_autoptr(Answers) judged = answers_new("a test", SM, CASES, 0);
    ConformOptions options = {.saved = saved, .jobs = 1, .examples = 1};
    g_autoptr(GArray) results = conform_run(probes, &options, judged, nullptr);
    cr_assert(answers_write(judged, path, true, nullptr));
    return g_array_index(results, ProbeResult, 0).standing;
}

Test(conform, only_what_the_manual_leaves_open_may_differ)
{
    cr_expect_eq(judge("sqrt.rn.f32", ONE_CASE, 0, 0, "a"), STANDING_EXACT);
    cr_expect_eq(judge("sqrt.rn.f32", ONE_CASE, 1, 1, "a"), STANDING_DIFFERS);
    cr_expect_eq(judge("sqrt.rn.f32", NAN_CASE, 1, 1, "a"), STANDING_BUT_NANS);
    cr_expect_eq(judge("sqrt.rn.f32", NAN_CASE, 1 << 30, 1 << 30, "a"), STANDING_DIFFERS);
    cr_expect_eq(judge("sqrt.approx.f32", ONE_CASE, 1, 1, "a"), STANDING_BOUNDED);
    cr_expect_eq(judge("sqrt.approx.f32", ONE_CASE, 4, 4, "a"), STANDING_DIFFERS);
}

Test(conform, ptxas_is_blamed_only_if_its_other_level_agrees)
{
    cr_expect_eq(judge("brev.b32", 0, 0, 1, "a"), STANDING_PTXAS);
    cr_expect_eq(judge("brev.b32", 0, 1, 0, "a"), STANDING_PTXAS);
    cr_expect_eq(judge("brev.b32", 0, 1, 2, "a"), STANDING_DIFFERS);
}

static GBytes *emulate(const Probe *probe)
{
    Sample sample;
    sample_init(&sample, probe, 8 * CASES, 0);
    g_auto(Emulation) emulation = {};
    emulation_init(&emulation, &sample, SM);
    sample_clear(&sample);
    return g_steal_pointer(&emulation.answer);
}

Test(conform, a_rewording_means_what_its_probe_does)
{
    const char *patterns[] = {"video", "set.eq.*", "testp*", "shl*", "cvt.*.f16.f32", nullptr};
    g_autoptr(GPtrArray) unprobed = g_ptr_array_new();
    g_autoptr(GPtrArray) probes = probes_enumerate(&(ProbeChoice){patterns, 400, 7, SM}, unprobed);
    unsigned compared = 0;
    for (guint i = 0; i < probes->len; i++) {
        Probe probe = *(const Probe *)probes->pdata[i];
        g_autoptr(GBytes) original = probe.reworded ? emulate(&probe) : nullptr;
        if (!original)
            continue;
        probe.body = probe.reworded;
        g_autoptr(GBytes) reworded = emulate(&probe);
        cr_expect(reworded && g_bytes_equal(original, reworded), "%s", probe.name);
        compared++;
    }
    cr_assert_gt(compared, 300);
}

Test(conform, saved_values_show_the_operands_and_hashes_still_tell)
{
    judge("brev.b32", 1, 6, 6, "values");
    g_auto(ProcessResult) values =
        fixture_diffkern(1, "conform brev.b32 --answers values --save hashes --hashes-only");
    assert_contains(fixture_stdout(&values), "%r0=1 -> %r34 is 80000000, but 80000006 on the GPU");
    g_auto(ProcessResult) hashes = fixture_diffkern(1, "conform brev.b32 --answers hashes");
    assert_contains(fixture_stdout(&hashes), "do not have the hash of the GPU's");
}

Test(conform, a_later_file_overrides_and_a_probe_without_an_answer_is_not_green)
{
    judge("brev.b32", 1, 6, 6, "wrong");
    judge("brev.b32", 1, 0, 0, "right");
    g_auto(ProcessResult) mended =
        fixture_diffkern(3, "conform brev.b32 --answers wrong --answers right");
    g_auto(ProcessResult) spoilt =
        fixture_diffkern(1, "conform brev.b32 --answers right --answers wrong");
}

Test(conform, bad_input_is_an_error)
{
    fixture_write("junk", "no answers");
    g_auto(ProcessResult) junk = fixture_diffkern(2, "conform --answers junk");
    assert_contains(junk.log, "junk: expected answers");
    g_auto(ProcessResult) nothing = fixture_diffkern(2, "conform --print frobnicate");
    assert_contains(nothing.log, "no probe is selected");
}

Test(conform, a_gpu_that_computes_something_else_differs)
{
    g_autoptr(Toolbox) toolbox = toolbox_discover(nullptr);
    g_autoptr(GPtrArray) assemblers =
        toolbox_require(toolbox, (ToolSpec){TOOL_PTXAS, nullptr}, nullptr);
    if (!assemblers)
        cr_skip_test("no ptxas is installed");
    kernels_use_stand_in_gpu();
    g_auto(ProcessResult) live = fixture_diffkern(1, "conform brev.b32 --cases 64 --save live");
    assert_contains(fixture_stdout(&live), "on the GPU");
    g_auto(ProcessResult) saved = fixture_diffkern(1, "conform brev.b32 --answers live");
    cr_assert_str_eq(strstr(fixture_stdout(&saved), "differs: "),
                     strstr(fixture_stdout(&live), "differs: "));
}

Test(conform, the_emulator_gives_hoppers_answers)
{
    g_auto(ProcessResult) result = fixture_diffkern(0, "conform --recorded");
    assert_contains(fixture_stdout(&result), "the saved answers of NVIDIA H");
}
