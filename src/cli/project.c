#include "cli/project.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/paths.h"
#include "wire/fd.h"

enum {
    POINTER_SIZE_MAX = PATH_MAX + 16
};

#define A_FOLDER NULL

struct Project {
    char *folder;
    struct stat owner;
    json_t *pins;   /* whether it is read-only, for each path below the folder that is a mount */
    GArray *opened; /* a descriptor for each of them */
};

void project_free(Project *project)
{
    if (!project)
        return;
    g_free(project->folder);
    json_decref(project->pins);
    g_array_unref(project->opened);
    g_free(project);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Project, project_free)

static bool make_placeholder(const Project *project, int parent, const char *name,
                             const char *content)
{
    auto_fd file =
        content ? openat(parent, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666) : -1;
    bool made = content ? file >= 0 && fd_write(file, content, strlen(content), WAIT_FOREVER)
                        : mkdirat(parent, name, 0777) == 0;
    return made && (geteuid() != 0 || fchownat(parent, name, project->owner.st_uid,
                                               project->owner.st_gid, AT_SYMLINK_NOFOLLOW) == 0);
}

/* Opens `path`, which lies in `parent`, and notes it as a mount. The project keeps the result. */
static int pin(Project *project, int parent, const char *path, const char *content, GError **error)
{
    const char *name = strrchr(path, '/') + 1;
    int fd = openat(parent, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0 && errno == ENOENT && make_placeholder(project, parent, name, content))
        fd = openat(parent, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    g_array_append_val(project->opened, fd);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0) {
        error_set(error, ERROR_INVALID, "cannot make %s read-only: %s", path, g_strerror(errno));
        return -1;
    }
    if (!S_ISDIR(status.st_mode) && !S_ISREG(status.st_mode)) {
        error_set(error, ERROR_INVALID,
                  "%s is a symbolic link or a special file, which a sandbox could replace; make it "
                  "a real file or folder (core.hooksPath can name a folder of hooks)",
                  path);
        return -1;
    }
    if (!json_object_get(project->pins, path))
        json_object_set_new_nocheck(project->pins, path, json_false());
    return fd;
}

/* The path by which the project has this one, or NULL if it lies outside. */
static char *inside(const Project *project, const char *path, const char *relative_to)
{
    g_autofree char *expanded =
        g_str_has_prefix(path, "~/") ? g_strconcat(g_get_home_dir(), path + 1, NULL) : NULL;
    g_autofree char *absolute = g_canonicalize_filename(expanded ?: path, relative_to);
    if (path_is_within(absolute, project->folder))
        return g_steal_pointer(&absolute);
    g_autofree char *real = realpath(absolute, NULL);
    return real && path_is_within(real, project->folder) ? g_steal_pointer(&real) : NULL;
}

static bool lies_in_read_only(const Project *project, const char *path)
{
    const char *other;
    json_t *read_only;
    json_object_foreach (project->pins, other, read_only)
        if (json_is_true(read_only) && !g_str_equal(path, other) && path_is_within(path, other))
            return true;
    return false;
}

/* Makes a path read-only, if it is in the project. Every folder on the way becomes a mount too,
 * which cannot be renamed and replaced. `content` is for a missing file; or A_FOLDER. */
static bool guard(Project *project, const char *path, const char *relative_to, const char *content,
                  GError **error)
{
    g_autofree char *whole = inside(project, path, relative_to);
    if (!whole || (lies_in_read_only(project, whole) && access(whole, F_OK) < 0))
        return true;
    if (g_str_equal(whole, project->folder))
        return fail(error, ERROR_INVALID, "git takes its hooks or settings from %s itself", whole);
    int fd = g_array_index(project->opened, int, 0);
    for (const char *end = whole + strlen(project->folder); *end && fd >= 0;) {
        end = strchrnul(end + 1, '/');
        g_autofree char *step = g_strndup(whole, (size_t)(end - whole));
        fd = pin(project, fd, step, *end ? A_FOLDER : content, error);
    }
    return fd >= 0 && json_object_set_new_nocheck(project->pins, whole, json_true()) == 0;
}

/* A hook is often a link to a script among the project's own files. */
static bool guard_hooks(Project *project, const char *path, const char *relative_to, GError **error)
{
    if (!guard(project, path, relative_to, A_FOLDER, error))
        return false;
    g_autofree char *folder = g_canonicalize_filename(path, relative_to);
    g_auto(GStrv) hooks = list_folder(folder);
    for (char **hook = hooks; *hook; hook++) {
        g_autofree char *link = g_build_filename(folder, *hook, NULL);
        g_autofree char *target = g_file_read_link(link, NULL);
        if (target && !guard(project, target, folder, "", error))
            return false;
    }
    return true;
}

static bool guard_setting(Project *project, const char *repository, const char *origin,
                          char *setting, GError **error)
{
    const char *key = strsep(&setting, "\n");
    const char *value = setting ?: "";
    g_autofree char *beside = g_path_get_dirname(origin);
    /* Beside a `commondir` git would ignore these two, so such a repository is not given one. */
    if (g_str_equal(key, "core.worktree") ||
        (g_str_equal(key, "core.bare") && !g_str_equal(value, "false")))
        return guard(project, repository, NULL, A_FOLDER, error);
    if (*value && g_str_equal(key, "core.hookspath"))
        return guard_hooks(project, value, project->folder, error);
    if (*value && g_pattern_match_simple("include*.path", key))
        return guard(project, value, g_path_is_absolute(beside) ? beside : project->folder, "",
                     error);
    return true;
}

