/* A sketch as LLVM IR that every release from 11 on reads: later ones take typed pointers as `ptr`.
 * Node i is %vi, and its temporaries and blocks begin with that name. */
#include <inttypes.h>
#include <string.h>

#include "harness/fuzz/sketch_printer.h"

static const char *const scratch_names[SCRATCH_SPACES] = {"%local", "%shared"};
static const SketchType WORD = {.bits = 32, .lanes = 1};

/* Each of the lines. */
static void put(SketchPrinter *self, const char *lines)
{
    g_auto(GStrv) parts = g_strsplit(lines, "\n", 0);
    for (char **line = parts; *line; line++)
        g_string_append_printf(self->body, "%s%s\n", g_str_has_suffix(*line, ":") ? "" : "  ",
                               *line);
}

#define PUT(self, ...) put((self), sketch_say((self), __VA_ARGS__))

/* A module may declare a function only once. */
static void declare(SketchPrinter *self, const char *function)
{
    char *line = sketch_say(self, "declare %s\n", function);
    if (!strstr(self->module->str, line))
        g_string_append(self->module, line);
}

static char *type_name(SketchPrinter *self, SketchType type)
{
    const char *lane = !type.is_float    ? sketch_say(self, "i%u", type.bits)
                       : type.bits == 16 ? "half"
                       : type.bits == 32 ? "float"
                                         : "double";
    return type.lanes > 1 ? sketch_say(self, "<%u x %s>", type.lanes, lane)
                          : sketch_say(self, "%s", lane);
}

static char *mangled(SketchPrinter *self, SketchType type)
{
    return sketch_say(self, "%s%c%u", type.lanes > 1 ? sketch_say(self, "v%u", type.lanes) : "",
                      type.is_float ? 'f' : 'i', type.bits);
}

static SketchType lane_type(SketchType type)
{
    type.lanes = 1;
    return type;
}

static SketchType with_bits(SketchType type, unsigned bits)
{
    return (SketchType){.bits = (uint8_t)bits, .lanes = type.lanes};
}

static char *lane_literal(SketchPrinter *self, SketchType type, Wide bits)
{
    if (type.is_float && type.bits == 16)
        return sketch_say(self, "0xH%04X", (unsigned)bits);
    if (type.is_float)
        return sketch_say(self, "0x%016" PRIX64,
                          value_from_double(VALUE_F64, value_to_double(sketch_float_type(type.bits),
                                                                       (uint64_t)bits)));
    if (type.bits == 1)
        return sketch_say(self, "%s", bits ? "true" : "false");
    bool negative = bits >> (type.bits - 1);
    Wide magnitude = negative ? -bits & sketch_mask(type.bits) : bits;
    g_autoptr(GString) digits = g_string_new("");
    for (; magnitude || !digits->len; magnitude /= 10)
        g_string_prepend_c(digits, (char)('0' + magnitude % 10));
    return sketch_say(self, "%s%s", negative ? "-" : "", digits->str);
}

static char *literal(SketchPrinter *self, SketchType type, const Wide *lanes)
{
    g_autoptr(GString) list = g_string_new("");
    for (unsigned i = 0; type.lanes > 1 && i < type.lanes; i++)
        g_string_append_printf(list, "%s%s %s", i ? ", " : "", type_name(self, lane_type(type)),
                               lane_literal(self, type, lanes[i]));
    return list->len ? sketch_say(self, "<%s>", list->str) : lane_literal(self, type, lanes[0]);
}

static char *splat(SketchPrinter *self, SketchType type, Wide bits)
{
    Wide lanes[SKETCH_LANES];
    for (unsigned i = 0; i < SKETCH_LANES; i++)
        lanes[i] = bits & sketch_mask(type.bits);
    return literal(self, type, lanes);
}

static char *constant(SketchPrinter *self, const SketchNode *node, SketchGuard guard)
{
    Wide lanes[SKETCH_LANES] = {};
    for (unsigned i = 0; i < node->type.lanes; i++)
        lanes[i] = sketch_guard(guard, node->type.bits, sketch_constant(node, i));
    return literal(self, node->type, lanes);
}

