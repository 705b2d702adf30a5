/* Writing for a terminal. */
#include "reports/pen.h"

#include <string.h>

#include "reports/describe.h"
#include "support/files.h"

enum {
    DEFAULT_WIDTH = 100,
    FIELD_INDENT = 2,
    FIELD_LABEL_WIDTH = 10,
    COLUMN_GAP = 2,
};

static const char *const ink_codes[] = {
    [INK_BOLD] = "1",     [INK_FAINT] = "2",    [INK_GOOD] = "32",    [INK_BAD] = "1;31",
    [INK_WARNING] = "33", [INK_COMMAND] = "36", [INK_REMOVED] = "31", [INK_ADDED] = "32",
};

Pen pen_start(const TextOptions *options)
{
    Pen pen = {g_string_new(""), *options};
    pen.options.width = options->width ? MAX(options->width, 40) : DEFAULT_WIDTH;
    return pen;
}

char *pen_finish(Pen *pen)
{
    return g_string_free(g_steal_pointer(&pen->text), FALSE);
}

static char *G_GNUC_PRINTF(1, 0) format_printable(const char *format, va_list args)
{
    if (strcmp(format, "%s") == 0)
        return describe_printable(va_arg(args, const char *));
    g_autofree char *raw = g_strdup_vprintf(format, args);
    return describe_printable(raw);
}

static void write_printable(Pen *pen, Ink ink, const char *text)
{
    if (pen->options.colour && ink != INK_PLAIN && *text)
        g_string_append_printf(pen->text, "\033[%sm%s\033[0m", ink_codes[ink], text);
    else
        g_string_append(pen->text, text);
}

static void write_spaces(Pen *pen, unsigned count)
{
    g_string_set_size(pen->text, pen->text->len + count);
    memset(pen->text->str + pen->text->len - count, ' ', count);
}

void pen_write(Pen *pen, Ink ink, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *text = format_printable(format, args);
    va_end(args);
    write_printable(pen, ink, text);
}

/* How much of `text` goes on a line with `room` bytes: up to a newline, or whole words. */
static size_t line_length(const char *text, size_t room)
{
    size_t length = strcspn(text, " \n");
    while (text[length] == ' ') {
        size_t longer = length + 1 + strcspn(text + length + 1, " \n");
        if (longer > room)
            break;
        length = longer;
    }
    return length;
}

/* The cursor is at `indent` already. */
static void write_wrapped(Pen *pen, unsigned indent, Ink ink, const char *text)
{
    size_t room = ink == INK_COMMAND ? SIZE_MAX : pen->options.width - indent;
    for (;;) {
        size_t length = line_length(text, room);
        pen_write(pen, ink, "%.*s", (int)length, text);
        g_string_append_c(pen->text, '\n');
        text += length + (text[length] != '\0');
        if (!*text)
            return;
        write_spaces(pen, indent);
    }
}

void pen_paragraph(Pen *pen, unsigned indent, Ink ink, const char *text)
{
    if (!text || !*text)
        return;
    write_spaces(pen, indent);
    write_wrapped(pen, indent, ink, text);
}

void pen_field(Pen *pen, const char *label, Ink ink, const char *text)
{
    if (!text || !*text)
        return;
    g_autofree char *heading = g_strconcat(label, *label ? ":" : "", nullptr);
    pen_write(pen, INK_FAINT, "%*s%-*s", FIELD_INDENT, "", FIELD_LABEL_WIDTH, heading);
    write_wrapped(pen, FIELD_INDENT + FIELD_LABEL_WIDTH, ink, text);
}

void pen_command(Pen *pen, const char *label, const char *format, ...)
{
    g_autoptr(GString) command = g_string_new("diffkern ");
    va_list args;
    va_start(args, format);
    g_string_append_vprintf(command, format, args);
    va_end(args);
    if (pen->options.db) {
        g_autofree char *word = files_shell_word(pen->options.db);
        g_string_append_printf(command, " --db %s", word);
    }
    pen_field(pen, label, INK_COMMAND, command->str);
}

void pen_gap(Pen *pen)
{
    const GString *text = pen->text;
    if (text->len >= 2 && strcmp(text->str + text->len - 2, "\n\n") != 0)
        g_string_append_c(pen->text, '\n');
}

Ink pen_verdict_ink(Verdict verdict)
{
    if (verdict == VERDICT_PASS)
        return INK_GOOD;
    if (verdict == VERDICT_UNSUPPORTED)
        return INK_FAINT;
    return verdict_is_failure(verdict) ? INK_BAD : INK_WARNING;
}

Ink pen_state_ink(FindingState state)
{
    static const Ink inks[FINDING_STATE_COUNT] = {
        [FINDING_NEW] = INK_BAD,
        [FINDING_BACK] = INK_BAD,
        [FINDING_KNOWN] = INK_WARNING,
        [FINDING_FIXED] = INK_GOOD,
    };
    return inks[state];
}

typedef struct {
    const char *text;
    unsigned width;
    Ink ink;
} Place;

struct Table {
    unsigned columns;
    unsigned *widths;
    GArray *places; /* Place */
    GStringChunk *texts;
};

Table *table_new(unsigned columns)
{
    Table *table = g_new(Table, 1);
    *table = (Table){columns, g_new0(unsigned, columns), g_array_new(FALSE, FALSE, sizeof(Place)),
                     g_string_chunk_new(4096)};
    return table;
}

void table_free(Table *table)
{
    g_string_chunk_free(table->texts);
    g_array_unref(table->places);
    g_free(table->widths);
    g_free(table);
}

void table_add(Table *table, Ink ink, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *text = format_printable(format, args);
    va_end(args);
    Place place = {"", 0, ink};
    if (*text) {
        place.text = g_string_chunk_insert(table->texts, g_strdelimit(text, "\n\t", ' '));
        place.width = (unsigned)g_utf8_strlen(text, -1);
    }
    unsigned *width = &table->widths[table->places->len % table->columns];
    *width = MAX(*width, place.width);
    g_array_append_val(table->places, place);
}

/* An empty column takes no room. */
static unsigned column_span(const Table *table, unsigned column)
{
    return table->widths[column] ? table->widths[column] + COLUMN_GAP : 0;
}

static void write_band(const Table *table, Pen *pen, unsigned indent, unsigned repeated,
                       unsigned first, unsigned end)
{
    for (guint row = 0; row < table->places->len; row += table->columns) {
        unsigned owed = indent;
        bool is_blank = true;
        for (unsigned column = 0; column < end; column++) {
            const Place *place = &g_array_index(table->places, Place, row + column);
            if (column >= repeated && column < first)
                continue;
            if (*place->text) {
                write_spaces(pen, owed);
                write_printable(pen, place->ink, place->text);
                owed = 0;
                is_blank = false;
            }
            owed += column_span(table, column) - place->width;
        }
        if (!is_blank)
            g_string_append_c(pen->text, '\n');
    }
}

void table_write(const Table *table, Pen *pen, unsigned indent, unsigned repeated)
{
    unsigned fixed = indent;
    for (unsigned column = 0; column < repeated; column++)
        fixed += column_span(table, column);
    /* Labels that fill the terminal would leave one column for each band. */
    unsigned room = repeated ? MAX(pen->options.width + COLUMN_GAP, fixed + 40) : G_MAXUINT;
    for (unsigned first = repeated, end; first < table->columns; first = end) {
        unsigned used = fixed + column_span(table, first);
        for (end = first + 1; end < table->columns; end++) {
            used += column_span(table, end);
            if (used > room)
                break;
        }
        if (first > repeated)
            pen_gap(pen);
        write_band(table, pen, indent, repeated, first, end);
    }
}
