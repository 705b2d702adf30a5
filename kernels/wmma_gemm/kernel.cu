// d = a b + 0.5 c on tensor cores: one warp for each 16x16x16 product, in column-major order.
#include <mma.h>

using namespace nvcuda;

extern "C" __global__ void wmma_gemm(const half *a, const half *b, const float *c, float *d)
{
    wmma::fragment<wmma::matrix_a, 16, 16, 16, half, wmma::col_major> a_part;
    wmma::fragment<wmma::matrix_b, 16, 16, 16, half, wmma::col_major> b_part;
    wmma::fragment<wmma::accumulator, 16, 16, 16, float> sum;
    unsigned start = blockIdx.x * 16 * 16;

    wmma::load_matrix_sync(a_part, a + start, 16);
    wmma::load_matrix_sync(b_part, b + start, 16);
    wmma::load_matrix_sync(sum, c + start, 16, wmma::mem_col_major);
    for (int i = 0; i < sum.num_elements; i++)
        sum.x[i] *= 0.5f;
    wmma::mma_sync(sum, a_part, b_part, sum);
    wmma::store_matrix_sync(d + start, sum, 16, wmma::mem_col_major);
}
