/* Files in computer_use.exchange_folders, the only ones on the host that a transfer reaches.
 *
 * A user who is no admin has only a subfolder of each. A relative path starts at the first. Others
 * may write there, so below a configured folder no link is followed, and a file must be regular and
 * have one name. */
#pragma once

#include "session/session.h"

/* A descriptor to read from. */
int exchange_file_open(const Session *session, const char *path, GError **error);

typedef bool FileFiller(void *context, int fd, GError **error);

/* Replaces the file, or makes it and its folders, once `fill` has succeeded. It is never
 * executable. Returns its absolute path. */
char *exchange_file_write(const Session *session, const char *path, FileFiller *fill, void *context,
                          GError **error);
