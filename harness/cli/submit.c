/* `diffkern submit`: a run as a Slurm job array with a dependent merge. Users' words reach Slurm
 * as arguments of sbatch or as quoted words in a script, never as #SBATCH lines. */
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "harness/bundle/bundle.h"
#include "harness/cli/command.h"
#include "harness/cli/conclusion.h"
#include "harness/cli/fuzz.h"
#include "harness/cli/matrix_options.h"
#include "support/error.h"
#include "support/files.h"
#include "support/process.h"

enum {
    DEFAULT_SHARDS = 4,
    SHARD_LIMIT = 10 * 1000,
};

typedef struct {
    int shards;
    char *partitions;
    char *folder;
    GStrv sbatch;
    gboolean wait;
    Conclusion conclusion;
    GStrv work; /* the command and arguments of each shard */
} Submission;

static void submission_clear(Submission *self)
{
    g_free(self->partitions);
    g_free(self->folder);
    g_strfreev(self->sbatch);
    g_strfreev(self->work);
    conclusion_clear(&self->conclusion);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Submission, submission_clear)

static GOptionEntry *submission_entries(Submission *self)
{
    conclusion_init(&self->conclusion);
    self->shards = DEFAULT_SHARDS;
    const GOptionEntry entries[] = {
        {"shards", 0, 0, G_OPTION_ARG_INT, &self->shards, "Tasks in the array (default: 4)", "N"},
        {"partition", 0, 0, G_OPTION_ARG_STRING, &self->partitions,
         "Run the whole matrix on each of these, as a run of its own", "LIST"},
        {"dir", 0, 0, G_OPTION_ARG_FILENAME, &self->folder,
         "Where the scripts, logs and shards go; all nodes must see it (default: here)", "DIR"},
        {"sbatch", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &self->sbatch,
         "An option for the array's sbatch, such as --sbatch=--gpus=1", "OPTION"},
        {"wait", 0, 0, G_OPTION_ARG_NONE, &self->wait,
         "Wait, print the merged result, and exit as 'run' would", nullptr},
        G_OPTION_ENTRY_NULL,
    };
    return command_join_entries(entries, self->conclusion.entries);
}

/* Finds here the mistakes that every task would make. Tools and GPUs are the nodes' business. */
static bool check_run(char **argv, GError **error)
{
    g_auto(Submission) ignored = {};
    g_autofree GOptionEntry *own = submission_entries(&ignored);
    g_auto(MatrixOptions) choice;
    matrix_options_init(&choice);
    g_autofree GOptionEntry *others = command_join_entries(choice.entries, choice.launch_entries);
    g_auto(GStrv) words = command_parse(&command_submit, argv, own, others, 0, G_MAXUINT, error);
    g_autoptr(Matrix) matrix = words ? matrix_options_matrix(&choice, error) : nullptr;
    if (!matrix || (words[0] && bundle_is_one(words[0])))
        return matrix != nullptr;
    g_autoptr(GPtrArray) jobs = matrix_options_jobs(&choice, (const char *const *)words, error);
    return jobs != nullptr;
}

/* Takes out submit's own options, and leaves the rest for the tasks. */
static bool parse(Submission *self, char **argv, GError **error)
{
    g_autofree GOptionEntry *entries = submission_entries(self);
    bool fuzzes = g_strcmp0(argv[1], command_fuzz.name) == 0;
    if (!fuzzes && !check_run(argv, error))
        return false;
    g_autoptr(GOptionContext) context = g_option_context_new(nullptr);
    g_option_context_set_ignore_unknown_options(context, TRUE);
    g_option_context_add_main_entries(context, entries, nullptr);
    self->work = g_strdupv(argv + fuzzes);
    if (!g_option_context_parse_strv(context, &self->work, error))
        return false;
    g_free(self->work[0]);
    self->work[0] = g_strdup(fuzzes ? command_fuzz.name : command_run.name);
    if (fuzzes && !fuzz_check_arguments(self->work, error))
        return false;
    if (self->shards < 1 || self->shards > SHARD_LIMIT)
        return error_set(error, DK_ERROR_INPUT, "--shards: expected 1 to %d, found %d", SHARD_LIMIT,
                         self->shards);
    return conclusion_prepare(&self->conclusion, error);
}

static void append_word(GString *script, const char *word)
{
    g_autofree char *quoted = files_shell_word(word);
    g_string_append_printf(script, " %s", quoted);
}

static void append_option(GString *script, const char *flag, const char *value)
{
    if (value) {
        append_word(script, flag);
        append_word(script, value);
    }
}