static char *name_of(SketchPrinter *self, const SketchNode *node)
{
    return sketch_kind(node) == SKETCH_CONSTANT
               ? constant(self, node, GUARD_NONE)
               : sketch_say(self, "%%v%td", node - self->sketch->nodes);
}

/* What every template of this node may use. `from` is the type that $u stands for. */
static void fill_words(SketchPrinter *self, const SketchNode *node, SketchType from,
                       char *words[128])
{
    SketchType to = node->type.bits ? node->type : from;
    words['r'] = sketch_say(self, "%%v%td", node - self->sketch->nodes);
    words['R'] = words['r'] + 1;
    for (unsigned a = 0; a < node->operation->arity; a++)
        words['a' + a] = name_of(self, sketch_arg(self->sketch, node, a));
    for (int digit = '1'; digit <= '9'; digit++)
        words[digit] = sketch_say(self, "%s.%c", words['r'], digit);
    words['t'] = type_name(self, to);
    words['T'] = mangled(self, to);
    words['u'] = type_name(self, from);
    words['U'] = mangled(self, from);
    words['e'] = type_name(self, lane_type(from));
    words['p'] = type_name(self, with_bits(from, 1));
    words['z'] = splat(self, to, 0);
    words['k'] = sketch_say(self, "%s", self->name);
    if (from.is_float) {
        uint64_t range[2];
        sketch_range(from.bits, to.bits, node->operation->flags & SKETCH_SIGNED, range);
        words['l'] = splat(self, from, range[0]);
        words['h'] = splat(self, from, range[1]);
        return;
    }
    SketchType wide = with_bits(from, MIN(2u * from.bits, 128));
    words['o'] = splat(self, from, ~(Wide)0);
    words['i'] = splat(self, from, 1);
    words['w'] = splat(self, from, from.bits);
    words['m'] = splat(self, from, from.bits - 1u);
    words['x'] = type_name(self, wide);
    words['W'] = splat(self, wide, from.bits);
}

static void expand(SketchPrinter *self, const char *template, char *const *words)
{
    put(self, sketch_expand(self, template, words));
}

static void print_rule(SketchPrinter *self, const SketchNode *node, char **words)
{
    const SketchOperation *operation = node->operation;
    unsigned bits = node->type.bits;
    const char *const guards[] = {
        [GUARD_COUNT] = bits & (bits - 1) ? "$9 = urem $u $b, $w" : "$9 = and $u $b, $m",
        [GUARD_DIVISOR] = "$8 = icmp eq $u $b, $z\n$9 = select $p $8, $u $i, $u $b",
        [GUARD_SIGNED_DIVISOR] = "$7 = add $u $b, $i\n$8 = icmp ule $u $7, $i\n"
                                 "$9 = select $p $8, $u $i, $u $b",
    };
    if (operation->guard && words['b'][0] == '%') {
        expand(self, guards[operation->guard], words);
        words['b'] = words['9'];
    } else if (operation->guard) {
        words['b'] = constant(self, sketch_arg(self->sketch, node, 1), operation->guard);
    }
    expand(self, operation->ir, words);
    if (operation->declares)
        declare(self, sketch_expand(self, operation->declares, words));
}

static void print_direct_call(SketchPrinter *self, const SketchNode *node, char **words,
                              GString *function)
{
    g_autoptr(GString) declared = g_string_new("");
    g_autoptr(GString) passed = g_string_new("");
    for (unsigned a = 0; a < node->operation->arity; a++) {
        char *type = type_name(self, sketch_arg(self->sketch, node, a)->type);
        g_string_append_printf(declared, "%s%s %%%c", a ? ", " : "", type, 'a' + a);
        g_string_append_printf(passed, "%s%s %s", a ? ", " : "", type, words['a' + a]);
        words['a' + a] = sketch_say(self, "%%%c", 'a' + a);
    }
    words['D'] = declared->str;
    words['P'] = passed->str;
    expand(self, "$r = call $t @$k.$R($P)", words);
    self->body = function;
    g_string_append(function, sketch_expand(self, "define $t @$k.$R($D) noinline {\n", words));
    print_rule(self, node, words);
    expand(self, "ret $t $r", words);
}

