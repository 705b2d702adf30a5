/* Decoding the modifiers of floating-point instructions. */
#include "reference/emulator/float_op.h"

static_assert(sizeof(FloatOptions) == sizeof(uint32_t));

bool float_op_prepare(Op *op)
{
    /* In the order of FloatRounding. */
    static const char *const roundings[] = {"rn", "rz", "rm", "rp", "rna", nullptr};
    static const char *const integral_roundings[] = {"rni", "rzi", "rmi", "rpi", nullptr};
    /* Each one's index, plus one, is its set of FloatOrders. */
    static const char *const comparisons[] = {"lt",  "eq",  "le",  "gt",  "ne",
                                              "ge",  "num", "nan", "ltu", "equ",
                                              "leu", "gtu", "neu", "geu", nullptr};
    static const char *const combinations[] = {"and", "or", "xor", nullptr};
    static const uint8_t truth_tables[] = {0xc, 0x8, 0xe, 0x6};

    int integral = op_which(op, integral_roundings);
    int rounding = integral >= 0 ? integral : op_which(op, roundings);
    FloatOptions options = {
        .operation = (uint8_t)op->mode,
        .rounding = (unsigned)MAX(rounding, FLOAT_ROUND_NEAREST) & 7,
        .integral = integral >= 0,
        .ftz = op_has(op, "ftz"),
        .sat = op_has(op, "sat"),
        .relu = op_has(op, "relu"),
        .satfinite = op_has(op, "satfinite"),
        .keeps_nan = op_has(op, "NaN"),
        .xorsign = op_has(op, "xorsign"),
        .orders = (unsigned)(op_which(op, comparisons) + 1) & 15,
        .truth_table = truth_tables[op_which(op, combinations) + 1] & 15u,
    };
    memcpy(&op->mode, &options, sizeof options);
    return true;
}

FloatMode float_op_mode(const Op *op, PtxType type)
{
    FloatOptions options = float_options(op);
    return (FloatMode){
        .format = float_format_of(type),
        .rounding = options.rounding,
        .ftz = options.ftz,
        .sat = options.sat,
        .relu = options.relu,
        .satfinite = options.satfinite,
    };
}

bool float_form_approximation(const Form *form, Approximation *function)
{
    if (!strstr(form->spelling, ".approx") && !strstr(form->spelling, ".full"))
        return false;
    *function = (Approximation)(form->mode - FLOAT_OP_APPROXIMATE);
    return true;
}
