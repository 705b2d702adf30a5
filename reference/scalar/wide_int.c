/* 128-bit arithmetic as on paper, a bit at a time, so that it owes nothing to a compiler's. */
#include <stdbool.h>
#include <stdint.h>

typedef struct {
    uint64_t low, high;
} Wide;

static bool bit(Wide a, int index)
{
    return (index < 64 ? a.low >> index : a.high >> (index - 64)) & 1;
}

static Wide add(Wide a, Wide b)
{
    return (Wide){a.low + b.low, a.high + b.high + (a.low + b.low < a.low)};
}

static Wide negate(Wide a)
{
    return add((Wide){~a.low, ~a.high}, (Wide){1, 0});
}

static Wide multiply(Wide a, Wide b)
{
    Wide product = {0, 0};
    for (int index = 0; index < 128; index++, a = add(a, a)) {
        if (bit(b, index))
            product = add(product, a);
    }
    return product;
}

static Wide extend(uint64_t word, bool is_signed)
{
    return (Wide){word, is_signed && word >> 63 ? UINT64_MAX : 0};
}

static bool is_below(Wide a, Wide b)
{
    return a.high != b.high ? a.high < b.high : a.low < b.low;
}

void reference(const Wide operands[][2], Wide results[][8], int n)
{
    for (int i = 0; i < n; i++) {
        Wide a = operands[i][0], b = operands[i][1], left = a, right = a;
        for (uint64_t count = b.low % 128; count > 0; count--) {
            left = add(left, left);
            right = (Wide){right.low >> 1 | right.high << 63,
                           right.high >> 1 | (uint64_t)bit(a, 127) << 63};
        }
        uint64_t leading_zeros = 64, ones = 0, divisor = b.low ? b.low : 1;
        for (int index = 0; index < 64; index++) {
            leading_zeros = bit(a, index) ? (uint64_t)(63 - index) : leading_zeros;
            ones += bit(b, index);
        }
        bool signed_below = bit(a, 127) != bit(b, 127) ? bit(a, 127) : is_below(a, b);

        results[i][0] = add(a, b);
        results[i][1] = add(a, negate(b));
        results[i][2] = multiply(a, b);
        results[i][3] = left;
        results[i][4] = right;
        results[i][5] = (Wide){multiply(extend(a.low, false), extend(b.low, false)).high,
                               multiply(extend(a.low, true), extend(b.low, true)).high};
        results[i][6] = (Wide){a.low / divisor, a.low % divisor};
        results[i][7] = (Wide){is_below(a, b) + 2u * signed_below, leading_zeros + 256 * ones};
    }
}