static void print_struct_call(SketchPrinter *self, const SketchNode *node, char **words,
                              GString *function)
{
    unsigned arity = node->operation->arity;
    char *types[SKETCH_ARGS] = {};
    g_autoptr(GString) fields = g_string_new("{");
    for (unsigned a = 0; a < arity; a++) {
        types[a] = type_name(self, sketch_arg(self->sketch, node, a)->type);
        g_string_append_printf(fields, "%s, ", types[a]);
    }
    words['S'] = sketch_say(self, "%s%s}", fields->str, words['t']);
    words['N'] = sketch_say(self, "%u", arity);
    words['P'] = sketch_say(self, "zeroinitializer");
    for (unsigned a = 0; a < arity; a++) {
        PUT(self, "%s = insertvalue %s %s, %s %s, %u", words['1' + a], words['S'], words['P'],
            types[a], words['a' + a], a);
        words['P'] = words['1' + a];
    }
    expand(self, "$4 = call $S @$k.$R($S $P)\n$r = extractvalue $S $4, $N", words);
    self->body = function;
    g_string_append(function, sketch_expand(self, "define $S @$k.$R($S %s) noinline {\n", words));
    for (unsigned a = 0; a < arity; a++) {
        words['a' + a] = sketch_say(self, "%%%c", 'a' + a);
        PUT(self, "%s = extractvalue %s %%s, %u", words['a' + a], words['S'], a);
    }
    print_rule(self, node, words);
    expand(self, "%all = insertvalue $S %s, $t $r, $N\nret $S %all", words);
}

static void print_call(SketchPrinter *self, const SketchNode *node, char **words)
{
    GString *body = self->body;
    g_autoptr(GString) function = g_string_new("");
    (node->call == CALL_STRUCT ? print_struct_call : print_direct_call)(self, node, words,
                                                                        function);
    g_string_append_printf(self->module, "%s}\n", function->str);
    self->body = body;
}

static void print_across_lanes(SketchPrinter *self, const SketchNode *node, char **words)
{
    unsigned lanes = sketch_arg(self->sketch, node, 0)->type.lanes;
    if (sketch_kind(node) == SKETCH_REPACK) {
        expand(self, "$r = bitcast $u $a to $t", words);
        return;
    }
    if (sketch_kind(node) == SKETCH_SHUFFLE) {
        Wide sources[SKETCH_LANES] = {};
        for (unsigned i = 0; i < node->type.lanes; i++)
            sources[i] = sketch_shuffle_source(self->sketch, node, i);
        words['S'] = type_name(self, with_bits(node->type, 32));
        words['P'] = literal(self, with_bits(node->type, 32), sources);
        expand(self, "$r = shufflevector $u $a, $u $b, $S $P", words);
        return;
    }
    const SketchNode *index = sketch_arg(self->sketch, node, 1);
    if (sketch_kind(index) == SKETCH_CONSTANT)
        words['1'] = splat(self, WORD, sketch_constant(index, 0) % lanes);
    else
        PUT(self, "%s = urem i32 %s, %u", words['1'], words['b'], lanes);
    expand(self,
           sketch_kind(node) == SKETCH_EXTRACT ? "$r = extractelement $u $a, i32 $1"
                                               : "$r = insertelement $u $a, $e $c, i32 $1",
           words);
}

static void print_input(SketchPrinter *self, const SketchNode *node, char **words)
{
    bool truncates = sketch_container(node->type).bits != node->type.bits;
    words['S'] = type_name(self, sketch_container(node->type));
    words['O'] = sketch_say(self, "%u", node->offset);
    words['A'] = sketch_say(self, "%u", node->align);
    words['P'] = truncates ? words['3'] : words['r'];
    expand(self,
           "$1 = getelementptr i8, i8* %mine, i32 $O\n$2 = bitcast i8* $1 to $S*\n"
           "$P = load $S, $S* $2, align $A",
           words);
    if (truncates)
        expand(self, "$r = trunc $S $3 to $t", words);
}

