/* The worker that holds one libLLVM, and takes IR to PTX through the C API. That API keeps its
 * signatures from release to release, so they are declared here and no LLVM is needed to build. */
#include <stdio.h>
#include <string.h>

#include "toolchains/compiler_worker.h"

#define TRIPLE "nvptx64-nvidia-cuda"

/* Values of LLVMLinkage, LLVMVerifierFailureAction and LLVMCodeGenFileType. */
enum {
    LINKAGE_EXTERNAL = 0,
    LINKAGE_LINK_ONCE_ODR = 3,
    LINKAGE_INTERNAL = 8,
    VERIFIER_RETURN_STATUS = 2,
    FILE_ASSEMBLY = 0,
};

/* Any of the API's opaque references. */
typedef void *Ref;

// clang-format off
#define REQUIRED_FUNCTIONS(X) \
    X(Ref, AddFunction, (Ref, const char *, Ref)) \
    X(void, AddTargetDependentFunctionAttr, (Ref, const char *, const char *)) \
    X(Ref, ContextCreate, (void)) \
    X(void, ContextDispose, (Ref)) \
    X(int, CreateMemoryBufferWithContentsOfFile, (const char *, Ref *, char **)) \
    X(Ref, CreateMemoryBufferWithMemoryRange, (const char *, size_t, const char *, int)) \
    X(Ref, CreateTargetDataLayout, (Ref)) \
    X(Ref, CreateTargetMachine, (Ref, const char *, const char *, const char *, int, int, int)) \
    X(void, DeleteFunction, (Ref)) \
    X(void, DisposeMemoryBuffer, (Ref)) \
    X(void, DisposeMessage, (char *)) \
    X(void, DisposeTargetData, (Ref)) \
    X(void, DisposeTargetMachine, (Ref)) \
    X(int, GetBitcodeModuleInContext2, (Ref, Ref, Ref *)) \
    X(size_t, GetBufferSize, (Ref)) \
    X(const char *, GetBufferStart, (Ref)) \
    X(Ref, GetFirstFunction, (Ref)) \
    X(int, GetLinkage, (Ref)) \
    X(Ref, GetNamedFunction, (Ref, const char *)) \
    X(Ref, GetNextFunction, (Ref)) \
    X(const char *, GetTarget, (Ref)) \
    X(int, GetTargetFromTriple, (const char *, Ref *, char **)) \
    X(const char *, GetValueName2, (Ref, size_t *)) \
    X(Ref, GlobalGetValueType, (Ref)) \
    X(void, InitializeNVPTXAsmPrinter, (void)) \
    X(void, InitializeNVPTXTarget, (void)) \
    X(void, InitializeNVPTXTargetInfo, (void)) \
    X(void, InitializeNVPTXTargetMC, (void)) \
    X(int, IsDeclaration, (Ref)) \
    X(int, LinkModules2, (Ref, Ref)) \
    X(void, ParseCommandLineOptions, (int, char **, const char *)) \
    X(int, ParseIRInContext, (Ref, Ref, Ref *, char **)) \
    X(char *, PrintModuleToString, (Ref)) \
    X(void, ReplaceAllUsesWith, (Ref, Ref)) \
    X(void, SetLinkage, (Ref, int)) \
    X(void, SetModuleDataLayout, (Ref, Ref)) \
    X(void, SetTarget, (Ref, const char *)) \
    X(int, TargetMachineEmitToMemoryBuffer, (Ref, Ref, int, char **, Ref *)) \
    X(int, VerifyModule, (Ref, int, char **))
/* From LLVM 13. */
#define OPTIONAL_FUNCTIONS(X) \
    X(Ref, CreatePassBuilderOptions, (void)) \
    X(void, DisposeErrorMessage, (char *)) \
    X(void, DisposePassBuilderOptions, (Ref)) \
    X(char *, GetErrorMessage, (Ref)) \
    X(Ref, RunPasses, (Ref, const char *, Ref, Ref))

typedef struct {
#define DECLARE(result, name, parameters) result (*name) parameters; // NOLINT(*-macro-parentheses)
    REQUIRED_FUNCTIONS(DECLARE)
    OPTIONAL_FUNCTIONS(DECLARE)
} Llvm;
// clang-format on

/* One request. The context owns the module. */
typedef struct {
    const Llvm *llvm;
    char **options;
    Ref context;
    Ref machine;
    Ref module;
} Job;

static const char *option(const Job *job, const char *prefix)
{
    for (char **word = job->options; *word; word++) {
        if (g_str_has_prefix(*word, prefix))
            return *word + strlen(prefix);
    }
    return nullptr;
}

