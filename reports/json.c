/* Records as JSON. Seeds and element values are strings, because they may not fit a JSON number. */
#include "reports/json.h"

#include <math.h>

#include "reports/describe.h"
#include "reports/selection.h"

static const char *const stage_names[] = {
    [STAGE_FRONTEND] = "frontend",
    [STAGE_ASSEMBLER] = "assembler",
    [STAGE_REFERENCE] = "reference",
    [STAGE_LAUNCH] = "launch",
};

json_t *json_of_text(const char *text)
{
    if (!text)
        return json_null();
    json_t *string = json_string(text);
    if (string)
        return string;
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    return json_string(valid);
}

void json_put_text(json_t *object, const char *key, const char *text)
{
    json_object_set_new(object, key, json_of_text(text));
}

void json_take_text(json_t *object, const char *key, char *text)
{
    json_put_text(object, key, text);
    g_free(text);
}

void json_put_integer(json_t *object, const char *key, int64_t value)
{
    json_object_set_new(object, key, json_integer(value));
}

static void put_id(json_t *object, const char *key, int64_t id)
{
    json_object_set_new(object, key, id ? json_integer(id) : json_null());
}

static void put_hash(json_t *object, const char *key, Hash hash)
{
    json_put_text(object, key, hash_is_none(hash) ? nullptr : hash_hex(hash).text);
}

json_t *json_of_texts(const GPtrArray *texts)
{
    json_t *array = json_array();
    for (guint i = 0; i < texts->len; i++)
        json_array_append_new(array, json_of_text(texts->pdata[i]));
    return array;
}

json_t *json_of_cell(const CellRecord *cell)
{
    if (!cell)
        return json_null();
    json_t *object = json_object();
    put_id(object, "id", cell->id);
    json_put_text(object, "kernel", cell->kernel);
    for (int axis = 0; axis < AXIS_COUNT; axis++) {
        const char *value = cell->axes.value[axis];
        if (value && axis_table[axis].is_number)
            json_put_integer(object, axis_table[axis].key, g_ascii_strtoll(value, nullptr, 10));
        else
            json_put_text(object, axis_table[axis].key, value);
    }
    if (cell->variant != VARIANT_PLAIN)
        json_put_text(object, "variant", variant_names[cell->variant]);
    json_put_text(object, "verdict", verdict_names[cell->verdict]);
    json_put_text(object, "detail", cell->detail);
    bool has_stage = cell->verdict != VERDICT_PASS && cell->verdict != VERDICT_NOT_RUN;
    json_put_text(object, "stage", has_stage ? stage_names[cell->stage] : nullptr);
    json_put_text(object, "output", cell->output);
    put_hash(object, "ptx_hash", cell->ptx);
    put_hash(object, "cubin_hash", cell->cubin);
    put_hash(object, "result_hash", cell->result);
    return object;
}

static json_t *json_of_wrong_element(ValueType type, const WrongElement *wrong)
{
    json_t *object = json_object();
    json_put_integer(object, "index", (int64_t)wrong->index);
    json_take_text(object, "expected",
                   describe_element(type, wrong->expected, wrong->expected_unwritten));
    json_take_text(object, "expected_bits",
                   wrong->expected_unwritten ? nullptr : describe_bits(type, wrong->expected));
    json_take_text(object, "actual",
                   describe_element(type, wrong->actual, wrong->actual_unwritten));
    json_take_text(object, "actual_bits",
                   wrong->actual_unwritten ? nullptr : describe_bits(type, wrong->actual));
    json_object_set_new(object, "bound",
                        isfinite(wrong->bound) ? json_real(wrong->bound) : json_null());
    return object;
}

static json_t *json_of_mismatch(const Mismatch *mismatch)
{
    json_t *object = json_object();
    json_put_text(object, "output", mismatch->output);
    json_put_text(object, "type", value_type_names[mismatch->type]);
    json_put_integer(object, "count", (int64_t)mismatch->count);
    json_put_integer(object, "wrong", (int64_t)mismatch->wrong);
    json_t *first = json_array();
    for (unsigned i = 0; i < mismatch->sample_count; i++)
        json_array_append_new(first, json_of_wrong_element(mismatch->type, &mismatch->samples[i]));
    json_object_set_new(object, "first", first);
    return object;
}

json_t *json_of_finding(const FindingRecord *finding)
{
    json_t *object = json_object();
    put_id(object, "id", finding->id);
    json_put_text(object, "kernel", finding->kernel);
    json_put_text(object, "verdict", verdict_names[finding->verdict]);
    json_put_text(object, "blame", blame_names[finding->blame]);
    json_put_text(object, "summary", finding->summary);
    json_put_text(object, "family", finding->family);
    json_put_text(object, "output", finding->output);
    json_put_text(object, "state", finding_state_names[finding->state]);
    json_put_text(object, "detail", finding->failing ? finding->failing->detail : nullptr);
    json_put_text(object, "evidence", finding->evidence);
    json_put_text(object, "rerun", finding->rerun);
    json_put_text(object, "experiment", finding->experiment);
    json_put_text(object, "note", finding->note);
    json_put_text(object, "link", finding->link);
    json_put_text(object, "untriaged", finding->untriaged);
    put_id(object, "first_run", finding->first_run);
    put_id(object, "last_run", finding->last_run);
    put_id(object, "fixed_run", finding->fixed_run);
    json_t *ids = json_array();
    for (guint i = 0; i < finding->cells->len; i++)
        json_array_append_new(ids, json_integer(((CellRecord *)finding->cells->pdata[i])->id));
    json_object_set_new(object, "cell_ids", ids);
    json_object_set_new(object, "failing", json_of_cell(finding->failing));
    json_object_set_new(object, "passing", json_of_cell(finding->passing));
    if (finding->mismatch)
        json_object_set_new(object, "mismatch", json_of_mismatch(finding->mismatch));
    return object;
}

