/* A libcuda.so.1 with one imaginary GPU, whose memory is the host's. Whatever the module, a launch
 * does out[t] = in[t] + 1 for 32 threads.
 *
 * $STAND_IN_INIT is cuInit's result. $STAND_IN_MODE picks a misbehaviour, which strikes only what
 * was loaded at the JIT level $STAND_IN_LEVEL, if that is set. Each context and launch adds a
 * letter to the file stand-in.log. */
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static int sticky_error;
static int jit_level;
static unsigned launches;

static int setting(const char *name, int otherwise)
{
    const char *value = getenv(name);
    return value ? (int)strtol(value, NULL, 10) : otherwise;
}

static int misbehaves(const char *mode)
{
    const char *chosen = getenv("STAND_IN_MODE");
    return chosen && strcmp(chosen, mode) == 0 && setting("STAND_IN_LEVEL", jit_level) == jit_level;
}

/* Returns how many letters there are now. */
static long note(char letter)
{
    FILE *log = fopen("stand-in.log", "a");
    fputc(letter, log);
    long count = ftell(log);
    fclose(log);
    return count;
}

#define SUCCEEDS(name)                                                                             \
    int name(void)                                                                                 \
    {                                                                                              \
        return 0;                                                                                  \
    }
SUCCEEDS(cuDeviceGet)
SUCCEEDS(cuCtxSetCurrent)
SUCCEEDS(cuCtxSetLimit)
SUCCEEDS(cuModuleUnload)
SUCCEEDS(cuModuleGetFunction)
SUCCEEDS(cuModuleGetGlobal_v2)
SUCCEEDS(cuFuncSetAttribute)

int cuInit(void)
{
    return setting("STAND_IN_INIT", 0);
}

int cuDriverGetVersion(int *version)
{
    *version = 12040;
    return 0;
}

int cuGetErrorString(int error, const char **text)
{
    *text = error == 700 ? "an illegal memory access was encountered" : "some error";
    return 0;
}

int cuDeviceGetCount(int *count)
{
    *count = setting("STAND_IN_DEVICES", 1);
    return 0;
}

int cuDeviceGetName(char *name, int size)
{
    snprintf(name, (size_t)size, "Stand-in GPU");
    return 0;
}

int cuDeviceGetAttribute(int *value, int attribute)
{
    *value = attribute == 75 ? 8 : 6; /* sm_86 */
    return 0;
}

int cuDevicePrimaryCtxRetain(void)
{
    note('c');
    return 0;
}

int cuCtxSynchronize(void)
{
    return sticky_error;
}

int cuModuleLoadDataEx(void **module, const void *image, unsigned count, void *options,
                       void **values)
{
    (void)count, (void)options;
    *module = (void *)image;
    jit_level = (int)(intptr_t)values[0];
    if (misbehaves("jit-crash"))
        raise(SIGSEGV);
    const char *cache = getenv("CUDA_CACHE_PATH");
    if (misbehaves("shows-cache") && cache && access(cache, W_OK) == 0 && symlink(cache, "cache"))
        return 200;
    if (misbehaves("refuses-cubins") && memcmp(image, "\177ELF", 4) == 0)
        return 200;
    return misbehaves("too-new") ? 200 : sticky_error;
}

int cuMemAlloc_v2(void **memory, size_t size)
{
    *memory = aligned_alloc(256, size);
    return 0;
}

int cuMemFree_v2(void *memory)
{
    free(memory);
    return 0;
}

int cuMemcpyHtoD_v2(void *to, const void *from, size_t size)
{
    memcpy(to, from, size);
    return sticky_error;
}

int cuMemcpyDtoH_v2(void *to, const void *from, size_t size)
{
    return cuMemcpyHtoD_v2(to, from, size);
}

int cuLaunchKernel(void *function, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by,
                   unsigned bz, unsigned shared, void *stream, void **params)
{
    (void)function, (void)gx, (void)gy, (void)gz, (void)by, (void)bz, (void)shared, (void)stream;
    const uint32_t *in = *(uint32_t **)params[0];
    uint32_t *out = *(uint32_t **)params[1];
    if (note('l') == 2 && misbehaves("dies-once"))
        raise(SIGKILL);
    for (unsigned t = 0; t < bx; t++)
        out[t] = in[t] + 1;
    launches++;
    if (misbehaves("wrong") || (misbehaves("rarely-wrong") && launches % 10 == 0))
        out[7]++;
    if (misbehaves("overrun"))
        out[bx + 2] = 0;
    if (misbehaves("fault"))
        sticky_error = 700;
    /* Two contexts and two launches make four letters. */
    for (struct stat log;
         misbehaves("waits-for-peer") && !stat("stand-in.log", &log) && log.st_size < 4;)
        usleep(1000);
    if (misbehaves("hang"))
        sleep(30);
    return 0;
}
