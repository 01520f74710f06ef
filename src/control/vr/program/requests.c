#include "control/vr/program/requests.h"

#include <errno.h>
#include <string.h>

#include "control/desktop/program/picture.h"
#include "control/desktop/program/recording.h"
#include "control/desktop/program/screen.h"
#include "control/vr/program/headset.h"

static bool refuse_request(Desktop *desktop)
{
    return refuse(desktop, EPROTO, "the headset cannot read the request");
}

/* `note` is the action as JSON, and is empty if there is nothing to change. */
static bool apply(Headset *headset, Reader payload, const char **note)
{
    Update update;
    reader_take(&payload, &update, sizeof update);
    *note = reader_string(&payload);
    if (!reader_finish(&payload))
        return refuse_request(&headset->desktop);
    return !**note || headset_update(headset, &update);
}

static bool is_recorded(const Desktop *desktop, const char *note)
{
    return desktop->log >= 0 && *note;
}

static bool serve_update(Headset *headset, Reader payload, Buffer *frames)
{
    Desktop *desktop = &headset->desktop;
    const char *note;
    if (!apply(headset, payload, &note))
        return false;
    frame_put(frames, MESSAGE_DATA, &headset->rig, sizeof headset->rig);
    return !is_recorded(desktop, note) ||
           (headset_capture(headset) && recording_add(desktop, note, FULL_SCALE, now_ms()));
}

static Sight judge(const Headset *headset, const Look *look, uint64_t asked)
{
    const Drawn *shown = timeline_shown(&headset->timeline);
    if (!shown)
        return (Sight){SIGHT_NO_PROGRAM};
    /* A Monado that has started meanwhile was given the rig after we were asked. */
    uint64_t since = headset->input > asked ? headset->input : asked;
    bool is_wanted = shown->sequence > look->after &&
                     timeline_count_since(&headset->timeline, shown, since) >= look->frames;
    return (Sight){is_wanted ? SIGHT_FRAME : SIGHT_LATE, shown->sequence, shown->began,
                   headset->input};
}

/* Captures the screen, unless the time is up before it has the frame. */
static bool await_frame(Headset *headset, const Look *look, Sight *sight)
{
    uint64_t asked = now_ns();
    int64_t deadline = now_ms() + look->timeout;
    struct pollfd hang_up = {headset->desktop.caller.fd, POLLRDHUP};
    for (bool waits = true;; waits = headset_serve(headset, deadline, hang_up)) {
        *sight = judge(headset, look, asked);
        if (sight->kind == SIGHT_FRAME) {
            if (!headset_capture(headset))
                return false;
            *sight = judge(headset, look, asked); /* the screen may have moved on */
        }
        if (sight->kind == SIGHT_FRAME || !waits)
            return true;
    }
}

static bool is_blank(const Image *screen)
{
    size_t count = (size_t)screen->width * (size_t)screen->height;
    return memcmp(screen->pixels, screen->pixels + 1, (count - 1) * sizeof *screen->pixels) == 0;
}

/* Both eyes shrink to the same whole width, so no pixel is a mix of the two. */
static bool take_picture(Desktop *desktop, const Look *look, Report *report)
{
    Image image = desktop->screen;
    int32_t eye_width = image.width / 2, eyes = look->eye == EYE_BOTH ? 2 : 1;
    image.width = eyes * eye_width;
    image.pixels += look->eye == EYE_RIGHT ? eye_width : 0;
    if (!picture_shrink(desktop, &image, eyes * scaled_length(eye_width, look->scale),
                        scaled_length(image.height, look->scale)) ||
        !picture_encode(desktop, &image, look->format, (int)look->quality))
        return false;
    *report =
        (Report){.width = image.width, .height = image.height, .size = desktop->picture.length};
    return true;
}

static bool answer(Desktop *desktop, const Look *look, Sight *sight, Buffer *frames)
{
    Report report = {0};
    sight->is_blank = sight->kind == SIGHT_FRAME && is_blank(&desktop->screen);
    record_put(frames, VR_SIGHT, sight_members, sight);
    if (sight->kind != SIGHT_FRAME || look->format == FORMAT_NONE)
        return true;
    if (!take_picture(desktop, look, &report))
        return false;
    record_put(frames, DESKTOP_REPORT, report_members, &report);
    return server_send_picture(desktop, frames, report.size);
}

static bool serve_step(Headset *headset, Reader payload, Buffer *frames)
{
    Desktop *desktop = &headset->desktop;
    int64_t time = now_ms();
    const char *note = "";
    Look look;
    Frame update;
    Sight sight;
    if (!record_get(payload, look_members, &look) ||
        (look.frames && !channel_receive(&desktop->caller, &update)))
        return refuse_request(desktop);
    if ((look.frames && !apply(headset, update.payload, &note)) ||
        !await_frame(headset, &look, &sight))
        return false;
    if (is_recorded(desktop, note) && !((sight.kind == SIGHT_FRAME || headset_capture(headset)) &&
                                        recording_add(desktop, note, FULL_SCALE, time)))
        return false;
    return answer(desktop, &look, &sight, frames);
}

bool serve_request(Desktop *desktop, Frame *request, Buffer *frames)
{
    _Static_assert(offsetof(Headset, desktop) == 0, "a Headset starts with its Desktop");
    Headset *headset = (Headset *)desktop;
    switch (request->type) {
    case VR_UPDATE:
        return serve_update(headset, request->payload, frames);
    case VR_STEP:
        return serve_step(headset, request->payload, frames);
    case DESKTOP_RECORD:
        frame_put(frames, MESSAGE_OK, NULL, 0);
        return recording_set(desktop, reader_string(&request->payload));
    default:
        return refuse(desktop, ENOSYS,
                      "the headset is older than hutchd; stop the sandbox and start it again");
    }
}
