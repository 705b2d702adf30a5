/* A sketch as CUDA C that clang and NVRTC both take. Variables are unsigned, and are converted
 * where an operation is signed. A vector is a struct, computed lane by lane, so that it is for the
 * compiler to vectorise. Memory is reached through memcpy, which no aliasing rule touches. */
#include <inttypes.h>

#include "harness/fuzz/sketch_printer.h"

static const char preamble[] =
    "#include <diffkern.h>\n"
    "typedef unsigned char u8;\ntypedef signed char i8;\n"
    "typedef unsigned short u16;\ntypedef short i16;\n"
    "typedef unsigned u32;\ntypedef int i32;\n"
    "typedef unsigned long long u64;\ntypedef long long i64;\n"
    "typedef unsigned __int128 u128;\ntypedef __int128 i128;\n"
    "template <class T, int N> struct V { T e[N]; };\n"
    "template <class T, class U> __device__ T pun(U u) { T t; memcpy(&t, &u, sizeof t); return t; "
    "}\n"
    "template <class T, int A> __device__ T load(const u8 *p)\n"
    "{ T t; memcpy(&t, __builtin_assume_aligned(p, A), sizeof t); return t; }\n"
    "template <int A, class T> __device__ void store(u8 *p, T t)\n"
    "{ memcpy(__builtin_assume_aligned(p, A), &t, sizeof t); }\n"
    /* clang's check of a signed 128-bit product needs a library call that the GPU lacks. */
    "template <class S, class U> __device__ S product(S a, S b) { return (U)a * (U)b; }\n"
    "template <int M, class T> __device__ T clamp(T x)\n"
    "{ T top = ((T)1 << M) - 1; return x > top ? top : x < -top - 1 ? -top - 1 : x; }\n";

static const char *const scratch_names[SCRATCH_SPACES] = {"local", "shared"};

static void put(SketchPrinter *self, const char *line)
{
    g_string_append_printf(self->body, "%*s%s\n", 4 * self->depth, "", line);
}

static char *integer_name(SketchPrinter *self, char sign, unsigned bits)
{
    return sketch_say(self, "%c%u", sign, MAX(bits, 8));
}

static char *lane_type(SketchPrinter *self, SketchType type)
{
    if (type.is_float || type.bits == 1)
        return sketch_say(self, "%s",
                          type.bits == 1    ? "bool"
                          : type.bits == 32 ? "float"
                                            : "double");
    return integer_name(self, 'u', type.bits);
}

static char *type_name(SketchPrinter *self, SketchType type)
{
    char *lane = lane_type(self, type);
    return type.lanes > 1 ? sketch_say(self, "V<%s, %u>", lane, type.lanes) : lane;
}

static char *literal(SketchPrinter *self, SketchType type, Wide bits)
{
    uint64_t low = (uint64_t)bits, high = (uint64_t)(bits >> 64);
    if (type.bits > 64)
        return sketch_say(self, "((u128)%#" PRIx64 " << 64 | %#" PRIx64 ")", high, low);
    char *number = sketch_say(self, low < 256 ? "%" PRIu64 "%s" : "%#" PRIx64 "%s", low,
                              type.bits == 64 ? "ull" : "u");
    if (type.is_float)
        return sketch_say(self, "pun<%s>(%s)", lane_type(self, type), number);
    return type.bits < 32 ? sketch_say(self, "(%s)%s", lane_type(self, type), number) : number;
}

static char *gather(SketchPrinter *self, SketchType type, char *const *lanes)
{
    g_autoptr(GString) list = g_string_new(lanes[0]);
    for (unsigned i = 1; i < type.lanes; i++)
        g_string_append_printf(list, ", %s", lanes[i]);
    return type.lanes > 1 ? sketch_say(self, "%s{{%s}}", type_name(self, type), list->str)
                          : lanes[0];
}

static char *whole(SketchPrinter *self, unsigned index)
{
    const SketchNode *node = &self->sketch->nodes[index];
    if (sketch_kind(node) != SKETCH_CONSTANT)
        return sketch_say(self, "v%u", index);
    char *lanes[SKETCH_LANES] = {};
    for (unsigned i = 0; i < node->type.lanes; i++)
        lanes[i] = literal(self, node->type, sketch_constant(node, i));
    return gather(self, node->type, lanes);
}

