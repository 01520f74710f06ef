/* Signals as a descriptor, for the length of a scope. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <sys/types.h>

typedef struct {
    int fd; /* readable while one of the signals is pending; -1 if it could not be made */
    sigset_t before;
    sighandler_t on_broken_pipe;
} HeldSignals;

/* Holds back the signals that would end us, and SIGWINCH too if `resizes` is set. One that we were
 * started ignoring, as under nohup, stays ignored. Meanwhile a broken pipe gives EPIPE. */
HeldSignals signals_hold(bool resizes);

/* The next pending signal, or 0. */
int signals_take(const HeldSignals *held);

/* A signal that was not taken has its usual effect now. */
void signals_release(HeldSignals *held);

/* read(2) and write(2) on a descriptor that is shared with other programs, and so must stay
 * blocking. They return after a moment, with a short count or EINTR, so that signals are seen.
 * Call them only while signals are held. */
ssize_t read_briefly(int fd, void *data, size_t size);
ssize_t write_briefly(int fd, const void *data, size_t size);
