/* Patterns, not tokens, because these also stand within macros. */
#include "toolchains/dialect.h"

#include <string.h>

/* From the keyword to the colon before the operands. */
#define ASM_WITH_OPERANDS                                                                          \
    "\\b_*asm_*\\s*(?:_*volatile_*\\s*)?\\([\\s\\\\]*+"                                            \
    "(?:\"(?:[^\"\\\\]++|\\\\.)*+\"(?:[\\s\\\\]++|//.*+)*+)++:"

/* Visual Studio formats a launch as "k << <grid, block >> > (x)". */
#define SPACED_LAUNCH "(?<!operator)<< +<([^;]*?)>> *>(?=\\s*\\()"

/* "%laneid" becomes "%%laneid". One letter could be an operand's modifier. */
static gboolean double_percents(const GMatchInfo *match, GString *result, void *)
{
    g_autoptr(GRegex) registers = g_regex_new("(?<!%)%[a-z]{2}", G_REGEX_RAW, 0, nullptr);
    g_autofree char *statement = g_match_info_fetch(match, 0);
    g_autofree char *escaped = g_regex_replace(registers, statement, -1, 0, "%\\0", 0, nullptr);
    g_string_append(result, escaped ?: statement);
    return FALSE;
}

GBytes *dialect_for_clang(GBytes *text)
{
    const char *code = g_bytes_get_data(text, nullptr);
    if (!strstr(code, "asm") && !strstr(code, "<< "))
        return nullptr;
    g_autoptr(GRegex) statements = g_regex_new(ASM_WITH_OPERANDS, G_REGEX_RAW, 0, nullptr);
    g_autoptr(GRegex) launches = g_regex_new(SPACED_LAUNCH, G_REGEX_RAW, 0, nullptr);
    g_autofree char *escaped =
        g_regex_replace_eval(statements, code, -1, 0, 0, double_percents, nullptr, nullptr);
    g_autofree char *joined =
        g_regex_replace(launches, escaped ?: code, -1, 0, "<<<\\1>>>", 0, nullptr);
    if (!joined || strcmp(joined, code) == 0)
        return nullptr;
    size_t size = strlen(joined);
    return g_bytes_new_take(g_steal_pointer(&joined), size);
}