static char *lane_of(SketchPrinter *self, const char *value, SketchType type, unsigned lane)
{
    return type.lanes > 1 ? sketch_say(self, "%s.e[%u]", value, lane)
                          : sketch_say(self, "%s", value);
}

static char *arg_lane(SketchPrinter *self, const SketchNode *node, unsigned arg, unsigned lane)
{
    const SketchNode *source = sketch_arg(self->sketch, node, arg);
    return sketch_kind(source) == SKETCH_CONSTANT
               ? literal(self, source->type, sketch_constant(source, lane))
               : lane_of(self, whole(self, node->args[arg]), source->type, lane);
}

static char *guarded(SketchPrinter *self, SketchGuard guard, SketchType type, char *value)
{
    char *name = lane_type(self, type);
    switch (guard) {
    case GUARD_NONE:
        return value;
    case GUARD_COUNT:
        return sketch_say(self, "(%s & %d)", value, type.bits - 1);
    case GUARD_DIVISOR:
        return sketch_say(self, "(%s ? %s : 1)", value, value);
    case GUARD_SIGNED_DIVISOR:
        return sketch_say(self, "((%s)(%s + 1u) > 1 ? %s : 1)", name, value, value);
    }
    g_assert_not_reached();
}

/* The row's template for one lane. Narrow operands are widened first, or they would become int. */
static char *compute(SketchPrinter *self, const SketchNode *node, SketchType from,
                     char *const *operands)
{
    char *words[128] = {};
    for (unsigned a = 0; a < SKETCH_ARGS && operands[a]; a++) {
        char *value =
            guarded(self, a == 1 ? node->operation->guard : GUARD_NONE, from, operands[a]);
        bool is_narrow = from.bits < 32 && sketch_kind(node) != SKETCH_SELECT;
        words['a' + a] = is_narrow ? sketch_say(self, "(u32)%s", value) : value;
        words['A' + a] = from.bits == 1 ? sketch_say(self, "(-(i32)%s)", value)
                                        : sketch_say(self, "(i%u)%s", from.bits, value);
    }
    words['t'] = lane_type(self, node->type);
    words['u'] = lane_type(self, from);
    words['s'] = integer_name(self, 'i', node->type.bits);
    words['v'] = integer_name(self, 'u', node->type.bits);
    words['x'] = integer_name(self, 'u', MAX(2u * from.bits, 32));
    words['X'] = integer_name(self, 'i', MAX(2u * from.bits, 32));
    words['w'] = sketch_say(self, "%u", from.bits);
    words['m'] = sketch_say(self, "%d", from.bits - 1);
    words['f'] = sketch_say(self, "%s", from.bits == 32 ? "f" : "");
    if (from.is_float) {
        uint64_t range[2];
        sketch_range(from.bits, node->type.bits, node->operation->flags & SKETCH_SIGNED, range);
        words['l'] = literal(self, from, range[0]);
        words['h'] = literal(self, from, range[1]);
    }
    char *text = sketch_expand(self, node->operation->c, words);
    if (node->type.bits == 1 && sketch_kind(node) != SKETCH_COMPARE)
        return sketch_say(self, "(bool)((%s) & 1)", text);
    return sketch_say(self, "(%s)(%s)", words['t'], text);
}

/* `names` are what the operands are called; null takes the node's own. */
static char *lanewise(SketchPrinter *self, const SketchNode *node, char *const *names)
{
    char *lanes[SKETCH_LANES] = {};
    for (unsigned lane = 0; lane < node->type.lanes; lane++) {
        char *operands[SKETCH_ARGS] = {};
        for (unsigned a = 0; a < node->operation->arity; a++)
            operands[a] =
                names ? lane_of(self, names[a], node->type, lane) : arg_lane(self, node, a, lane);
        lanes[lane] = compute(self, node, sketch_arg(self->sketch, node, 0)->type, operands);
    }
    return gather(self, node->type, lanes);
}

