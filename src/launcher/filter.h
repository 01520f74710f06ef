/* A sandbox's seccomp filter, compiled once. It makes exceptions by a call's arguments, then allows
 * system calls by name, and answers ENOSYS to all others. */
#pragma once

#include "base/error.h"

typedef struct {
    GArray *usual, *without_set_id; /* of struct sock_filter */
} Filters;

/* With `one_id`, changes of owner and user succeed and do nothing, so that installers work. */
bool filters_compile(Filters *filters, bool one_id, GError **error);
void filters_clear(Filters *filters);

/* Without `set_id`, no file can be given a set-user-id or set-group-id bit. */
bool filters_apply(const Filters *filters, bool set_id, GError **error);

/* The wider filter of a sandbox with containers. It is compiled here, so that no other pays. */
bool filter_apply_for_containers(bool cgroup_namespaces, GError **error);
