/* wgmma (PTX ISA 9.7.15). Each of the four warps computes its own 16 rows, so the decoder turns a
 * product into ldmatrix and mma, and whatever follows values through those follows it too. The
 * product is made at once: nothing notices operands that are touched before wgmma.wait_group. */
#include <stdlib.h>
#include <string.h>

#include "reference/emulator/decoder.h"
#include "reference/emulator/machine.h"

enum {
    GROUP_WARPS = 4,
    CORE_LINES = 8, /* a core matrix has this many rows of this many bytes */
    CORE_ROW_BYTES = 16,
    A_REGISTERS = 4,
    B_REGISTERS = 2,
    MOST_ACCUMULATORS = 4, /* of one mma */
};

/* Op.mode of `locate`. For B, Op.offset says which eight columns. */
enum {
    LOCATE_A = 1 << 0,
    LOCATE_TRANSPOSED = 1 << 1,
};

/* PTX ISA 9.7.15.5.1.2.2. */
typedef struct {
    uint32_t start;
    uint32_t leading_bytes;
    uint32_t stride_bytes;
    uint32_t swizzle_bytes; /* 16 is none */
} Descriptor;

static Descriptor descriptor_of(uint64_t bits)
{
    static const uint8_t swizzles[] = {16, 128, 64, 32};
    return (Descriptor){(uint32_t)(bits & 0x3fff) << 4, (uint32_t)(bits >> 16 & 0x3fff) << 4,
                        (uint32_t)(bits >> 32 & 0x3fff) << 4, swizzles[bits >> 62]};
}

/* `outer` counts core matrices along M or N, and `inner` along K (PTX ISA 9.7.15.5.1.2.1). */
static uint32_t row_offset(Descriptor d, bool is_transposed, uint32_t outer, uint32_t inner,
                           uint32_t row)
{
    uint32_t span = d.swizzle_bytes / CORE_ROW_BYTES, offset = d.start + row * d.swizzle_bytes;
    if (span == 1)
        offset += outer * d.stride_bytes + inner * d.leading_bytes;
    else if (is_transposed)
        offset +=
            outer % span * CORE_ROW_BYTES + outer / span * d.leading_bytes + inner * d.stride_bytes;
    else
        offset += outer * d.stride_bytes + inner * CORE_ROW_BYTES;
    return offset ^ (offset >> 7) % span * CORE_ROW_BYTES;
}

/* A descriptor keeps too few bits of an address to say which shared array it came from. */
static bool find_array(Exec *x, uint32_t offset, uint64_t *address)
{
    unsigned count = 0;
    for (guint i = 0; i < x->machine->program->variables[PTX_SHARED]->len; i++) {
        if (x->machine->launch.cells[i].size_bytes > offset) {
            *address = cell_address(i);
            count++;
        }
    }
    if (count == 0)
        exec_fault(x, 0, "a matrix descriptor points past the end of shared memory");
    else if (count > 1)
        exec_unsupported(x, "its descriptor could point into any of %u shared arrays", count);
    return count == 1;
}

/* From a descriptor, the address that each lane gives to ldmatrix. */
SCALAR_HANDLER(locate)
{
    if (!exec_require(x, 0, x->mask, "a matrix descriptor"))
        return;
    uint64_t bits = x->s[0]->u64[first_lane(x->mask)], array = 0;
    if (lanes_alike(x->s[0], 64, x->mask) != x->mask)
        exec_fault(x, first_lane(x->mask), "wgmma needs the same descriptor in every lane");
    if (x->machine->launch.thread_count < (x->warp->index / GROUP_WARPS + 1) * GROUP_WARPS * 32)
        exec_fault(x, first_lane(x->mask), "wgmma needs a whole warpgroup of 128 threads");
    if (bits >> 49 & 7)
        exec_unsupported(x, "its descriptor has a base offset");
    bool is_a = x->op->mode & LOCATE_A;
    uint32_t offsets[WARP_LANES], highest = 0;
    for (uint32_t lane = 0; lane < WARP_LANES; lane++) {
        uint32_t matrix = lane / CORE_LINES;
        offsets[lane] = row_offset(descriptor_of(bits), x->op->mode & LOCATE_TRANSPOSED,
                                   is_a ? x->warp->index % GROUP_WARPS * 2 + matrix % 2
                                        : (uint32_t)x->op->offset,
                                   is_a ? matrix / 2 : matrix % 2, lane % CORE_LINES);
        highest = MAX(highest, offsets[lane]);
    }
    FOR_LANES (lane, !x->stopped && find_array(x, highest, &array) ? x->mask : 0)
        register_put(x->d[0], lane, 64, (Datum){.bits = array + offsets[lane]});
}
static const Form locate_form = {"", "", &locate, .kind = FORM_EFFECT};