json_t *json_of_findings(const GPtrArray *findings)
{
    json_t *array = json_array();
    for (guint i = 0; i < findings->len; i++)
        json_array_append_new(array, json_of_finding(findings->pdata[i]));
    return array;
}

json_t *json_of_environment(const RunRecord *run)
{
    json_t *object = json_object();
    g_autoptr(GPtrArray) keys = describe_environment_keys(run);
    for (guint i = 0; i < keys->len; i++)
        json_put_text(object, keys->pdata[i],
                      g_hash_table_lookup(run->environment, keys->pdata[i]));
    return object;
}

json_t *json_of_run_header(const RunRecord *run)
{
    json_t *object = json_object();
    put_id(object, "run", run->id);
    json_put_integer(object, "started", run->started);
    json_object_set_new(object, "seconds", json_real(isfinite(run->seconds) ? run->seconds : 0));
    const char *programs = g_hash_table_lookup(run->environment, RUN_PROGRAMS_KEY);
    if (programs)
        json_put_integer(object, "programs", g_ascii_strtoll(programs, nullptr, 10));
    json_object_set_new(object, "finished", json_boolean(run->finished));
    json_put_text(object, "command", run->command);
    json_take_text(object, "shard",
                   run->shard ? g_strdup_printf("%u/%u", run->shard, run->shard_count) : nullptr);
    json_object_set_new(object, "environment", json_of_environment(run));
    return object;
}

json_t *json_of_run_summary(const RunSummary *run)
{
    return json_pack("{sIsIsbsisisisi}", "run", (json_int_t)run->id, "started",
                     (json_int_t)run->started, "finished", run->finished, "cells", run->cells,
                     "passed", run->passed, "not_run", run->not_run, "findings", run->findings);
}

static json_t *json_without_cells(const RunRecord *run)
{
    json_t *object = json_of_run_header(run);
    unsigned counts[VERDICT_COUNT];
    run_record_count(run, counts);
    json_t *totals = json_object();
    for (int verdict = 0; verdict < VERDICT_COUNT; verdict++)
        json_put_integer(totals, verdict_names[verdict], counts[verdict]);
    json_object_set_new(object, "totals", totals);
    json_put_integer(object, "cubins_built_not_run", run_record_count_built(run));
    g_autoptr(GPtrArray) caveats = describe_caveats(run);
    json_object_set_new(object, "caveats", json_of_texts(caveats));
    json_object_set_new(object, "findings", json_of_findings(run->findings));
    json_object_set_new(object, "fixed", json_of_findings(run->fixed));
    return object;
}

static constexpr size_t PRINT_FLAGS = JSON_INDENT(1) | JSON_REAL_PRECISION(9);

/* Jansson writes a few bytes at a time, and a lock for each would cost more than the rest. */
static int write_unlocked(const char *text, size_t size, void *stream)
{
    return fwrite_unlocked(text, 1, size, stream) == size ? 0 : -1;
}

void json_print(const json_t *json, FILE *stream)
{
    flockfile(stream);
    json_dump_callback(json, write_unlocked, stream, PRINT_FLAGS);
    funlockfile(stream);
    fputc('\n', stream);
}

/* One a line, and one in memory at a time. */
static void print_cells(const RunRecord *run, GHashTable *findings, bool controls, FILE *stream)
{
    const char *separator = "\n  ";
    fprintf(stream, ",\n \"%s\": [", controls ? "controls" : "cells");
    flockfile(stream);
    for (guint i = 0; i < run->cells->len; i++) {
        const CellRecord *cell = run->cells->pdata[i];
        if (controls ? !(cell->flags & CELL_CONTROL) : !cell_record_is_listed(cell))
            continue;
        const FindingRecord *finding = g_hash_table_lookup(findings, cell);
        g_autoptr(json_t) entry = json_of_cell(cell);
        put_id(entry, "finding", finding ? finding->id : 0);
        fputs(separator, stream);
        json_dump_callback(entry, write_unlocked, stream, 0);
        separator = ",\n  ";
    }
    funlockfile(stream);
    fputs(*separator == ',' ? "\n ]" : "]", stream);
}

void json_print_run(const RunRecord *run, json_t *more, FILE *stream)
{
    g_autoptr(json_t) head = json_without_cells(run);
    if (more)
        json_object_update(head, more);
    g_autofree char *members = json_dumps(head, PRINT_FLAGS | JSON_EMBED);
    fprintf(stream, "{%s", g_strchomp(members));
    g_autoptr(GHashTable) findings = run_record_index_findings(run);
    print_cells(run, findings, false, stream);
    print_cells(run, findings, true, stream);
    fputs("\n}\n", stream);
}
