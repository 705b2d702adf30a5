/* PTX ISA 9.7.18.1, step by step, and sharing nothing with the emulator's handler. */
#include "harness/conform/video_code.h"

#include <inttypes.h>
#include <string.h>

/* "-%r1.b2" */
typedef struct {
    char name[16];
    unsigned position;
    unsigned bits;
    bool is_signed;
    bool is_negated;
} Part;

typedef struct {
    const char *const *words; /* of the opcode */
    Part d, a, b, c;
    GString *code;
} Video;

static Part part_of(const char *operand, const char *type)
{
    Part part = {.bits = 32, .is_signed = type[0] == 's', .is_negated = operand[0] == '-'};
    operand += part.is_negated;
    const char *selector = strchr(operand, '.');
    g_strlcpy(part.name, operand, MIN(strcspn(operand, ".") + 1, sizeof part.name));
    if (selector) {
        part.bits = selector[1] == 'b' ? 8 : 16;
        part.position = part.bits * (unsigned)(selector[2] - '0');
    }
    return part;
}

static bool has(const Video *v, const char *word)
{
    return g_strv_contains(v->words, word);
}

static void extend(const Video *v, const char *to, Part part)
{
    char sign = part.is_signed ? 's' : 'u';
    g_string_append_printf(v->code, "bfe.%c32 %%w, %s, %u, %u; cvt.%c64.%c32 %s, %%w; ", sign,
                           part.name, part.position, part.bits, sign, sign, to);
}

static void saturate(const Video *v, unsigned bits, bool is_signed)
{
    int64_t most = (INT64_C(1) << (bits - is_signed)) - 1;
    g_string_append_printf(v->code,
                           "min.s64 %%t, %%t, %" PRId64 "; max.s64 %%t, %%t, %" PRId64 "; ", most,
                           is_signed ? -most - 1 : 0);
}

static void operate(const Video *v)
{
    const char *name = v->words[0] + 1;
    if (has(v, "vset"))
        g_string_append_printf(
            v->code, "setp.%s.s64 %%holds, %%ta, %%tb; selp.b64 %%t, 1, 0, %%holds; ", v->words[3]);
    else if (has(v, "vabsdiff"))
        g_string_append(v->code, "sub.s64 %t, %ta, %tb; abs.s64 %t, %t; ");
    else if (has(v, "vshl") || has(v, "vshr"))
        g_string_append_printf(
            v->code, "cvt.u32.u64 %%w, %%tb; %s; %s.%c64 %%t, %%ta, %%w; bfe.s64 %%t, %%t, 0, 34; ",
            has(v, "clamp") ? "min.u32 %w, %w, 32" : "and.b32 %w, %w, 31", name,
            has(v, "vshl") ? 'b' : 's');
    else
        g_string_append_printf(v->code, "%s.s64 %%t, %%ta, %%tb; ", name);
    if (has(v, "sat"))
        saturate(v, v->d.bits, v->d.is_signed);
    for (const char *const *second = (const char *[]){"add", "min", "max", nullptr}; *second;
         second++) {
        if (!has(v, *second))
            continue;
        extend(v, "%u", v->c);
        g_string_append_printf(v->code, "%s.s64 %%t, %%t, %%u; ", *second);
    }
}

/* The sum is %u:%t, of 128 bits. */
static void multiply_add(const Video *v)
{
    bool negates = v->a.is_negated != v->b.is_negated;
    Part c = v->c;
    c.is_signed = v->a.is_signed || v->b.is_signed || negates || c.is_negated;
    if (negates)
        g_string_append(v->code, "neg.s64 %ta, %ta; ");
    g_string_append(v->code, "mul.lo.s64 %t, %ta, %tb; mul.hi.s64 %u, %ta, %tb; ");
    extend(v, "%ta", c);
    g_string_append_printf(v->code,
                           "mad.lo.s64 %%ta, %%ta, %d, %d; shr.s64 %%tb, %%ta, 63; "
                           "add.cc.s64 %%t, %%t, %%ta; addc.s64 %%u, %%u, %%tb; ",
                           c.is_negated ? -1 : 1, has(v, "po"));
    unsigned scale = has(v, "shr15") ? 15 : has(v, "shr7") ? 7 : 0;
    g_string_append_printf(v->code,
                           "shr.u64 %%t, %%t, %u; shl.b64 %%ta, %%u, %u; or.b64 %%t, %%t, %%ta; "
                           "shr.s64 %%u, %%u, %u; ",
                           scale, 64 - scale, scale);
    if (!has(v, "sat"))
        return;
    g_string_append(v->code,
                    "shr.s64 %ta, %t, 63; setp.ne.s64 %holds, %ta, %u; shr.s64 %u, %u, 63; "
                    "@%holds xor.b64 %t, %u, 0x7fffffffffffffff; ");
    saturate(v, 32, c.is_signed);
}

char *video_code(const char *instruction)
{
    g_autofree char *opcode = g_strndup(instruction, strcspn(instruction, " "));
    g_auto(GStrv) words = g_strsplit(opcode, ".", -1);
    if (!g_strv_contains((const char *[]){"vadd", "vsub", "vabsdiff", "vmin", "vmax", "vshl",
                                          "vshr", "vmad", "vset", nullptr},
                         words[0]))
        return nullptr;
    g_auto(GStrv) operands = g_strsplit(instruction + strlen(opcode) + 1, ", ", -1);
    bool compares = strcmp(words[0], "vset") == 0;
    const char *result_type = compares ? "u32" : words[1];
    Video v = {(const char *const *)words,
               part_of(operands[0], result_type),
               part_of(operands[1], words[2 - compares]),
               part_of(operands[2], words[3 - compares]),
               part_of(operands[3] ?: "0", result_type),
               g_string_new(".reg .b64 %ta, %tb; .reg .pred %holds; ")};
    extend(&v, "%ta", v.a);
    extend(&v, "%tb", v.b);
    if (has(&v, "vmad"))
        multiply_add(&v);
    else
        operate(&v);
    g_string_append_printf(v.code, "cvt.u32.u64 %%w, %%t; bfi.b32 %s, %%w, %s, %u, %u", v.d.name,
                           v.c.name, v.d.position, v.d.bits);
    return g_string_free(v.code, false);
}
