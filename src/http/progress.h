/* Long work as a response: one JSON object on each line, and at last its result or its error. */
#pragma once

#include "base/progress.h"
#include "http/request.h"

/* Runs on a thread of its own, and may outlast the request's handler but not its connection. */
typedef json_t *LongWork(void *subject, Progress progress, Wait wait, GError **error);

/* Takes over `subject`. */
bool respond_progress(Request *request, LongWork *work, void *subject, GDestroyNotify release,
                      GError **error);
