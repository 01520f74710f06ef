#include "control/desktop/program/act.h"

#include <errno.h>
#include <stdlib.h>

#include "control/desktop/program/input.h"
#include "control/desktop/program/picture.h"
#include "control/desktop/program/recording.h"
#include "control/desktop/program/screen.h"
#include "control/desktop/program/server.h"

/* How an action that asks for no wait is waited for, while it is being recorded. */
static const Act recorded_wait = {.timeout = 1000, .settle = 150};

/* Turns the region from the caller's space into the screen's. */
static bool place_region(Desktop *desktop, Act *act)
{
    const Image *screen = &desktop->screen;
    int64_t width = scaled_length(screen->width, act->space);
    int64_t height = scaled_length(screen->height, act->space);
    Rectangle given =
        act->region.width ? act->region : (Rectangle){0, 0, (int32_t)width, (int32_t)height};
    if (given.x < 0 || given.y < 0 || given.width < 1 || given.height < 1 ||
        given.width > width - given.x || given.height > height - given.y)
        return refuse(desktop, EINVAL,
                      "a region of %dx%d at (%d, %d) does not fit on the screen, which is %dx%d",
                      given.width, given.height, given.x, given.y, (int)width, (int)height);
    act->region = (Rectangle){
        (int32_t)((int64_t)given.x * screen->width / width),
        (int32_t)((int64_t)given.y * screen->height / height),
        (int32_t)((int64_t)given.width * screen->width / width),
        (int32_t)((int64_t)given.height * screen->height / height),
    };
    return true;
}

static bool take_picture(Desktop *desktop, const Act *act, Report *report)
{
    const Image *screen = &desktop->screen;
    const Rectangle *region = &act->region;
    Image image = {screen->pixels + (size_t)region->y * screen->stride + region->x, region->width,
                   region->height, screen->stride};
    if (!picture_shrink(desktop, &image, scaled_length(image.width, act->scale),
                        scaled_length(image.height, act->scale)) ||
        !picture_encode(desktop, &image, act->format, (int)act->quality))
        return false;
    report->width = image.width;
    report->height = image.height;
    report->size = desktop->picture.length;
    return true;
}

static bool perform(Desktop *desktop, const Act *act, const InputEvent *events, size_t count,
                    Report *report)
{
    bool records = desktop->log >= 0 && *act->note;
    bool shows = act->format != FORMAT_NONE;
    const Act *wait = act->timeout ? act : records && !shows ? &recorded_wait : NULL;
    int64_t time = now_ms();
    return (!wait || screen_mark(desktop)) && input_send(desktop, events, count) &&
           (wait ? screen_await(desktop, wait, report) : !shows || screen_capture(desktop)) &&
           (!records || recording_add(desktop, act->note, act->space, time)) &&
           (!shows || take_picture(desktop, act, report));
}

bool serve_act(Desktop *desktop, Reader payload)
{
    /* The note must outlast the reading of the next frame. */
    auto_buffer request = {0};
    buffer_put(&request, payload.data, payload.left);
    Act act;
    Frame frame;
    if (!record_get((Reader){request.data, request.length}, act_members, &act) ||
        act.space > FULL_SCALE || !channel_receive(&desktop->caller, &frame))
        return refuse(desktop, EPROTO, "the desktop cannot read the request");
    size_t count = frame.payload.left / sizeof(InputEvent);
    auto_free InputEvent *events = calloc(count + 1, sizeof *events);
    if (!events)
        return refuse(desktop, ENOMEM, "the sandbox has no memory left for the actions");
    reader_take(&frame.payload, events, count * sizeof *events);
    Report report = {0};
    if (!screen_measure(desktop) || !input_place(desktop, events, count, act.space) ||
        !place_region(desktop, &act))
        return false;
    bool done = perform(desktop, &act, events, count, &report);
    if (count && (!done || desktop_is_abandoned(desktop)))
        input_release_all(desktop);
    if (!done)
        return false;
    input_describe(desktop, act.space, &report);
    auto_buffer answer = {0};
    record_put(&answer, DESKTOP_REPORT, report_members, &report);
    return server_send_picture(desktop, &answer, report.size);
}
