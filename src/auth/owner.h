/* The process that a sandbox ends with, named so that no later process can be taken for it. */
#pragma once

#include "auth/principal.h"

/* "PID START_TIME BOOT_ID". */
char *owner_of(const Principal *principal, GError **error);

pid_t owner_pid(const char *owner);

/* A pidfd, or -1 with ESRCH if the owner has ended. */
int owner_open(const char *owner);
