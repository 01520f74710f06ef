/* Holds a worker to the folders of the setting's fence, twice over. Landlock denies it every file
 * elsewhere. As that leaves out stat() and chmod(), paths are also resolved by openat2(), which
 * never leaves the folder that it starts in.
 *
 * What lies outside fails with EXDEV, a change to a read-only folder with EROFS, and a file that
 * has several names with EMLINK: one of those may be outside. */
#pragma once

#include <limits.h>
#include <sys/stat.h>

#include "guest/setting.h"

/* A name in an open folder inside the fence. It need not exist, and must never be followed. */
typedef struct {
    int dir;
    char name[NAME_MAX + 1]; /* "." for the folder itself */
} Spot;

void spot_clear(Spot *spot);
#define auto_spot __attribute__((cleanup(spot_clear))) Spot

enum {
    FENCE_FOLLOW = 1 << 0, /* a link in the last place too */
    FENCE_CHANGE = 1 << 1,
    FENCE_MAKE_PARENTS = 1 << 2,
};

/* Confines this process and its children for good; without `may_change`, to reading. */
bool fence_raise(const Setting *setting, bool may_change);

/* A ".." in `path` takes back the name before it, whatever that is. A link is followed only if it
 * is relative, and stays in its folder of the fence. */
bool fence_locate(const Setting *setting, const char *workdir, const char *path, unsigned how,
                  Spot *spot);

/* An O_PATH descriptor of the entry itself, with its status. */
int fence_pin(int dir, const char *name, struct stat *status);

/* Fails unless `fd`, which was opened as `name` in `dir`, is a file that has no other name. */
bool fence_admit(int dir, const char *name, int fd);

/* If errno is one of the three above, makes it EACCES and says why in `text`. */
void fence_explain(const Setting *setting, char *text, size_t size);
