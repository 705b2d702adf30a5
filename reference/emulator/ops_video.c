/* The scalar and SIMD video instructions (PTX ISA 9.7.18). A scalar one is taken as a SIMD one of a
 * single element, whose size is each operand's own. */
#include "reference/emulator/integer_op.h"

typedef enum {
    VIDEO_ADD,
    VIDEO_SUB,
    VIDEO_AVERAGE,
    VIDEO_ABSDIFF,
    VIDEO_MIN,
    VIDEO_MAX,
    VIDEO_SHL,
    VIDEO_SHR,
    VIDEO_SET,
    VIDEO_MAD,
} VideoOperation;

typedef enum {
    SECOND_NONE,
    SECOND_ADD,
    SECOND_MIN,
    SECOND_MAX,
} SecondOperation;

/* Op.mode. A row's mode is the operation alone. */
typedef struct {
    uint32_t operation : 4; /* VideoOperation */
    uint32_t second : 2;    /* SecondOperation */
    uint32_t count : 3;     /* of elements */
    uint32_t orders : 3;    /* less, equal and greater, for which a comparison holds */
    uint32_t scale : 4;
    uint32_t sat : 1;
    uint32_t wraps : 1;
    uint32_t plus_one : 1;
    uint32_t negates_product : 1;
    uint32_t negates_addend : 1;
} VideoOptions;

/* An operand's ".b3210" or ".h1". Op.offset holds those of d, a and b. */
typedef struct {
    uint16_t indices : 12; /* an octal digit for each element; of a SIMD d, a bit for each */
    uint16_t size_bytes : 4;
} Selector;

static_assert(sizeof(VideoOptions) == sizeof(uint32_t));
static_assert(3 * sizeof(Selector) <= sizeof(int64_t));

static Selector default_selector(unsigned count, unsigned operand)
{
    static const uint16_t indices[][3] = {[2] = {0x3, 010, 032}, [4] = {0xf, 03210, 07654}};
    return (Selector){indices[count][operand] & 07777u, 4 / count & 7};
}

static bool read_selector(const char *text, unsigned count, bool is_mask, Selector *selector)
{
    unsigned size_bytes = text[0] == 'b' ? 1 : text[0] == 'h' ? 2 : 0;
    if (!size_bytes || (count > 1 && size_bytes * count != 4))
        return false;
    size_t length = strlen(text + 1);
    if (length == 0 || length > count || (!is_mask && length != count))
        return false;
    unsigned limit = (count > 1 && !is_mask ? 8 : 4) / size_bytes, indices = 0;
    for (const char *digit = text + 1; *digit; digit++) {
        unsigned index = (unsigned)(*digit - '0');
        if (index >= limit)
            return false;
        indices = is_mask ? indices | 1u << index : indices << 3 | index;
    }
    *selector = (Selector){indices & 07777, size_bytes & 3};
    return true;
}

/* An op with no statement stands for its opcode with plain operands. */
static PtxOperand written_operand(const Op *op, unsigned index)
{
    bool exists = op->statement && index < op->statement->instruction.operand_count;
    return exists ? op->statement->instruction.operands[index] : (PtxOperand){};
}

static VideoOptions read_options(const Op *op)
{
    static const char *const seconds[] = {"add", "min", "max", nullptr};
    /* Each one's index, plus one, is its set of orders. */
    static const char *const comparisons[] = {"lt", "eq", "le", "gt", "ne", "ge", nullptr};
    char last = op->opcode[strcspn(op->opcode, ".") - 1];
    return (VideoOptions){
        .operation = op->mode & 15,
        .second = (unsigned)(op_which(op, seconds) + 1) & 3,
        .count = g_ascii_isdigit(last) ? (unsigned)(last - '0') & 7 : 1,
        .orders = (unsigned)(op_which(op, comparisons) + 1) & 7,
        .scale = op_has(op, "shr15")  ? 15
                 : op_has(op, "shr7") ? 7
                                      : 0,
        .sat = op_has(op, "sat"),
        .wraps = op_has(op, "wrap"),
        .plus_one = op_has(op, "po"),
        .negates_product = written_operand(op, 1).negated != written_operand(op, 2).negated,
        .negates_addend = written_operand(op, 3).negated,
    };
}

static bool prepare_video(Op *op)
{
    VideoOptions options = read_options(op);
    Selector selectors[3];
    for (unsigned i = 0; i < 3; i++) {
        const char *name = written_operand(op, i).name, *dot = name ? strchr(name, '.') : nullptr;
        selectors[i] = default_selector(options.count, i);
        if (dot &&
            !read_selector(dot + 1, options.count, i == 0 && options.count > 1, &selectors[i]))
            return false;
    }
    memcpy(&op->mode, &options, sizeof options);
    memcpy(&op->offset, selectors, sizeof selectors);
    bool merges = selectors[0].size_bytes < 4;
    if (options.operation == VIDEO_MAD)
        return !merges && options.plus_one + options.negates_product + options.negates_addend <= 1;
    return options.count > 1 || merges == (op->source_count == 3 && !options.second);
}

static Wide operate(VideoOptions options, Wide a, Wide b)
{
    unsigned amount = (unsigned)(options.wraps ? b & 31 : MIN(b, 32));
    switch ((VideoOperation)options.operation) {
    case VIDEO_ADD:
        return a + b;
    case VIDEO_SUB:
        return a - b;
    case VIDEO_AVERAGE:
        return (a + b + (a + b >= 0)) >> 1;
    case VIDEO_ABSDIFF:
        return ABS(a - b);
    case VIDEO_MIN:
        return MIN(a, b);
    case VIDEO_MAX:
        return MAX(a, b);
    case VIDEO_SHL:
        return integer_value((uint64_t)a << amount, 34, true);
    case VIDEO_SHR:
        return a >> amount;
    case VIDEO_SET:
        return options.orders >> ((a >= b) + (a > b)) & 1;
    case VIDEO_MAD:
        return a * b;
    }
    g_assert_not_reached();
}

