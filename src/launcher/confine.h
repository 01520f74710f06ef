/* Takes from a sandbox's first process all that its programs must not have. */
#pragma once

#include "launcher/worker.h"

/* Without `set_id`, nothing that it writes can raise the privileges of whoever runs it. */
bool confine(const Worker *worker, const BootOrder *order, bool set_id, GError **error);
