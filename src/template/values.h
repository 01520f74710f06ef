/* Readers for the values that several parts of a template share. */
#pragma once

#include "base/fields.h"

FieldReader read_text;          /* char *, not blank */
FieldReader read_user;          /* char *, from a name or a number */
FieldReader read_absolute_path; /* char *, of a place in the sandbox */
FieldReader read_one_or_more;   /* char **, from a string or a list */
FieldReader read_variables;     /* as read_environment(), with whole numbers and booleans as text */

/* The name of a service or a control, which stands in file names and on command lines. */
bool check_name(const char *name, GError **error);

/* Refuses a table with too many of either. */
bool check_named_count(const json_t *table, GError **error);

/* text_suggestion() among the keys of `table`. */
char *suggest_key(const char *word, json_t *table);

/* The kind for a failure that a user's value caused: ERROR_INVALID, unless it met a limit. */
ErrorKind mistake_kind(const GError *error);

/* By bytes, whatever the locale is. */
void strings_sort(char **strings);
