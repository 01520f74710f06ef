/* A program of this host, with all that it needs to run in a sandbox that has nothing. */
#pragma once

#include "sandbox/conversation.h"

/* Of paths: the program at `path`; then, unless it is static, its loader and its libraries. */
GPtrArray *loan_list(const char *path, GError **error);

/* Sends each as DATA up to an END. */
bool loan_send(const GPtrArray *paths, Conversation *guest, GError **error);
