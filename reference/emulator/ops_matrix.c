/* Warp-level matrix instructions: wmma, mma, ldmatrix, stmatrix and movmatrix (PTX ISA 9.7.14).
 * Taints follow each element, so an undefined row spoils only the results that use it. */
#include "reference/emulator/ops_matrix.h"

#include <stdlib.h>
#include <string.h>

#include "reference/emulator/float_op.h"
#include "reference/emulator/tensor.h"

enum {
    MOST_ELEMENTS = 16 * 256,
    MOST_FLOAT_ELEMENTS = 16 * 32,
    ROW_BYTES = 16,
};

typedef enum {
    MATRIX_MMA,
    MATRIX_WMMA_PRODUCT,
    MATRIX_WMMA_TRANSFER,
    MATRIX_ROWS,
} MatrixKind;

/* Op.mode. A row's mode is the kind alone. */
typedef struct {
    uint32_t kind : 2;
    uint32_t m : 6;
    uint32_t n : 6;
    uint32_t k : 9;
    uint32_t role : 2;         /* FragmentRole, of a transfer */
    uint32_t column_major : 2; /* a bit for each layout, in the order spelt */
    uint32_t rounding : 2;     /* FloatRounding */
    uint32_t satfinite : 1;
    uint32_t exclusive : 1; /* .xor */
    uint32_t transposed : 1;
} MatrixOptions;
static_assert(sizeof(MatrixOptions) == sizeof(uint32_t));

static MatrixOptions matrix_options(const Op *op)
{
    MatrixOptions options;
    memcpy(&options, &op->mode, sizeof options);
    return options;
}

static bool prepare(Op *op)
{
    static const char *const roles[] = {"a", "b", "c", nullptr};
    static const char *const roundings[] = {"rn", "rz", "rm", "rp", nullptr};
    int role = op_which(op, roles);
    MatrixOptions options = {
        .kind = op->mode & 3,
        .role = (role < 0 ? FRAGMENT_ACCUMULATOR : (unsigned)role) & 3,
        .rounding = (unsigned)MAX(op_which(op, roundings), 0) & 3,
        .satfinite = op_has(op, "satfinite"),
        .exclusive = op_has(op, "xor"),
        .transposed = op_has(op, "trans"),
    };
    unsigned layouts = 0, column_major = 0;
    for (char *word = strchr(op->opcode, '.'); word; word = strchr(word + 1, '.')) {
        if (g_str_has_prefix(word, ".row") || g_str_has_prefix(word, ".col"))
            column_major |= (unsigned)(word[1] == 'c') << layouts++;
        if (word[1] != 'm' || !g_ascii_isdigit(word[2]))
            continue;
        char *rest;
        options.m = strtoul(word + 2, &rest, 10) & 63;
        options.n = strtoul(rest + 1, &rest, 10) & 63;
        options.k = *rest == 'k' ? strtoul(rest + 1, nullptr, 10) & 511 : 0;
    }
    options.column_major = column_major & 3;
    memcpy(&op->mode, &options, sizeof options);
    return true;
}

static bool is_matrix_op(const Op *op)
{
    return op->form->prepare == prepare;
}

static MatrixOperand operand_of(const Op *op, FragmentRole role, PtxType type, unsigned first)
{
    MatrixOptions options = matrix_options(op);
    Fragment fragment = {
        .shape = {options.m, options.n, options.k},
        .role = role,
        .element_bits = ptx_types[type].bits,
        .quads = options.kind == MATRIX_MMA && options.k == 4 && op->type[1] == PTX_F16,
        .column_major = options.column_major >> (role == FRAGMENT_B) & 1,
    };
    bool is_padded = options.kind != MATRIX_MMA && type == PTX_F16 && role != FRAGMENT_ACCUMULATOR;
    unsigned count = fragment_element_count(&fragment) / fragment_elements_per_register(&fragment);
    return (MatrixOperand){fragment, type, first, is_padded ? 8 : count};
}