static GString *script_new(const char *command)
{
    g_autofree char *program = files_program_path();
    GString *script = g_string_new("#!/bin/sh\nexec");
    append_word(script, program);
    append_word(script, command);
    return script;
}

/* Each task has a database of its own, because SQLite is not safe across nodes. --resume lets a
 * requeued task keep what it had finished. */
static GString *shard_script(const Submission *self, const char *folder)
{
    GString *script = script_new(self->work[0]);
    g_autofree char *prefix = g_build_filename(folder, "shard-", nullptr);
    if (strcmp(self->work[0], command_run.name) == 0)
        g_string_append(script, " --resume");
    g_string_append_printf(script, " --shard \"$SLURM_ARRAY_TASK_ID/%d\" --db", self->shards);
    append_word(script, prefix);
    g_string_append(script, "\"$SLURM_ARRAY_TASK_ID\".db");
    for (char **word = self->work + 1; *word; word++)
        append_word(script, *word);
    return g_string_append_c(script, '\n');
}

/* With several partitions, each report's name ends in its partition's, before the extension. */
static char *report_path(const char *path, const char *suffix)
{
    if (!path || !suffix || strcmp(path, "-") == 0)
        return g_strdup(path);
    const char *dot = strrchr(path, '.');
    int stem = (int)(dot && !strchr(dot, '/') ? (size_t)(dot - path) : strlen(path));
    return g_strdup_printf("%.*s-%s%s", stem, path, suffix, path + stem);
}

static GString *merge_script(const Conclusion *conclusion, const char *folder, const char *suffix)
{
    GString *script = script_new("merge");
    g_autofree char *junit = report_path(conclusion->junit, suffix);
    g_autofree char *markdown = report_path(conclusion->markdown, suffix);
    append_option(script, "--db", conclusion_db(conclusion));
    append_option(script, "--junit", junit);
    append_option(script, "--markdown", markdown);
    append_option(script, "--triage", conclusion->triage_path);
    append_option(script, "--fail-on", conclusion->fail_on);
    g_string_append(script, conclusion->json ? " --json" : "");
    append_word(script, folder);
    return g_string_append(script, "/shard-*.db\n");
}

typedef struct {
    const char *name; /* of the script, the log and the job */
    const char *folder;
    const char *partition; /* may be null */
    GString *script;       /* taken */
    GStrvBuilder *options; /* taken */
    bool is_array;
    bool waits;
} Batch;

/* The job's ID. A job that was waited for gives its own exit status in `status`. */
static char *sbatch(Batch batch, int *status, GError **error)
{
    g_autoptr(GString) script = batch.script;
    g_autoptr(GStrvBuilder) options = batch.options;
    g_autofree char *path = g_strdup_printf("%s/%s.sh", batch.folder, batch.name);
    if (!files_write(path, script->str, script->len, error))
        return nullptr;
    g_autoptr(GString) log = g_string_new(batch.folder);
    g_string_replace(log, "%", "%%", 0);
    g_string_append_printf(log, "/%s%s.log", batch.name, batch.is_array ? "-%a" : "");
    g_autofree char *name = g_strconcat("diffkern-", batch.name, nullptr);
    g_strv_builder_add_many(options, "--parsable", "--job-name", name, "--output", log->str,
                            nullptr);
    if (batch.partition)
        g_strv_builder_add_many(options, "--partition", batch.partition, nullptr);
    g_strv_builder_add_many(options, batch.waits ? "--wait" : path, batch.waits ? path : nullptr,
                            nullptr);

    g_auto(GStrv) argv = g_strv_builder_end(options);
    g_auto(ProcessResult) result = {};
    if (!process_run(&(ProcessSpec){.argv = (const char *const *)argv}, &result, error))
        return nullptr;
    const char *printed = g_bytes_get_data(result.output, nullptr);
    size_t digits = strspn(printed, G_CSET_DIGITS);
    if (!digits) {
        error_set(error, DK_ERROR_ENVIRONMENT, "sbatch refused %s: %s", path,
                  g_strchomp(result.log));
        return nullptr;
    }
    *status = result.code;
    return g_strndup(printed, digits);
}

static GStrvBuilder *sbatch_words(const char *flag, const char *value)
{
    GStrvBuilder *words = g_strv_builder_new();
    g_strv_builder_add_many(words, "sbatch", flag, value, nullptr);
    return words;
}

/* One partition's share of the submission. */
typedef struct {
    const char *partition;
    char *folder;
    char *array_id;
} Leg;

static void leg_clear(void *data)
{
    Leg *leg = data;
    g_free(leg->folder);
    g_free(leg->array_id);
}

