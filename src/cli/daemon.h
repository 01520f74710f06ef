/* Finding, starting and outwaiting the hutchd of this HUTCH_HOME. */
#pragma once

#include "base/error.h"

/* A non-blocking socket. When no daemon listens, one is started if `start` is set; if it is not,
 * the failure is ERROR_NOT_FOUND. */
int daemon_connect(bool start, GError **error);

/* Replaces this process with hutchd, and returns only if that fails. `server` is the JSON for its
 * --server, or NULL. */
bool daemon_execute(const char *server, GError **error);

/* Returns once no daemon holds the home's lock. */
bool daemon_wait_until_gone(GError **error);
