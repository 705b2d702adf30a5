/* The order of the passes. */
#include <string.h>

#include "harness/reduce/ptx_code.h"
#include "harness/reduce/search.h"
#include "support/error.h"

/* An edit that changes values keeps the failure more often if there are many inputs to show it, so
 * the launch is cut this far before the code, and the rest of the way after. */
enum {
    WORKING_THREADS = 256
};

const char *reduce_file_name(Language language)
{
    static const char *const names[] = {
        [LANGUAGE_CUDA] = "kernel.cu", [LANGUAGE_IR] = "kernel.ll", [LANGUAGE_PTX] = "kernel.ptx"};
    return names[language];
}

static bool is_bitcode(const Source *source)
{
    return source->language == LANGUAGE_IR && g_bytes_get_size(source->text) >= 4 &&
           memcmp(g_bytes_get_data(source->text, nullptr), "BC\xc0\xde", 4) == 0;
}

static bool turn_into_text(ReduceCandidate *candidate, const ReduceCase *task, Builder *builder,
                           GError **error)
{
    const char *good = task->good.value[AXIS_FRONTEND];
    bool is_older = good && axis_value_compare(good, task->bad.value[AXIS_FRONTEND]) < 0;
    FrontendRequest request = {axes_with(is_older ? task->good : task->bad, AXIS_OPT, "0"),
                               .emit_ir = true};
    g_autoptr(Build) build = build_frontend(builder, candidate->source, &request, error);
    if (!build || !build->output)
        return build && error_set(error, DK_ERROR_INPUT, "%s", build->detail);
    candidate_set_text(candidate, g_strdup(g_bytes_get_data(build->output, nullptr)));
    return true;
}

static void shrink_code(Search *search)
{
    search->stage = "code";
    if (search->best->source->language == LANGUAGE_PTX)
        shrink_ptx(search);
    else
        shrink_source(search);
}

static void run_passes(Search *search)
{
    const ReduceOptions *options = search->options;
    bool is_ptx = search->best->source->language == LANGUAGE_PTX;
    bool launches = search->best->cell->stage == STAGE_LAUNCH;
    search->stage = "launch";
    shrink_steps(search);
    shrink_launch(search, launches ? WORKING_THREADS : 1);
    if (!options->external_only)
        shrink_code(search);
    search->stage = "launch";
    bool is_narrower = is_ptx && !options->external_only && shrink_ptx_to_one_thread(search);
    is_narrower |= shrink_launch(search, 1);
    if (is_narrower && !options->external_only)
        shrink_code(search);
    if (options->toolbox && (!is_ptx || options->external_only))
        shrink_with_tool(search);
    if (options->toolbox && !is_ptx)
        tidy_source(search);
    search->stage = "inputs";
    shrink_inputs(search);
}

static Reduction *conclude(const Search *search, unsigned original_size)
{
    const ReduceCandidate *best = search->best;
    Reduction *reduction = g_new(Reduction, 1);
    *reduction = (Reduction){
        .source = source_with_text(best->source, g_bytes_ref(best->source->text)),
        .trial = trial_copy(best->trial, true),
        .cell = cell_record_copy(best->cell),
        .mismatch = g_memdup2(best->mismatch, sizeof *best->mismatch),
        .size = best->size,
        .original_size = original_size,
        .operations = g_ptr_array_new_with_free_func(g_free),
        .candidates = search->candidates,
        .cut_short = search_is_over(search),
        .note = search->notes->len ? g_strchomp(g_strdup(search->notes->str)) : nullptr,
    };
    if (best->source->language == LANGUAGE_PTX)
        ptx_code_weigh(best->source->text, &reduction->size, reduction->operations);
    return reduction;
}

Reduction *reduce(const ReduceCase *original, const ReduceOptions *options, GError **error)
{
    g_autoptr(ReduceCandidate) first = candidate_new(original->source, original->trial);
    if (is_bitcode(first->source) &&
        !turn_into_text(first, original, options->engine.builder, error))
        return nullptr;
    candidate_seal(first);
    g_autoptr(GString) notes = g_string_new("");
    g_autoptr(GHashTable) tried = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr);
    gint64 deadline_us =
        options->limit_ms ? g_get_monotonic_time() + (gint64)options->limit_ms * 1000 : G_MAXINT64;
    g_autoptr(Oracle) oracle = oracle_new(original, &options->engine, first, notes, error);
    if (!oracle)
        return nullptr;
    Search search = {.options = options,
                     .task = original,
                     .oracle = oracle,
                     .width = options->engine.jobs ?: g_get_num_processors(),
                     .deadline_us = deadline_us,
                     .notes = notes,
                     .tried = tried,
                     .best = candidate_ref(first)};
    run_passes(&search);
    g_autoptr(GError) problem = search.error;
    if (problem)
        g_string_append_printf(notes, "It stopped early: %s.", problem->message);
    Reduction *reduction = conclude(&search, first->size);
    candidate_unref(search.best);
    return reduction;
}

void reduction_free(Reduction *reduction)
{
    g_clear_pointer(&reduction->source, source_free);
    g_clear_pointer(&reduction->trial, trial_free);
    g_clear_pointer(&reduction->cell, cell_record_free);
    g_clear_pointer(&reduction->operations, g_ptr_array_unref);
    g_free(reduction->mismatch);
    g_free(reduction->note);
    g_free(reduction);
}

const char *reduction_file_name(const Reduction *reduction)
{
    return reduce_file_name(reduction->source->language);
}