bool matrix_product_of(const Op *op, MatrixProduct *product)
{
    if (!is_matrix_op(op) || matrix_options(op).kind > MATRIX_WMMA_PRODUCT)
        return false;
    /* wmma.mma on halves spells only the types of D and C. */
    bool is_short = op->type[2] == PTX_NO_TYPE;
    product->d = operand_of(op, FRAGMENT_ACCUMULATOR, op->type[0], 0);
    product->a = operand_of(op, FRAGMENT_A, is_short ? PTX_F16 : op->type[1], 0);
    product->b =
        operand_of(op, FRAGMENT_B, is_short ? PTX_F16 : op->type[2], product->a.register_count);
    product->c = operand_of(op, FRAGMENT_ACCUMULATOR, op->type[is_short ? 1 : 3],
                            product->a.register_count + product->b.register_count);
    return true;
}

bool matrix_transfer_of(const Op *op, MatrixOperand *operand)
{
    if (!is_matrix_op(op) || matrix_options(op).kind != MATRIX_WMMA_TRANSFER)
        return false;
    *operand = operand_of(op, matrix_options(op).role, op->type[0], op->destination_count == 0);
    operand->fragment.column_major = matrix_options(op).column_major & 1;
    return true;
}

static bool has_stride(const Op *op, const MatrixOperand *operand)
{
    return op->source_count > 1 + (op->destination_count ? 0 : operand->register_count);
}

/* In elements. */
static int64_t stride_of(const Exec *x, const MatrixOperand *operand, uint32_t lane)
{
    const Fragment *fragment = &operand->fragment;
    if (has_stride(x->op, operand))
        return (int32_t)x->s[x->op->source_count - 1]->u32[lane];
    return fragment->column_major ? fragment_rows(fragment) : fragment_columns(fragment);
}

int64_t matrix_transfer_offset(const Exec *x, const MatrixOperand *operand, uint32_t lane,
                               unsigned element)
{
    const Fragment *fragment = &operand->fragment;
    FragmentPlace place = fragment_place(fragment, lane, element);
    int64_t stride = stride_of(x, operand, lane);
    return fragment->element_bits * (fragment->column_major ? place.column * stride + place.row
                                                            : place.row * stride + place.column);
}

uint64_t matrix_row_address(const Exec *x, uint32_t lane, unsigned index, unsigned half)
{
    unsigned across = lane / 4, along = lane % 4 * 2 + half;
    return matrix_options(x->op).transposed ? x->address[8 * index + along] + 2ul * across
                                            : x->address[8 * index + across] + 2ul * along;
}

static Datum datum_part(Datum whole, unsigned shift, unsigned width)
{
    Datum part = whole;
    part.bits = whole.bits >> shift & low_bits(width);
    part.suspect_bits = whole.suspect_bits >> shift & low_bits(width);
    if (!part.suspect_bits)
        part.marks &= ~(unsigned)MARK_SUSPECT;
    return part;
}

static void datum_insert(Datum *whole, unsigned shift, Datum part)
{
    whole->bits |= part.bits << shift;
    whole->suspect_bits |= part.suspect_bits << shift;
    whole->marks |= part.marks;
    if (part.suspect_bits)
        whole->origin = part.origin;
}

static Datum source_datum(const Exec *x, unsigned source, uint32_t lane)
{
    unsigned width = x->op->sources[source].bits;
    return x->checked ? register_get(x->s[source], lane, width)
                      : (Datum){.bits = float_op_source(x, source, lane)};
}

static bool is_whole_warp(Exec *x)
{
    if (x->mask != ALL_LANES)
        exec_fault(x, (uint32_t)__builtin_ctz(x->mask), "%s needs all 32 lanes, but has 0x%08x",
                   x->op->opcode, x->mask);
    return x->mask == ALL_LANES;
}

/* Loads or stores register `index` of a fragment, in pieces of `piece_bits`. `addresses` has
 * WARP_LANES elements for each piece. */
static bool move_register(Exec *x, unsigned index, unsigned piece_bits, const uint64_t *addresses)
{
    bool is_load = x->op->destination_count > 0;
    unsigned width = MAX(piece_bits, 32);
    Datum wholes[WARP_LANES] = {}, pieces[WARP_LANES];
    for (unsigned shift = 0; shift < width; shift += piece_bits, addresses += WARP_LANES) {
        FOR_LANES (lane, is_load ? 0 : ALL_LANES)
            pieces[lane] = datum_part(source_datum(x, 1 + index, lane), shift, piece_bits);
        if (!(is_load ? memory_load(x, ALL_LANES, addresses, piece_bits / 8, pieces)
                      : memory_store(x, ALL_LANES, addresses, piece_bits / 8, pieces)))
            return false;
        FOR_LANES (lane, is_load ? ALL_LANES : 0)
            datum_insert(&wholes[lane], shift, pieces[lane]);
    }
    FOR_LANES (lane, is_load ? ALL_LANES : 0)
        register_put(x->d[index], lane, width, wholes[lane]);
    return true;
}

