#include "guest/spawn.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "guest/identity.h"
#include "wire/channel.h"
#include "wire/fd.h"

enum {
    EXIT_CANNOT_EXECUTE = 126,
    EXIT_NOT_FOUND = 127,
};

/* The reaper and its child share this, and all other memory, until the exec. */
typedef struct {
    const ExecRequest *request;
    unsigned pids;
    int stdio[3];
    int reports;
    Identity identity;
    char *const *argv;
    Buffer failure;
} Launch;

static bool take_stdio(const Launch *launch)
{
    if (setsid() < 0)
        return false;
    for (int fd = 0; fd < 3; fd++) {
        if (dup2(launch->stdio[fd], fd) < 0)
            return false;
        /* So that the user can open /dev/stdout. The host's /dev/null refuses, and needs none. */
        if (launch->identity.uid != 0 && fchown(fd, launch->identity.uid, -1) < 0)
            continue;
    }
    return !(launch->request->flags & EXEC_PTY) || ioctl(0, TIOCSCTTY, 0) == 0;
}

static bool reset_signals(void)
{
    sigset_t none;
    sigemptyset(&none);
    return signal(SIGPIPE, SIG_DFL) != SIG_ERR && sigprocmask(SIG_SETMASK, &none, NULL) == 0;
}

static _Noreturn void execute(Launch *launch)
{
    const char *cwd = launch->request->cwd;
    struct rlimit pids = {launch->pids, launch->pids};
    if (!take_stdio(launch) || !identity_assume(&launch->identity) || !reset_signals() ||
        (launch->pids && setrlimit(RLIMIT_NPROC, &pids) < 0)) {
        put_failure(&launch->failure, errno, "cannot set the command up: %s", strerror(errno));
        _exit(EXIT_CANNOT_EXECUTE);
    }
    if (*cwd && chdir(cwd) < 0) {
        put_failure(&launch->failure, EINVAL, "cannot enter %s: %s", cwd, strerror(errno));
        _exit(EXIT_CANNOT_EXECUTE);
    }
    const char *program = launch->argv[0];
    execvp(program, launch->argv);
    int number = errno;
    dprintf(2, "hutch: %s: %s\n", program,
            number == ENOENT && !strchr(program, '/') ? "command not found" : strerror(number));
    _exit(number == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_EXECUTE);
}

static void set_environment(const Launch *launch)
{
    const Identity *identity = &launch->identity;
    environ = launch->request->env;
    setenv("HOME", *identity->home ? identity->home : "/", false);
    if (*identity->name) {
        setenv("USER", identity->name, false);
        setenv("LOGNAME", identity->name, false);
    }
}

/* An account such as "nobody" has a shell that only refuses. */
static const char *own_shell(const Identity *identity)
{
    bool usable = *identity->shell && !strstr(identity->shell, "/nologin") &&
                  !strstr(identity->shell, "/false") && access(identity->shell, X_OK) == 0;
    return usable ? identity->shell : "/bin/sh";
}

static pid_t start(Launch *launch)
{
    const ExecRequest *request = launch->request;
    if (!identity_prepare(&launch->identity, request->actor, &launch->failure))
        return -1;
    set_environment(launch);
    char *shell[] = {NULL, request->flags & EXEC_LOGIN ? "-l" : NULL, NULL};
    if (!request->argv[0])
        shell[0] = (char *)own_shell(&launch->identity);
    launch->argv = request->argv[0] ? request->argv : shell;

    /* The child may call anything: this process has one thread, which waits for the exec. */
    pid_t pid = vfork();
    if (pid == 0)
        execute(launch); // NOLINT(clang-analyzer-unix.Vfork)
    if (pid < 0)
        put_failure(&launch->failure, errno, "the sandbox cannot start another process: %s",
                    strerror(errno));
    launch->argv = NULL;
    return launch->failure.length ? -1 : pid;
}

/* Reports on the command, then stays until the last of its descendants has gone. */
static _Noreturn void run_reaper(Launch *launch)
{
    Channel reports = {.fd = launch->reports, .wait = WAIT_FOREVER};
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    prctl(PR_SET_NAME, "hutch-reaper");
    /* A command may signal its parent, or every process. Only SIGKILL ends its tree. */
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);

    pid_t command = start(launch);
    fd_close_others(&launch->reports, 1);
    if (command < 0)
        channel_send(&reports, &launch->failure);
    else
        channel_send_frame(&reports, MESSAGE_STARTED, &command, sizeof command);
    int status;
    for (pid_t pid; (pid = waitpid(-1, &status, __WALL)) > 0;)
        if (pid == command)
            channel_send_frame(&reports, MESSAGE_EXITED, &status, sizeof status);
    _exit(EXIT_SUCCESS);
}

/* `ours` is the end with that index. Only it is non-blocking. */
static bool open_pipe(int index, int *ours, int *theirs)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return false;
    *ours = ends[index];
    *theirs = ends[!index];
    return fcntl(*ours, F_SETFL, O_NONBLOCK) == 0;
}

static bool open_pipes(const ExecRequest *request, Spawned *ours, int stdio[3])
{
    if (!open_pipe(0, &ours->output[0], &stdio[1]) || !open_pipe(0, &ours->output[1], &stdio[2]))
        return false;
    if (request->flags & EXEC_STDIN)
        return open_pipe(1, &ours->input, &stdio[0]);
    stdio[0] = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 3); /* ours is /dev/null */
    return stdio[0] >= 0;
}

static bool open_terminal(const ExecRequest *request, Spawned *ours, int stdio[3])
{
    int master = open("/dev/pts/ptmx", O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
    struct winsize size = {request->rows, request->cols};
    ours->output[0] = master;
    if (master < 0 || unlockpt(master) < 0 || ioctl(master, TIOCSWINSZ, &size) < 0)
        return false;
    for (int fd = 0; fd < 3; fd++)
        if ((stdio[fd] = ioctl(master, TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC)) < 0)
            return false;
    ours->input = fcntl(master, F_DUPFD_CLOEXEC, 3);
    return ours->input >= 0;
}

bool spawn(Children *children, const ExecRequest *request, unsigned pids, Spawned *spawned)
{
    Spawned ours = {.reaper = -1, .reports = -1, .input = -1, .output = {-1, -1}};
    int theirs[] = {-1, -1, -1, -1}; /* stdio, and the reports */
    if ((request->flags & EXEC_PTY ? open_terminal : open_pipes)(request, &ours, theirs) &&
        open_pipe(0, &ours.reports, &theirs[3]))
        ours.reaper = children_fork(children, theirs, COUNT(theirs));
    if (ours.reaper == 0)
        run_reaper(&(Launch){request, pids, {theirs[0], theirs[1], theirs[2]}, theirs[3]});

    for (size_t i = 0; i < COUNT(theirs); i++)
        fd_close(&theirs[i]);
    if (ours.reaper > 0) {
        *spawned = ours;
        return true;
    }
    fd_close(&ours.reports);
    fd_close(&ours.input);
    fd_close(&ours.output[0]);
    fd_close(&ours.output[1]);
    return false;
}
