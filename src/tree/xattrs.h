/* Extended attributes of open files and folders, told apart by whom they belong to. */
#pragma once

#include <stdbool.h>

/* What overlayfs calls its own when it is mounted with `userxattr`. */
#define OVERLAY_XATTR(name) "user.overlay." name

/* Whether `name` is in a namespace of overlayfs, or is a label of the host's security module. */
bool xattr_is_reserved(const char *name);

/* Removes the attributes that are the file's own, such as an inherited ACL. */
bool xattrs_clear(int fd);

/* Copies the attributes that are the file's own: those that show through an overlay. */
bool xattrs_copy(int from, int to);