/* The manual wants each row aligned to the whole fragment (PTX ISA 9.7.14.4.2), but CUDA promises
 * that 16 bytes are enough. */
static bool check_tile(Exec *x, const MatrixOperand *operand)
{
    unsigned bits = operand->fragment.element_bits;
    unsigned alignment = MIN(operand->register_count * MAX(bits, 32) / 8, ROW_BYTES);
    int64_t stride = stride_of(x, operand, 0);
    FOR_LANES (lane, ALL_LANES) {
        if (x->address[lane] != x->address[0] || stride_of(x, operand, lane) != stride) {
            exec_fault(x, lane, "%s needs the same address and stride in every lane",
                       x->op->opcode);
            return false;
        }
    }
    if (x->address[0] % alignment == 0 && stride * bits % (8l * alignment) == 0)
        return true;
    exec_fault(x, 0, "misaligned %s: its address and stride must be multiples of %u bytes",
               x->op->opcode, alignment);
    return false;
}

SCALAR_HANDLER(transfer)
{
    MatrixOperand operand = {};
    matrix_transfer_of(x->op, &operand);
    if (!is_whole_warp(x) || !memory_resolve(x) ||
        (has_stride(x->op, &operand) &&
         !exec_require(x, x->op->source_count - 1u, ALL_LANES, "a stride")) ||
        !check_tile(x, &operand))
        return;
    unsigned bits = operand.fragment.element_bits;
    unsigned packed = fragment_elements_per_register(&operand.fragment);
    unsigned pieces = packed > 1 && matrix_transfer_offset(x, &operand, 0, 1) == bits ? 1 : packed;
    uint64_t starts[WARP_LANES], addresses[4 * WARP_LANES];
    FOR_LANES (lane, ALL_LANES)
        starts[lane] = x->address[0] + (uint64_t)(matrix_transfer_offset(x, &operand, lane, 0) / 8);
    for (unsigned index = 0; index < operand.register_count; index++) {
        for (unsigned piece = 0; piece < pieces; piece++) {
            int64_t offset = matrix_transfer_offset(x, &operand, 0, index * packed + piece) / 8;
            FOR_LANES (lane, ALL_LANES)
                addresses[piece * WARP_LANES + lane] = starts[lane] + (uint64_t)offset;
        }
        if (!move_register(x, index, MAX(bits, 32) / pieces, addresses))
            return;
    }
}

/* Only the first eight lanes for each matrix give an address. */
static bool resolve_rows(Exec *x, unsigned matrices)
{
    uint32_t lanes = (uint32_t)low_bits(8 * matrices);
    x->mask = lanes;
    bool resolved = memory_resolve(x);
    x->mask = ALL_LANES;
    FOR_LANES (lane, resolved ? lanes : 0) {
        if (x->address[lane] % ROW_BYTES != 0) {
            exec_fault(x, lane, "misaligned %s: each row's address must be a multiple of %d bytes",
                       x->op->opcode, ROW_BYTES);
            return false;
        }
    }
    return resolved;
}

SCALAR_HANDLER(rows)
{
    unsigned matrices = x->op->destination_count + x->op->source_count - 1u;
    if (!is_whole_warp(x) || !resolve_rows(x, matrices))
        return;
    unsigned pieces = matrix_options(x->op).transposed ? 2 : 1;
    for (unsigned index = 0; index < matrices; index++) {
        uint64_t addresses[2 * WARP_LANES];
        for (unsigned i = 0; i < pieces * WARP_LANES; i++)
            addresses[i] = matrix_row_address(x, i % WARP_LANES, index, i / WARP_LANES);
        if (!move_register(x, index, 32 / pieces, addresses))
            return;
    }
}

