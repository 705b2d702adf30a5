/* What a run prints: its first mebibyte, in the order of launches and blocks. */
#include "reference/emulator/machine.h"

typedef struct {
    uint64_t launch;
    uint64_t block;
    GString *text;
} Page;

struct Printout {
    GArray *pages;
    size_t size_bytes;
};

static void page_clear(void *page)
{
    g_string_free(((Page *)page)->text, TRUE);
}

static int page_compare(const void *first, const void *second)
{
    const Page *a = first, *b = second;
    if (a->launch != b->launch)
        return a->launch < b->launch ? -1 : 1;
    return (a->block > b->block) - (a->block < b->block);
}

Printout *printout_new(void)
{
    Printout *printout = g_new0(Printout, 1);
    printout->pages = g_array_new(false, false, sizeof(Page));
    g_array_set_clear_func(printout->pages, page_clear);
    return printout;
}

static void trim(Printout *printout)
{
    g_array_sort(printout->pages, page_compare);
    guint kept = 0;
    for (printout->size_bytes = 0;
         kept < printout->pages->len && printout->size_bytes < PRINTOUT_LIMIT_BYTES; kept++)
        printout->size_bytes += g_array_index(printout->pages, Page, kept).text->len + 1;
    g_array_set_size(printout->pages, kept);
}

void printout_add(Printout *printout, uint64_t launch, uint64_t block, GString *text)
{
    g_array_append_val(printout->pages, ((Page){launch, block, text}));
    printout->size_bytes += text->len + 1;
    if (printout->size_bytes > (size_t)4 * PRINTOUT_LIMIT_BYTES)
        trim(printout);
}

char *printout_end(Printout *printout)
{
    trim(printout);
    GString *all = g_string_new(nullptr);
    for (guint i = 0; i < printout->pages->len; i++)
        g_string_append(all, g_array_index(printout->pages, Page, i).text->str);
    g_array_unref(printout->pages);
    g_free(printout);
    return g_string_free(all, all->len == 0);
}
