/* What /proc says of a process. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

/* One of its files, whole. */
char *proc_read(pid_t pid, const char *file, GError **error);

/* The value of a line of its status. */
char *proc_status(pid_t pid, const char *key, GError **error);

/* -1 if the process has ended. */
pid_t pid_of_pidfd(int pidfd, GError **error);