/* One lane's operands. */
typedef struct {
    VideoOptions options;
    Selector selectors[3];
    bool is_signed[3]; /* d, a and b */
    uint32_t a, b, c;
} Video;

static Wide source_element(const Video *v, unsigned operand, unsigned element)
{
    Selector selector = v->selectors[operand];
    unsigned bits = 8u * selector.size_bytes,
             index = (unsigned)selector.indices >> 3 * element & 7u;
    uint64_t pool = v->options.count == 1 && operand == 2 ? v->b : (uint64_t)v->b << 32 | v->a;
    return integer_value(pool >> index * bits, bits, v->is_signed[operand]);
}

static Wide primary_result(const Video *v, unsigned element)
{
    Wide result = operate(v->options, source_element(v, 1, element), source_element(v, 2, element));
    if (!v->options.sat || v->options.operation == VIDEO_MAD)
        return result;
    return integer_clamp(result, 8u * v->selectors[0].size_bytes, v->is_signed[0]);
}

static uint32_t merge(uint32_t word, Wide element, unsigned index, unsigned bits)
{
    uint32_t mask = (uint32_t)low_bits(bits) << index * bits;
    return (word & ~mask) | ((uint32_t)element << index * bits & mask);
}

static Wide multiply_add(const Video *v)
{
    VideoOptions options = v->options;
    bool is_signed =
        v->is_signed[1] || v->is_signed[2] || options.negates_product || options.negates_addend;
    Wide product = primary_result(v, 0), addend = integer_value(v->c, 32, is_signed);
    Wide sum = (options.negates_product ? -product : product) +
               (options.negates_addend ? -addend : addend) + options.plus_one;
    sum >>= options.scale;
    return options.sat ? integer_clamp(sum, 32, is_signed) : sum;
}

static Wide scalar_result(const Video *v)
{
    if (v->options.operation == VIDEO_MAD)
        return multiply_add(v);
    Wide result = primary_result(v, 0), c = integer_value(v->c, 32, v->is_signed[0]);
    switch ((SecondOperation)v->options.second) {
    case SECOND_NONE:
        return merge(v->c, result, v->selectors[0].indices, 8u * v->selectors[0].size_bytes);
    case SECOND_ADD:
        return result + c;
    case SECOND_MIN:
        return MIN(result, c);
    case SECOND_MAX:
        return MAX(result, c);
    }
    g_assert_not_reached();
}

static uint32_t simd_result(const Video *v)
{
    uint32_t result = v->c;
    FOR_LANES (element, v->selectors[0].indices) {
        Wide value = primary_result(v, element);
        result = v->options.second ? result + (uint32_t)value
                                   : merge(result, value, element, 32u / v->options.count);
    }
    return result;
}

SCALAR_HANDLER(video)
{
    const Op *op = x->op;
    Video v = {.is_signed = {op->destinations[0].type == PTX_S32, op->sources[0].type == PTX_S32,
                             op->sources[1].type == PTX_S32}};
    memcpy(&v.options, &op->mode, sizeof v.options);
    memcpy(v.selectors, &op->offset, sizeof v.selectors);
    FOR_LANES (lane, x->mask) {
        v.a = x->s[0]->u32[lane];
        v.b = x->s[1]->u32[lane];
        v.c = x->s[2]->u32[lane];
        x->d[0]->u32[lane] = v.options.count > 1 ? simd_result(&v) : (uint32_t)scalar_result(&v);
    }
}

#define WORD "(.u32|.s32)"
#define COMPARISON "(.eq|.ne|.lt|.le|.gt|.ge)"

/* clang-format off */
#define VIDEO(text, shape, operation) \
    ROW(text, shape, video, .prepare = prepare_video, .mode = VIDEO_##operation)

/* The second row merges into c, and fits only a d that has a selector. */
#define SCALAR(text, shape, operation) \
    VIDEO(text, shape, operation), \
    VIDEO(text, shape " b32", operation), \
    VIDEO(text "(.add|.min|.max)", shape " b32", operation)

#define SIMD(name, operation) \
    VIDEO(name "2" WORD WORD WORD "{.sat|.add}", "=T U V b32", operation), \
    VIDEO(name "4" WORD WORD WORD "{.sat|.add}", "=T U V b32", operation)

#define ARITHMETIC(name, operation) \
    SCALAR(name WORD WORD WORD "{.sat}", "=T U V", operation), \
    SIMD(name, operation)

const Form video_forms[] = {
    ARITHMETIC("vadd", ADD),
    ARITHMETIC("vsub", SUB),
    ARITHMETIC("vabsdiff", ABSDIFF),
    ARITHMETIC("vmin", MIN),
    ARITHMETIC("vmax", MAX),
    SIMD("vavrg", AVERAGE),
    SCALAR("vshl" WORD WORD ".u32{.sat}(.clamp|.wrap)", "=T U V", SHL),
    SCALAR("vshr" WORD WORD ".u32{.sat}(.clamp|.wrap)", "=T U V", SHR),
    VIDEO("vmad" WORD WORD WORD "{.po}{.sat}{.shr7|.shr15}", "=T U V b32", MAD),
    SCALAR("vset" WORD WORD COMPARISON, "=u32 T U", SET),
    VIDEO("vset2" WORD WORD COMPARISON "{.add}", "=u32 T U b32", SET),
    VIDEO("vset4" WORD WORD COMPARISON "{.add}", "=u32 T U b32", SET),
    {},
};
/* clang-format on */
