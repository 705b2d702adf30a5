// The SU(3) plaquette on a periodic L^4 lattice: at each site, the sum over the six planes of
//     Re tr U_mu(x) U_nu(x + mu) U_mu(x + nu)^dagger U_nu(x)^dagger.
// A block is a 4^4 tile. It stages the two directions of a plane in shared memory, and takes a
// neighbour's link from there when the neighbour is in the tile, else from global memory.
#include "dk_su3.h"

using namespace su3;

constexpr int TILE = 4;
constexpr int TILE_SITES = TILE * TILE * TILE * TILE;
constexpr int SITES = L * L * L * L;
static_assert(L % TILE == 0, "L must be a multiple of 4");

// The thread's coordinate along `mu` within its tile.
__device__ int tile_coordinate(int mu)
{
    return (threadIdx.x >> 2 * mu) % TILE;
}

// The index of the thread's site, or of the next one along `step` if that is a direction.
__device__ int site_index(int step)
{
    int index = 0, stride = 1, tile = blockIdx.x;
    for (int mu = 0; mu < 4; mu++) {
        int x = tile % (L / TILE) * TILE + tile_coordinate(mu);
        index += (mu == step ? (x + 1) % L : x) * stride;
        stride *= L;
        tile /= L / TILE;
    }
    return index;
}

// U_direction(x + step), given the tile's links in that direction.
__device__ Matrix neighbour_link(dk::Span<const Link> links, dk::Span<Link> staged, int direction,
                                 int step)
{
    bool in_tile = tile_coordinate(step) + 1 < TILE;
    return expand(in_tile ? staged[threadIdx.x + (1 << 2 * step)]
                          : links[4 * site_index(step) + direction]);
}

extern "C" __global__ void lattice_plaq(const Link *link_data, double *plaquette_data)
{
    __shared__ Link mu_tile[TILE_SITES], nu_tile[TILE_SITES];
    auto links = dk::span(link_data, 4 * SITES);
    auto plaquette = dk::span(plaquette_data, SITES);
    auto mu_links = dk::span(mu_tile), nu_links = dk::span(nu_tile);
    int site = site_index(-1);

    double sum = 0;
    for (int mu = 1; mu < 4; mu++) {
        mu_links[threadIdx.x] = links[4 * site + mu];
        for (int nu = 0; nu < mu; nu++) {
            nu_links[threadIdx.x] = links[4 * site + nu];
            __syncthreads();
            Matrix out = expand(mu_links[threadIdx.x]) * neighbour_link(links, nu_links, nu, mu);
            Matrix back = expand(nu_links[threadIdx.x]) * neighbour_link(links, mu_links, mu, nu);
            sum += overlap(out, back);
#ifndef OMIT_LAST_BARRIER
            __syncthreads();
#endif
        }
    }
    plaquette[site] = sum;
}
