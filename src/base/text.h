/* Text that came from a user or a guest. */
#pragma once

#include <glib.h>

/* Valid UTF-8 with the same NULs as `data`, and U+FFFD for each byte that is not UTF-8. */
GString *text_repair(const char *data, size_t size);

/* Text that is safe on a terminal and in a log: control characters and those that reorder text are
 * written as escapes. Those in `keep`, such as "\n\t", stay as they are. */
char *text_escape(const char *text, const char *keep);

/* "; did you mean "NAME"?" for the closest of `names` to `word`, or "" if none is close. */
char *text_suggestion(const char *word, const char *const *names);

/* Puts a copy of `text` in the place of `*member`, unless it is NULL or empty. */
void text_replace(char **member, const char *text);

/* Orders an array of strings by their bytes, for qsort() and g_ptr_array_sort(). */
int text_compare(const void *a, const void *b);

/* Sets each "NAME=value" of `additions`, which may be NULL. */
void environment_add(char ***environment, char *const *additions);