/* Prints and frees the API's `message`. Returns whether the call succeeded. */
static bool check(const Job *job, int failed, const char *prefix, char *message)
{
    if (failed)
        fprintf(stderr, "%s%s\n", prefix, message ?: "");
    job->llvm->DisposeMessage(message);
    return !failed;
}

static bool create_machine(Job *job)
{
    Ref target = nullptr;
    char *message = nullptr;
    int failed = job->llvm->GetTargetFromTriple(TRIPLE, &target, &message);
    if (!check(job, failed, "diffkern: unsupported: has no NVPTX back end: ", message))
        return false;
    job->machine = job->llvm->CreateTargetMachine(target, TRIPLE, option(job, "--cpu="),
                                                  option(job, "--features=") ?: "",
                                                  *option(job, "--opt=") - '0', 0, 0);
    return true;
}

static bool parse(Job *job, const char *data, size_t size)
{
    Ref buffer =
        job->llvm->CreateMemoryBufferWithMemoryRange(data, size, option(job, "--name="), 1);
    char *message = nullptr;
    int failed = job->llvm->ParseIRInContext(job->context, buffer, &job->module, &message);
    return check(job, failed, "", message);
}

static bool verify(const Job *job)
{
    const char *triple = job->llvm->GetTarget(job->module);
    if (*triple && !g_str_has_prefix(triple, "nvptx64")) {
        fprintf(stderr, "diffkern: error: expected IR for " TRIPLE ", found %s\n", triple);
        return false;
    }
    char *message = nullptr;
    int failed = job->llvm->VerifyModule(job->module, VERIFIER_RETURN_STATUS, &message);
    return check(job, failed, "diffkern: error: the IR is not valid: ", message);
}

static void set_target(const Job *job, Ref module)
{
    Ref layout = job->llvm->CreateTargetDataLayout(job->machine);
    job->llvm->SetTarget(module, TRIPLE);
    job->llvm->SetModuleDataLayout(module, layout);
    job->llvm->DisposeTargetData(layout);
}

/* Before LLVM 18 the C API cannot change an instruction's flags, so this edits the text. */
static bool make_strict(Job *job)
{
    g_autoptr(GRegex) licence =
        g_regex_new("^(\\s+(?:\\S+ = )?(?:(?:must|no)?tail )?[a-z]+)"
                    "(?: (?:fast|contract|reassoc|afn|arcp|nnan|ninf|nsz)\\b)+"
                    "| \"(?:unsafe|approx-func|no-nans|no-infs|no-signed-zeros)-fp-math\"=\"true\"",
                    G_REGEX_MULTILINE | G_REGEX_RAW, 0, nullptr);
    char *loose = job->llvm->PrintModuleToString(job->module);
    g_autofree char *strict = g_regex_replace(licence, loose, -1, 0, "\\1", 0, nullptr);
    bool unchanged = strcmp(loose, strict) == 0;
    job->llvm->DisposeMessage(loose);
    if (unchanged)
        return true;
    job->llvm->ContextDispose(job->context);
    job->context = job->llvm->ContextCreate();
    return parse(job, strict, strlen(strict));
}

#define FOR_EACH_FUNCTION(llvm, module, function)                                                  \
    for (Ref function = (llvm)->GetFirstFunction(module); function;                                \
         (function) = (llvm)->GetNextFunction(function))

static bool apply_fp_mode(Job *job)
{
    const char *mode = option(job, "--fp=");
    if (strcmp(mode, "strict") == 0)
        return make_strict(job);
    FOR_EACH_FUNCTION(job->llvm, job->module, function)
    {
        if (strcmp(mode, "fast") == 0 && !job->llvm->IsDeclaration(function))
            job->llvm->AddTargetDependentFunctionAttr(function, "unsafe-fp-math", "true");
    }
    return true;
}

static bool is_from_libdevice(const Llvm *llvm, Ref function)
{
    size_t length = 0;
    return g_str_has_prefix(llvm->GetValueName2(function, &length), "__nv_");
}

/* libdevice's sqrtf is approximate unless the compiler tells it otherwise, as only nvcc does. */
static void use_exact_sqrtf(const Job *job)
{
    const Llvm *llvm = job->llvm;
    Ref inexact = llvm->GetNamedFunction(job->module, "__nv_sqrtf");
    if (!inexact || !llvm->IsDeclaration(inexact))
        return;
    Ref exact =
        llvm->GetNamedFunction(job->module, "llvm.sqrt.f32")
            ?: llvm->AddFunction(job->module, "llvm.sqrt.f32", llvm->GlobalGetValueType(inexact));
    llvm->ReplaceAllUsesWith(inexact, exact);
    llvm->DeleteFunction(inexact);
}

