/* libFuzzer's entry points, for the target that $DIFFKERN_FUZZ_TARGET names. Changing bytes of PTX
 * seldom gets past the parser, so most of its mutations move whole words and lines. */
#include <stdint.h>
#include <string.h>

#include "support/rng.h"
#include "tests/fuzz/targets.h"

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size);

typedef struct {
    const char *start;
    size_t length;
} Span;

static const ParserTarget *chosen_target(void)
{
    const ParserTarget *target = parser_targets;
    while (target->name && g_strcmp0(target->name, g_getenv("DIFFKERN_FUZZ_TARGET")) != 0)
        target++;
    if (!target->name)
        g_error("DIFFKERN_FUZZ_TARGET names no target");
    return target;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_log_set_always_fatal(G_LOG_LEVEL_CRITICAL | G_LOG_LEVEL_WARNING);
    g_autofree char *copy = memcpy(g_malloc0(size + 1), data, size);
    chosen_target()->run(copy, size);
    return 0;
}

/* What lies between two `separators`, around a random byte. */
static Span random_span(Rng *rng, const uint8_t *data, size_t size, const char *separators)
{
    size_t start = rng_below(rng, size);
    size_t end = start;
    while (start > 0 && !strchr(separators, data[start - 1]))
        start--;
    while (end < size && !strchr(separators, data[end]))
        end++;
    return (Span){(const char *)data + start, end - start};
}

/* Puts a piece of `donor` in the place of a like piece of `data`, or a line after a line. */
static size_t graft(const uint8_t *data, size_t size, const uint8_t *donor, size_t donor_size,
                    uint8_t *out, size_t max_size, unsigned seed)
{
    static const char *const separators[] = {"\n", "\n", " \t\n,;[]{}()+", " \t\n,;[]{}()+."};
    Rng rng = rng_new(seed, "graft");
    size_t kind = rng_below(&rng, G_N_ELEMENTS(separators));
    Span old = random_span(&rng, data, size, separators[kind]);
    Span new = random_span(&rng, donor, donor_size, separators[kind]);
    g_autoptr(GString) text = g_string_new_len((const char *)data, (gssize)size);
    gssize at = old.start - (const char *)data;
    if (kind == 0)
        g_string_insert_c(text, at, '\n');
    else
        g_string_erase(text, at, (gssize)old.length);
    g_string_insert_len(text, at, new.start, (gssize)new.length);
    memcpy(out, text->str, MIN(text->len, max_size));
    return MIN(text->len, max_size);
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed)
{
    if (chosen_target()->run != fuzz_ptx || size == 0 || seed % 4 == 0)
        return LLVMFuzzerMutate(data, size, max_size);
    return graft(data, size, data, size, data, max_size, seed);
}

size_t LLVMFuzzerCustomCrossOver(const uint8_t *data, size_t size, const uint8_t *donor,
                                 size_t donor_size, uint8_t *out, size_t max_size, unsigned seed)
{
    return size && donor_size ? graft(data, size, donor, donor_size, out, max_size, seed) : 0;
}
