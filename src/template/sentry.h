/* Tells that a step's many inputs have not changed, without a look at each. It watches their
 * folders with inotify, and vouches only where that sees all: on a local filesystem, for files that
 * are reached by no other name. One thread at a time. */
#pragma once

#include "template/payload.h"

typedef struct {
    int inotify;
    struct stat folder;
    int64_t trusted_until;
} Sentry;

#define SENTRY_OFF ((Sentry){.inotify = -1})

void sentry_clear(Sentry *sentry);

/* Whether the last listing still holds. If not, list again, and pass that to sentry_post(). */
bool sentry_vouches(Sentry *sentry, const Step *step);
void sentry_post(Sentry *sentry, const Step *step, const GPtrArray *items);
