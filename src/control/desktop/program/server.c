#include "control/desktop/program/server.h"

#include <err.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <stdlib.h>

#include "control/desktop/program/screen.h"

void server_open_display(Desktop *desktop)
{
    signal(SIGPIPE, SIG_IGN);
    *desktop = (Desktop){.caller.fd = -1, .folder = -1, .log = -1};
    if (!desktop_open(desktop))
        errx(EXIT_FAILURE, "no X server of this sandbox lets us in; $DISPLAY must be like :0");
    if (!screen_open(desktop))
        errx(EXIT_FAILURE, "the X server needs a depth of 24, and DAMAGE, MIT-SHM and XTEST");
}

static bool send_at_once(int fd)
{
    return setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) == 0;
}

int server_listen(uint16_t port)
{
    /* Each connection inherits the option. */
    int listener = socket_listen_on_loopback(&port);
    if (listener < 0 || !send_at_once(listener))
        err(EXIT_FAILURE, "cannot listen on port %d", port);
    return listener;
}

int server_dial(uint16_t port)
{
    struct sockaddr_in address = {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
    auto_fd fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    return connect(fd, (struct sockaddr *)&address, sizeof address) == 0 && send_at_once(fd) &&
                   fd_set_nonblocking(fd)
               ? fd_steal(&fd)
               : -1;
}

void server_accept(Desktop *desktop, int listener, RequestHandler *serve)
{
    int fd = accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (fd < 0)
        return;
    Channel *caller = &desktop->caller;
    *caller = (Channel){fd, wait_at_most(WAIT_FOREVER, PATIENCE_MS)};
    Frame request;
    auto_buffer frames = {0};
    /* One who has given up while waiting for a turn no longer wants the action. */
    if (channel_receive(caller, &request) && !desktop_is_abandoned(desktop)) {
        bool served = serve(desktop, &request, &frames);
        xcb_flush(desktop->x);
        caller->wait = wait_at_most(WAIT_FOREVER, PATIENCE_MS);
        channel_send(caller, served ? &frames : &desktop->failure);
    }
    buffer_clear(&desktop->failure);
    channel_close(caller);
}

bool server_send_picture(Desktop *desktop, Buffer *frames, size_t size)
{
    Channel *caller = &desktop->caller;
    caller->wait = wait_at_most(WAIT_FOREVER, PATIENCE_MS);
    return channel_send(caller, frames) &&
           fd_write(caller->fd, desktop->picture.data, size, caller->wait);
}