/* Leaves the address in $5. */
static void print_address(SketchPrinter *self, const SketchNode *node, char **words)
{
    words['S'] = sketch_say(self, "%s", scratch_names[node->space]);
    words['O'] = sketch_say(self, "%u", node->offset);
    words['A'] = sketch_say(self, "%u", node->align);
    words['M'] = sketch_say(self, "%u", node->mask);
    words['N'] = sketch_say(self, "%u", sketch_scratch_size(self->sketch, node->space));
    if (node->mask) {
        expand(self, "$2 = and i32 $a, $M\n$3 = mul i32 $2, $A\n$4 = add i32 $3, $O", words);
        words['O'] = words['4'];
    }
    if (node->checked) {
        declare(self, "void @llvm.trap()");
        expand(self,
               "$9 = icmp ult i32 $O, $N\nbr i1 $9, label $r.in, label $r.out\n"
               "$R.out:\ncall void @llvm.trap()\nunreachable\n$R.in:",
               words);
    }
    expand(self, "$5 = getelementptr inbounds i8, i8* $S, i32 $O", words);
}

/* A copy of whole words is one aggregate, as a front end moves a struct; any other is a memmove. */
static void print_copy(SketchPrinter *self, const SketchNode *node, char **words)
{
    PUT(self, "%s = getelementptr inbounds i8, i8* %s, i32 %u", words['6'], words['S'],
        (unsigned)node->constant);
    words['t'] = sketch_say(self, "[%d x i32]", node->length / 4);
    if (node->length % 4 == 0) {
        expand(self,
               "$7 = bitcast i8* $6 to $t*\n$8 = bitcast i8* $5 to $t*\n"
               "$r = load $t, $t* $7, align $A\nstore $t $r, $t* $8, align $A",
               words);
        return;
    }
    declare(self, "void @llvm.memmove.p0i8.p0i8.i32(i8*, i8*, i32, i1)");
    expand(
        self,
        "call void @llvm.memmove.p0i8.p0i8.i32(i8* align $A $5, i8* align $A $6, i32 $L, i1 false)",
        words);
}

static void print_access(SketchPrinter *self, const SketchNode *node, char **words)
{
    print_address(self, node, words);
    words['L'] = sketch_say(self, "%u", node->length);
    if (sketch_kind(node) == SKETCH_COPY) {
        print_copy(self, node, words);
        return;
    }
    if (sketch_kind(node) == SKETCH_FILL) {
        declare(self, "void @llvm.memset.p0i8.i32(i8*, i8, i32, i1)");
        expand(self, "call void @llvm.memset.p0i8.i32(i8* align $A $5, i8 $b, i32 $L, i1 false)",
               words);
        return;
    }
    if (sketch_kind(node) == SKETCH_STORE)
        words['t'] = type_name(self, sketch_arg(self->sketch, node, 1)->type);
    expand(self, "$6 = bitcast i8* $5 to $t*", words);
    words['a'] = words['6'];
    expand(self,
           sketch_kind(node) == SKETCH_LOAD    ? "$r = load $t, $t* $a, align $A"
           : sketch_kind(node) == SKETCH_STORE ? "store $t $b, $t* $a, align $A"
                                               : node->operation->ir,
           words);
}

