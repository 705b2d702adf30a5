/* d = a b + 0.5 c for 16x16 matrices, each stored as [column][row]. */
#include "diffkern_host.h"

void reference(const uint16_t a[][16][16], const uint16_t b[][16][16], const float c[][16][16],
               float d[][16][16])
{
    for (int p = 0; p < PRODUCTS; p++) {
        for (int column = 0; column < 16; column++) {
            for (int row = 0; row < 16; row++) {
                double sum = 0.5 * c[p][column][row];
                for (int k = 0; k < 16; k++)
                    sum += dk_from_f16(a[p][k][row]) * dk_from_f16(b[p][column][k]);
                d[p][column][row] = (float)sum;
            }
        }
    }
}
