/* The `reference` worker. Each buffer lies between unreadable pages, and inputs are read-only.
 *
 * Under rounding to nearest the calls run twice: first with each buffer ending at its guard, then
 * with each starting at its guard and with other poison. So every access out of bounds faults, and
 * comparing the results shows which elements were written and whether any depends on poison. */
#include <dlfcn.h>
#include <errno.h>
#include <fenv.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <ucontext.h>
#include <unistd.h>

#include "harness/inputs/fill.h"
#include "harness/inputs/host_library.h"
#include "harness/inputs/reference.h"
#include "support/worker.h"

enum {
    GUARD_BYTES = 64 << 20,
    PAGE_BYTES = 4096,
    ARGUMENT_ALIGNMENT = 256,
    SIGNAL_STACK_BYTES = 256 << 10,
    STACK_BYTES = 120 << 20, /* for large local arrays; Linux leaves this much room */
};

typedef enum {
    LAYOUT_AT_END,
    LAYOUT_AT_START,
} Layout;

typedef struct {
    const Buffer *buffer;
    char *pages;
    size_t page_bytes;
    char *data; /* within `pages` */
    size_t size_bytes;
    GBytes *nearest; /* the first run's result, if it is wanted */
    GBytes *poison;  /* in place of buffer->initial, or null */
} Region;

typedef struct {
    Workload *workload;
    Region *regions;
    int *calls;
    uint32_t *wanted;
    size_t wanted_count;
    char *library_path;
    guint step; /* the one that is running */
    bool rounded;
} Session;

/* A signal handler takes no context. */
static thread_local struct {
    sigjmp_buf *resume;
    const char *address;
    bool is_write;
} fault;

static void on_fault(int number, siginfo_t *info, void *context)
{
    if (!fault.resume) {
        signal(number, SIG_DFL);
        return;
    }
    fault.address = info->si_addr;
    fault.is_write = ((ucontext_t *)context)->uc_mcontext.gregs[REG_ERR] & 2;
    siglongjmp(*fault.resume, 1);
}

[[noreturn]] static void die(const char *doing, const char *reason)
{
    fprintf(stderr, "cannot %s: %s\n", doing, reason);
    _exit(1);
}

