#include "daemon/home.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/paths.h"
#include "wire/fd.h"

enum {
    LOCK_PATIENCE_MS = 120000,
    LOCK_RETRY_MS = 5,
    LOG_SIZE_MAX = 4 << 20,
};

/* hutchd removes from these whatever has no record. With no database, none of it can be its own. */
static bool check_unused(const Home *home, GError **error)
{
    static const char *const swept[] = {"sandboxes", "layers", "runtime"};
    if (faccessat(home->folder, DAEMON_DATABASE, F_OK, 0) == 0)
        return true;
    for (size_t i = 0; i < G_N_ELEMENTS(swept); i++) {
        auto_dir *dir = dir_open(home->folder, swept[i]);
        /* Another hutchd may have made the database since. */
        if (dir && dir_next(dir) && faccessat(home->folder, DAEMON_DATABASE, F_OK, 0) < 0)
            return fail(error, ERROR_INVALID,
                        "%s has files in %s/ and no " DAEMON_DATABASE
                        "; put that back, or set HUTCH_HOME to a new folder",
                        home->path, swept[i]);
    }
    return true;
}

static bool open_home(Home *home, GError **error)
{
    g_autofree char *path = path_of_home();
    struct stat status;
    if (g_mkdir_with_parents(path, 0700) < 0 || !(home->path = realpath(path, NULL)) ||
        (home->folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0 ||
        fstat(home->folder, &status) < 0)
        return fail_errno(error, "cannot make %s; set HUTCH_HOME to a folder of your own", path);
    if (status.st_uid != geteuid())
        return fail(error, ERROR_FORBIDDEN,
                    "%s belongs to user %u; set HUTCH_HOME to a folder of your own", path,
                    status.st_uid);
    /* A shared folder such as /tmp is nobody's to close. */
    if (status.st_mode & S_ISVTX)
        return fail(error, ERROR_INVALID, "%s is shared; set HUTCH_HOME to a folder inside it",
                    path);
    if (!check_unused(home, error))
        return false;
    /* What guests write there may be set-user-id. */
    return (status.st_mode & 077) == 0 || fchmod(home->folder, 0700) == 0 ||
           fail_errno(error, "cannot make %s private", path);
}

bool home_claim(Home *home, GError **error)
{
    *home = (Home){.folder = -1, .lock = -1};
    if (!open_home(home, error))
        return false;
    auto_fd lock = openat(home->folder, DAEMON_LOCK, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    Wait patience = wait_at_most(WAIT_FOREVER, LOCK_PATIENCE_MS);
    while (lock < 0 || flock(lock, LOCK_EX | LOCK_NB) < 0) {
        if (errno != EWOULDBLOCK)
            return fail_errno(error, "cannot lock %s/" DAEMON_LOCK, home->path);
        auto_fd other = socket_connect_at(home->folder, DAEMON_SOCKET, patience);
        if (other >= 0)
            return true;
        if (!wait_sleep(patience, LOCK_RETRY_MS))
            return fail(error, ERROR_TIMEOUT,
                        "another hutchd holds %s/" DAEMON_LOCK " and does not answer", home->path);
    }
    home->lock = fd_steal(&lock);
    return true;
}

void home_clear(Home *home)
{
    fd_close(&home->lock);
    fd_close(&home->folder);
    free(home->path);
}

int home_listen(const Home *home, GError **error)
{
    g_autofree char *path = g_strconcat(fd_path(home->folder).text, "/" DAEMON_SOCKET, NULL);
    home_stop_listening(home);
    int listener = socket_listen(path);
    if (listener < 0)
        error_set_errno(error, "cannot listen on %s/" DAEMON_SOCKET, home->path);
    return listener;
}

void home_stop_listening(const Home *home)
{
    unlinkat(home->folder, DAEMON_SOCKET, 0);
}

bool home_take_stdio(const Home *home, GError **error)
{
    struct stat status;
    mkdirat(home->folder, "logs", 0700);
    if (fstatat(home->folder, DAEMON_LOG, &status, 0) == 0 && status.st_size > LOG_SIZE_MAX)
        renameat(home->folder, DAEMON_LOG, home->folder, DAEMON_LOG ".1");
    auto_fd log = openat(home->folder, DAEMON_LOG, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    auto_fd null = open("/dev/null", O_RDWR | O_CLOEXEC);
    return (log >= 0 && dup2(null, STDIN_FILENO) >= 0 && dup2(null, STDOUT_FILENO) >= 0 &&
            dup2(log, STDERR_FILENO) >= 0) ||
           fail_errno(error, "cannot write %s/" DAEMON_LOG, home->path);
}
