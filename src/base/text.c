#include "base/text.h"

#include <stdbool.h>
#include <stdint.h>

enum {
    WORD_MAX = 64 /* longer words get no suggestion */
};

GString *text_repair(const char *data, size_t size)
{
    GString *text = g_string_sized_new(size);
    for (const char *end = data + size; data < end;) {
        const char *stop = NULL;
        g_utf8_validate_len(data, (size_t)(end - data), &stop);
        g_string_append_len(text, data, stop - data);
        if (stop == end)
            break;
        g_string_append_unichar(text, *stop ? 0xFFFD : 0);
        data = stop + 1;
    }
    return text;
}

static bool reorders_text(gunichar character)
{
    return (character >= 0x202A && character <= 0x202E) ||
           (character >= 0x2066 && character <= 0x2069);
}

char *text_escape(const char *text, const char *keep)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    GString *escaped = g_string_new(NULL);
    for (const char *next = valid; *next; next = g_utf8_next_char(next)) {
        gunichar character = g_utf8_get_char(next);
        if (reorders_text(character))
            g_string_append_printf(escaped, "\\u%04x", character);
        else if (g_unichar_iscntrl(character) && !strchr(keep, *next))
            g_string_append_printf(escaped, "\\x%02x", character);
        else
            g_string_append_unichar(escaped, character);
    }
    return g_string_free(escaped, false);
}

/* Insertions, deletions, replacements and swaps of neighbours, ignoring case. */
static size_t edit_distance(const char *a, const char *b)
{
    size_t rows = strlen(a);
    size_t columns = strlen(b);
    if (rows > WORD_MAX || columns > WORD_MAX)
        return SIZE_MAX;
    size_t cost[WORD_MAX + 1][WORD_MAX + 1] = {{0}};
    for (size_t i = 0; i <= rows; i++) {
        for (size_t j = 0; j <= columns; j++) {
            if (i == 0 || j == 0) {
                cost[i][j] = i + j;
                continue;
            }
            bool differ = g_ascii_tolower(a[i - 1]) != g_ascii_tolower(b[j - 1]);
            size_t best = MIN(cost[i - 1][j], cost[i][j - 1]) + 1;
            best = MIN(best, cost[i - 1][j - 1] + differ);
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                best = MIN(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = best;
        }
    }
    return cost[rows][columns];
}

char *text_suggestion(const char *word, const char *const *names)
{
    const char *closest = NULL;
    size_t best = strlen(word) / 3 + 2;
    for (; *names; names++) {
        bool abbreviates = strlen(word) >= 3 && g_str_has_prefix(*names, word);
        size_t distance = abbreviates ? 1 : edit_distance(word, *names);
        if (distance < best && distance < strlen(*names)) {
            best = distance;
            closest = *names;
        }
    }
    return closest ? g_strdup_printf("; did you mean \"%s\"?", closest) : g_strdup("");
}

void text_replace(char **member, const char *text)
{
    if (text && *text) {
        g_free(*member);
        *member = g_strdup(text);
    }
}

int text_compare(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

void environment_add(char ***environment, char *const *additions)
{
    for (; additions && *additions; additions++) {
        const char *equals = strchr(*additions, '=');
        g_autofree char *name =
            equals ? g_strndup(*additions, (size_t)(equals - *additions)) : NULL;
        if (name)
            *environment = g_environ_setenv(*environment, name, equals + 1, true);
    }
}