static Region region_new(const Buffer *buffer)
{
    Region region = {.buffer = buffer, .size_bytes = g_bytes_get_size(buffer->initial)};
    region.page_bytes = (region.size_bytes + PAGE_BYTES - 1) / PAGE_BYTES * PAGE_BYTES;
    char *start = mmap(nullptr, region.page_bytes + 2 * (size_t)GUARD_BYTES, PROT_NONE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (start == MAP_FAILED)
        die("map a buffer", g_strerror(errno));
    region.pages = start + GUARD_BYTES;
    return region;
}

static void *copy_array(GVariant *job, size_t field, size_t element_size, size_t *count)
{
    g_autoptr(GVariant) array = g_variant_get_child_value(job, field);
    const void *elements = g_variant_get_fixed_array(array, count, element_size);
    return g_memdup2(elements, *count * element_size);
}

static void session_start(Session *session, GVariant *job)
{
    size_t library_size, call_count;
    g_autofree void *library = copy_array(job, 0, 1, &library_size);
    int file = memfd_create("reference", 0);
    if (file < 0 || write(file, library, library_size) != (ssize_t)library_size)
        die("hold the library", g_strerror(errno));
    session->library_path = g_strdup_printf("/proc/self/fd/%d", file);
    session->calls = copy_array(job, 1, sizeof *session->calls, &call_count);
    session->wanted = copy_array(job, 2, sizeof *session->wanted, &session->wanted_count);
    g_autoptr(GVariant) workload = g_variant_get_child_value(job, 3);
    session->workload = workload_from_variant(workload, nullptr);
    g_assert(session->workload && session->workload->steps->len == call_count);
    session->regions = g_new(Region, session->workload->buffers->len);
    for (guint i = 0; i < session->workload->buffers->len; i++)
        session->regions[i] = region_new(session->workload->buffers->pdata[i]);
}

/* The second run's poison. For floats it is finite and negative, since a NaN hides from fmax and
 * from comparisons. */
static uint64_t probe_poison(ValueType type)
{
    uint64_t pattern = value_is_float(type) ? 0xda5a5a5a5a5a5a5au : 0x5a5a5a5a5a5a5a5au;
    return pattern >> (64 - 8 * value_size(type));
}

static void region_reset(Region *region, Layout layout)
{
    const Buffer *buffer = region->buffer;
    char *data =
        region->pages + (layout == LAYOUT_AT_END ? region->page_bytes - region->size_bytes : 0);
    if (buffer->role == ROLE_IN && data == region->data)
        return;
    region->data = data;
    if (mprotect(region->pages, region->page_bytes, PROT_READ | PROT_WRITE) != 0)
        die("map a buffer", g_strerror(errno));
    if (buffer->poisoned && layout == LAYOUT_AT_START)
        fill_constant(buffer->type, data, buffer_count(buffer), probe_poison(buffer->type));
    else
        memcpy(data, g_bytes_get_data(region->poison ? region->poison : buffer->initial, nullptr),
               region->size_bytes);
    if (buffer->role == ROLE_IN)
        mprotect(region->pages, region->page_bytes, PROT_READ);
}

static void run_step(Session *session, void *library, const uint64_t *addresses, int rounding)
{
    const Step *step = session->workload->steps->pdata[session->step];
    g_autofree char *symbol = g_strdup_printf(HOST_CALL_PREFIX "%d", session->calls[session->step]);
    void (*call)(void **) = (void (*)(void **))dlsym(library, symbol);
    if (!call)
        die("find the function", dlerror());
    g_autoptr(GPtrArray) arguments = g_ptr_array_new_with_free_func(g_aligned_free);
    for (guint i = 0; i < step->args->len; i++) {
        const Arg *arg = step->args->pdata[i];
        g_ptr_array_add(arguments,
                        g_aligned_alloc(1, g_bytes_get_size(arg->bytes), ARGUMENT_ALIGNMENT));
        arg_resolve(arg, addresses, arguments->pdata[i]);
    }
    fesetenv(FE_DFL_ENV);
    fesetround(rounding);
    for (uint32_t i = 0; i < step->repeat; i++)
        call(arguments->pdata);
    session->rounded |= fetestexcept(FE_INEXACT) != 0;
    fesetenv(FE_DFL_ENV);
}

static char *describe_fault(const Session *session)
{
    const char *access = fault.is_write ? "writes" : "reads";
    for (guint i = 0; i < session->workload->buffers->len; i++) {
        const Region *region = &session->regions[i];
        const Buffer *buffer = region->buffer;
        intptr_t offset = (intptr_t)((uintptr_t)fault.address - (uintptr_t)region->data);
        intptr_t size = (intptr_t)value_size(buffer->type);
        if (offset < -GUARD_BYTES || offset >= (intptr_t)region->size_bytes + GUARD_BYTES)
            continue;
        intptr_t index = offset < 0 ? (offset + 1) / size - 1 : offset / size;
        if (offset >= 0 && offset < (intptr_t)region->size_bytes)
            return g_strdup_printf("writes to %s[%td], which is an input (is its role inout?)",
                                   buffer->name, index);
        return g_strdup_printf("%s out of bounds: %s[%td], of %zu elements", access, buffer->name,
                               index, buffer_count(buffer));
    }
    return g_strdup("crashed with SIGSEGV, outside every buffer");
}

static bool run_steps(Session *session, void *library, const uint64_t *addresses, int rounding)
{
    sigjmp_buf resume;
    if (sigsetjmp(resume, 1)) {
        fault.resume = nullptr;
        return false;
    }
    fault.resume = &resume;
    for (session->step = 0; session->step < session->workload->steps->len; session->step++) {
        if (session->calls[session->step] >= 0)
            run_step(session, library, addresses, rounding);
    }
    fault.resume = nullptr;
    return true;
}

static void set_variable(void *library, const Buffer *buffer)
{
    g_autofree char *symbol = g_strconcat(HOST_SETTER_PREFIX, buffer_variable(buffer), nullptr);
    void (*set)(const void *) = (void (*)(const void *))dlsym(library, symbol);
    if (!set)
        die("find the variable", dlerror());
    set(g_bytes_get_data(buffer->initial, nullptr));
}

/* Returns what went wrong, or null. */
static char *run(Session *session, Layout layout, int rounding)
{
    const Workload *workload = session->workload;
    g_autofree uint64_t *addresses = g_new(uint64_t, workload->buffers->len);
    for (guint i = 0; i < workload->buffers->len; i++) {
        region_reset(&session->regions[i], layout);
        addresses[i] = (uintptr_t)session->regions[i].data;
    }
    /* Every run starts as a new process would: with fresh statics, and rand() at its start. */
    void *library = dlopen(session->library_path, RTLD_NOW | RTLD_LOCAL);
    if (!library)
        die("load the library", dlerror());
    srand(1); // NOLINT(bugprone-random-generator-seed): every run must give the same results
    for (guint i = 0; i < workload->buffers->len; i++) {
        if (buffer_variable(workload->buffers->pdata[i]))
            set_variable(library, workload->buffers->pdata[i]);
    }
    bool finished = run_steps(session, library, addresses, rounding);
    dlclose(library);
    if (finished)
        return nullptr;
    char *problem = describe_fault(session);
    if (workload->steps->len == 1)
        return problem;
    g_autofree char *first = problem;
    return g_strdup_printf("%s, in step %u", first, session->step + 1);
}

static char *describe_instability(const Session *session, const Buffer *buffer, size_t index)
{
    bool any_poison = false;
    for (guint i = 0; i < session->workload->buffers->len; i++)
        any_poison |= session->regions[i].buffer->poisoned;
    if (any_poison)
        return g_strdup_printf("reads an uninitialised value: %s[%zu] depends on an output that "
                               "was not yet written (it needs a fill, or role inout), or differs "
                               "from run to run",
                               buffer->name, index);
    return g_strdup_printf("gives %s[%zu] different values in two runs on the same inputs",
                           buffer->name, index);
}

/* Compares the second run with the first. Returns what went wrong, or null. */
static char *compare_runs(const Session *session, Region *region)
{
    const Buffer *buffer = region->buffer;
    ValueType type = buffer->type;
    const void *first = g_bytes_get_data(region->nearest, nullptr);
    uint64_t poison = fill_poison(type), probe = probe_poison(type);
    bool same = memcmp(first, region->data, region->size_bytes) == 0;
    if (same &&
        (!buffer->poisoned || !memmem(first, region->size_bytes, &poison, value_size(type))))
        return nullptr;
    g_autofree void *changed = nullptr;
    for (size_t i = 0, count = buffer_count(buffer); i < count; i++) {
        uint64_t a = value_load(type, first, i), b = value_load(type, region->data, i);
        bool looks_unwritten = buffer->poisoned && a == poison;
        if (a != b && !(looks_unwritten && b == probe))
            return describe_instability(session, buffer, i);
        if (a != b || !looks_unwritten)
            continue;
        if (!changed)
            changed = g_memdup2(g_bytes_get_data(buffer->initial, nullptr), region->size_bytes);
        value_store(type, changed, i, fill_poison_unlike(poison));
    }
    if (changed)
        region->poison = g_bytes_new_take(g_steal_pointer(&changed), region->size_bytes);
    return nullptr;
}

static char *run_nearest(Session *session)
{
    char *problem = run(session, LAYOUT_AT_END, FE_TONEAREST);
    for (size_t i = 0; !problem && i < session->wanted_count; i++) {
        Region *region = &session->regions[session->wanted[i]];
        region->nearest = g_bytes_new(region->data, region->size_bytes);
    }
    problem = problem ? problem : run(session, LAYOUT_AT_START, FE_TONEAREST);
    for (size_t i = 0; !problem && i < session->wanted_count; i++)
        problem = compare_runs(session, &session->regions[session->wanted[i]]);
    return problem;
}

static GVariant *optional_bytes(GBytes *bytes)
{
    return bytes ? variant_new_bytes(bytes) : nullptr;
}

static GVariant *answer(GVariant *request, void *context)
{
    Session *session = context;
    int rounding;
    g_autoptr(GVariant) job = nullptr;
    g_variant_get(request, "(im@" REFERENCE_JOB_TYPE ")", &rounding, &job);
    if (job)
        session_start(session, job);
    g_autofree char *problem = job ? run_nearest(session) : run(session, LAYOUT_AT_END, rounding);
    GVariantBuilder rows = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("a(maymay)"));
    for (size_t i = 0; !problem && i < session->wanted_count; i++) {
        const Region *region = &session->regions[session->wanted[i]];
        g_autoptr(GBytes) now = g_bytes_new_static(region->data, region->size_bytes);
        GBytes *result = job                                   ? region->nearest
                         : g_bytes_equal(now, region->nearest) ? nullptr
                                                               : now;
        g_variant_builder_add(&rows, "(m@aym@ay)", optional_bytes(result),
                              optional_bytes(job ? region->poison : nullptr));
    }
    return g_variant_new(REFERENCE_REPLY_TYPE, problem ? problem : "", session->rounded, &rows);
}

int reference_worker_main([[maybe_unused]] char **args)
{
    struct rlimit stack;
    if (getrlimit(RLIMIT_STACK, &stack) == 0 && stack.rlim_cur < STACK_BYTES) {
        stack.rlim_cur = MIN(stack.rlim_max, STACK_BYTES);
        setrlimit(RLIMIT_STACK, &stack);
    }
    sigaltstack(&(stack_t){.ss_sp = g_malloc(SIGNAL_STACK_BYTES), .ss_size = SIGNAL_STACK_BYTES},
                nullptr);
    struct sigaction action = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    sigaction(SIGSEGV, &action, nullptr);
    Session session = {};
    /* The session and whatever the reference allocated last as long as the process. */
    _exit(worker_serve(REFERENCE_REQUEST_TYPE, answer, &session));
}
