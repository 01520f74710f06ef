/* The system calls that a sandbox may make, with NULL at the end. */
#pragma once

extern const char *const allowed_syscalls[];

/* Those that one with containers may make as well. */
extern const char *const container_syscalls[];
