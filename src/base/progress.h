/* How long work tells whoever is waiting for it what it does. */
#pragma once

#include <glib.h>

typedef enum {
    PROGRESS_STEP,   /* a line that names what begins now */
    PROGRESS_STATUS, /* a line that the next one replaces, such as a count of bytes */
    PROGRESS_OUTPUT, /* what a script printed: untrusted, and not always whole lines */
} ProgressKind;

/* Zeroed, it tells nobody. */
typedef struct {
    void (*emit)(void *context, ProgressKind kind, const char *text);
    void *context;
} Progress;

G_GNUC_PRINTF(3, 4)
void progress_say(Progress progress, ProgressKind kind, const char *format, ...);
