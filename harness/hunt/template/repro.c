/* Runs a kernel on the CUDA Driver API, and checks the elements that were found to be wrong.
 * Usage: repro MODULE, a cubin or PTX. Exits with 1 if the kernel fails, and 2 if it cannot run. */
#include <cuda.h>
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct buffer {
    const char *file;
    size_t size;
    const char *variable; /* of the module, if the data belongs in one */
    CUdeviceptr address;
};

struct pointer { /* eight bytes of an argument that hold a buffer's address */
    int arg, offset, buffer;
    size_t displacement; /* into the buffer */
};

struct step {
    const char *entry;
    unsigned grid[3], block[3], shared_bytes, repeat;
    void **args;
    int pointer_count;
    const struct pointer *pointers;
};

struct check {
    const char *name;
    int buffer;
    size_t index;
    int size, fraction_bits; /* no fraction bits: an integer */
    unsigned long long expected;
    double bound;
};

/* The buffers, steps and checks of this case. */
#include "case.h"

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define MUST(call) must(call, #call, 2)

static void must(CUresult result, const char *what, int status)
{
    const char *name = "?";
    if (result == CUDA_SUCCESS)
        return;
    cuGetErrorName(result, &name);
    printf("%s: %s\n", what, name);
    exit(status);
}

static void *read_file(const char *path, size_t size)
{
    void *data = calloc(size + 1, 1);
    FILE *file = fopen(path, "rb");
    if (!file || fread(data, 1, size, file) != size) {
        perror(path);
        exit(2);
    }
    fclose(file);
    return data;
}

static double to_double(unsigned long long bits, int size, int fraction_bits)
{
    int top = (1 << (8 * size - 1 - fraction_bits)) - 1;
    int exponent = (int)(bits >> fraction_bits) & top;
    double fraction = ldexp((double)(bits & ((1ull << fraction_bits) - 1)), -fraction_bits);
    double value =
        exponent ? ldexp(1 + fraction, exponent - top / 2) : ldexp(fraction, 1 - top / 2);
    if (exponent == top)
        value = fraction != 0 ? NAN : INFINITY;
    return bits >> (8 * size - 1) ? -value : value;
}

static int is_wrong(const struct check *check)
{
    unsigned long long actual = 0;
    MUST(cuMemcpyDtoH(&actual, buffers[check->buffer].address + check->index * (size_t)check->size,
                      (size_t)check->size));
    if (actual == check->expected)
        return 0;
    if (!check->fraction_bits) {
        printf("%s[%zu]: expected 0x%llx, got 0x%llx\n", check->name, check->index, check->expected,
               actual);
        return 1;
    }
    double want = to_double(check->expected, check->size, check->fraction_bits);
    double got = to_double(actual, check->size, check->fraction_bits);
    if ((check->bound > 0 && fabs(got - want) <= check->bound) || (isnan(got) && isnan(want)))
        return 0;
    printf("%s[%zu]: expected %.17g (within %.3g), got %.17g\n", check->name, check->index, want,
           check->bound, got);
    return 1;
}

static void launch(CUmodule module, const struct step *step)
{
    CUfunction function;
    MUST(cuModuleGetFunction(&function, module, step->entry));
    cuFuncSetAttribute(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                       (int)step->shared_bytes);
    for (const struct pointer *p = step->pointers; p < step->pointers + step->pointer_count; p++) {
        CUdeviceptr address = buffers[p->buffer].address + p->displacement;
        memcpy((char *)step->args[p->arg] + p->offset, &address, 8);
    }
    for (unsigned i = 0; i < step->repeat; i++)
        MUST(cuLaunchKernel(function, step->grid[0], step->grid[1], step->grid[2], step->block[0],
                            step->block[1], step->block[2], step->shared_bytes, NULL, step->args,
                            NULL));
    must(cuCtxSynchronize(), step->entry, 1);
}

int main(int argc, char **argv)
{
    CUdevice device;
    CUcontext context;
    CUmodule module;
    MUST(cuInit(0));
    MUST(cuDeviceGet(&device, 0));
    MUST(cuDevicePrimaryCtxRetain(&context, device));
    MUST(cuCtxSetCurrent(context));
    MUST(cuModuleLoad(&module, argc > 1 ? argv[1] : "kernel.cubin"));
    for (struct buffer *buffer = buffers; buffer->file; buffer++) {
        size_t size = 0;
        if (!buffer->variable ||
            cuModuleGetGlobal(&buffer->address, &size, module, buffer->variable) ||
            size != buffer->size)
            MUST(cuMemAlloc(&buffer->address, buffer->size + 1));
    }

    int wrong = 0, round = 0;
    while (!wrong && round++ < ROUNDS) {
        for (const struct buffer *buffer = buffers; buffer->file; buffer++) {
            void *data = read_file(buffer->file, buffer->size);
            MUST(cuMemcpyHtoD(buffer->address, data, buffer->size));
            free(data);
        }
        for (size_t i = 0; i < COUNT(steps); i++)
            launch(module, &steps[i]);
        for (const struct check *check = checks; check->name; check++)
            wrong += is_wrong(check);
    }
    puts(wrong ? "WRONG" : "right");
    return wrong > 0;
}