/* The operands that follow the registers and descriptors. */
typedef struct {
    bool negates;
    bool transposes_a;
    bool transposes_b;
} Immediates;

static bool read_immediates(const FormMatch *match, const PtxInstruction *instruction,
                            Immediates *immediates)
{
    const PtxTypeInfo *type = &ptx_types[match->type[1]];
    bool has_descriptor = instruction->operands[1].kind != PTX_OPERAND_VECTOR;
    unsigned scales = type->is_float ? 2 : 0;
    unsigned transposes = type->bits == 16 ? 1u + has_descriptor : 0;
    if (instruction->operand_count != 4 + scales + transposes)
        return false;
    for (unsigned i = 0; i < scales + transposes; i++) {
        const PtxOperand *operand = &instruction->operands[4 + i];
        bool is_one = operand->bits == 1;
        if (operand->kind != PTX_OPERAND_INTEGER ||
            (!is_one && operand->bits != (i < scales ? UINT64_MAX : 0)))
            return false;
        if (i < scales)
            immediates->negates ^= !is_one;
        else
            *(i + 1 < scales + transposes ? &immediates->transposes_a : &immediates->transposes_b) =
                is_one;
    }
    return true;
}

static void load_fragment(Decoder *decoder, const PtxOperand *operand, uint32_t mode,
                          unsigned columns, Slot *registers)
{
    Slot descriptor = operand_source(decoder, operand, PTX_U64, 0);
    Slot address = slot_temporary(decoder, PTX_U64);
    Draft draft = draft_new(decoder, &locate_form, decoder->statement->instruction.opcode);
    draft.op.mode = mode;
    draft.op.offset = columns;
    draft_set_operands(decoder, &draft, &address, 1, &descriptor, 1);
    draft_emit(decoder, draft);

    unsigned count = mode & LOCATE_A ? A_REGISTERS : B_REGISTERS;
    for (unsigned i = 0; i < count; i++)
        registers[i] = slot_temporary(decoder, PTX_B32);
    const char *opcode = decoder_text(decoder, "ldmatrix.sync.aligned.m8n8.x%u%s.shared.b16", count,
                                      mode & LOCATE_TRANSPOSED ? ".trans" : "");
    draft_emit(decoder, draft_own(decoder, opcode, registers, &address));
}

static Slot compute(Decoder *decoder, const char *opcode, const Slot *sources)
{
    Slot result = slot_temporary(decoder, PTX_B32);
    draft_emit(decoder, draft_own(decoder, opcode, &result, sources));
    return result;
}

static void load_a(Decoder *decoder, const FormMatch *match, Immediates immediates, Slot *registers)
{
    const PtxOperand *operand = &decoder->statement->instruction.operands[1];
    if (operand->kind != PTX_OPERAND_VECTOR)
        load_fragment(decoder, operand,
                      LOCATE_A | (immediates.transposes_a ? LOCATE_TRANSPOSED : 0u), 0, registers);
    const char *negation = match->type[1] == PTX_F16    ? "neg.f16x2"
                           : match->type[1] == PTX_BF16 ? "neg.bf16x2"
                                                        : "neg.f32";
    for (unsigned i = 0; i < A_REGISTERS; i++) {
        if (operand->kind == PTX_OPERAND_VECTOR)
            registers[i] = operand_source(decoder, &operand->items[i], PTX_B32, 0);
        if (immediates.negates)
            registers[i] = compute(decoder, negation, &registers[i]);
    }
}

static const char *product_opcode(Decoder *decoder, const FormMatch *match)
{
    const char *d = ptx_types[match->type[0]].name;
    bool saturates = strstr(decoder->statement->instruction.opcode, ".satfinite");
    return decoder_text(decoder, "mma.sync.aligned.m16n8k%u.row.col%s.%s.%s.%s.%s%s",
                        256u / ptx_types[match->type[1]].bits, saturates ? ".satfinite" : "", d,
                        ptx_types[match->type[1]].name, ptx_types[match->type[2]].name, d,
                        match->type[1] == PTX_B1 ? ".and.popc" : "");
}