/* Each edge that a phi names leaves from a block of its own, so no block need be remembered. */
static void print_region_edge(SketchPrinter *self, const SketchNode *node, char **words)
{
    const SketchNode *nodes = self->sketch->nodes, *opening = node;
    bool opens = sketch_kind(node) == SKETCH_IF || sketch_kind(node) == SKETCH_LOOP;
    while (!opens && ((sketch_kind(opening) != SKETCH_IF && sketch_kind(opening) != SKETCH_LOOP) ||
                      nodes + sketch_region_end(self->sketch, (unsigned)(opening - nodes)) != node))
        opening--;
    const SketchNode *closing =
        nodes + sketch_region_end(self->sketch, (unsigned)(opening - nodes));
    words['o'] = name_of(self, opening);
    words['O'] = words['o'] + 1;
    words['n'] = name_of(self, closing);
    words['M'] = sketch_say(self, "%d", SKETCH_TRIP_MASK);
    if (sketch_kind(node) == SKETCH_IF)
        expand(self, "br label $o.test\n$O.test:\nbr i1 $a, label $o.then, label $o.end\n$O.then:",
               words);
    else if (sketch_kind(node) == SKETCH_END_IF)
        expand(self,
               "br label $o.last\n$O.last:\nbr label $o.end\n$O.end:\n"
               "$r = phi $t [$a, $o.last], [$b, $o.test]",
               words);
    else if (sketch_kind(node) == SKETCH_LOOP)
        expand(self,
               "$o.limit = and i32 $b, $M\nbr label $o.first\n$O.first:\nbr label $o.loop\n"
               "$O.loop:\n$r = phi $t [$a, $o.first], [$n, $o.last]\n"
               "$o.trip = phi i32 [0, $o.first], [$o.next, $o.last]",
               words);
    else
        expand(self,
               "br label $o.last\n$O.last:\n$r = bitcast $t $a to $t\n"
               "$o.next = add i32 $o.trip, 1\n$o.more = icmp ult i32 $o.trip, $o.limit\n"
               "br i1 $o.more, label $o.loop, label $o.end\n$O.end:",
               words);
}

static void print_meeting(SketchPrinter *self, const SketchNode *node, char **words)
{
    static const struct {
        const char *declares, *ir;
    } texts[] = {
        {"void @llvm.nvvm.barrier0()",
         "$1 = getelementptr $S, $S addrspace(3)* @$k.words, i32 0, i32 %tid\n"
         "store i32 $a, i32 addrspace(3)* $1\ncall void @llvm.nvvm.barrier0()\n"
         "$2 = xor i32 %tid, $N\n$3 = getelementptr $S, $S addrspace(3)* @$k.words, i32 0, i32 $2\n"
         "$r = load i32, i32 addrspace(3)* $3\ncall void @llvm.nvvm.barrier0()"},
        {"void @llvm.nvvm.barrier0()",
         "$1 = icmp eq i32 %tid, $N\nbr i1 $1, label $r.write, label $r.read\n"
         "$R.write:\nstore i32 $a, i32 addrspace(3)* @$k.word\nbr label $r.read\n"
         "$R.read:\ncall void @llvm.nvvm.barrier0()\n"
         "$r = load i32, i32 addrspace(3)* @$k.word\ncall void @llvm.nvvm.barrier0()"},
        {"i32 @llvm.nvvm.shfl.sync.bfly.i32(i32, i32, i32, i32)",
         "$r = call i32 @llvm.nvvm.shfl.sync.bfly.i32(i32 -1, i32 $a, i32 $N, i32 31)"},
        {"i32 @llvm.nvvm.vote.ballot.sync(i32, i1)",
         "$r = call i32 @llvm.nvvm.vote.ballot.sync(i32 -1, i1 $a)"},
    };
    words['S'] = sketch_say(self, "[%d x i32]", FUZZ_BLOCK_THREADS);
    words['N'] = sketch_say(self, "%u", (unsigned)node->constant);
    declare(self, texts[sketch_kind(node) - SKETCH_EXCHANGE].declares);
    expand(self, texts[sketch_kind(node) - SKETCH_EXCHANGE].ir, words);
}

