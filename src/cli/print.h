/* What hutch says in its own voice. Any of it may quote a guest, so all of it is escaped here. */
#pragma once

#include "base/json.h"

/* A line on stdout. */
G_GNUC_PRINTF(1, 2) void print_line(const char *format, ...);

/* "hutch: ..." on stderr. It may have several lines. */
G_GNUC_PRINTF(1, 2) void print_notice(const char *format, ...);

void print_json(const json_t *value);

/* The text for the member `key` of `row`, or NULL if there is nothing to show. */
typedef char *Cell(const json_t *row, const char *key);

typedef struct {
    const char *title; /* NULL ends a table */
    Cell *cell;
    const char *key;
} Column;

Cell cell_text; /* a string, a number, yes or no, or a list with commas */
Cell cell_size;
Cell cell_time; /* "5m ago" or "in 1h" */

/* One line for each object in the array `rows`, under a line of titles. */
void print_table(const Column *columns, const json_t *rows);

/* One object, with a line for each column that has something to show. */
void print_record(const Column *columns, const json_t *row);

/* The columns that valid UTF-8 takes on a terminal, and a way to make them at most `limit`. */
size_t text_width(const char *text);
void text_cut(char *text, size_t limit);
