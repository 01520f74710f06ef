#include "launcher/trees.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "launcher/userns.h"
#include "tar/tar.h"
#include "tree/tree.h"
#include "wire/fd.h"

/* Under root the home is closed to guest root, so each tree's parent is opened beforehand. */
typedef struct {
    int parent;
    const char *name;
    const char *path;
} Place;

typedef struct {
    Place *from; /* ends with a NULL name */
    Place to;
} Places;

static bool locate(const char *path, Place *place, GError **error)
{
    g_autofree char *parent = g_path_get_dirname(path);
    const char *slash = strrchr(path, '/');
    *place =
        (Place){open(parent, O_RDONLY | O_DIRECTORY | O_CLOEXEC), slash ? slash + 1 : path, path};
    return place->parent >= 0 || fail_errno(error, "cannot open %s", parent);
}

static bool begin(const Worker *worker, Places *places, GError **error)
{
    TreeOrder order;
    if (!record_get(worker->order, tree_order_members, &order) ||
        setns(worker->userns, CLONE_NEWUSER) < 0 || chroot(".") < 0)
        return fail_errno(error, "cannot confine a worker to the home");
    *places = (Places){g_new0(Place, g_strv_length(order.from) + 1)};
    for (size_t i = 0; order.from[i]; i++)
        if (!locate(order.from[i], &places->from[i], error))
            return false;
    return (!*order.to || locate(order.to, &places->to, error)) &&
           userns_become_root(&worker->ids, error);
}

static int open_tree_at(const Place *place)
{
    return openat(place->parent, place->name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

static bool add_size(const Place *place, uint64_t *total, GError **error)
{
    auto_fd tree = open_tree_at(place);
    uint64_t size = 0;
    if (tree >= 0 ? !tree_size(tree, &size) : errno != ENOENT)
        return fail_errno(error, "cannot measure %s", place->path);
    *total += size;
    return true;
}

static bool answer_with_size(const Worker *worker, const Place *place, GError **error)
{
    uint64_t size = 0;
    return add_size(place, &size, error) && answer_done(worker->socket, -1, size, error);
}

bool order_remove(const Worker *worker, GError **error)
{
    Places places;
    if (!begin(worker, &places, error))
        return false;
    bool all_gone = true;
    for (const Place *place = places.from; place->name; place++)
        if (!tree_remove(place->parent, place->name) && all_gone)
            all_gone = fail_errno(error, "cannot remove %s", place->path);
    return all_gone && answer_done(worker->socket, -1, 0, error);
}

bool order_measure(const Worker *worker, GError **error)
{
    Places places;
    uint64_t size = 0;
    if (!begin(worker, &places, error))
        return false;
    for (const Place *place = places.from; place->name; place++)
        if (!add_size(place, &size, error))
            return false;
    return answer_done(worker->socket, -1, size, error);
}

static bool build_layer(const Worker *worker, bool (*add)(int from, int to), GError **error)
{
    Places places;
    if (!begin(worker, &places, error))
        return false;
    auto_fd to =
        mkdirat(places.to.parent, places.to.name, 0755) == 0 ? open_tree_at(&places.to) : -1;
    for (const Place *place = places.from; place->name; place++) {
        auto_fd from = to >= 0 ? open_tree_at(place) : -1;
        if (from < 0 || !add(from, to))
            return fail_errno(error, "cannot copy the files into a layer");
    }
    return answer_with_size(worker, &places.to, error);
}

bool order_copy(const Worker *worker, GError **error)
{
    return build_layer(worker, tree_copy, error);
}

bool order_merge(const Worker *worker, GError **error)
{
    return build_layer(worker, tree_merge, error);
}

/* The new name reaches the disk after all that is under it. */
bool order_move(const Worker *worker, GError **error)
{
    Places places;
    if (!begin(worker, &places, error))
        return false;
    if (!places.from->name || !places.to.name)
        return fail(error, ERROR_INTERNAL, "a move needs a tree and a place for it");
    auto_fd tree = open_tree_at(places.from);
    if (tree < 0 || !tree_sync(tree) ||
        renameat(places.from->parent, places.from->name, places.to.parent, places.to.name) < 0 ||
        fsync(places.to.parent) < 0)
        return fail_errno(error, "cannot write the layer to disk");
    return answer_with_size(worker, &places.to, error);
}

static bool write_to_pipe(void *pipe, const void *data, size_t size)
{
    return fd_write(*(const int *)pipe, data, size, WAIT_FOREVER);
}

/* If hutchd closes its end of the pipe, SIGPIPE ends the worker. */
bool order_pack(const Worker *worker, GError **error)
{
    Places places;
    if (!begin(worker, &places, error))
        return false;
    auto_fd tree = places.from->name ? open_tree_at(places.from) : -1;
    if (tree < 0)
        return fail_errno(error, "cannot open the layer");
    TarFailure failure;
    if (tar_pack_layer(tree, (Sink){write_to_pipe, (void *)&worker->taken}, &failure))
        return answer_done(worker->socket, -1, 0, error);
    ErrorKind kind = errno == EINVAL || errno == ENAMETOOLONG ? ERROR_INVALID : ERROR_INTERNAL;
    g_autofree char *message = text_escape(failure.message, "");
    return fail(error, kind, "%s", message);
}
