/* Folders of machines that nobody waits to see gone. A worker costs more than the few files of a
 * short-lived sandbox do, so one removes all that gather in a moment. Safe between threads. */
#pragma once

#include "base/watcher.h"
#include "engine/launcher.h"

typedef struct Trash Trash;

Trash *trash_new(Launcher *launcher, Watcher *watcher);

/* Empties it first. */
void trash_free(Trash *trash);

/* With `promptly`, the folder is gone when this returns. A failure is logged. */
void trash_add(Trash *trash, const char *folder, bool promptly);

void trash_empty(void *trash);