/* Adds 32 bits of `value`, from bit `at`, to the word whose value so far is `sum`. */
static char *print_piece(SketchPrinter *self, const char *stem, char *value, unsigned bits,
                         unsigned at, const char *sum)
{
    char *piece = value;
    if (at) {
        piece = sketch_say(self, "%s.high", stem);
        PUT(self, "%s = lshr i%u %s, %u", piece, bits, value, at);
    }
    if (bits != 32) {
        PUT(self, "%s = %s i%u %s to i32", stem, bits < 32 ? "zext" : "trunc", bits, piece);
        piece = sketch_say(self, "%s", stem);
    }
    if (!sum)
        return piece;
    PUT(self, "%s.old = mul i32 %s, %d\n%s.sum = add i32 %s.old, %s", stem, sum,
        SKETCH_OUTPUT_FACTOR, stem, stem, piece);
    return sketch_say(self, "%s.sum", stem);
}

static void print_output(SketchPrinter *self, const SketchNode *node, char **words, char **sums)
{
    SketchType type = sketch_arg(self->sketch, node, 0)->type;
    unsigned next = node->offset;
    for (unsigned lane = 0; lane < type.lanes; lane++) {
        char *value = type.lanes > 1 ? sketch_say(self, "%s.lane%u", words['r'], lane) : words['a'];
        if (type.lanes > 1)
            PUT(self, "%s = extractelement %s %s, i32 %u", value, words['u'], words['a'], lane);
        for (unsigned at = 0; at < type.bits; at += 32, next++) {
            char **sum = &sums[next % FUZZ_OUTPUT_WORDS];
            *sum = print_piece(self, sketch_say(self, "%s.%u", words['r'], next), value, type.bits,
                               at, *sum);
        }
    }
}

static void print_node(SketchPrinter *self, const SketchNode *node, char **sums)
{
    SketchKind kind = sketch_kind(node);
    char *words[128] = {};
    fill_words(self, node,
               node->operation->arity ? sketch_arg(self->sketch, node, 0)->type : node->type,
               words);
    if (kind == SKETCH_INPUT)
        print_input(self, node, words);
    else if (kind == SKETCH_OUTPUT)
        print_output(self, node, words, sums);
    else if (sketch_is_access(node))
        print_access(self, node, words);
    else if (node->operation->rule)
        (node->call ? print_call : print_rule)(self, node, words);
    else if (kind <= SKETCH_SHUFFLE)
        print_across_lanes(self, node, words);
    else if (kind == SKETCH_COUNTER)
        PUT(self, "%s = bitcast i32 %s.trip to i32", words['r'], name_of(self, node - 1));
    else if (kind <= SKETCH_END_LOOP)
        print_region_edge(self, node, words);
    else
        print_meeting(self, node, words);
}

static void add_shared(SketchPrinter *self, const char *name, const char *type)
{
    g_string_append_printf(self->module,
                           "@%s.%s = internal addrspace(3) global %s undef, align 16\n", self->name,
                           name, type);
}

static void print_scratch(SketchPrinter *self, SketchSpace space, unsigned size)
{
    char *words[128] = {};
    words['s'] = sketch_say(self, "%s", scratch_names[space]);
    words['S'] = words['s'] + 1;
    words['k'] = sketch_say(self, "%s", self->name);
    words['n'] = sketch_say(self, "%u", size / 4);
    words['t'] = sketch_say(self, "[%u x i32]",
                            size / 4 * (space == SCRATCH_SHARED ? FUZZ_BLOCK_THREADS : 1));
    words['m'] = sketch_say(self, "%d", SKETCH_INPUT_WORDS - 1);
    words['f'] = sketch_say(self, "%d", SKETCH_SCRATCH_STEP);
    if (space == SCRATCH_SHARED)
        add_shared(self, "shared", words['t']);
    expand(self,
           space == SCRATCH_SHARED
               ? "$s.all = addrspacecast $t addrspace(3)* @$k.shared to $t*\n$s.at = mul i32 %tid, "
                 "$n\n"
                 "$s.words = getelementptr $t, $t* $s.all, i32 0, i32 $s.at"
               : "$s.all = alloca $t, align 16\n$s.words = bitcast $t* $s.all to i32*",
           words);
    expand(
        self,
        "$s = bitcast i32* $s.words to i8*\nbr label $s.first\n$S.first:\nbr label $s.fill\n"
        "$S.fill:\n$s.i = phi i32 [0, $s.first], [$s.next, $s.fill]\n"
        "$s.j = and i32 $s.i, $m\n$s.from = getelementptr i32, i32* %words, i32 $s.j\n"
        "$s.in = load i32, i32* $s.from\n$s.step = mul i32 $s.i, $f\n"
        "$s.word = add i32 $s.in, $s.step\n$s.to = getelementptr i32, i32* $s.words, i32 $s.i\n"
        "store i32 $s.word, i32* $s.to\n$s.next = add i32 $s.i, 1\n"
        "$s.more = icmp ult i32 $s.next, $n\nbr i1 $s.more, label $s.fill, label $s.done\n$S.done:",
        words);
}