SCALAR_HANDLER(transpose)
{
    FOR_LANES (lane, is_whole_warp(x) ? ALL_LANES : 0) {
        Datum whole = {};
        for (unsigned half = 0; half < 2; half++) {
            unsigned row = lane % 4 * 2 + half, column = lane / 4;
            Datum source = source_datum(x, 0, 4 * row + column / 2);
            datum_insert(&whole, 16 * half, datum_part(source, 16 * (column % 2), 16));
        }
        register_put(x->d[0], lane, 32, whole);
    }
}

/* A multiplicand, as the lines along k that the results use: A's rows, or B's columns. */
typedef struct {
    union {
        TensorTerm terms[MOST_FLOAT_ELEMENTS];
        int16_t integers[MOST_ELEMENTS];
    };
    Datum line_taints[WARP_LANES];
} Lines;

static unsigned line_of(const Fragment *fragment, FragmentRole role, FragmentPlace place)
{
    return role == FRAGMENT_A ? place.matrix * fragment->shape.m + place.row
                              : place.matrix * fragment->shape.n + place.column;
}

static unsigned index_in_lines(const Fragment *fragment, uint32_t lane, unsigned element)
{
    FragmentPlace place = fragment_place(fragment, lane, element);
    return line_of(fragment, fragment->role, place) * fragment->shape.k +
           (fragment->role == FRAGMENT_A ? place.column : place.row);
}

static Datum element_of(const Exec *x, const MatrixOperand *operand, uint32_t lane,
                        unsigned element)
{
    unsigned bits = operand->fragment.element_bits, at = element * MIN(bits, 32);
    return datum_part(source_datum(x, operand->first_register + at / 32, lane), at % 32, bits);
}

static void add_taint(Datum *sum, Datum part)
{
    part.bits = 0;
    datum_insert(sum, 0, part);
}

/* Every layout is the sum of a lane's part and an element's part. */
static void gather(const Exec *x, const MatrixOperand *operand, Lines *lines)
{
    const Fragment *fragment = &operand->fragment;
    const PtxTypeInfo *type = &ptx_types[operand->type];
    FloatFormat format = float_format_of(operand->type);
    uint64_t sign = (uint64_t)type->is_signed << (type->bits - 1);
    unsigned starts[WARP_LANES];
    FOR_LANES (lane, ALL_LANES)
        starts[lane] = index_in_lines(fragment, lane, 0);
    memset(lines->line_taints, 0, sizeof lines->line_taints);
    for (unsigned element = 0; element < fragment_element_count(fragment); element++) {
        unsigned offset = index_in_lines(fragment, 0, element);
        FOR_LANES (lane, ALL_LANES) {
            Datum datum = element_of(x, operand, lane, element);
            unsigned index = starts[lane] + offset;
            if (type->is_float)
                lines->terms[index] = tensor_term(format, datum.bits);
            else
                lines->integers[index] = (int16_t)((datum.bits ^ sign) - sign);
            if (datum.marks)
                add_taint(&lines->line_taints[index / fragment->shape.k], datum);
        }
    }
}

static uint32_t integer_dot(MatrixOptions options, const int16_t *a, const int16_t *b, uint64_t c)
{
    int64_t sum = (int32_t)c;
    for (unsigned i = 0; i < options.k; i++)
        sum += options.exclusive ? a[i] ^ b[i] : a[i] * b[i];
    return (uint32_t)(options.satfinite ? CLAMP(sum, INT32_MIN, INT32_MAX) : sum);
}

static TensorSum tensor_sum_of(MatrixOptions options, const MatrixProduct *product)
{
    unsigned bits = product->a.fragment.element_bits;
    return (TensorSum){
        .method = product->a.fragment.quads ? TENSOR_SINGLES
                  : bits == 64              ? TENSOR_FMAS
                  : bits == 8               ? TENSOR_INTERLEAVED
                                            : TENSOR_BLOCKS,
        .c = float_format_of(product->c.type),
        .d = {.format = float_format_of(product->d.type), .rounding = options.rounding},
        .k = options.k,
        .step = bits == 32 && options.kind == MATRIX_WMMA_PRODUCT ? 4 : options.k,
    };
}

typedef struct {
    MatrixOptions options;
    MatrixProduct product;
    TensorSum sum;
    Lines a;
    Lines b;
    Datum accumulators[MOST_FLOAT_ELEMENTS / 2];
} Multiplication;

