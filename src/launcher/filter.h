/* A sandbox's seccomp filters, compiled once. One allows system calls by name, and answers ENOSYS
 * to all others. A second makes exceptions, by their arguments. */
#pragma once

#include "base/error.h"

typedef struct {
    GBytes *allowed;
    GBytes *exceptions;
    GBytes *exceptions_without_set_id;
} Filters;

/* With `one_id`, changes of owner and user succeed and do nothing, so that installers work. */
bool filters_compile(Filters *filters, bool one_id, GError **error);
void filters_clear(Filters *filters);

/* Without `set_id`, no file can be given a set-user-id or set-group-id bit. */
bool filters_apply(const Filters *filters, bool set_id, GError **error);
