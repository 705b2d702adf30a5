/* The least that `diffkern repro` writes, so that clang-tidy can read the program around it. */
#define ROUNDS 1
static struct buffer buffers[1];
static const struct step steps[1];
static const struct check checks[1];
