/* `diffkern new FILE`: a first manifest for a kernel. */
#include <stdio.h>
#include <string.h>

#include "harness/cli/command.h"
#include "harness/draft/draft.h"
#include "support/error.h"
#include "support/files.h"

typedef struct {
    char *entry;
    char *output;
    GStrv includes;
    GStrv defines;
    gboolean force;
} Options;

static void options_clear(Options *options)
{
    g_free(options->entry);
    g_free(options->output);
    g_strfreev(options->includes);
    g_strfreev(options->defines);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Options, options_clear)

/* `path` as a manifest in `folder` should name it. */
static char *relative_path(const char *path, const char *folder)
{
    g_autofree char *target = g_canonicalize_filename(path, nullptr);
    g_autofree char *base = g_canonicalize_filename(folder, nullptr);
    g_autoptr(GString) climb = g_string_new(nullptr);
    for (char *slash; (slash = strrchr(base, '/')); *slash = '\0') {
        size_t length = strlen(base);
        if (strncmp(target, base, length) == 0 && strchr("/", target[length])) {
            g_autofree char *relative =
                g_strconcat(climb->str, target[length] ? target + length + 1 : ".", nullptr);
            /* Through a link, ".." leads somewhere else. */
            g_autofree char *check = g_build_filename(folder, relative, nullptr);
            if (!g_file_test(folder, G_FILE_TEST_EXISTS) || g_file_test(check, G_FILE_TEST_EXISTS))
                return g_steal_pointer(&relative);
            break;
        }
        g_string_append(climb, "../");
    }
    return g_steal_pointer(&target);
}

static bool check_nameable(const char *path, GError **error)
{
    return g_utf8_validate(path, -1, nullptr) ||
           error_set(error, DK_ERROR_INPUT,
                     "%s: a manifest can name only paths in UTF-8; rename it, or link to it", path);
}

static char *output_path(const Options *options, const char *source_path)
{
    const char *output = options->output;
    if (output && !g_file_test(output, G_FILE_TEST_IS_DIR) && !g_str_has_suffix(output, "/"))
        return g_strdup(output);
    g_autofree char *folder = output ? g_strdup(output) : g_path_get_dirname(source_path);
    return g_build_filename(g_str_equal(folder, ".") ? "" : folder, "kernel.yaml", nullptr);
}

static void print_next_steps(const GPtrArray *kernels, const char *path)
{
    g_autofree char *word = files_shell_word(path);
    printf("Wrote %s for %s. Check its sizes, launch and roles, then:\n  diffkern run %s\n", path,
           ((const DraftKernel *)kernels->pdata[0])->entry, word);
    const GPtrArray *args = ((const DraftKernel *)kernels->pdata[0])->args;
    for (guint i = 0; i < args->len; i++) {
        const DraftArg *arg = args->pdata[i];
        if (arg->kind == DRAFT_UNKNOWN && arg->comment)
            printf("Fill in the type of '%s'. If another file defines it, give that file's folder "
                   "with -I, or start from the file that includes this one.\n",
                   arg->comment);
    }
    for (guint i = 1; i < kernels->len; i++)
        printf("%s%s%s", i == 1 ? "Other kernels, for --entry: " : ", ",
               ((const DraftKernel *)kernels->pdata[i])->name, i + 1 == kernels->len ? "\n" : "");
}

static bool write_draft(const Options *options, const char *source_path, GError **error)
{
    g_autoptr(Source) source = source_load(source_path, error);
    if (!source)
        return false;
    g_autofree char *path = output_path(options, source_path);
    g_autofree char *folder = g_path_get_dirname(path);
    for (char **define = options->defines; define && *define; define++)
        g_ptr_array_add(source->defines, g_strdup(*define));
    for (char **include = options->includes; include && *include; include++) {
        if (!g_file_test(*include, G_FILE_TEST_IS_DIR))
            return error_set(error, DK_ERROR_INPUT, "-I: the folder %s does not exist", *include);
        g_ptr_array_add(source->include_dirs, g_canonicalize_filename(*include, nullptr));
        g_autofree char *typed = *include;
        *include = relative_path(typed, folder);
        if (!check_nameable(*include, error))
            return false;
    }
    g_autoptr(GPtrArray) kernels = draft_kernels(source, options->entry, error);
    if (!kernels)
        return false;
    g_autofree char *relative = relative_path(source_path, folder);
    if (!check_nameable(relative, error))
        return false;
    g_autofree char *text =
        draft_manifest(kernels->pdata[0], relative, (const char *const *)options->includes,
                       (const char *const *)options->defines);
    if (g_str_equal(path, "-"))
        return fputs(text, stdout) >= 0;
    if (!options->force && g_file_test(path, G_FILE_TEST_EXISTS))
        return error_set(error, DK_ERROR_INPUT,
                         "%s exists; name another file with -o, or replace it with --force", path);
    if (!files_write(path, text, strlen(text), error))
        return false;
    print_next_steps(kernels, path);
    return true;
}

static int run(char **argv, GError **error)
{
    g_auto(Options) options = {};
    const GOptionEntry entries[] = {
        {"entry", 0, 0, G_OPTION_ARG_STRING, &options.entry,
         "The kernel, with any template arguments (default: the first)", "NAME"},
        {"output", 'o', 0, G_OPTION_ARG_FILENAME, &options.output,
         "A file or folder, or - for standard output (default: kernel.yaml beside FILE)", "PATH"},
        {"include", 'I', 0, G_OPTION_ARG_FILENAME_ARRAY, &options.includes, "A folder of headers",
         "DIR"},
        {"define", 'D', 0, G_OPTION_ARG_STRING_ARRAY, &options.defines, "A macro", "NAME[=VALUE]"},
        {"force", 0, 0, G_OPTION_ARG_NONE, &options.force, "Replace an existing manifest", nullptr},
        G_OPTION_ENTRY_NULL,
    };
    g_auto(GStrv) operands = command_parse(&command_new, argv, entries, nullptr, 1, 1, error);
    return operands && write_draft(&options, operands[0], error) ? EXIT_CLEAN : EXIT_ERROR;
}

const Command command_new = {
    .name = "new",
    .operands = "FILE",
    .summary = "Write a manifest to fill in, from a kernel's .cu, .ll or .ptx file",
    .example = "  diffkern new saxpy.cu\n"
               "  diffkern new src/scan.cu --entry 'scan<float, 256>' -I include -o tests/scan/",
    .run = run,
};
