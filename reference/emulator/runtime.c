/* The functions that the driver supplies to every module: vprintf and __assertfail. */
#include <string.h>

#include "reference/emulator/stack.h"

enum {
    STRING_LIMIT_BYTES = 1 << 16,
    WIDTH_LIMIT = 4096,
};

/* One thread's reading of memory. After a fault, everything reads as zero. */
typedef struct {
    Exec *x;
    uint32_t lane;
    uint64_t next_argument;
    uint32_t argument_count;
} Reader;

static uint64_t known(const Reader *reader, Datum datum)
{
    return exec_use(reader->x, datum, reader->lane, RACE_USE_OUTPUT, "something to print")
               ? datum.bits
               : 0;
}

static uint64_t read_bits(const Reader *reader, uint64_t address, unsigned size_bytes)
{
    uint64_t addresses[WARP_LANES] = {};
    Datum data[WARP_LANES];
    addresses[reader->lane] = address;
    if (reader->x->stopped ||
        !memory_load(reader->x, 1u << reader->lane, addresses, size_bytes, data))
        return 0;
    return known(reader, data[reader->lane]);
}

static char *read_string(const Reader *reader, uint64_t address, size_t limit_bytes)
{
    GString *text = g_string_new(address ? nullptr : "(null)");
    for (char c; address && text->len < limit_bytes && (c = (char)read_bits(reader, address++, 1));)
        g_string_append_c(text, c);
    return g_string_free(text, FALSE);
}

static uint64_t next_argument(Reader *reader, unsigned size_bytes)
{
    uint64_t address = (reader->next_argument + size_bytes - 1) / size_bytes * size_bytes;
    reader->next_argument = address + size_bytes;
    reader->argument_count++;
    return read_bits(reader, address, size_bytes);
}

static int read_number(Reader *reader, const char **next)
{
    int64_t number;
    if (**next == '*') {
        ++*next;
        number = (int32_t)next_argument(reader, 4);
    } else {
        size_t digits = strspn(*next, "0123456789");
        number = digits ? g_ascii_strtoll(*next, nullptr, 10) : 0;
        *next += digits;
    }
    return (int)CLAMP(number, -WIDTH_LIMIT, WIDTH_LIMIT);
}

/* The host's format is put together from checked parts, and never is the kernel's own text. */
#pragma GCC diagnostic ignored "-Wformat-nonliteral"

/* Prints the conversion that follows a '%', and returns what comes after it. */
static const char *convert(Reader *reader, const char *next, GString *text)
{
    g_autofree char *flags = g_strndup(next, strspn(next, "#0- +"));
    next += strlen(flags);
    int width = read_number(reader, &next), precision = -1;
    if (*next == '.') {
        next++;
        precision = read_number(reader, &next);
    }
    size_t length = strspn(next, "hlLzjt");
    unsigned bits = length == 0 ? 32 : *next != 'h' ? 64 : length == 1 ? 16 : 8;
    next += length;
    char kind = *next;
    if (!kind)
        return next;
    bool is_integer = strchr("diouxX", kind);
    g_autofree char *format = g_strdup_printf("%%%s*.*%s%c", flags, is_integer ? "ll" : "", kind);
    if (is_integer) {
        uint64_t value = next_argument(reader, MAX(bits, 32) / 8) & low_bits(bits);
        if (strchr("di", kind) && value >> (bits - 1))
            value |= ~low_bits(bits);
        g_string_append_printf(text, format, width, precision, (unsigned long long)value);
    } else if (strchr("aAeEfFgG", kind)) {
        g_string_append_printf(text, format, width, precision,
                               value_to_double(VALUE_F64, next_argument(reader, 8)));
    } else if (kind == 's') {
        g_autofree char *string =
            read_string(reader, next_argument(reader, 8),
                        precision < 0 ? STRING_LIMIT_BYTES : (size_t)precision);
        g_string_append_printf(text, format, width, precision, string);
    } else if (kind == 'c') {
        g_string_append_printf(text, "%*c", strchr(flags, '-') ? -width : width,
                               (char)next_argument(reader, 4));
    } else if (kind == 'p') {
        g_string_append_printf(text, "0x%llx", (unsigned long long)next_argument(reader, 8));
    } else {
        g_string_append_c(text, kind);
    }
    return next + 1;
}

static uint64_t parameter(const Reader *reader, const ObservedCall *call, unsigned index)
{
    StackSpan span = call->arguments[index];
    unsigned size_bytes = span.size_bytes >= 8 && span.offset % 8 == 0 ? 8 : 4;
    return span.size_bytes
               ? known(reader, stack_get(reader->x, reader->lane, span.offset, size_bytes))
               : 0;
}

static void print(Reader *reader, const ObservedCall *call)
{
    Block *block = reader->x->block;
    g_autofree char *format = read_string(reader, parameter(reader, call, 0), STRING_LIMIT_BYTES);
    g_autoptr(GString) text = g_string_new(nullptr);
    reader->next_argument = parameter(reader, call, 1);
    for (const char *next = format; *next && text->len < PRINTOUT_LIMIT_BYTES;) {
        if (*next == '%')
            next = convert(reader, next + 1, text);
        else
            g_string_append_c(text, *next++);
    }
    block->steps += text->len;
    if (!block->printed)
        block->printed = g_string_new(nullptr);
    if (block->printed->len < PRINTOUT_LIMIT_BYTES) {
        g_autofree char *valid = g_utf8_make_valid(text->str, -1);
        g_string_append(block->printed, valid);
    }
    if (call->result.size_bytes >= 4)
        stack_poke(reader->x, reader->lane, call->result.offset, 4, reader->argument_count);
}

static void fail_assertion(const Reader *reader, const ObservedCall *call)
{
    g_autofree char *condition = read_string(reader, parameter(reader, call, 0), 200);
    g_autofree char *valid = g_utf8_make_valid(condition, -1);
    exec_fault(reader->x, reader->lane, "the assertion '%s' on line %u fails", valid,
               (uint32_t)parameter(reader, call, 2));
}

bool runtime_call(Exec *x, const ObservedCall *call)
{
    if (strcmp(call->name, "__assertfail") == 0 && call->argument_count >= 3) {
        fail_assertion(&(Reader){.x = x, .lane = first_lane(x->mask)}, call);
        return true;
    }
    if (strcmp(call->name, "vprintf") != 0 || call->argument_count != 2)
        return false;
    FOR_LANES (lane, x->mask)
        print(&(Reader){.x = x, .lane = lane}, call);
    return true;
}
