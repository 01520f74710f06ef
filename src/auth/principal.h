/* Who is asking. The Unix socket admits only the operator: hutchd's own user, and root. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"

typedef struct {
    pid_t pid; /* 0 if it runs outside our PID namespace */
} Principal;

bool principal_of_socket(int socket, Principal *principal, GError **error);