static Datum *accumulator_at(Multiplication *work, FragmentPlace place)
{
    const Fragment *fragment = &work->product.d.fragment;
    return &work->accumulators[line_of(fragment, FRAGMENT_A, place) * fragment->shape.n +
                               place.column];
}

static Datum result_at(Multiplication *work, FragmentPlace place)
{
    const Fragment *fragment = &work->product.d.fragment;
    size_t k = fragment->shape.k, row = line_of(fragment, FRAGMENT_A, place),
           column = line_of(fragment, FRAGMENT_B, place);
    Datum result = *accumulator_at(work, place);
    add_taint(&result, work->a.line_taints[row]);
    add_taint(&result, work->b.line_taints[column]);
    result.suspect_bits = result.suspect_bits ? low_bits(fragment->element_bits) : 0;
    if (ptx_types[work->product.d.type].is_float) {
        result.bits = tensor_dot(&work->sum, work->a.terms + row * k, work->b.terms + column * k,
                                 result.bits);
        result.marks |= MARK_CHOICE;
    } else {
        result.bits = integer_dot(work->options, work->a.integers + row * k,
                                  work->b.integers + column * k, result.bits);
    }
    return result;
}

SCALAR_HANDLER(multiply)
{
    Multiplication work;
    if (!is_whole_warp(x) || !matrix_product_of(x->op, &work.product))
        return;
    work.options = matrix_options(x->op);
    work.sum = tensor_sum_of(work.options, &work.product);
    gather(x, &work.product.a, &work.a);
    gather(x, &work.product.b, &work.b);
    const MatrixOperand *c = &work.product.c, *d = &work.product.d;
    for (unsigned element = 0; element < fragment_element_count(&c->fragment); element++)
        FOR_LANES (lane, ALL_LANES)
            *accumulator_at(&work, fragment_place(&c->fragment, lane, element)) =
                element_of(x, c, lane, element);

    unsigned bits = d->fragment.element_bits, packed = fragment_elements_per_register(&d->fragment);
    for (unsigned index = 0; index < d->register_count; index++) {
        FOR_LANES (lane, ALL_LANES) {
            Datum whole = {};
            for (unsigned part = 0; part < packed; part++) {
                FragmentPlace place = fragment_place(&d->fragment, lane, index * packed + part);
                datum_insert(&whole, part * bits, result_at(&work, place));
            }
            register_put(x->d[index], lane, MAX(bits, 32), whole);
        }
    }
}

#define LAYOUT "(.row|.col)"
#define SHARED "{.shared|.shared::cta}"
#define SPACE "{.global|.shared|.shared::cta}"
#define SQUARE ".m16n16k16"
#define WIDE ".m8n32k16"
#define TALL ".m32n8k16"
#define SHAPES "(" SQUARE "|" WIDE "|" TALL ")"
#define BYTES "(.s8|.u8)"
#define NIBBLES "(.s4|.u4)"
#define EIGHTS "(.e4m3|.e5m2)"
#define ROUNDING "{.rn|.rz|.rm|.rp}"

