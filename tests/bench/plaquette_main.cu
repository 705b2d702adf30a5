// The least host program that runs the plaquette kernel once, on identity links.
#include <stdio.h>

#include "kernel.cu"

int main()
{
    static double links[VOLUME * 4][12], plaquette[VOLUME];
    for (auto &link : links)
        link[0] = link[8] = 1;
    Link *device_links;
    double *device_plaquette;
    cudaMalloc(&device_links, sizeof links);
    cudaMalloc(&device_plaquette, sizeof plaquette);
    cudaMemcpy(device_links, links, sizeof links, cudaMemcpyHostToDevice);
    lattice_plaq<<<VOLUME / 256, 256>>>(device_links, device_plaquette);
    return cudaMemcpy(plaquette, device_plaquette, sizeof plaquette, cudaMemcpyDeviceToHost);
}
