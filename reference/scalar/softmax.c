/* exp(x) over the row's sum of them. Double precision has the range to do without a shift. */
#include <math.h>

void reference(const float *logits, float *shares, int rows, int columns)
{
    for (int row = 0; row < rows; row++, logits += columns, shares += columns) {
        double sum = 0;
        for (int i = 0; i < columns; i++)
            sum += exp(logits[i]);
        for (int i = 0; i < columns; i++)
            shares[i] = (float)(exp(logits[i]) / sum);
    }
}