/* Git alone knows all its settings, and listing them runs nothing that they name. */
static bool guard_what_settings_name(Project *project, const char *repository, GError **error)
{
    const char *argv[] = {"git",    "--git-dir",     repository, "config",
                          "--list", "--show-origin", "--null",   NULL};
    g_autofree char *git = g_find_program_in_path("git");
    g_autofree char *listing = NULL;
    g_autofree char *complaint = NULL;
    int status = 0;
    if (!git)
        return true;
    if (!g_spawn_sync(NULL, (char **)argv, NULL, G_SPAWN_SEARCH_PATH, NULL, NULL, &listing,
                      &complaint, &status, error))
        return false;
    if (status != 0)
        return fail(error, ERROR_INVALID, "git cannot read its settings: %s", complaint);
    for (char *origin = listing; *origin;) {
        char *setting = origin + strlen(origin) + 1;
        char *next = setting + strlen(setting) + 1;
        if (!guard_setting(project, repository, strchrnul(origin, ':') + 1, setting, error))
            return false;
        origin = next;
    }
    return true;
}

/* Where a file such as .git or commondir leads; NULL if it is no such file. */
static char *read_pointer(const char *folder, const char *name, const char *prefix)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    char text[POINTER_SIZE_MAX];
    if (!g_file_test(path, G_FILE_TEST_IS_REGULAR) ||
        !file_read_text(AT_FDCWD, path, text, sizeof text) || !g_str_has_prefix(text, prefix))
        return NULL;
    return g_canonicalize_filename(g_strchomp(text + strlen(prefix)), folder);
}

/* With a `commondir` of its own, a sandbox could send git elsewhere for all the rest. `modules` and
 * `worktrees` hold the settings of other checkouts. `git sparse-checkout` switches on
 * `config.worktree`, whoever wrote it. */
static bool guard_repository(Project *project, const char *repository, GError **error)
{
    g_autofree char *common = read_pointer(repository, "commondir", "") ?: g_strdup(repository);
    return guard(project, "config", common, "", error) &&
           guard(project, "config.worktree", repository, "", error) &&
           guard_what_settings_name(project, repository, error) &&
           guard(project, "commondir", repository, "./\n", error) &&
           guard_hooks(project, "hooks", common, error) &&
           guard(project, "modules", common, A_FOLDER, error) &&
           guard(project, "worktrees", common, A_FOLDER, error);
}

/* Where there is no repository, an empty .git keeps a sandbox from making one; git ignores it. */
static bool guard_git(Project *project, GError **error)
{
    g_autofree char *usual = g_build_filename(project->folder, ".git", NULL);
    g_autofree char *head = g_build_filename(usual, "HEAD", NULL);
    if (access(head, F_OK) == 0)
        return guard_repository(project, usual, error);
    if (!guard(project, usual, NULL, A_FOLDER, error))
        return false;
    g_autofree char *elsewhere = read_pointer(project->folder, ".git", "gitdir: ");
    return !elsewhere || guard_repository(project, elsewhere, error);
}

static void add_mount(json_t *mounts, const Project *project, const char *workdir, const char *path,
                      bool read_only)
{
    g_autofree char *destination = g_build_filename(workdir, path + strlen(project->folder), NULL);
    json_array_append_new(mounts, json_pack("{s:o, s:o, s:b}", "source", json_from_text(path),
                                            "destination", json_from_text(destination), "read_only",
                                            read_only));
}

static void add_mounts(const Project *project, json_t *sandbox)
{
    json_auto_t *defaults = json_pack("{s:s, s:[]}", "workdir", "/workspace", "mounts");
    json_object_update_missing(sandbox, defaults);
    const char *workdir = json_get_string(sandbox, "workdir");
    json_t *mounts = json_object_get(sandbox, "mounts");
    add_mount(mounts, project, workdir, project->folder, false);
    const char *path;
    json_t *read_only;
    json_object_foreach (project->pins, path, read_only)
        if (!lies_in_read_only(project, path))
            add_mount(mounts, project, workdir, path, json_is_true(read_only));
}

Project *project_open(const char *folder, json_t *sandbox, GError **error)
{
    g_autoptr(Project) project = g_new(Project, 1);
    *project = (Project){realpath(folder, NULL), .pins = json_object(),
                         .opened = g_array_new(false, false, sizeof(int))};
    g_array_set_clear_func(project->opened, (GDestroyNotify)fd_close);
    int fd = project->folder ? open(project->folder, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;
    g_array_append_val(project->opened, fd);
    if (fd < 0 || fstat(fd, &project->owner) < 0)
        return fail_null(error, ERROR_INVALID, "--project: %s: %s", folder, g_strerror(errno));
    if (path_is_within(g_get_home_dir(), project->folder) || g_str_equal(project->folder, "/"))
        return fail_null(error, ERROR_INVALID,
                         "--project: %s holds your keys and your shell's startup files; name the "
                         "project's own folder",
                         project->folder);
    if (!guard_git(project, error)) {
        g_prefix_error(error, "--project: ");
        return NULL;
    }
    add_mounts(project, sandbox);
    return g_steal_pointer(&project);
}

bool project_is_guarded(const Project *project)
{
    struct stat status;
    for (unsigned i = 0; i < project->opened->len; i++)
        if (fstat(g_array_index(project->opened, int, i), &status) < 0 || status.st_nlink == 0)
            return false;
    return true;
}

bool project_is_in(const Project *project, const json_t *sandbox)
{
    const json_t *mounts = json_object_get(sandbox, "mounts");
    for (size_t i = 0; i < json_array_size(mounts); i++)
        if (g_strcmp0(json_get_string(json_array_get(mounts, i), "source"), project->folder) == 0)
            return true;
    return false;
}