bool decode_warpgroup_product(Decoder *decoder, const FormMatch *match)
{
    const PtxInstruction *instruction = &decoder->statement->instruction;
    if (!g_str_has_prefix(instruction->opcode, "wgmma.mma_async"))
        return false;
    const PtxOperand *operands = instruction->operands;
    unsigned tiles = (unsigned)strtoul(strstr(instruction->opcode, ".m64n") + 5, nullptr, 10) / 8;
    unsigned count = match->type[0] == PTX_F16 ? 2 : MOST_ACCUMULATORS;
    Immediates immediates = {};
    if (instruction->operand_count < 4 || !read_immediates(match, instruction, &immediates) ||
        operands[0].kind != PTX_OPERAND_VECTOR || operands[0].count != tiles * count ||
        (operands[1].kind == PTX_OPERAND_VECTOR && operands[1].count != A_REGISTERS))
        return false;

    Slot sources[A_REGISTERS + B_REGISTERS + MOST_ACCUMULATORS], results[MOST_ACCUMULATORS];
    Slot accumulates = operand_source(decoder, &operands[3], PTX_PRED, 0);
    load_a(decoder, match, immediates, sources);
    for (unsigned tile = 0; tile < tiles && !decoder->error; tile++) {
        const PtxOperand *accumulators = &operands[0].items[(size_t)tile * count];
        load_fragment(decoder, &operands[2], immediates.transposes_b ? LOCATE_TRANSPOSED : 0u, tile,
                      sources + A_REGISTERS);
        for (unsigned i = 0; i < count; i++)
            sources[A_REGISTERS + B_REGISTERS + i] =
                compute(decoder, "selp.b32",
                        (Slot[]){operand_source(decoder, &accumulators[i], PTX_B32, 0),
                                 slot_constant(decoder, PTX_B32, 0), accumulates});
        for (unsigned i = 0; i < count; i++)
            results[i] = operand_destination(decoder, &accumulators[i], PTX_B32, 0);
        draft_emit(decoder, draft_own(decoder, product_opcode(decoder, match), results, sources));
    }
    return true;
}

SCALAR_HANDLER(meet)
{
}

/* The warp's reads of shared memory are then over, whichever lanes made them. */
SCALAR_HANDLER(wait_group)
{
    if (x->block->race)
        race_warp_sync(x->block->race, x->warp->index, ALL_LANES);
}

/* clang-format off */
#define FOUR(a, b, c, d, k) ".m64n" #a k "|.m64n" #b k "|.m64n" #c k "|.m64n" #d k
#define SHAPES(k) \
    "(" FOUR(8, 16, 24, 32, k) "|" FOUR(40, 48, 56, 64, k) "|" FOUR(72, 80, 88, 96, k) \
    "|" FOUR(104, 112, 120, 128, k) "|" FOUR(136, 144, 152, 160, k) \
    "|" FOUR(168, 176, 184, 192, k) "|" FOUR(200, 208, 216, 224, k) \
    "|" FOUR(232, 240, 248, 256, k) ")"
#define PRODUCT(k, types) \
    {"wgmma.mma_async.sync.aligned" SHAPES(k) types, "", nullptr, FORM_COLLECTIVE, FORM_WHOLE_WARP, .min_sm = 90}
#define WARP(name, operands, handler) \
    {"wgmma." name ".sync.aligned", operands, &handler, FORM_COLLECTIVE, FORM_WHOLE_WARP, .min_sm = 90}

const Form warpgroup_forms[] = {
    PRODUCT("k16", "(.f16|.f32).f16.f16"),
    PRODUCT("k16", ".f32.bf16.bf16"),
    PRODUCT("k8", ".f32.tf32.tf32"),
    PRODUCT("k32", "{.satfinite}.s32(.s8|.u8)(.s8|.u8)"),
    PRODUCT("k256", ".s32.b1.b1.and.popc"),
    WARP("fence", "", meet),
    WARP("commit_group", "", meet),
    WARP("wait_group", "#u32", wait_group),
    {},
};
/* clang-format on */
