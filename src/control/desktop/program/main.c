/* hutch-desktop: a service in a sandbox, through which hutchd sees and works its X display. */
#include <err.h>
#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <stdlib.h>

#include "control/desktop/program/act.h"
#include "control/desktop/program/clipboard.h"
#include "control/desktop/program/input.h"
#include "control/desktop/program/keyboard.h"
#include "control/desktop/program/recording.h"
#include "control/desktop/program/screen.h"
#include "control/desktop/program/windows.h"

static bool put_ok(Buffer *frames)
{
    frame_put(frames, MESSAGE_OK, NULL, 0);
    return true;
}

static bool read_clipboard(Desktop *desktop, Buffer *frames)
{
    size_t mark = frame_begin(frames, MESSAGE_DATA);
    bool read = clipboard_read(desktop, frames);
    frame_end(frames, mark);
    return read;
}

static bool record(Desktop *desktop, const char *folder)
{
    if (*folder)
        return recording_start(desktop, folder);
    recording_stop(desktop);
    return true;
}

static bool serve(Desktop *desktop, Frame *request, Buffer *frames)
{
    switch (request->type) {
    case DESKTOP_ACT:
        return serve_act(desktop, request->payload);
    case DESKTOP_READ_CLIPBOARD:
        return read_clipboard(desktop, frames);
    case DESKTOP_WRITE_CLIPBOARD:
        clipboard_write(desktop, request->payload);
        return put_ok(frames);
    case DESKTOP_LIST_WINDOWS:
        windows_list(desktop, frames);
        frame_put(frames, MESSAGE_END, NULL, 0);
        return true;
    case DESKTOP_FOCUS:
        return windows_focus(desktop, reader_u32(&request->payload)) && put_ok(frames);
    case DESKTOP_RECORD:
        return record(desktop, reader_string(&request->payload)) && put_ok(frames);
    default:
        return refuse(desktop, ENOSYS,
                      "the desktop is older than hutchd; stop the sandbox and start it again");
    }
}

static void serve_caller(Desktop *desktop, int fd)
{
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

int main(void)
{
    signal(SIGPIPE, SIG_IGN);
    Desktop desktop = {.caller.fd = -1, .folder = -1, .log = -1};
    if (!desktop_open(&desktop))
        errx(EXIT_FAILURE, "no X server of this sandbox lets us in; $DISPLAY must be like :0");
    if (!screen_open(&desktop))
        errx(EXIT_FAILURE, "the X server needs a depth of 24, and DAMAGE, MIT-SHM and XTEST");
    input_release_all(&desktop); /* after a crash of this program */
    keyboard_open(&desktop);
    /* Each connection inherits the option. */
    int listener = socket_listen_on_loopback(&(uint16_t){DESKTOP_PORT});
    if (listener < 0 || setsockopt(listener, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) < 0)
        err(EXIT_FAILURE, "cannot listen on port %d", DESKTOP_PORT);
    for (;;) {
        desktop_serve(&desktop, NULL, NO_DEADLINE, (struct pollfd){listener, POLLIN});
        int fd = accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (fd >= 0)
            serve_caller(&desktop, fd);
    }
}