static char *call(SketchPrinter *self, const SketchNode *node)
{
    bool packs = node->call == CALL_STRUCT;
    char *function = sketch_say(self, "%s_f%td", self->name, node - self->sketch->nodes);
    char *type = type_name(self, node->type), *names[SKETCH_ARGS] = {};
    g_autoptr(GString) declared = g_string_new("");
    g_autoptr(GString) passed = g_string_new("");
    for (unsigned a = 0; a < node->operation->arity; a++) {
        names[a] = sketch_say(self, "%s%c", packs ? "s." : "", 'a' + a);
        g_string_append_printf(declared, "%s%s %c",
                               !a      ? ""
                               : packs ? "; "
                                       : ", ",
                               type_name(self, sketch_arg(self->sketch, node, a)->type), 'a' + a);
        g_string_append_printf(passed, "%s%s", a ? ", " : "", whole(self, node->args[a]));
    }
    char *result = lanewise(self, node, names);
    if (!packs) {
        g_string_append_printf(self->module, "__device__ __noinline__ %s %s(%s) { return %s; }\n",
                               type, function, declared->str, result);
        return sketch_say(self, "%s(%s)", function, passed->str);
    }
    g_string_append_printf(self->module,
                           "struct %s_s { %s; %s r; };\n"
                           "__device__ __noinline__ %s_s %s(%s_s s) { s.r = %s; return s; }\n",
                           function, declared->str, type, function, function, function, result);
    return sketch_say(self, "%s({%s, {}}).r", function, passed->str);
}

static char *across_lanes(SketchPrinter *self, const SketchNode *node)
{
    SketchType from = sketch_arg(self->sketch, node, 0)->type;
    char *lanes[SKETCH_LANES] = {arg_lane(self, node, 0, 0)};
    if (sketch_kind(node) == SKETCH_REPACK)
        return sketch_say(self, "pun<%s>(%s)", type_name(self, node->type),
                          whole(self, node->args[0]));
    if (sketch_kind(node) == SKETCH_EXTRACT)
        return sketch_say(self, "%s.e[%s %% %u]", whole(self, node->args[0]),
                          whole(self, node->args[1]), from.lanes);
    if (sketch_kind(node) == SKETCH_INSERT)
        return sketch_say(self, "%s; v%td.e[%s %% %u] = %s", whole(self, node->args[0]),
                          node - self->sketch->nodes, whole(self, node->args[1]), from.lanes,
                          whole(self, node->args[2]));
    if (sketch_kind(node) == SKETCH_REDUCE) {
        g_autoptr(GString) steps = g_string_new(lanes[0]);
        char *total = whole(self, (unsigned)(node - self->sketch->nodes));
        for (unsigned i = 1; i < from.lanes; i++)
            g_string_append_printf(
                steps, "; %s = %s", total,
                compute(self, node, from, (char *[]){total, arg_lane(self, node, 0, i), nullptr}));
        return sketch_say(self, "%s", steps->str);
    }
    for (unsigned i = 0; i < node->type.lanes; i++) {
        unsigned source = sketch_shuffle_source(self->sketch, node, i);
        lanes[i] = arg_lane(self, node, source / from.lanes, source % from.lanes);
    }
    return gather(self, node->type, lanes);
}

static char *input(SketchPrinter *self, const SketchNode *node)
{
    SketchType container = sketch_container(node->type);
    char *value = sketch_say(self, "load<%s, %u>(mine + %u)", type_name(self, container),
                             node->align, node->offset);
    char *lanes[SKETCH_LANES] = {};
    for (unsigned i = 0; node->type.bits == 1 && i < node->type.lanes; i++)
        lanes[i] = sketch_say(self, "(bool)(mine[%u] & 1)", node->offset + i);
    return lanes[0] ? gather(self, node->type, lanes) : value;
}

