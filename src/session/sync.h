/* Keeps a copy of host folders in a sandbox. A list beside the copy says what was sent, so only
 * changes travel, and nothing is deleted that was not sent. */
#pragma once

#include "sandbox/files.h"

/* Adds the files below `folder` to the object `survey`, to be sent as `prefix`/..., where an empty
 * `prefix` is the top. `.git` is left out, and a link counts only if it leads to a file in
 * `folder`. Each folder that is read is added to `inotify`, unless that is -1. */
bool sync_survey(json_t *survey, const char *folder, const char *prefix, int inotify,
                 GError **error);

bool sync_send(Sandbox *sandbox, const char *destination, json_t *survey, Wait wait,
               GError **error);

/* Has `inotify` tell of any change among a folder's entries. */
void sync_watch(int inotify, const char *folder);
