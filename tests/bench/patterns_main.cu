// Launches the named kernels of a cubin of synchronisation.cu, and prints each name first.
#include <stdio.h>

int main(int argc, char **argv)
{
    const size_t size_bytes = 256 * sizeof(int);
    cudaLibrary_t library;
    int *out, *g;
    void *arguments[] = {&out, &g};
    if (cudaLibraryLoadFromFile(&library, argv[1], nullptr, nullptr, 0, nullptr, nullptr, 0) ||
        cudaMalloc(&out, size_bytes) || cudaMalloc(&g, size_bytes))
        return 1;
    for (int i = 2; i < argc; i++) {
        printf("pattern %s\n", argv[i]);
        fflush(stdout);
        cudaKernel_t kernel;
        if (cudaMemset(out, 0, size_bytes) || cudaMemset(g, 0, size_bytes) ||
            cudaLibraryGetKernel(&kernel, library, argv[i]) ||
            cudaLaunchKernel((const void *)kernel, 4, 64, arguments) || cudaDeviceSynchronize())
            return 1;
    }
    puts("all ran");
}