static char *access_scratch(SketchPrinter *self, const SketchNode *node)
{
    const char *scratch = scratch_names[node->space];
    char *offset = node->mask ? sketch_say(self, "%u + (%s & %u) * %u", node->offset,
                                           whole(self, node->args[0]), node->mask, node->align)
                              : sketch_say(self, "%u", node->offset);
    char *place = node->checked ? sketch_say(self, "(&dk::span(%s, %u)[%s])", scratch,
                                             sketch_scratch_size(self->sketch, node->space), offset)
                                : sketch_say(self, "(%s + %s)", scratch, offset);
    char *value = node->operation->arity > 1 ? whole(self, node->args[1]) : nullptr;
    if (sketch_kind(node) == SKETCH_LOAD)
        return sketch_say(self, "load<%s, %u>(%s)", type_name(self, node->type), node->align,
                          place);
    if (sketch_kind(node) == SKETCH_STORE)
        return sketch_say(self, "store<%u>(%s, %s)", node->align, place, value);
    if (sketch_kind(node) == SKETCH_COPY)
        return sketch_say(self, "store<%u>(%s, load<V<u8, %u>, %u>(%s + %u))", node->align, place,
                          node->length, node->align, scratch, (unsigned)node->constant);
    if (sketch_kind(node) == SKETCH_FILL)
        return sketch_say(self, "memset(%s, %s, %u)", place, value, node->length);
    char *third = node->operation->arity > 2 ? whole(self, node->args[2]) : nullptr;
    return compute(self, node, node->type, (char *[]){place, value, third});
}

static char *meeting(SketchPrinter *self, const SketchNode *node)
{
    char *value = whole(self, node->args[0]);
    unsigned other = (unsigned)node->constant;
    if (sketch_kind(node) == SKETCH_WARP_SHUFFLE)
        return sketch_say(self, "__shfl_xor_sync(~0u, %s, %u)", value, other);
    if (sketch_kind(node) == SKETCH_BALLOT)
        return sketch_say(self, "__ballot_sync(~0u, %s)", value);
    bool to_all = sketch_kind(node) == SKETCH_BROADCAST;
    put(self, to_all ? sketch_say(self, "if (threadIdx.x == %u) word = %s;", other, value)
                     : sketch_say(self, "words[threadIdx.x] = %s;", value));
    put(self, "__syncthreads();");
    return sketch_say(self, "%s; __syncthreads()",
                      to_all ? "word" : sketch_say(self, "words[threadIdx.x ^ %u]", other));
}

static void print_output(SketchPrinter *self, const SketchNode *node)
{
    SketchType type = sketch_arg(self->sketch, node, 0)->type;
    unsigned next = node->offset;
    for (unsigned lane = 0; lane < type.lanes; lane++) {
        for (unsigned at = 0; at < type.bits; at += 32) {
            unsigned word = next++ % FUZZ_OUTPUT_WORDS;
            char *piece = arg_lane(self, node, 0, lane);
            piece = at ? sketch_say(self, "(u32)(%s >> %u)", piece, at)
                       : sketch_say(self, "(u32)%s", piece);
            put(self, self->written & 1u << word ? sketch_say(self, "o%u = o%u * %d + %s;", word,
                                                              word, SKETCH_OUTPUT_FACTOR, piece)
                                                 : sketch_say(self, "u32 o%u = %s;", word, piece));
            self->written |= 1u << word;
        }
    }
}

static void open_region(SketchPrinter *self, unsigned begin)
{
    const SketchNode *opening = &self->sketch->nodes[begin];
    unsigned end = sketch_region_end(self->sketch, begin);
    const SketchNode *closing = &self->sketch->nodes[end];
    char *type = type_name(self, closing->type);
    bool is_loop = sketch_kind(opening) == SKETCH_LOOP;
    put(self, sketch_say(self, "%s v%u = %s;", type, end,
                         whole(self, is_loop ? opening->args[0] : closing->args[1])));
    put(self, is_loop ? sketch_say(self, "for (int n%u = 0; n%u <= (int)(%s & %d); n%u++) {", begin,
                                   begin, whole(self, opening->args[1]), SKETCH_TRIP_MASK, begin)
                      : sketch_say(self, "if (%s) {", whole(self, opening->args[0])));
    self->depth++;
    if (is_loop)
        put(self, sketch_say(self, "%s v%u = v%u;", type, begin, end));
}

