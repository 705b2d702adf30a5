#include <cooperative_groups.h>

namespace cg = cooperative_groups;

extern "C" __global__ void k(int *data)
{
    cg::thread_block block = cg::this_thread_block();
    auto tile = cg::tiled_partition<16>(block);
    int sum = data[block.thread_rank()];
    for (int offset = 8; offset; offset /= 2)
        sum += tile.shfl_down(sum, offset);
    block.sync();
    data[block.thread_rank()] = sum;
}
