/* The system calls that a sandbox may make, with NULL at the end. */
#pragma once

extern const char *const allowed_syscalls[];
