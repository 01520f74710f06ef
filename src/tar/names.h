/* From an entry's name to a folder below the root. A "clean" path is relative, and has no empty,
 * "." or ".." parts; the root's is "". Every path here is in a buffer of PATH_MAX bytes. */
#pragma once

#include <stdbool.h>

/* Drops leading slashes and ".", and lets ".." cancel the part before it. False if none is left. */
bool name_clean(const char *name, char *clean);

bool name_has_dot_dot(const char *name);

/* Appends a part to a clean path. */
bool name_append(char *path, const char *part);

/* Copies all but the last part of a clean path to `parent`, and returns that part. */
const char *name_split(const char *path, char *parent);

/* Whether a clean path is at or below a folder that a sandbox mounts over its root. */
bool name_is_reserved(const char *path);

/* Rewrites a clean path to where its links lead, with `root` as "/". Unlike RESOLVE_IN_ROOT this
 * also follows a link to what does not exist yet, and gives the one true name of a folder. It only
 * names: what keeps an entry inside the root is name_open_folder(). */
bool name_resolve(int root, char *path);

/* Opens the folder at a clean path with O_PATH, following no link. With `create`, missing folders
 * are made with mode 0755. */
int name_open_folder(int root, const char *path, bool create);

/* Opens the folder `name` for reading. One that shuts out its owner is first given mode 0700. */
int name_open_own_folder(int dir, const char *name);
