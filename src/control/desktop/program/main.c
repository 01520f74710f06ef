/* hutch-desktop: a service in a sandbox, through which hutchd sees and works its X display. */
#include <errno.h>

#include "control/desktop/program/act.h"
#include "control/desktop/program/clipboard.h"
#include "control/desktop/program/input.h"
#include "control/desktop/program/keyboard.h"
#include "control/desktop/program/recording.h"
#include "control/desktop/program/server.h"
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
        return recording_set(desktop, reader_string(&request->payload)) && put_ok(frames);
    default:
        return refuse(desktop, ENOSYS,
                      "the desktop is older than hutchd; stop the sandbox and start it again");
    }
}

int main(void)
{
    Desktop desktop;
    server_open_display(&desktop);
    input_release_all(&desktop); /* after a crash of this program */
    keyboard_open(&desktop);
    int listener = server_listen(DESKTOP_PORT);
    for (;;) {
        desktop_serve(&desktop, NULL, NO_DEADLINE, (struct pollfd){listener, POLLIN});
        server_accept(&desktop, listener, serve);
    }
}
