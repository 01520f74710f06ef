/* A program that comes over the connection, with its loader and libraries, and is on no disk. */
#pragma once

#include <stdio.h>
#include <sys/types.h>

#include "wire/channel.h"

enum {
    LENT_FILES_MAX = 32
};

typedef struct {
    int files[LENT_FILES_MAX]; /* the program; then, unless it is static, its loader and the rest */
    size_t count;
} Lent;

/* Takes in `count` files, each as DATA up to an END. They stay open for the worker's life. */
bool lent_receive(Lent *lent, Channel *channel, size_t count);

/* Starts it with an empty environment and the words of all the `lists`, which end with NULL. It
 * inherits what is not close-on-exec, and dies with the caller. Returns its stdout, or NULL. */
FILE *lent_start(const Lent *lent, char *const *const *lists, int complaints, pid_t *pid);
