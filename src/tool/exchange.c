#include "tool/exchange.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/id.h"
#include "base/paths.h"
#include "session/folders.h"
#include "wire/fd.h"

/* Where a file is, or is to be. */
typedef struct {
    char *path;
    const char *name; /* the end of `path` */
    int folder;
} Place;

static void place_clear(Place *place)
{
    g_free(place->path);
    fd_close(&place->folder);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Place, place_clear)

static bool fail_file(const Place *place, const char *verb, GError **error)
{
    if (errno == ELOOP)
        return fail(error, ERROR_FORBIDDEN,
                    "%s leads through a symbolic link, and transfers follow none", place->path);
    return fail(error, error_kind_for_file(errno), "cannot %s %s on the host: %s", verb,
                place->path, strerror(errno));
}

static int open_beneath(int folder, const char *name, int flags)
{
    struct open_how how = {.flags = O_PATH | O_CLOEXEC | flags,
                           .resolve = RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS};
    return (int)syscall(SYS_openat2, folder, name, &how, sizeof how);
}

/* A new folder is as open as its parent, since whoever fetches the file may be another user. */
static int open_folder(int parent, const char *name, bool makes)
{
    bool is_new = makes && mkdirat(parent, name, 0700) == 0;
    if (makes && !is_new && errno != EEXIST)
        return -1;
    auto_fd fd = open_beneath(parent, name, O_DIRECTORY);
    struct stat status;
    if (fd >= 0 && is_new &&
        (fstat(parent, &status) < 0 || chmod(fd_path(fd).text, status.st_mode & 07777) < 0))
        return -1;
    return fd_steal(&fd);
}

/* Opens the folder of a place that lies below `top`, which alone is trusted. */
static bool descend(Place *place, const char *top, bool makes, GError **error)
{
    if ((place->folder = open(top, O_PATH | O_DIRECTORY | O_CLOEXEC)) < 0)
        return fail(error, error_kind_for_file(errno), "cannot open the exchange folder %s: %s",
                    top, strerror(errno));
    g_auto(GStrv) names = g_strsplit(place->path + strlen(top), "/", -1);
    for (char **name = names + !**names; name[1]; name++) {
        auto_fd parent = fd_steal(&place->folder);
        if ((place->folder = open_folder(parent, *name, makes)) < 0)
            return fail_file(place, "reach", error);
    }
    place->name = strrchr(place->path, '/') + 1;
    return true;
}

/* For each configured folder, the part that is this user's. */
static char **own_folders(const Session *session)
{
    const Principal *principal = &session->caller->principal;
    g_autofree char *own = principal_is_admin(principal, session->config)
                               ? g_strdup(".")
                               : name_of_user(principal_user(principal));
    g_autoptr(GStrvBuilder) folders = g_strv_builder_new();
    for (char **top = session->config->computer_use.exchange_folders; top && *top; top++) {
        g_autofree char *folder = g_canonicalize_filename(own, *top);
        g_strv_builder_add(folders, folder);
    }
    return g_strv_builder_end(folders);
}

static bool names_a_file_plainly(const char *path)
{
    g_autofree char *enclosed = g_strconcat("/", path, "/", NULL);
    return strlen(path) < PATH_MAX && !strstr(enclosed, "/../") &&
           !g_str_has_suffix(enclosed, "//");
}

static bool locate(const Session *session, const char *path, bool makes, Place *place,
                   GError **error)
{
    g_auto(GStrv) folders = own_folders(session);
    if (!*folders)
        return fail(error, ERROR_FORBIDDEN,
                    "no path on the host can be reached: computer_use.exchange_folders is empty");
    place->path = g_canonicalize_filename(path, *folders);
    for (size_t i = 0; folders[i] && names_a_file_plainly(path); i++) {
        g_autofree char *top =
            g_canonicalize_filename(session->config->computer_use.exchange_folders[i], "/");
        if (path_is_within(place->path, folders[i]) && !g_str_equal(place->path, folders[i]))
            return descend(place, top, makes, error);
    }
    g_autofree char *list = g_strjoinv(", ", folders);
    return fail(error, ERROR_FORBIDDEN,
                "host_path must name a file, with no \"..\", in an exchange folder: %s", list);
}

static bool check_plain(const Place *place, const struct stat *status, GError **error)
{
    const char *what = S_ISLNK(status->st_mode)    ? "a symbolic link"
                       : S_ISDIR(status->st_mode)  ? "a folder"
                       : !S_ISREG(status->st_mode) ? "a FIFO, socket or device"
                       : status->st_nlink > 1      ? "a hard link"
                                                   : NULL;
    return !what || fail(error, ERROR_FORBIDDEN, "%s is %s, and transfers take only plain files",
                         place->path, what);
}

/* A hard link that is removed once it is open would pass for a file with one name, so the name
 * must still be there afterwards. */
static bool check_opened(const Place *place, int fd, GError **error)
{
    struct stat opened;
    struct stat named;
    if (fstat(fd, &opened) < 0 ||
        fstatat(place->folder, place->name, &named, AT_SYMLINK_NOFOLLOW) < 0)
        return fail_file(place, "read", error);
    g_autofree char *name = g_file_read_link(fd_path(fd).text, NULL);
    if (opened.st_dev != named.st_dev || opened.st_ino != named.st_ino || !name ||
        g_str_has_suffix(name, " (deleted)"))
        return fail(error, ERROR_CONFLICT, "%s was replaced meanwhile; try again", place->path);
    return check_plain(place, &opened, error) && check_plain(place, &named, error);
}

int exchange_file_open(const Session *session, const char *path, GError **error)
{
    g_auto(Place) place = {.folder = -1};
    if (!locate(session, path, false, &place, error))
        return -1;
    /* O_PATH opens no FIFO or device. */
    auto_fd found = open_beneath(place.folder, place.name, O_NOFOLLOW);
    if (found >= 0 && !check_opened(&place, found, error))
        return -1;
    int fd = found < 0 ? -1 : open(fd_path(found).text, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        fail_file(&place, "read", error);
    return fd;
}

/* Whatever takes the name after the check is replaced by the rename, never written through. */
static bool replace(const Place *place, FileFiller *fill, void *context, GError **error)
{
    struct stat old = {.st_mode = 0644};
    if (fstatat(place->folder, place->name, &old, AT_SYMLINK_NOFOLLOW) == 0 &&
        !check_plain(place, &old, error))
        return false;
    g_autofree char *id = id_new();
    g_autofree char *temporary = g_strconcat(".hutch-", id, NULL);
    auto_fd fd = openat(place->folder, temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return fail_file(place, "write", error);
    bool done = fill(context, fd, error) &&
                ((fchmod(fd, old.st_mode & 0666) == 0 && fdatasync(fd) == 0 &&
                  renameat(place->folder, temporary, place->folder, place->name) == 0) ||
                 fail_file(place, "write", error));
    if (!done)
        unlinkat(place->folder, temporary, 0);
    return done;
}

char *exchange_file_write(const Session *session, const char *path, FileFiller *fill, void *context,
                          GError **error)
{
    g_auto(Place) place = {.folder = -1};
    return locate(session, path, true, &place, error) && replace(&place, fill, context, error)
               ? g_steal_pointer(&place.path)
               : NULL;
}
