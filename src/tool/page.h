/* One page of a text of any length, in bounded memory. */
#pragma once

#include "tool/tool.h"

enum {
    PAGE_ROOM = RESULT_TEXT_MAX - 1024 /* the rest is for notes */
};

/* The part that a caller asks for. */
typedef struct {
    int64_t offset; /* lines to skip */
    int64_t column; /* bytes of the next line to skip, in UTF-8 */
    int64_t limit;  /* lines to show; 0 for all that fit */
} Window;

typedef struct {
    Window window;
    bool repairs; /* shows NULs, and U+FFFD for bytes that are not UTF-8, rather than failing */

    int64_t lines, bytes; /* skipped so far: whole lines, and then of the line after those */
    Buffer kept;
} Page;

void page_clear(Page *page);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Page, page_clear)

/* Takes the next piece of the text, which need not end between characters. False once it has all
 * that it needs. */
bool page_add(Page *page, const char *text, size_t size);

/* Gives the lines, with LF for CRLF, and a note on how to go on. It fails at a line that is not
 * text, after giving those before it. */
bool page_show(const Page *page, Call *call, GError **error);
