/* What the files of this folder share. */
#pragma once

#include "base/lock.h"
#include "plugin/process.h"

struct PluginProcess {
    char *name;
    pid_t pid;
    int exited; /* its pidfd */
    int doomed; /* an eventfd, rung once it has a fate */
    int input, output, errors;
    GThread *reader;
    GMutex writing; /* spans a whole line to `input` */

    GMutex mutex;      /* spans no I/O */
    GHashTable *calls; /* ids to Inbox */
    json_int_t last_id;
    char *fate; /* why it has ended, or NULL */
};

/* What has come for one call. Under the process's lock. */
typedef struct {
    int bell; /* an eventfd */
    GQueue letters;
    size_t size; /* of them all */
    bool has_overflowed;
} Inbox;

/* process.c. Records the first reason, kills the process group, and wakes every call. */
G_GNUC_PRINTF(2, 3) void process_doom(PluginProcess *process, const char *format, ...);

/* call.c. Hands a line from the plugin to its call; false if it is no message. */
bool deliver(PluginProcess *process, const char *line, size_t size);
