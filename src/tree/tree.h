/* Whole directory trees that a guest may have shaped: no link is followed, no FIFO blocks, and any
 * depth works with a bounded stack and few descriptors. Libc alone; false with errno on failure.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Removes the file, link or folder `name` in `dir`. One that is not there is no failure. A mount
 * point is not entered: it ends the removal with EBUSY. */
bool tree_remove(int dir, const char *name);

/* Copies an overlay's upper folder into the empty folder `to`, as a layer. Owners, modes, times,
 * xattrs, hard links, holes, whiteouts and opaque marks are kept, the top folder's included. Data
 * is shared by reflink where the filesystem can. Overlay xattrs that tie a file to one mount are
 * left behind. */
bool tree_copy(int from, int to);

/* Lays the layer `from` over the layer `to`, with hard links in place of copies, so that `to` alone
 * shows in an overlay what the two showed together: also over further layers below them. */
bool tree_merge(int from, int to);

/* Writes a tree that is not changing to disk. One with many entries also waits for the rest
 * of its filesystem. */
bool tree_sync(int dir);

/* Bytes on disk, with each hard-linked file counted once. The tree may be changing. */
bool tree_size(int dir, uint64_t *bytes);
