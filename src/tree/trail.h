/* The way down to a folder and back, at any depth, with about 2 * log2(depth) descriptors.
 *
 * It never opens "..": a rename could make that lead out of the tree, and on a bind mount or a
 * btrfs subvolume each one costs the kernel a walk to the top. Some folders on the way stay open,
 * ever fewer with distance, and the others are opened again by name from the nearest of those. */
#pragma once

#include "wire/buffer.h"

typedef struct {
    int start; /* borrowed */
    Buffer steps;
} Trail;

void trail_clear(Trail *trail);
size_t trail_depth(const Trail *trail);

/* The folder at the end. The descriptor is the trail's, and lasts past the next step down. */
int trail_dir(const Trail *trail);

/* Steps into the folder `name`, following no link. `name` is borrowed until the step back. */
bool trail_descend(Trail *trail, const char *name);

/* Steps back, and hands over the folder that is left, also on failure. If a folder on the way can
 * no longer be opened, this fails and the trail ends above that one. */
bool trail_ascend(Trail *trail, int *left);
