#include "session/sync.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/inotify.h>

#include "base/paths.h"
#include "tree/walk.h"
#include "wire/fd.h"

#define LIST_NAME ".hutch-synced.json"

enum {
    FILES_MAX = 20000,
    LIST_SIZE_MAX = 16 << 20,
};

void sync_watch(int inotify, const char *folder)
{
    /* Past the kernel's limit on watches, a change waits for the next survey. */
    if (inotify >= 0)
        inotify_add_watch(inotify, folder,
                          IN_CREATE | IN_DELETE | IN_MOVE | IN_MODIFY | IN_ATTRIB | IN_ONLYDIR);
}

typedef struct {
    json_t *files; /* from a path in the copy to {source, stamp} */
    const char *top, *prefix;
    int inotify;
} Survey;

static void add_file(const Survey *survey, const char *path, const char *source)
{
    struct stat status;
    if (!source || !path_is_within(source, survey->top) || lstat(source, &status) < 0 ||
        !S_ISREG(status.st_mode))
        return;
    g_autofree char *name = g_build_filename(survey->prefix, path, NULL);
    json_t *stamp =
        json_sprintf("%ju %jd %jd.%ld", (uintmax_t)status.st_ino, (intmax_t)status.st_size,
                     (intmax_t)status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
    json_object_set_new(
        survey->files, name,
        json_pack("{s:o, s:o}", "source", json_string_nocheck(source), "stamp", stamp));
}

static bool visit(Walk *walk, void *context)
{
    const Survey *survey = context;
    g_autofree char *path = g_build_filename(survey->top, walk->path, NULL);
    if (g_str_equal(walk->name, ".git"))
        return true;
    if (S_ISDIR(walk->status.st_mode)) {
        sync_watch(survey->inotify, path);
        return walk_enter(walk) || walk_entry_vanished();
    }
    g_autofree char *target = S_ISLNK(walk->status.st_mode) ? realpath(path, NULL) : NULL;
    add_file(survey, walk->path, S_ISLNK(walk->status.st_mode) ? target : path);
    return json_object_size(survey->files) <= FILES_MAX || fail_with(E2BIG);
}

bool sync_survey(json_t *survey, const char *folder, const char *prefix, int inotify,
                 GError **error)
{
    g_autofree char *top = realpath(folder, NULL);
    if (top ? walk_tree(AT_FDCWD, top, visit, NULL, &(Survey){survey, top, prefix, inotify})
            : errno == ENOENT)
        return true;
    return errno == E2BIG
               ? fail(error, ERROR_TOO_LARGE, "with %s, more than %d files", folder, FILES_MAX)
               : fail_errno(error, "cannot read %s", folder);
}

typedef struct {
    Sandbox *sandbox;
    const char *destination;
    Wait wait;
    json_t *sent; /* from a path in the copy to its stamp */
    bool has_changed;
} Copy;

/* The sandbox can write the list, and so mislead us about nothing but its own files. */
static json_t *read_list(const Copy *copy, const char *path)
{
    g_autoptr(GBytes) text =
        files_read(copy->sandbox, (FileRequest){.path = path}, LIST_SIZE_MAX, copy->wait, NULL);
    json_t *list =
        text ? json_parse_object(g_bytes_get_data(text, NULL), g_bytes_get_size(text), NULL) : NULL;
    return list ?: json_object();
}

static bool send_file(const Copy *copy, const char *name, const char *source, GError **error)
{
    g_autofree char *path = g_build_filename(copy->destination, name, NULL);
    auto_fd file = open(source, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    struct stat status;
    if (file < 0 || fstat(file, &status) < 0)
        return fail_errno(error, "cannot read %s", source);
    FileRequest request = {.path = path, .flags = FILE_SET_MODE, .mode = status.st_mode & 0777};
    return files_write_from(copy->sandbox, request, file, copy->wait, error);
}

/* With the folders that this leaves empty. */
static void remove_file(const Copy *copy, const char *name)
{
    for (g_autofree char *rest = g_strdup(name);;) {
        g_autofree char *path = g_build_filename(copy->destination, rest, NULL);
        char *slash = strrchr(rest, '/');
        if (!files_change(copy->sandbox, REQUEST_REMOVE, (FileRequest){.path = path}, copy->wait,
                          NULL) ||
            !slash)
            return;
        *slash = '\0';
    }
}

static void remove_what_has_gone(Copy *copy, const json_t *survey)
{
    const char *name;
    json_t *stamp;
    void *next;
    json_object_foreach_safe(copy->sent, next, name, stamp)
    {
        if (json_object_get(survey, name))
            continue;
        /* On a runner, what lies outside the copy may be somebody's own. */
        if (!strstr(name, "../"))
            remove_file(copy, name);
        json_object_del(copy->sent, name);
        copy->has_changed = true;
    }
}

static bool send_what_has_changed(Copy *copy, json_t *survey, GError **error)
{
    const char *name;
    json_t *file;
    json_object_foreach (survey, name, file) {
        json_t *stamp = json_object_get(file, "stamp");
        if (json_equal(stamp, json_object_get(copy->sent, name)))
            continue;
        if (!send_file(copy, name, json_get_string(file, "source"), error))
            return false;
        json_object_set(copy->sent, name, stamp);
        copy->has_changed = true;
    }
    return true;
}

bool sync_send(Sandbox *sandbox, const char *destination, json_t *survey, Wait wait, GError **error)
{
    g_autofree char *list = g_build_filename(destination, LIST_NAME, NULL);
    Copy copy = {sandbox, destination, wait};
    json_auto_t *sent = copy.sent = read_list(&copy, list);
    remove_what_has_gone(&copy, survey);
    bool is_whole = send_what_has_changed(&copy, survey, error);
    if (!copy.has_changed)
        return is_whole;
    g_autofree char *text = json_text(sent);
    return files_write(sandbox, (FileRequest){.path = list}, text, strlen(text), wait,
                       is_whole ? error : NULL) &&
           is_whole;
}
