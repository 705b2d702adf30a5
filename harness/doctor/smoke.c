/* The small kernel, in each language. All three do out[t] = in[t] + 1. */
#include "harness/doctor/smoke.h"

#include <string.h>

#include "harness/engine/engine.h"

enum {
    THREADS = 32,
    TIMEOUT_MS = 60 * 1000,
};

static const struct {
    const char *name;
    const char *path;
    const char *text;
} kernels[] = {
    /* It needs the prelude and libdevice too. */
    [LANGUAGE_CUDA] = {"CUDA", "doctor.cu",
                       "extern \"C\" __global__ void k(const unsigned *in, unsigned *out)\n"
                       "{\n"
                       "    unsigned t = threadIdx.x;\n"
                       "    out[t] = __shfl_sync(~0u, in[t], t) + ilogbf(2.0f + t / 32.0f);\n"
                       "}\n"},
    /* Typed pointers, which every LLVM reads. */
    [LANGUAGE_IR] = {"IR", "doctor.ll",
                     "target triple = \"nvptx64-nvidia-cuda\"\n"
                     "declare i32 @llvm.nvvm.read.ptx.sreg.tid.x()\n"
                     "define ptx_kernel void @k(i32* %in, i32* %out) {\n"
                     "  %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()\n"
                     "  %from = getelementptr i32, i32* %in, i32 %t\n"
                     "  %to = getelementptr i32, i32* %out, i32 %t\n"
                     "  %x = load i32, i32* %from\n"
                     "  %y = add i32 %x, 1\n"
                     "  store i32 %y, i32* %to\n"
                     "  ret void\n"
                     "}\n"},
    [LANGUAGE_PTX] = {"PTX", "doctor.ptx",
                      ".version 6.0\n.target sm_60\n.address_size 64\n"
                      ".visible .entry k(.param .u64 in, .param .u64 out)\n{\n"
                      "  .reg .b32 %t, %x;\n"
                      "  .reg .b64 %from, %to;\n"
                      "  ld.param.u64 %from, [in];\n"
                      "  ld.param.u64 %to, [out];\n"
                      "  mov.u32 %t, %tid.x;\n"
                      "  mad.wide.u32 %from, %t, 4, %from;\n"
                      "  mad.wide.u32 %to, %t, 4, %to;\n"
                      "  ld.u32 %x, [%from];\n"
                      "  add.u32 %x, %x, 1;\n"
                      "  st.u32 [%to], %x;\n"
                      "  ret;\n"
                      "}\n"},
};

static GBytes *make_trial(void)
{
    uint32_t in[THREADS], out[THREADS] = {}, expected[THREADS];
    for (uint32_t t = 0; t < THREADS; t++) {
        in[t] = 1000 * t;
        expected[t] = in[t] + 1;
    }
    Workload *workload = workload_new();
    Step *step = workload_add_step(workload, "k");
    step->block[0] = THREADS;
    step_add_buffer_arg(
        step, "in",
        workload_add_buffer(workload, "in", VALUE_U32, ROLE_IN, g_bytes_new(in, sizeof in)));
    step_add_buffer_arg(
        step, "out",
        workload_add_buffer(workload, "out", VALUE_U32, ROLE_OUT, g_bytes_new(out, sizeof out)));
    g_autoptr(Trial) trial = trial_new(workload);
    g_array_index(trial->outputs, Expected, 0).bits = g_bytes_new(expected, sizeof expected);
    return trial_serialise(trial);
}

static Job *make_job(Language language, GError **error)
{
    const char *text = kernels[language].text;
    Source *source = source_new(language, kernels[language].path, g_bytes_new(text, strlen(text)));
    g_ptr_array_add(source->entries, g_strdup("k"));
    g_autoptr(GBytes) trial = make_trial();
    return job_from_trial(kernels[language].name, "", source, trial, error);
}

static bool takes(const Tool *tool, Language language)
{
    switch (language) {
    case LANGUAGE_CUDA:
        return tool->clang || tool->kind == TOOL_NVRTC;
    case LANGUAGE_IR:
        return tool->kind == TOOL_LLVM && tool->library;
    case LANGUAGE_PTX:
        return tool->kind == TOOL_PTXAS;
    }
    g_assert_not_reached();
}

