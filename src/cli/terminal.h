/* The terminal that hutch runs on. */
#pragma once

#include <sys/ioctl.h>
#include <termios.h>

#include "base/json.h"

/* 24 by 80 where `fd` is no terminal, or one that has not been given a size. */
struct winsize terminal_size(int fd);

/* The API's Terminal object for stdin, or else for stdout. */
json_t *terminal_describe(void);

/* Whether stdin is /dev/null, so that there is no input to pass on. */
bool stdin_is_null(void);

/* Zeroed, it has changed nothing. */
typedef struct {
    bool active;
    struct termios saved;
} RawMode;

/* Passes every key on stdin through as it is. Does nothing if stdin is no terminal. */
void raw_mode_enter(RawMode *mode);
void raw_mode_leave(RawMode *mode);