static void print_start(SketchPrinter *self)
{
    PUT(self,
        "%%tid = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()\n"
        "%%block = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()\n"
        "%%first = mul i32 %%block, %d\n%%thread = add i32 %%first, %%tid\n"
        "%%at = mul i32 %%thread, %d\n%%words = getelementptr i32, i32* %%in, i32 %%at\n"
        "%%mine = bitcast i32* %%words to i8*\n%%base = mul i32 %%thread, %d",
        FUZZ_BLOCK_THREADS, SKETCH_INPUT_WORDS, FUZZ_OUTPUT_WORDS);
    for (SketchSpace space = 0; (int)space < SCRATCH_SPACES; space++) {
        unsigned size = sketch_scratch_size(self->sketch, space);
        if (size)
            print_scratch(self, space, size);
    }
    if (sketch_uses(self->sketch, SKETCH_EXCHANGE))
        add_shared(self, "words", sketch_say(self, "[%d x i32]", FUZZ_BLOCK_THREADS));
    if (sketch_uses(self->sketch, SKETCH_BROADCAST))
        add_shared(self, "word", "i32");
}

static void print_kernel(const void *program, const char *name, GString *text)
{
    g_autoptr(GString) body = g_string_new("");
    g_autoptr(GStringChunk) strings = g_string_chunk_new(4096);
    SketchPrinter self = {program, name, text, body, .strings = strings};
    char *sums[FUZZ_OUTPUT_WORDS] = {};
    g_string_append_c(text, '\n');
    print_start(&self);
    for (unsigned i = 0; i < self.sketch->count; i++) {
        if (sketch_kind(&self.sketch->nodes[i]) != SKETCH_CONSTANT)
            print_node(&self, &self.sketch->nodes[i], sums);
    }
    for (unsigned word = 0; word < FUZZ_OUTPUT_WORDS; word++) {
        if (sums[word])
            PUT(&self,
                "%%at%u = add i32 %%base, %u\n%%out%u = getelementptr i32, i32* %%out, i32 %%at%u\n"
                "store i32 %s, i32* %%out%u",
                word, word, word, word, sums[word], word);
    }
    g_string_append_printf(
        text, "define ptx_kernel void @%s(i32* %%in, i32* %%out) convergent {\n%s  ret void\n}\n",
        name, body->str);
}

static void print_preamble([[maybe_unused]] const void *context, GString *text)
{
    g_string_append(text, "target triple = \"nvptx64-nvidia-cuda\"\n"
                          "declare i32 @llvm.nvvm.read.ptx.sreg.tid.x()\n"
                          "declare i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()\n");
}

static void *generate([[maybe_unused]] const void *context, uint64_t seed, uint64_t number)
{
    return sketch_generate(LANGUAGE_IR, seed, number);
}

#define IR_GENERATOR_PARTS                                                                         \
    .language = LANGUAGE_IR, .generate = generate, .print_preamble = print_preamble,               \
    .print_kernel = print_kernel, SKETCH_GENERATOR_PARTS

const FuzzGenerator fuzz_ir_generator = {.name = "ir", IR_GENERATOR_PARTS};
const FuzzGenerator fuzz_optimised_ir_generator = {
    .name = "opt", .passes = "default<O3>", IR_GENERATOR_PARTS};
