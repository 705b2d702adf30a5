/* The sum of each row. */
#include <stdint.h>

void sum_reals(const float *values, float *sums, int columns)
{
    for (int row = 0; row < ROWS; row++) {
        double sum = 0;
        for (int i = 0; i < columns; i++)
            sum += *values++;
        sums[row] = (float)sum;
    }
}

void sum_words(const uint64_t *values, uint64_t *sums, int columns)
{
    for (int row = 0; row < ROWS; row++) {
        sums[row] = 0;
        for (int i = 0; i < columns; i++)
            sums[row] += *values++;
    }
}
