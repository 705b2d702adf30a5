/* What the outlines of both languages share. */
#include "harness/reduce/outline.h"

#include <string.h>

Outline *outline_new(Language language, const char *text)
{
    Outline *outline = g_new(Outline, 1);
    *outline = (Outline){
        .language = language,
        .tokens = g_array_new(FALSE, FALSE, sizeof(Token)),
        .items = g_array_new(FALSE, FALSE, sizeof(Item)),
        .structures = g_array_new(FALSE, FALSE, sizeof(Splice)),
        .expressions = g_array_new(FALSE, FALSE, sizeof(Splice)),
        .words = g_ptr_array_new_with_free_func(g_free),
        .word_numbers = g_hash_table_new(g_str_hash, g_str_equal),
    };
    g_ptr_array_add(outline->words, g_strdup(""));
    (language == LANGUAGE_IR ? outline_read_ir : outline_read_cuda)(outline, text);
    return outline;
}

void outline_free(Outline *outline)
{
    g_array_unref(outline->tokens);
    g_array_unref(outline->items);
    g_array_unref(outline->structures);
    g_array_unref(outline->expressions);
    g_hash_table_unref(outline->word_numbers);
    g_ptr_array_unref(outline->words);
    g_free(outline);
}

guint outline_word(Outline *outline, const char *text, size_t length)
{
    g_autofree char *word = g_strndup(text, length);
    guint number = GPOINTER_TO_UINT(g_hash_table_lookup(outline->word_numbers, word));
    if (number)
        return number;
    g_hash_table_insert(outline->word_numbers, word, GUINT_TO_POINTER(outline->words->len));
    g_ptr_array_add(outline->words, g_steal_pointer(&word));
    return outline->words->len - 1;
}

const char *outline_text(const Outline *outline, guint index)
{
    return outline->words
        ->pdata[index < outline->tokens->len ? outline_token(outline, index)->word : NO_WORD];
}

bool outline_is(const Outline *outline, guint index, const char *words)
{
    const char *text = outline_text(outline, index);
    size_t length = strlen(text);
    for (const char *at = words; length && (at = strstr(at, text)); at++) {
        if ((at == words || at[-1] == ' ') && (!at[length] || at[length] == ' '))
            return true;
    }
    return false;
}

bool outline_is_name(const Outline *outline, guint index)
{
    char first = *outline_text(outline, index);
    return g_ascii_isalpha(first) || first == '_';
}

char *outline_print(const Outline *outline, const guint *draft)
{
    return (outline->language == LANGUAGE_IR ? outline_print_ir : outline_print_cuda)(outline,
                                                                                      draft);
}
