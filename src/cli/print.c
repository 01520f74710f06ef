#include "cli/print.h"

#include <stdio.h>

#include "base/text.h"
#include "base/units.h"

enum {
    COLUMNS_MAX = 16,
    GUTTER = 2,
};

G_GNUC_PRINTF(2, 0)
static char *format_escaped(const char *keep, const char *format, va_list arguments)
{
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    return text_escape(text, keep);
}

void print_line(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = format_escaped("", format, arguments);
    va_end(arguments);
    puts(text);
}

void print_notice(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = format_escaped("\n\t", format, arguments);
    va_end(arguments);
    fflush(stdout);
    fprintf(stderr, "hutch: %s\n", g_strchomp(text));
}

void print_json(const json_t *value)
{
    json_dumpf(value, stdout,
               JSON_INDENT(2) | JSON_ENCODE_ANY | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15));
    putchar('\n');
}

static char *describe(const json_t *value)
{
    if (json_is_string(value))
        return g_strdup(json_string_value(value));
    if (json_is_number(value))
        return g_strdup_printf("%.15g", json_number_value(value));
    if (json_is_boolean(value))
        return g_strdup(json_is_true(value) ? "yes" : "no");
    if (json_array_size(value) == 0)
        return NULL;
    GString *list = g_string_new(NULL);
    for (size_t i = 0; i < json_array_size(value); i++) {
        g_autofree char *item = describe(json_array_get(value, i));
        g_string_append_printf(list, "%s%s", i > 0 ? ", " : "", item ?: "");
    }
    return g_string_free(list, false);
}

char *cell_text(const json_t *row, const char *key)
{
    return describe(json_object_get(row, key));
}

char *cell_size(const json_t *row, const char *key)
{
    const json_t *bytes = json_object_get(row, key);
    return json_is_number(bytes) ? format_size((uint64_t)json_number_value(bytes)) : NULL;
}

char *cell_time(const json_t *row, const char *key)
{
    g_autoptr(GDateTime) time = g_date_time_new_from_iso8601(json_get_string(row, key) ?: "", NULL);
    if (!time)
        return NULL;
    int64_t ahead = g_date_time_to_unix(time) - g_get_real_time() / G_USEC_PER_SEC;
    g_autofree char *span = format_duration(ABS(ahead) * 1000);
    return ahead > 0 ? g_strconcat("in ", span, NULL) : g_strconcat(span, " ago", NULL);
}

static size_t character_width(const char *text)
{
    gunichar character = g_utf8_get_char(text);
    return g_unichar_iszerowidth(character) ? 0 : g_unichar_iswide(character) ? 2 : 1;
}

size_t text_width(const char *text)
{
    size_t width = 0;
    for (; *text; text = g_utf8_next_char(text))
        width += character_width(text);
    return width;
}

void text_cut(char *text, size_t limit)
{
    for (size_t width = 0; *text && (width += character_width(text)) <= limit;)
        text = g_utf8_next_char(text);
    *text = '\0';
}

void print_table(const Column *columns, const json_t *rows)
{
    size_t widths[COLUMNS_MAX] = {0};
    size_t count = 0;
    g_autoptr(GPtrArray) cells = g_ptr_array_new_with_free_func(g_free);
    for (; columns[count].title; count++)
        g_ptr_array_add(cells, g_strdup(columns[count].title));
    g_assert(count > 0 && count <= COLUMNS_MAX);
    for (size_t i = 0; i < json_array_size(rows); i++) {
        for (const Column *column = columns; column->title; column++) {
            g_autofree char *text = column->cell(json_array_get(rows, i), column->key);
            g_ptr_array_add(cells, text_escape(text && *text ? text : "-", ""));
        }
    }
    for (size_t i = 0; i < cells->len; i++)
        widths[i % count] = MAX(widths[i % count], text_width(cells->pdata[i]));
    for (size_t i = 0; i < cells->len; i++) {
        const char *text = cells->pdata[i];
        if ((i + 1) % count == 0)
            puts(text);
        else
            printf("%s%*s", text, (int)(widths[i % count] - text_width(text) + GUTTER), "");
    }
}

void print_record(const Column *columns, const json_t *row)
{
    size_t width = 0;
    for (const Column *column = columns; column->title; column++)
        width = MAX(width, strlen(column->title));
    for (const Column *column = columns; column->title; column++) {
        g_autofree char *text = column->cell(row, column->key);
        if (text && *text)
            print_line("%-*s%s", (int)width + GUTTER, column->title, text);
    }
}
