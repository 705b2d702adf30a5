/* Checks for poison, added to IR as text. Each is a call, so no block is split. */
#include "toolchains/ir_checks.h"

#include <stdlib.h>
#include <string.h>

#define OPERATION_PATTERN                                                                          \
    "^\\s*(%\\S+) = (add|sub|mul|shl|lshr|ashr|udiv|sdiv|or|zext)((?: [a-z]+)*) i(\\d+) "          \
    "([^\\s,]+)(?:, ([^\\s,]+)| to i\\d+)\\s*(?:[,;].*)?$"

typedef struct {
    GString *out;
    unsigned next; /* the number in the next name */
    char **part;   /* as the pattern captures them */
    int bits;
} Checker;

enum {
    RESULT = 1,
    OPCODE,
    FLAGS,
    BITS,
    LEFT,
    RIGHT,
};

/* Appends "%dk.N = ..." and returns N. */
G_GNUC_PRINTF(2, 3) static unsigned define(Checker *checker, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_string_append_printf(checker->out, "  %%dk.%u = ", checker->next);
    g_string_append_vprintf(checker->out, format, arguments);
    g_string_append_c(checker->out, '\n');
    va_end(arguments);
    return checker->next++;
}

static void require(Checker *checker, unsigned condition)
{
    g_string_append_printf(checker->out, "  call void @dk.require(i1 %%dk.%u)\n", condition);
}

static void check_no_wrap(Checker *checker, const char *extend)
{
    int wide = 2 * checker->bits;
    unsigned values[3];
    for (int i = 0; i < 3; i++)
        values[i] = define(checker, "%s i%d %s to i%d", extend, checker->bits,
                           checker->part[(int[]){LEFT, RIGHT, RESULT}[i]], wide);
    unsigned exact = define(checker, "%s i%d %%dk.%u, %%dk.%u", checker->part[OPCODE], wide,
                            values[0], values[1]);
    require(checker, define(checker, "icmp eq i%d %%dk.%u, %%dk.%u", wide, exact, values[2]));
}

static void check_operation(Checker *checker)
{
    char **part = checker->part;
    int bits = checker->bits;
    bool shifts = strstr(part[OPCODE], "sh");
    if (shifts)
        require(checker, define(checker, "icmp ult i%d %s, %d", bits, part[RIGHT], bits));
    if (strstr(part[FLAGS], "nsw"))
        check_no_wrap(checker, "sext");
    if (strstr(part[FLAGS], "nuw"))
        check_no_wrap(checker, "zext");
    if (strstr(part[FLAGS], "nneg"))
        require(checker, define(checker, "icmp sge i%d %s, 0", bits, part[LEFT]));
    if (strstr(part[FLAGS], "exact")) {
        unsigned back = define(checker, "%s i%d %s, %s", shifts ? "shl" : "mul", bits, part[RESULT],
                               part[RIGHT]);
        require(checker, define(checker, "icmp eq i%d %%dk.%u, %s", bits, back, part[LEFT]));
    }
    if (strstr(part[FLAGS], "disjoint")) {
        unsigned common = define(checker, "and i%d %s, %s", bits, part[LEFT], part[RIGHT]);
        require(checker, define(checker, "icmp eq i%d %%dk.%u, 0", bits, common));
    }
}

GBytes *ir_with_checks(GBytes *ir)
{
    const char *text = g_bytes_get_data(ir, nullptr) ?: "";
    g_autoptr(GRegex) operation = g_regex_new(OPERATION_PATTERN, G_REGEX_RAW, 0, nullptr);
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    Checker checker = {.out = g_string_new("")};
    for (char **line = lines; *line; line++) {
        g_string_append_printf(checker.out, "%s\n", *line);
        g_autoptr(GMatchInfo) match = nullptr;
        if (!g_regex_match(operation, *line, 0, &match))
            continue;
        g_auto(GStrv) parts = checker.part = g_match_info_fetch_all(match);
        checker.bits = (int)strtol(parts[BITS], nullptr, 10);
        if (checker.bits <= 64)
            check_operation(&checker);
    }
    g_string_append(checker.out, "define internal void @dk.require(i1 %holds) noinline {\n"
                                 "  br i1 %holds, label %done, label %broken\n"
                                 "broken:\n"
                                 "  call void asm sideeffect \"trap;\", \"\"()\n"
                                 "  br label %done\n"
                                 "done:\n"
                                 "  ret void\n"
                                 "}\n");
    return g_string_free_to_bytes(checker.out);
}

unsigned ir_count_undefined(GBytes *ir)
{
    const char *text = g_bytes_get_data(ir, nullptr) ?: "";
    unsigned count = 0;
    for (const char *at = text; (at = strchr(at, ' ')); at++)
        count += strncmp(at, " undef", 6) == 0 || strncmp(at, " poison", 7) == 0;
    return count;
}
