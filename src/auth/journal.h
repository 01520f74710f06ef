/* JSON objects, one on each line of a file that is set aside when it is full. Safe between threads.
 */
#pragma once

#include "base/json.h"

typedef struct Journal Journal;

/* Beside `path` it keeps `older` full files, from PATH.1, the newest, on. */
Journal *journal_open(const char *path, size_t file_size, unsigned older, GError **error);
void journal_close(Journal *journal);

/* `line` has its newline. A failure is logged. */
void journal_append(Journal *journal, const char *line, size_t size);

/* Is lent an entry, and says whether to go on. */
typedef bool JournalVisitor(json_t *entry, void *context);

/* From the newest entry back. */
void journal_visit(Journal *journal, JournalVisitor *visit, void *context);
