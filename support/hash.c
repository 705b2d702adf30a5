/* Content hashes. */
#include "support/hash.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <xxhash.h>

Hash hash_data(const void *data, size_t size_bytes)
{
    XXH128_hash_t hash = XXH3_128bits(data, size_bytes);
    return (Hash){hash.high64, hash.low64};
}

Hash hash_bytes(GBytes *bytes)
{
    return hash_data(g_bytes_get_data(bytes, nullptr), g_bytes_get_size(bytes));
}

Hash hash_combine(Hash key, Hash more)
{
    Hash pair[] = {key, more};
    return hash_data(pair, sizeof pair);
}

Hash hash_add_text(Hash key, const char *text)
{
    return hash_combine(key, text ? hash_data(text, strlen(text)) : (Hash){});
}

bool hash_equal(Hash a, Hash b)
{
    return a.high == b.high && a.low == b.low;
}

bool hash_is_none(Hash hash)
{
    return hash_equal(hash, (Hash){});
}

HashHex hash_hex(Hash hash)
{
    HashHex hex;
    snprintf(hex.text, sizeof hex.text, "%016" PRIx64 "%016" PRIx64, hash.high, hash.low);
    return hex;
}

bool hash_from_hex(const char *text, Hash *hash)
{
    return strlen(text) == 32 && strspn(text, "0123456789abcdefABCDEF") == 32 &&
           sscanf(text, "%16" SCNx64 "%16" SCNx64, &hash->high, &hash->low) == 2;
}