/* clang-format off */
#define ROW(text, shape, run, matrix_kind, sm) \
    {.spelling = text, .operands = shape, .handler = &run, .kind = FORM_COLLECTIVE, \
     .flags = FORM_WHOLE_WARP, .prepare = prepare, .mode = MATRIX_##matrix_kind, .min_sm = sm}

/* .aligned is implicit before PTX ISA 6.3. */
#define LOAD(matrix, layout, shape, type, registers, sm) \
    ROW("wmma.load" matrix ".sync{.aligned}" layout shape SPACE type, "={" registers "} [] u32?", \
        transfer, WMMA_TRANSFER, sm)
#define ACCUMULATOR(shape, type, registers, sm) \
    LOAD(".c", LAYOUT, shape, type, registers, sm), \
    ROW("wmma.store.d.sync{.aligned}" LAYOUT shape SPACE type, "[] {" registers "} u32?", transfer, \
        WMMA_TRANSFER, sm)
#define OPERANDS(d, a, b, c) "={" d "} {" a "} {" b "} {" c "}"
#define WMMA(text, d, a, b, c, sm) \
    ROW("wmma.mma" text, OPERANDS(d, a, b, c), multiply, WMMA_PRODUCT, sm)
#define WMMA_ANY(text, d, a, b, c, sm) WMMA(".sync{.aligned}" LAYOUT LAYOUT text, d, a, b, c, sm)
#define WMMA_HALVES(types, d, c) WMMA_ANY(SHAPES types, d, "8:f16x2", "8:f16x2", c, 70)
#define WMMA_SHAPE(shape, a_bytes, b_bytes, a_bfloats, b_bfloats) \
    LOAD(".a", LAYOUT, shape, BYTES, a_bytes ":b32", 72), \
    LOAD(".b", LAYOUT, shape, BYTES, b_bytes ":b32", 72), \
    LOAD(".a", LAYOUT, shape, ".bf16", a_bfloats ":b32", 80), \
    LOAD(".b", LAYOUT, shape, ".bf16", b_bfloats ":b32", 80), \
    WMMA_ANY(shape ".s32(.s8.s8|.u8.u8).s32{.satfinite}", "8:s32", a_bytes ":b32", \
             b_bytes ":b32", "8:s32", 72), \
    WMMA_ANY(shape ".f32.bf16.bf16.f32", "8:f32", a_bfloats ":bf16x2", b_bfloats ":bf16x2", \
             "8:f32", 80)

#define MMA_ANY(text, d, a, b, c, sm) \
    ROW("mma.sync.aligned" text, OPERANDS(d, a, b, c), multiply, MMA, sm)
#define MMA(shape, types, a, b, c, sm) MMA_ANY(shape ".row.col" types, c, a, b, c, sm)
#define MMA_QUADS(types, d, c) \
    MMA_ANY(".m8n8k4" LAYOUT LAYOUT types, d, "2:f16x2", "2:f16x2", c, 70)
#define MMA_INTEGERS(shape, type, a, b, c, sm) \
    MMA(shape, "{.satfinite}.s32" type type ".s32", a ":b32", b ":b32", c ":s32", sm)
#define MMA_BITS(shape, operation, a, b, c, sm) \
    MMA(shape, ".s32.b1.b1.s32" operation ".popc", a ":b32", b ":b32", c ":s32", sm)
#define MMA_DOUBLES(shape, a, b, c, sm) \
    MMA(shape, ".f64.f64.f64.f64" ROUNDING, a ":f64", b ":f64", c ":f64", sm)
#define ROWS(count) \
    ROW("ldmatrix.sync.aligned.m8n8.x" count "{.trans}" SHARED ".b16", "={" count ":b32} []", rows, \
        ROWS, 75), \
    ROW("stmatrix.sync.aligned.m8n8.x" count "{.trans}" SHARED ".b16", "[] {" count ":b32}", rows, \
        ROWS, 90)

const Form matrix_forms[] = {
    LOAD("(.a|.b)", LAYOUT, SHAPES, ".f16", "8:b32", 70),
    LOAD("(.a|.b)", LAYOUT, ".m16n16k8", ".tf32", "4:b32", 80),
    LOAD("(.a|.b)", LAYOUT, ".m8n8k4", ".f64", "1:f64", 80),
    LOAD(".a", ".row", ".m8n8k32", NIBBLES, "1:b32", 75),
    LOAD(".b", ".col", ".m8n8k32", NIBBLES, "1:b32", 75),
    LOAD(".a", ".row", ".m8n8k128", ".b1", "1:b32", 75),
    LOAD(".b", ".col", ".m8n8k128", ".b1", "1:b32", 75),
    ACCUMULATOR(SHAPES, ".f16", "4:b32", 70),
    ACCUMULATOR(SHAPES, "(.f32|.s32)", "8:T", 70),
    ACCUMULATOR(".m16n16k8", ".f32", "8:T", 80),
    ACCUMULATOR(".m8n8k4", ".f64", "2:T", 80),
    ACCUMULATOR("(.m8n8k32|.m8n8k128)", ".s32", "2:T", 75),
    WMMA_SHAPE(SQUARE, "2", "2", "4", "4"),
    WMMA_SHAPE(WIDE, "1", "4", "2", "8"),
    WMMA_SHAPE(TALL, "4", "1", "8", "2"),
    WMMA_HALVES(".f16.f16", "4:f16x2", "4:f16x2"),
    WMMA_HALVES(".f16.f32", "4:f16x2", "8:f32"),
    WMMA_HALVES(".f32.f16", "8:f32", "4:f16x2"),
    WMMA_HALVES(".f32.f32", "8:f32", "8:f32"),
    WMMA_ANY(".m16n16k8.f32.tf32.tf32.f32", "8:f32", "4:tf32", "4:tf32", "8:f32", 80),
    WMMA_ANY(".m8n8k4" ROUNDING ".f64.f64.f64.f64", "2:f64", "1:f64", "1:f64", "2:f64", 80),
    WMMA(".sync.aligned.row.col.m8n8k32.s32(.s4.s4|.u4.u4).s32{.satfinite}", "2:s32", "1:b32",
         "1:b32", "2:s32", 75),
    WMMA("(.xor|.and).popc.sync.aligned.row.col.m8n8k128.s32.b1.b1.s32", "2:s32", "1:b32", "1:b32",
         "2:s32", 75),

    MMA_QUADS(".f16.f16.f16.f16", "4:f16x2", "4:f16x2"),
    MMA_QUADS(".f32.f16.f16.f16", "8:f32", "4:f16x2"),
    MMA_QUADS(".f32.f16.f16.f32", "8:f32", "8:f32"),
    MMA(".m16n8k8", ".f16.f16.f16.f16", "2:f16x2", "1:f16x2", "2:f16x2", 75),
    MMA(".m16n8k8", ".f32.f16.f16.f32", "2:f16x2", "1:f16x2", "4:f32", 75),
    MMA(".m16n8k16", ".f16.f16.f16.f16", "4:f16x2", "2:f16x2", "2:f16x2", 80),
    MMA(".m16n8k16", ".f32.f16.f16.f32", "4:f16x2", "2:f16x2", "4:f32", 80),
    MMA(".m16n8k8", ".f32.bf16.bf16.f32", "2:bf16x2", "1:bf16x2", "4:f32", 80),
    MMA(".m16n8k16", ".f32.bf16.bf16.f32", "4:bf16x2", "2:bf16x2", "4:f32", 80),
    MMA(".m16n8k4", ".f32.tf32.tf32.f32", "2:tf32", "1:tf32", "4:f32", 80),
    MMA(".m16n8k8", ".f32.tf32.tf32.f32", "4:tf32", "2:tf32", "4:f32", 80),
    MMA(".m16n8k16", ".f16" EIGHTS EIGHTS ".f16", "2:b32", "1:b32", "2:f16x2", 89),
    MMA(".m16n8k16", ".f32" EIGHTS EIGHTS ".f32", "2:b32", "1:b32", "4:f32", 89),
    MMA(".m16n8k32", ".f16" EIGHTS EIGHTS ".f16", "4:b32", "2:b32", "2:f16x2", 89),
    MMA(".m16n8k32", ".f32" EIGHTS EIGHTS ".f32", "4:b32", "2:b32", "4:f32", 89),
    MMA_DOUBLES(".m8n8k4", "1", "1", "2", 80),
    MMA_DOUBLES(".m16n8k4", "2", "1", "4", 90),
    MMA_DOUBLES(".m16n8k8", "4", "2", "4", 90),
    MMA_DOUBLES(".m16n8k16", "8", "4", "4", 90),
    MMA_INTEGERS(".m8n8k16", BYTES, "1", "1", "2", 75),
    MMA_INTEGERS(".m16n8k16", BYTES, "2", "1", "4", 80),
    MMA_INTEGERS(".m16n8k32", BYTES, "4", "2", "4", 80),
    MMA_INTEGERS(".m8n8k32", NIBBLES, "1", "1", "2", 75),
    MMA_INTEGERS(".m16n8k32", NIBBLES, "2", "1", "4", 80),
    MMA_INTEGERS(".m16n8k64", NIBBLES, "4", "2", "4", 80),
    MMA_BITS(".m8n8k128", "(.xor|.and)", "1", "1", "2", 75),
    MMA_BITS(".m16n8k128", "(.xor|.and)", "2", "1", "4", 80),
    MMA_BITS(".m16n8k256", "(.xor|.and)", "4", "2", "4", 80),

    ROWS("1"),
    ROWS("2"),
    ROWS("4"),
    ROW("movmatrix.sync.aligned.m8n8.trans.b16", "=b32 b32", transpose, ROWS, 75),
    {},
};
/* clang-format on */