/* A new folder each time, so that no shard of an earlier night can be merged into this one. */
static bool submit_array(const Submission *self, Leg *leg, GError **error)
{
    g_autofree char *parent = g_canonicalize_filename(self->folder ?: ".", nullptr);
    leg->folder = g_build_filename(parent, "diffkern-shards-XXXXXX", nullptr);
    if (g_mkdir_with_parents(parent, 0777) != 0 || !g_mkdtemp_full(leg->folder, 0777))
        return error_set(error, DK_ERROR_ENVIRONMENT, "%s: %s", parent, g_strerror(errno));
    g_autofree char *range = g_strdup_printf("1-%d", self->shards);
    GStrvBuilder *options = sbatch_words("--array", range);
    if (self->sbatch)
        g_strv_builder_addv(options, (const char **)self->sbatch);
    int status;
    leg->array_id = sbatch((Batch){"shard", leg->folder, leg->partition,
                                   shard_script(self, leg->folder), options, .is_array = true},
                           &status, error);
    if (leg->array_id)
        fprintf(stderr, "Submitted %d shards as job %s; their logs go to %s\n", self->shards,
                leg->array_id, leg->folder);
    return leg->array_id != nullptr;
}

/* afterany, so that it also follows a task that was killed. Each merge follows the one before,
 * because they all write one database. */
static char *submit_merge(const Submission *self, const Leg *leg, const char *suffix,
                          const char *previous, int *status, GError **error)
{
    g_autofree char *after = g_strjoin(":", "afterany", leg->array_id, previous, nullptr);
    GStrvBuilder *options = sbatch_words("--dependency", after);
    /* It is charged as the array is, but needs none of its GPUs. */
    for (char **option = self->sbatch; option && *option; option++) {
        if (g_regex_match_simple("^(--(account|qos|reservation|time)=|-[Aqt].)", *option, 0, 0))
            g_strv_builder_add(options, *option);
    }
    return sbatch((Batch){"merge", leg->folder, leg->partition,
                          merge_script(&self->conclusion, leg->folder, suffix), options,
                          .waits = self->wait},
                  status, error);
}

static int graver(int a, int b)
{
    static const int gravity[] = {
        [EXIT_CLEAN] = 0, [EXIT_INCOMPLETE] = 1, [EXIT_FINDINGS] = 2, [EXIT_ERROR] = 3};
    return gravity[a] > gravity[b] ? a : b;
}

/* sbatch also exits with 1 for a job that was killed, which must not read as findings. */
static int print_merge(const Leg *leg, int status)
{
    g_autofree char *path = g_build_filename(leg->folder, "merge.log", nullptr);
    g_autofree char *log = nullptr;
    g_file_get_contents(path, &log, nullptr, nullptr);
    fputs(log ?: "", stdout);
    return log && *log && status <= EXIT_INCOMPLETE ? status : EXIT_ERROR;
}

static int submit(char **argv, GError **error)
{
    g_auto(Submission) self = {};
    if (!parse(&self, argv, error))
        return EXIT_ERROR;
    g_auto(GStrv) partitions = g_strsplit(self.partitions ?: "", ",", 0);
    guint count = MAX(g_strv_length(partitions), 1);
    g_autoptr(GArray) legs = g_array_new(FALSE, TRUE, sizeof(Leg));
    g_array_set_clear_func(legs, leg_clear);
    g_array_set_size(legs, count);
    for (guint i = 0; i < count; i++) {
        g_array_index(legs, Leg, i).partition = partitions[i];
        if (!submit_array(&self, &g_array_index(legs, Leg, i), error))
            return EXIT_ERROR;
    }
    int worst = EXIT_CLEAN;
    g_autofree char *previous = nullptr;
    for (guint i = 0; i < count; i++) {
        const Leg *leg = &g_array_index(legs, Leg, i);
        int status;
        char *id = submit_merge(&self, leg, count > 1 ? leg->partition : nullptr, previous, &status,
                                error);
        if (!id)
            return EXIT_ERROR;
        g_free(previous);
        previous = id;
        if (self.wait)
            worst = graver(worst, print_merge(leg, status));
        else
            fprintf(stderr, "Job %s will merge them into %s\n", id,
                    conclusion_db(&self.conclusion));
    }
    return worst;
}

const Command command_submit = {
    .name = "submit",
    .operands = "[KERNEL...]",
    .summary = "Spread a run over a Slurm cluster, and merge its shards into --db\n\n"
               "It takes the kernels and options of 'run', or 'fuzz' and the options of that.",
    .example = "  diffkern submit --matrix nightly --shards 16 --partition gpu --sbatch=--gpus=1\n"
               "  diffkern submit fuzz --target frontend --time 3600 --shards 16",
    .run = submit,
};
