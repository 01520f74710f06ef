/* Takes from a sandbox's first process all that its programs must not have. */
#pragma once

#include "launcher/worker.h"

#define CAPABILITY(name) (1ULL << CAP_##name)

/* Drops all others from the bounding set. False with errno set. */
bool capabilities_bound(uint64_t kept);

/* Without `set_id`, nothing that it writes can raise the privileges of whoever runs it. */
bool confine(const Worker *worker, const BootOrder *order, bool set_id, GError **error);