/* The names of the tools that take `language`, separated by commas. */
static GString *list_tools(const Toolbox *toolbox, Language language, bool has_gpu)
{
    GString *list = g_string_new(language == LANGUAGE_PTX && has_gpu ? DOMAIN_DRIVER_JIT : "");
    const GPtrArray *tools = toolbox_tools(toolbox);
    for (guint i = 0; i < tools->len; i++) {
        const Tool *tool = tools->pdata[i];
        if (takes(tool, language))
            g_string_append_printf(list, "%s%s", list->len ? "," : "", tool->name);
    }
    return list;
}

static Matrix *make_matrix(Language language, const char *tools, bool has_gpu, GError **error)
{
    bool assembles = language == LANGUAGE_PTX;
    const char *values[AXIS_COUNT] = {
        [AXIS_FRONTEND] = assembles ? nullptr : tools,
        [AXIS_OPT] = "3",
        [AXIS_BOUNDS] = "off",
        [AXIS_PTXAS] = assembles ? tools : "none",
        [AXIS_PTXAS_OPT] = "3",
        [AXIS_ON] = assembles && has_gpu ? "gpu" : "emu",
    };
    g_autoptr(Matrix) matrix = matrix_new();
    for (Axis axis = 0; (int)axis < AXIS_COUNT; axis++) {
        if (values[axis] && !matrix_set(matrix, axis, values[axis], error))
            return nullptr;
    }
    return g_steal_pointer(&matrix);
}

static bool try_language(Engine *engine, const Toolbox *toolbox, const char *gpu_arch,
                         Language language, GPtrArray *cells, GError **error)
{
    g_autoptr(GString) tools = list_tools(toolbox, language, gpu_arch);
    if (!tools->len)
        return true;
    g_autoptr(Matrix) matrix = make_matrix(language, tools->str, gpu_arch, error);
    g_autoptr(Domain) domain = matrix ? domain_new(matrix, toolbox, gpu_arch, error) : nullptr;
    g_autoptr(Job) job = domain ? make_job(language, error) : nullptr;
    g_autoptr(Plan) plan = job ? plan_new(job, domain, error) : nullptr;
    g_autoptr(Session) session = plan ? session_new(engine, plan) : nullptr;
    if (!session || !session_run(session, plan->cells, error))
        return false;
    for (guint i = 0; i < plan->cells->len; i++) {
        const CellRecord *cell = plan->cells->pdata[i];
        if (cell->axes.value[AXIS_FRONTEND] || cell->axes.value[AXIS_PTXAS])
            g_ptr_array_add(cells, cell_record_copy(cell));
    }
    return true;
}

GPtrArray *smoke_run(const Toolbox *toolbox, Gpu *gpu, bool has_headers, GError **error)
{
    const char *gpu_arch = gpu ? gpu_info(gpu, nullptr)->arch : nullptr;
    g_autoptr(Builder) builder =
        builder_new(toolbox, &(BuilderOptions){.timeout_ms = TIMEOUT_MS, .uncached = true});
    g_autoptr(Engine) engine =
        engine_new(&(EngineOptions){.builder = builder, .gpu = gpu, .timeout_ms = TIMEOUT_MS});
    g_autoptr(GPtrArray) cells = g_ptr_array_new_with_free_func((GDestroyNotify)cell_record_free);
    for (Language language = 0; language < G_N_ELEMENTS(kernels); language++) {
        if ((has_headers || language != LANGUAGE_CUDA) &&
            !try_language(engine, toolbox, gpu_arch, language, cells, error))
            return nullptr;
    }
    return g_steal_pointer(&cells);
}

char *smoke_tool_label(const CellRecord *cell)
{
    const char *ptxas = cell->axes.value[AXIS_PTXAS];
    if (!ptxas)
        return g_strdup(cell->axes.value[AXIS_FRONTEND]);
    return g_strconcat(strcmp(ptxas, DOMAIN_DRIVER_JIT) == 0 ? "" : "ptxas@", ptxas, nullptr);
}
