#include "tool/page.h"

#include <inttypes.h>

enum {
    KEPT_MAX = 2 * PAGE_ROOM + 16 /* more than a page, even of nothing but CRLF */
};

/* A place in what is kept. */
typedef struct {
    size_t taken, shown; /* bytes before it, as they were and as they are shown */
    int64_t line, column;
} Place;

typedef enum {
    STOP_END,
    STOP_FULL,
    STOP_NOT_TEXT,
} Stop;

void page_clear(Page *page)
{
    buffer_clear(&page->kept);
}

/* Returns where the window starts, or `end`. */
static const char *skip(Page *page, const char *text, const char *end)
{
    while (page->lines < page->window.offset) {
        const char *line_end = memchr(text, '\n', (size_t)(end - text));
        if (!line_end) {
            page->bytes += end - text;
            return end;
        }
        text = line_end + 1;
        page->lines++;
        page->bytes = 0;
    }
    int64_t wanted = CLAMP(page->window.column - page->bytes, 0, end - text);
    const char *start = memchr(text, '\n', (size_t)wanted) ?: text + wanted;
    page->bytes += start - text;
    return start;
}

bool page_add(Page *page, const char *text, size_t size)
{
    const char *end = text + size;
    const char *start = page->kept.length ? text : skip(page, text, end);
    buffer_put(&page->kept, start, MIN((size_t)(end - start), KEPT_MAX - page->kept.length));
    return page->kept.length < KEPT_MAX;
}

/* Appends the character at `place`, and moves past it. */
static bool take_character(const Page *page, Place *place, GString *text)
{
    const char *at = (const char *)page->kept.data + place->taken;
    size_t left = page->kept.length - place->taken;
    gunichar character = *at ? g_utf8_get_char_validated(at, (gssize)left) : 0;
    bool is_valid = g_unichar_validate(character);
    if ((!is_valid || !character) && !page->repairs)
        return false;
    bool is_crlf = left > 1 && at[0] == '\r' && at[1] == '\n';
    size_t size = is_crlf ? 2 : is_valid ? (size_t)g_utf8_skip[(uint8_t)*at] : 1;
    g_string_append_unichar(text, is_crlf ? '\n' : is_valid ? character : 0xFFFD);
    bool ends_line = is_crlf || character == '\n';
    *place = (Place){place->taken + size, text->len, place->line + ends_line,
                     ends_line ? 0 : place->column + (int64_t)size};
    return true;
}

/* A column that the caller chose may lie inside a character. */
static Place first_place(const Page *page)
{
    Place place = {.line = page->lines, .column = page->bytes};
    while (place.column && place.taken < MIN(page->kept.length, 3) &&
           (page->kept.data[place.taken] & 0xc0) == 0x80) {
        place.taken++;
        place.column++;
    }
    return place;
}

/* `end` becomes the end of the page: between two lines, unless the first alone is too long. */
static Stop fill(const Page *page, GString *text, Place *end)
{
    Place place = *end = first_place(page);
    while (place.taken < page->kept.length) {
        if (page->window.limit && place.line - page->lines == page->window.limit)
            return STOP_FULL;
        if (text->len >= PAGE_ROOM) {
            *end = end->shown ? *end : place;
            return STOP_FULL;
        }
        if (!take_character(page, &place, text))
            return STOP_NOT_TEXT;
        if (!place.column)
            *end = place;
    }
    *end = place;
    return STOP_END;
}

static bool fail_not_text(const Page *page, Place line, GError **error)
{
    if (memchr(page->kept.data + line.taken, 0, page->kept.length - line.taken))
        return fail(error, ERROR_INVALID,
                    "it is not valid text: from line %" PRId64 " on it has NUL bytes, so it is "
                    "binary, or UTF-16 with no byte order mark",
                    line.line + 1);
    return fail(error, ERROR_INVALID,
                "it is not valid text: line %" PRId64 " is not UTF-8. It may be in a legacy "
                "encoding, such as Windows-1252 or GBK; convert it with iconv, or have it saved as "
                "UTF-8. offset=%" PRId64 " skips that line",
                line.line + 1, line.line + 1);
}

static void tell_how_to_go_on(const Page *page, Place end, Call *call)
{
    call_set(
        call, "next",
        json_pack("{s:I, s:I}", "offset", (json_int_t)end.line, "column", (json_int_t)end.column));
    if (end.column)
        call_say(call,
                 "[Line %" PRId64 " is cut here. To go on, use offset=%" PRId64
                 " and column=%" PRId64 ".]",
                 end.line + 1, end.line, end.column);
    else
        call_say(call,
                 "[Lines %" PRId64 " to %" PRId64 " are shown. To go on, use offset=%" PRId64 ".]",
                 page->lines + 1, end.line, end.line);
}

bool page_show(const Page *page, Call *call, GError **error)
{
    g_autoptr(GString) text = g_string_new(NULL);
    Place end;
    Stop stop = fill(page, text, &end);
    if (end.shown)
        call_add_text(call, text->str, end.shown);
    if (stop == STOP_NOT_TEXT)
        return fail_not_text(page, end, error);
    int64_t lines = end.line + (end.column > 0);
    if (stop == STOP_FULL)
        tell_how_to_go_on(page, end, call);
    else
        call_set(call, "lines", json_integer(lines));
    if (!lines)
        call_say(call, "[The file is empty.]");
    else if (!end.shown)
        call_say(call, "[That is past the end: the last line is at offset=%" PRId64 ".]",
                 lines - 1);
    return true;
}
