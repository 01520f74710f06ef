/* Long work in the daemon, whose progress is shown on stderr. */
#pragma once

#include "base/json.h"

/* Makes a request that answers with a progress stream, and returns the work's result. */
json_t *work_follow(const char *request, const json_t *body, GError **error);

/* Builds what is missing of the template, image and setup in the SandboxOptions `sandbox`.
 * With `remember`, its inputs become the template's own. */
json_t *work_prepare(const json_t *sandbox, bool refresh, bool remember, GError **error);

typedef bool Attempt(void *context, GError **error);

/* Makes an attempt that creates `sandbox`. If that needs preparing, prepares it and tries again. */
bool work_when_prepared(json_t *sandbox, Attempt *attempt, void *context, GError **error);
