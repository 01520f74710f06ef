#include "tree/trail.h"

#include <fcntl.h>

#include "wire/fd.h"

enum {
    REACH = 4 /* a folder stays open for this many times the lowest bit of its depth */
};

typedef struct {
    const char *name;
    int fd;
} Step;

static Step *step_at(const Trail *trail, size_t depth)
{
    return (Step *)trail->steps.data + depth - 1;
}

static int dir_at(const Trail *trail, size_t depth)
{
    return depth == 0 ? trail->start : step_at(trail, depth)->fd;
}

size_t trail_depth(const Trail *trail)
{
    return trail->steps.length / sizeof(Step);
}

int trail_dir(const Trail *trail)
{
    return dir_at(trail, trail_depth(trail));
}

void trail_clear(Trail *trail)
{
    for (size_t depth = trail_depth(trail); depth > 0; depth--)
        fd_close(&step_at(trail, depth)->fd);
    buffer_clear(&trail->steps);
}

/* On failure the trail ends above `depth`, and so nothing below that may be open. */
static bool open_step(Trail *trail, size_t depth)
{
    Step *step = step_at(trail, depth);
    step->fd = openat(dir_at(trail, depth - 1), step->name,
                      O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (step->fd < 0) {
        trail->steps.length = (depth - 1) * sizeof(Step);
        return false;
    }
    size_t lowest_bit = depth & -depth;
    if (depth > REACH * lowest_bit)
        fd_close(&step_at(trail, depth - REACH * lowest_bit)->fd);
    return true;
}

bool trail_descend(Trail *trail, const char *name)
{
    buffer_put(&trail->steps, &(Step){name, -1}, sizeof(Step));
    return !trail->steps.failed && open_step(trail, trail_depth(trail));
}

bool trail_ascend(Trail *trail, int *left)
{
    *left = trail_dir(trail);
    trail->steps.length -= sizeof(Step);
    size_t reached = trail_depth(trail);
    while (reached > 0 && dir_at(trail, reached) < 0)
        reached--;
    while (reached < trail_depth(trail))
        if (!open_step(trail, ++reached))
            return false;
    return true;
}