/* The linker takes a link-once function only if it is used, and reads no other from the file. */
static bool link_libdevice(const Job *job)
{
    const Llvm *llvm = job->llvm;
    const char *path = option(job, "--libdevice=");
    use_exact_sqrtf(job);
    bool needed = false;
    FOR_EACH_FUNCTION(llvm, job->module, function)
    {
        needed |= llvm->IsDeclaration(function) && is_from_libdevice(llvm, function);
    }
    if (!needed || !path)
        return true;
    Ref buffer = nullptr;
    Ref library = nullptr;
    char *message = nullptr;
    int failed = llvm->CreateMemoryBufferWithContentsOfFile(path, &buffer, &message) ||
                 llvm->GetBitcodeModuleInContext2(job->context, buffer, &library);
    if (!check(job, failed, "diffkern: cannot load libdevice: ", message))
        return false;
    set_target(job, library);
    FOR_EACH_FUNCTION(llvm, library, function)
    {
        if (!llvm->IsDeclaration(function) && llvm->GetLinkage(function) == LINKAGE_EXTERNAL)
            llvm->SetLinkage(function, LINKAGE_LINK_ONCE_ODR);
    }
    if (llvm->LinkModules2(job->module, library))
        return false;
    FOR_EACH_FUNCTION(llvm, job->module, function)
    {
        if (!llvm->IsDeclaration(function) && is_from_libdevice(llvm, function))
            llvm->SetLinkage(function, LINKAGE_INTERNAL);
    }
    return true;
}

static bool run_passes(const Job *job)
{
    const Llvm *llvm = job->llvm;
    const char *passes = option(job, "--passes=");
    if (!passes)
        return true;
    if (!llvm->RunPasses) {
        fputs("diffkern: unsupported: cannot run `passes`, which needs LLVM 13 or later\n", stderr);
        return false;
    }
    Ref settings = llvm->CreatePassBuilderOptions();
    Ref failure = llvm->RunPasses(job->module, passes, job->machine, settings);
    llvm->DisposePassBuilderOptions(settings);
    if (failure) {
        char *message = llvm->GetErrorMessage(failure);
        fprintf(stderr, "diffkern: error: passes: %s\n", message);
        llvm->DisposeErrorMessage(message);
    }
    return !failure;
}

static bool emit(const Job *job, GString *output)
{
    const Llvm *llvm = job->llvm;
    if (option(job, "--emit-ir")) {
        char *text = llvm->PrintModuleToString(job->module);
        g_string_append(output, text);
        llvm->DisposeMessage(text);
        return true;
    }
    Ref buffer = nullptr;
    char *message = nullptr;
    int failed = llvm->TargetMachineEmitToMemoryBuffer(job->machine, job->module, FILE_ASSEMBLY,
                                                       &message, &buffer);
    if (!check(job, failed, "LLVM ERROR: ", message))
        return false;
    g_string_append_len(output, llvm->GetBufferStart(buffer), (gssize)llvm->GetBufferSize(buffer));
    llvm->DisposeMemoryBuffer(buffer);
    return true;
}

static bool compile(char **options, GBytes *input, GString *output, const void *library)
{
    const Llvm *llvm = library;
    Job job = {llvm, options, llvm->ContextCreate(), nullptr, nullptr};
    bool valid = create_machine(&job) &&
                 parse(&job, g_bytes_get_data(input, nullptr), g_bytes_get_size(input)) &&
                 verify(&job) && apply_fp_mode(&job);
    if (valid)
        set_target(&job, job.module);
    bool succeeded = valid && link_libdevice(&job) && run_passes(&job) && emit(&job, output);
    llvm->ContextDispose(job.context);
    llvm->DisposeTargetMachine(job.machine);
    return succeeded;
}

int llvm_worker_main(char **args)
{
    void *handle = compiler_worker_open(args[0]);
    Llvm llvm;
#define BIND(name, required) &&compiler_worker_bind(handle, "LLVM" #name, &llvm.name, required)
#define BIND_REQUIRED(result, name, parameters) BIND(name, true)
#define BIND_OPTIONAL(result, name, parameters) BIND(name, false)
    if (!(handle REQUIRED_FUNCTIONS(BIND_REQUIRED) OPTIONAL_FUNCTIONS(BIND_OPTIONAL)))
        return 1;
    llvm.InitializeNVPTXTargetInfo();
    llvm.InitializeNVPTXTarget();
    llvm.InitializeNVPTXTargetMC();
    llvm.InitializeNVPTXAsmPrinter();
    llvm.ParseCommandLineOptions((int)g_strv_length(args), args, "");
    return compiler_worker_serve(compile, &llvm);
}
