#include "control/vr/program/monado.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "control/desktop/program/server.h"

enum {
    REMOTE_PORT = 4242,
    RETRY_MS = 5,
    CLIENTS_FD = 3, /* where socket activation puts it */
};

/* The sandbox's own variables come before these. */
static const char *const settings[][2] = {
    {"P_OVERRIDE_ACTIVE_CONFIG", "remote"},
    {"XRT_COMPOSITOR_FORCE_XCB", "1"},
    {"XRT_COMPOSITOR_XCB_FULLSCREEN", "1"},
    {"XRT_METRICS_EARLY_FLUSH", "1"},
    /* It would warn of every late frame. */
    {"XRT_LOG", "error"},
    {"XRT_COMPOSITOR_LOG", "error"},
};

Monado monado_new(char **argv)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/monado_comp_ipc", getenv("XDG_RUNTIME_DIR") ?: "/tmp");
    unlink(path);
    int clients = socket_listen(path);
    if (clients < 0 || chmod(path, 0666) < 0)
        err(EXIT_FAILURE, "cannot listen at %s", path);
    return (Monado){argv, clients, .metrics = -1, .remote = -1};
}

static void set_number(const char *name, int number)
{
    char text[32];
    snprintf(text, sizeof text, "%d", number);
    setenv(name, text, true);
}

static void preload_no_usb(void)
{
    static const uint8_t library[] = {
#include "no-usb.inc"
    };
    int fd = memfd_create("no-usb", 0);
    if (fd < 0 || !fd_write(fd, library, sizeof library, WAIT_FOREVER))
        err(EXIT_FAILURE, "cannot make a file in memory");
    setenv("LD_PRELOAD", fd_path(fd).text, true);
}

static _Noreturn void become_monado(const Monado *monado, int metrics)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    preload_no_usb();
    for (size_t i = 0; i < COUNT(settings); i++)
        setenv(settings[i][0], settings[i][1], false);
    set_number("LISTEN_PID", getpid());
    set_number("LISTEN_FDS", 1);
    setenv("XRT_METRICS_FILE", fd_path(metrics).text, true);
    /* The X server's connection came first, so `clients` moves, and `metrics` stays out of its way.
     */
    if (dup2(monado->clients, CLIENTS_FD) >= 0 && fcntl(metrics, F_SETFD, 0) == 0)
        execvp(monado->argv[0], monado->argv);
    err(EXIT_FAILURE, "cannot run %s", monado->argv[0]);
}

static bool has_ended(const Monado *monado)
{
    return poll(&(struct pollfd){monado->metrics}, 1, 0) > 0;
}

static bool connect_remote(Monado *monado, Wait wait)
{
    while ((monado->remote = server_dial(REMOTE_PORT)) < 0)
        if (has_ended(monado) || !wait_sleep(wait, RETRY_MS))
            return false;
    return true;
}

bool monado_start(Monado *monado)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0)
        return false;
    monado->metrics = ends[0];
    monado->pid = fork();
    if (monado->pid == 0)
        become_monado(monado, ends[1]);
    close(ends[1]);
    Wait wait = wait_at_most(WAIT_FOREVER, 3 * PATIENCE_MS);
    return monado->pid > 0 && connect_remote(monado, wait);
}

void monado_stop(Monado *monado)
{
    if (monado->pid > 0 && kill(monado->pid, SIGKILL) == 0)
        waitpid(monado->pid, NULL, 0);
    monado->pid = 0;
    fd_close(&monado->metrics);
    fd_close(&monado->remote);
}

void monado_turn_away(const Monado *monado)
{
    for (int fd; (fd = accept(monado->clients, NULL, NULL)) >= 0;)
        close(fd);
}

/* How many bytes the driver's end of our connection has still to read, or -1. */
static int64_t count_unread(const Monado *monado)
{
    struct sockaddr_in ours = {0};
    auto_fd kernel = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
    if (kernel < 0 ||
        getsockname(monado->remote, (struct sockaddr *)&ours, &(socklen_t){sizeof ours}) < 0)
        return -1;
    struct inet_diag_sockid theirs = {
        .idiag_sport = htons(REMOTE_PORT),
        .idiag_dport = ours.sin_port,
        .idiag_src = {ours.sin_addr.s_addr},
        .idiag_dst = {ours.sin_addr.s_addr},
        .idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE},
    };
    struct {
        struct nlmsghdr header;
        struct inet_diag_req_v2 body;
    } question = {{sizeof question, SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST},
                  {AF_INET, IPPROTO_TCP, .id = theirs}};
    struct {
        struct nlmsghdr header;
        struct inet_diag_msg body;
    } answer;
    if (send(kernel, &question, sizeof question, 0) < 0 ||
        recv(kernel, &answer, sizeof answer, 0) < 0)
        return -1;
    errno = ENOTCONN;
    return answer.header.nlmsg_type == SOCK_DIAG_BY_FAMILY ? (int64_t)answer.body.idiag_rqueue : -1;
}

/* The driver acknowledges nothing, and leaks a descriptor for each new connection. But it applies
 * one packet before it reads the next, so the first of two is in effect once both are read. */
bool monado_send(Monado *monado, const Rig *rig)
{
    Rig twice[] = {*rig, *rig};
    Wait wait = wait_at_most(WAIT_FOREVER, PATIENCE_MS);
    if (!fd_write(monado->remote, twice, sizeof twice, wait))
        return false;
    int64_t unread;
    while ((unread = count_unread(monado)) > 0)
        if (!wait_sleep(wait, 1))
            return false;
    return unread == 0;
}
