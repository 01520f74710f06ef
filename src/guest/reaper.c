#include "guest/reaper.h"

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
#include "wire/fd.h"

enum {
    EXIT_CANNOT_EXECUTE = 126,
    EXIT_NOT_FOUND = 127,
};

const Member reaper_report_members[] = {
    MEMBER(ReaperReport, value, U32),
    MEMBER(ReaperReport, is_free, U32),
    {0},
};

/* The reaper and its child share this, and all other memory, until the exec. */
typedef struct {
    const ExecRequest *request;
    const Setting *setting;
    int stdio[3];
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
        if (!launch->identity.is_own && fchown(fd, launch->identity.uid, -1) < 0)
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

static const char *why_missing(const char *program)
{
    if (!strchr(program, '/'))
        return "command not found";
    return access(program, F_OK) == 0
               ? "its interpreter is missing: the one on its #! line, or else /bin/sh"
               : strerror(ENOENT);
}

static _Noreturn void execute(Launch *launch)
{
    const char *cwd = launch->request->cwd;
    struct rlimit pids = {launch->setting->pids, launch->setting->pids};
    if (!take_stdio(launch) || !identity_assume(&launch->identity) || !reset_signals() ||
        (launch->setting->pids && setrlimit(RLIMIT_NPROC, &pids) < 0)) {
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
            number == ENOENT ? why_missing(program) : strerror(number));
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
    if (!identity_prepare(&launch->identity, launch->setting, request->actor, &launch->failure))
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
    environ = NULL;
    return launch->failure.length ? -1 : pid;
}

static void report(int socket, MessageType type, uint32_t first, uint32_t second)
{
    auto_buffer frame = {0};
    record_put(&frame, type, reaper_report_members, &(ReaperReport){first, second});
    packet_send(socket, &frame, -1);
}

static bool has_children(void)
{
    pid_t pid;
    while ((pid = waitpid(-1, NULL, WNOHANG | __WALL)) > 0)
        continue;
    return pid == 0;
}

/* Returns once the last of the command's descendants has gone. */
static void attend(int socket, Launch *launch)
{
    pid_t command = start(launch);
    fd_close_others(&socket, 1);
    if (command < 0)
        packet_send(socket, &launch->failure, -1);
    else
        report(socket, MESSAGE_STARTED, (uint32_t)command, false);
    buffer_clear(&launch->failure);
    int status;
    for (pid_t pid; (pid = waitpid(-1, &status, __WALL)) > 0;)
        if (pid == command)
            report(socket, MESSAGE_EXITED, (uint32_t)status, !has_children());
}

static bool attend_next(int socket, Buffer *storage, const Setting *setting)
{
    ExecRequest request = {0};
    Launch launch = {&request, setting};
    Frame frame;
    for (int fd = 0; fd < 3; fd++)
        if (!packet_receive(socket, storage, &frame, &launch.stdio[fd]))
            return false;
    bool understood = record_get(frame.payload, exec_request_members, &request);
    if (understood)
        attend(socket, &launch);
    free(request.argv);
    free(request.env);
    return understood;
}

/* A new overlay searches every layer for each name the first time. Most commands need these. */
static void warm_paths(void)
{
    static const char *const paths[] = {
        "/etc/passwd",
        "/etc/ld.so.cache",
        "/etc/ld.so.preload",
        "/bin/bash",
#if defined(__x86_64__)
        "/lib64/ld-linux-x86-64.so.2",
        "/lib/x86_64-linux-gnu/libc.so.6",
#else
        "/lib/ld-linux-aarch64.so.1",
        "/lib/aarch64-linux-gnu/libc.so.6",
#endif
    };
    for (size_t i = 0; i < COUNT(paths); i++)
        (void)!access(paths[i], F_OK);
}

void reaper_run(int socket, const ExecRequest *request, const int stdio[3], const Setting *setting)
{
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    prctl(PR_SET_NAME, "hutch-reaper");
    /* A command may signal its parent, or every process. Only SIGKILL ends its tree. */
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);

    if (request)
        attend(socket, &(Launch){request, setting, {stdio[0], stdio[1], stdio[2]}});
    else
        warm_paths();
    for (Buffer storage = {0}; attend_next(socket, &storage, setting);)
        continue;
    _exit(EXIT_SUCCESS);
}

bool reaper_assign(int socket, Reader request, const int stdio[3])
{
    auto_buffer empty = {0};
    auto_buffer whole = {0};
    frame_put(&empty, REQUEST_EXEC, NULL, 0);
    frame_put(&whole, REQUEST_EXEC, request.data, request.left);
    return packet_send(socket, &empty, stdio[0]) && packet_send(socket, &empty, stdio[1]) &&
           packet_send(socket, &whole, stdio[2]);
}
