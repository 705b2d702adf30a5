/* Content hashes: 128-bit XXH3. They name builds and blobs; they are no defence against forgery. */
#pragma once

#include <glib.h>
#include <stdint.h>

/* All zero stands for "none". */
typedef struct {
    uint64_t high;
    uint64_t low;
} Hash;

typedef struct {
    char text[33];
} HashHex;

Hash hash_data(const void *data, size_t size_bytes);
Hash hash_bytes(GBytes *bytes);

/* Extend a key, in an order-sensitive way. A null text differs from an empty one. */
Hash hash_combine(Hash key, Hash more);
Hash hash_add_text(Hash key, const char *text);

bool hash_equal(Hash a, Hash b);
bool hash_is_none(Hash hash);
HashHex hash_hex(Hash hash);
bool hash_from_hex(const char *text, Hash *hash);
