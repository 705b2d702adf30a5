/* Short-lived strings for the printers. */
#include "harness/fuzz/sketch_printer.h"

char *sketch_say(SketchPrinter *printer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return g_string_chunk_insert(printer->strings, text);
}

char *sketch_expand(SketchPrinter *printer, const char *template, char *const words[128])
{
    g_autoptr(GString) text = g_string_new("");
    for (const char *at = template; *at; at++) {
        if (*at == '$')
            g_string_append(text, words[*++at & 127]);
        else
            g_string_append_c(text, *at);
    }
    return g_string_chunk_insert(printer->strings, text->str);
}
