#include "cli/daemon.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/paths.h"
#include "wire/fd.h"

enum {
    BACKLOG_PATIENCE_MS = 30000
};

/* The daemon outlives us, so it gets none of our descriptors and none of our signal settings. */
static int spawn_apart(const char *const *argv, int complaints, pid_t *pid)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDWR, 0);
    posix_spawn_file_actions_adddup2(&actions, STDIN_FILENO, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, complaints, STDERR_FILENO);
    posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);

    sigset_t none;
    sigset_t all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

    int number = posix_spawnp(pid, argv[0], &actions, &attributes, (char *const *)argv, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return number;
}

static bool run_starter(const char *const *argv, GError **error)
{
    auto_fd complaints = memfd_create("hutchd-stderr", MFD_CLOEXEC);
    pid_t pid = 0;
    int status = 0;
    signal(SIGCHLD, SIG_DFL); /* if it came to us ignored, there would be no status to wait for */
    if (complaints < 0 || (errno = spawn_apart(argv, complaints, &pid)) != 0 ||
        TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) < 0)
        return fail_errno(error, "cannot run %s", argv[0]);
    if (status == 0)
        return true;
    char said[8192] = "";
    if (pread(complaints, said, sizeof said - 1, 0) <= 0)
        return fail(error, ERROR_INTERNAL, "it ended without a word; see %s in HUTCH_HOME",
                    DAEMON_LOG);
    size_t name = g_str_has_prefix(said, "hutchd: ") ? strlen("hutchd: ") : 0;
    return fail(error, ERROR_INTERNAL, "%s", g_strchomp(said + name));
}

static bool systemd_manages_us(void)
{
    /* su, sudo and cron leave this out, though the user's systemd may be running. */
    g_autofree char *usual = g_strdup_printf("/run/user/%u", geteuid());
    if (access(usual, W_OK) == 0)
        g_setenv("XDG_RUNTIME_DIR", usual, false);
    g_autofree char *manager = g_build_filename(g_get_user_runtime_dir(), "systemd/private", NULL);
    return access("/run/systemd/system", F_OK) == 0 &&
           (geteuid() == 0 || access(manager, F_OK) == 0);
}

static bool start_daemon(GError **error)
{
    g_autofree char *program = path_of_program("hutchd");
    const char *manager = geteuid() == 0 ? "--system" : "--user";
    /* A delegated scope is a cgroup v2 subtree of the daemon's own, where it can set limits. */
    const char *scoped[] = {"systemd-run",
                            manager,
                            "--scope",
                            "--quiet",
                            "--collect",
                            "--description=Hutch",
                            "-pDelegate=yes",
                            "-pTasksMax=infinity",
                            program,
                            "--detach",
                            NULL};
    const char *plain[] = {program, "--detach", NULL};
    return (systemd_manages_us() && run_starter(scoped, NULL)) || run_starter(plain, error) ||
           fail_prefix(error, "cannot start hutchd: ");
}

static int connect_in(const char *home)
{
    auto_fd dir = open(home, O_PATH | O_DIRECTORY | O_CLOEXEC);
    Wait wait = wait_at_most(WAIT_FOREVER, BACKLOG_PATIENCE_MS);
    return dir < 0 ? -1 : socket_connect_at(dir, DAEMON_SOCKET, wait);
}

int daemon_connect(bool start, GError **error)
{
    g_autofree char *home = path_of_home();
    int fd = connect_in(home);
    if (fd < 0 && (errno == ENOENT || errno == ECONNREFUSED)) {
        if (!start)
            error_set(error, ERROR_NOT_FOUND, "no hutchd runs in %s", home);
        if (!start || !start_daemon(error))
            return -1;
        fd = connect_in(home);
    }
    if (fd < 0)
        error_set(error, ERROR_INTERNAL,
                  "cannot reach hutchd in %s: %s; HUTCH_HOME must be a folder of your own", home,
                  strerror(errno));
    return fd;
}

bool daemon_execute(const char *server, GError **error)
{
    g_autofree char *program = path_of_program("hutchd");
    execl(program, program, server ? "--server" : NULL, server, NULL);
    return fail_errno(error, "cannot run %s", program);
}

bool daemon_wait_until_gone(GError **error)
{
    g_autofree char *home = path_of_home();
    g_autofree char *path = g_build_filename(home, DAEMON_LOCK, NULL);
    auto_fd lock = open(path, O_RDONLY | O_CLOEXEC);
    if (lock < 0 ? errno != ENOENT : TEMP_FAILURE_RETRY(flock(lock, LOCK_SH)) < 0)
        return fail_errno(error, "cannot wait on %s", path);
    return true;
}
