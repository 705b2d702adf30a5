/* Classifying logs, and choosing targets. */
#include <signal.h>

#include "tests/common/fixture.h"
#include "toolchains/diagnose.h"

#define SELECT_WMMA                                                                                \
    "LLVM ERROR: Cannot select: intrinsic %llvm.nvvm.wmma.m16n16k16.load.a.col.stride.f16\n"

Test(diagnose, explains_each_log)
{
    static const struct {
        const char *log;
        int signal;
        const char *requested, *arch;
        Verdict verdict;
        const char *detail;
    } cases[] = {
        {SELECT_WMMA, SIGABRT, "sm_61", "sm_61", VERDICT_UNSUPPORTED,
         "WMMA needs sm_70 or later; the target is sm_61"},
        {SELECT_WMMA, SIGABRT, "sm_70", "sm_70", VERDICT_COMPILER_CRASH, "T crashed: Cannot sel"},
        {"k.cu:1:1: error: '__nvvm_read_ptx_sreg_clusterid_x' needs target feature (sm_90|sm_90a)",
         0, "sm_90", "sm_86", VERDICT_UNSUPPORTED,
         "__nvvm_read_ptx_sreg_clusterid_x needs sm_90 or later; the front end targets sm_86"},
        {"ptxas in, line 9; error   : Feature 'redux' requires .target sm_80 or higher\n", 0,
         "sm_75", "sm_75", VERDICT_UNSUPPORTED, "Feature 'redux' needs sm_80 or later"},
        {"ptxas in, line 5; fatal   : Unsupported .version 9.0; current version is '8.0'\n",
         SIGSEGV, "sm_90", "sm_90", VERDICT_UNSUPPORTED, "T: Unsupported .version 9.0"},
        {"ptxas fatal   : (C7907) Internal compiler error.\n", 0, "sm_90", "sm_90",
         VERDICT_COMPILER_CRASH, "T reported an internal error"},
        {"k.cu:2:3: error: expected ';'\nPLEASE submit a bug report\n", SIGSEGV, "sm_90", "sm_90",
         VERDICT_COMPILE_ERROR, "k.cu:2:3: expected ';'"},
        {"k.cu(7): error: identifier \"x\" is undefined\n", 0, "sm_90", "sm_90",
         VERDICT_COMPILE_ERROR, "k.cu:7: identifier \"x\" is undefined"},
        {"k.cu:2:3: error: expected ';'\nputs(\"internal error: out of memory\")\n^\n", 0, "sm_90",
         "sm_90", VERDICT_COMPILE_ERROR, "k.cu:2:3: expected ';'"},
        {"k.cu(7): catastrophic error: out of memory\n", 0, "sm_90", "sm_90", VERDICT_NOT_RUN,
         "T ran out of memory"},
        {"k.cu:2:3: error: static assertion failed: internal error\n", 0, "sm_90", "sm_90",
         VERDICT_COMPILE_ERROR, "k.cu:2:3: static assertion"},
        {"k.cu:1:10: fatal error: 'mma.h' file not found\n", 0, "sm_90", "sm_90",
         VERDICT_UNSUPPORTED, "T has no CUDA header mma.h"},
        {"k.cu:1:10: fatal error: 'mine.h' file not found\n", 0, "sm_90", "sm_90",
         VERDICT_COMPILE_ERROR, "k.cu:1:10: 'mine.h' file not found"},
        {"k.cu:1:10: fatal error: 'cuda_utils.h' file not found\n", 0, "sm_90", "sm_90",
         VERDICT_COMPILE_ERROR, "k.cu:1:10: 'cuda_utils.h' file not found"},
        {"terminate called after throwing an instance of 'std::bad_alloc'\n", SIGABRT, "sm_90",
         "sm_90", VERDICT_NOT_RUN, "T ran out of memory"},
        {"something new\n", 0, "sm_90", "sm_90", VERDICT_COMPILE_ERROR, "T: something new"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        ProcessResult result = {.end = cases[i].signal ? PROCESS_SIGNALLED : PROCESS_EXITED,
                                .code = cases[i].signal ?: 1,
                                .log = (char *)cases[i].log};
        g_autofree char *detail = nullptr;
        Verdict verdict =
            diagnose(&result, "T", &(Target){cases[i].requested, cases[i].arch, 0}, &detail);
        cr_expect(verdict == cases[i].verdict && g_str_has_prefix(detail, cases[i].detail),
                  "%s gave %s: %s", cases[i].log, verdict_names[verdict], detail);
    }
}

Test(diagnose, chooses_the_newest_target_that_runs_on_the_gpu)
{
    Tool tool = {.max_ptx = 87, .archs = (char *[]){"sm_75", "sm_90", "sm_90a", "sm_100", nullptr}};
    static const Target cases[] = {
        {"sm_61", nullptr, 80}, {"sm_89", "sm_75", 80},    {"sm_90a", "sm_90a", 80},
        {"sm_95", "sm_90", 80}, {"sm_120a", "sm_100", 87},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        Target target = target_choose(&tool, cases[i].requested);
        cr_expect(g_strcmp0(target.arch, cases[i].arch) == 0 && target.ptx == cases[i].ptx, "%s",
                  cases[i].requested);
    }
}