static void print_node(SketchPrinter *self, unsigned index)
{
    const SketchNode *node = &self->sketch->nodes[index];
    SketchKind kind = sketch_kind(node);
    char *value = nullptr;
    if (kind == SKETCH_OUTPUT) {
        print_output(self, node);
    } else if (kind == SKETCH_IF || kind == SKETCH_LOOP) {
        open_region(self, index);
    } else if (kind == SKETCH_END_IF || kind == SKETCH_END_LOOP) {
        put(self, sketch_say(self, "v%u = %s;", index, whole(self, node->args[0])));
        self->depth--;
        put(self, "}");
    } else if (kind != SKETCH_CONSTANT) {
        value = kind == SKETCH_INPUT     ? input(self, node)
                : kind == SKETCH_COUNTER ? sketch_say(self, "n%u", index - 1)
                : kind <= SKETCH_CONVERT
                    ? (node->call ? call(self, node) : lanewise(self, node, nullptr))
                : kind <= SKETCH_REDUCE  ? across_lanes(self, node)
                : sketch_is_access(node) ? access_scratch(self, node)
                                         : meeting(self, node);
    }
    if (value)
        put(self, node->type.bits
                      ? sketch_say(self, "%s v%u = %s;", type_name(self, node->type), index, value)
                      : sketch_say(self, "%s;", value));
}

static void print_memory(SketchPrinter *self)
{
    for (SketchSpace space = 0; (int)space < SCRATCH_SPACES; space++) {
        const char *name = scratch_names[space];
        unsigned words = sketch_scratch_size(self->sketch, space) / 4;
        bool is_shared = space == SCRATCH_SHARED;
        if (!words)
            continue;
        put(self,
            sketch_say(self, "%s__align__(16) u32 %s_words[%u];", is_shared ? "__shared__ " : "",
                       name, words * (is_shared ? FUZZ_BLOCK_THREADS : 1)));
        put(self, sketch_say(self, "u8 *%s = (u8 *)&%s_words[%s];", name, name,
                             is_shared ? sketch_say(self, "threadIdx.x * %u", words) : "0"));
        put(self, sketch_say(self, "for (u32 i = 0; i < %u; i++)", words));
        put(self, sketch_say(self, "    store<4>(%s + 4 * i, in[thread * %d + i %% %d] + i * %#x);",
                             name, SKETCH_INPUT_WORDS, SKETCH_INPUT_WORDS, SKETCH_SCRATCH_STEP));
    }
    if (sketch_uses(self->sketch, SKETCH_EXCHANGE))
        put(self, sketch_say(self, "__shared__ u32 words[%d];", FUZZ_BLOCK_THREADS));
    if (sketch_uses(self->sketch, SKETCH_BROADCAST))
        put(self, "__shared__ u32 word;");
}

static void print_kernel(const void *program, const char *name, GString *text)
{
    g_autoptr(GString) body = g_string_new("");
    g_autoptr(GStringChunk) strings = g_string_chunk_new(4096);
    SketchPrinter self = {program, name, text, body, strings, .depth = 1};
    g_string_append_c(text, '\n');
    put(&self, "u32 thread = blockIdx.x * blockDim.x + threadIdx.x;");
    put(&self,
        sketch_say(&self, "const u8 *mine = (const u8 *)&in[thread * %d];", SKETCH_INPUT_WORDS));
    print_memory(&self);
    for (unsigned i = 0; i < self.sketch->count; i++)
        print_node(&self, i);
    for (unsigned word = 0; word < FUZZ_OUTPUT_WORDS; word++) {
        if (self.written & 1u << word)
            put(&self,
                sketch_say(&self, "out[thread * %d + %u] = o%u;", FUZZ_OUTPUT_WORDS, word, word));
    }
    g_string_append_printf(text,
                           "extern \"C\" __global__ void %s(const u32 *in, u32 *out)\n{\n%s}\n",
                           name, body->str);
}

static void print_preamble([[maybe_unused]] const void *context, GString *text)
{
    g_string_append(text, preamble);
}

static void *generate([[maybe_unused]] const void *context, uint64_t seed, uint64_t number)
{
    return sketch_generate(LANGUAGE_CUDA, seed, number);
}

const FuzzGenerator fuzz_cuda_generator = {
    .name = "cuda",
    .language = LANGUAGE_CUDA,
    .generate = generate,
    .print_preamble = print_preamble,
    .print_kernel = print_kernel,
    SKETCH_GENERATOR_PARTS,
};
