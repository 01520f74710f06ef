/* Starts one of the operator's own programs: a credential helper, or a plugin. hutchd has threads,
 * so this copies no memory and runs none of our code in the child. */
#pragma once

#include <sys/types.h>

typedef struct {
    char *const *argv; /* the program is looked for in hutchd's PATH */
    char *const *env;  /* NULL for hutchd's */
    const char *cwd;   /* may be NULL */
    int stdio[3];      /* -1 for /dev/null */
} Spawn;

/* The program leads a session of its own. Returns its pid, or -1 with errno set. */
pid_t spawn_program(const Spawn *spawn);
