/* Where hutch-guest finds itself, and what its command line asks. Fixed at its start. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    const char *path;
    bool writable;
} FenceFolder;

typedef struct {
    bool is_init;            /* it is PID 1, so every process that it can see is the sandbox's */
    bool has_users;          /* else all is done as the user that it runs as */
    const char *socket_path; /* NULL if it has inherited its listener */
    unsigned pids;           /* how many processes a command's user may have; 0 for any number */
    uint64_t watched_memory; /* for the watchdog; 0 for none */
    FenceFolder *fence;      /* with any, it runs no command and reaches no other folder */
    size_t fence_size;
} Setting;

/* Says on stderr what is wrong. The result borrows from `argv`. */
bool setting_read(Setting *setting, int argc, char **argv);
