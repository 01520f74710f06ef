/* hutch-gamepad: a service in a sandbox, which keeps the pad's state and sends its events to the
 * programs that have the device open. */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "control/gamepad/program/service.h"
#include "wire/fd.h"

/* With this file, Godot and SDL look into /dev/input instead of asking udev. */
static void announce_container(void)
{
    mkdir("/run", 0755);
    mkdir("/run/host", 0755);
    auto_fd file =
        open("/run/host/container-manager", O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    if (file < 0 ? errno != EEXIST : !fd_write(file, "hutch\n", 6, WAIT_FOREVER))
        warn("Godot will not find the pad: cannot write /run/host/container-manager");
}

static int listen_as_device(void)
{
    mkdir(GAMEPAD_FOLDER, 0755);
    unlink(GAMEPAD_DEVICE); /* after a crash of this program */
    int listener = socket_listen(GAMEPAD_DEVICE);
    if (listener < 0 || chmod(GAMEPAD_DEVICE, 0666) < 0)
        err(EXIT_FAILURE, "cannot make " GAMEPAD_DEVICE);
    return listener;
}

/* The edge of EPOLLOUT comes whenever the peer has read what was sent. */
static void watch(int epoll, int fd)
{
    struct epoll_event event = {EPOLLIN | EPOLLOUT | EPOLLET};
    if (epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &event) < 0)
        err(EXIT_FAILURE, "cannot watch a socket");
}

static void accept_all(Service *service, int epoll, int listener, void (*add)(Service *, int))
{
    for (int fd; (fd = accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC)) >= 0;) {
        watch(epoll, fd);
        add(service, fd);
    }
}

int main(void)
{
    signal(SIGPIPE, SIG_IGN);
    umask(022);
    announce_container();
    /* The port comes last, since it says that we are ready. */
    int device = listen_as_device();
    int port = socket_listen_on_loopback(&(uint16_t){GAMEPAD_PORT});
    if (port < 0)
        err(EXIT_FAILURE, "cannot listen on port %d", GAMEPAD_PORT);
    int epoll = epoll_create1(EPOLL_CLOEXEC);
    watch(epoll, device);
    watch(epoll, port);
    Service service = {0};
    for (;;) {
        accept_all(&service, epoll, device, service_add_reader);
        accept_all(&service, epoll, port, service_add_caller);
        struct epoll_event events[CALLERS_MAX];
        epoll_wait(epoll, events, COUNT(events), poll_timeout(service_advance(&service)));
    }
}
