#include "control/vr/program/headset.h"

#include <err.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <xcb/damage.h>

#include "control/desktop/program/screen.h"

uint64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

void headset_open(Headset *headset, char **monado_argv)
{
    Desktop *desktop = &headset->desktop;
    headset->damage = xcb_generate_id(desktop->x);
    xcb_damage_create(desktop->x, headset->damage, desktop->root,
                      XCB_DAMAGE_REPORT_LEVEL_RAW_RECTANGLES);
    if (!screen_measure(desktop))
        errx(EXIT_FAILURE, "cannot share memory with the X server");
    headset->monado = monado_new(monado_argv);
    headset->rig = rig_at_rest;
}

static bool send_rig(Headset *headset)
{
    bool sent = headset->monado.remote < 0 || monado_send(&headset->monado, &headset->rig);
    headset->input = now_ns();
    return sent;
}

/* The next program starts it again. One that is waiting already would do so for ever if Monado
 * cannot work, so that one gets its turn only after a Monado that did. */
static void forget_monado(Headset *headset)
{
    monado_stop(&headset->monado);
    if (!headset->timeline.drawn_count)
        monado_turn_away(&headset->monado);
    buffer_clear(&headset->timeline.unread);
    headset->timeline = (Timeline){.sequence = headset->timeline.sequence};
}

static void start_monado(Headset *headset)
{
    if (monado_start(&headset->monado) && send_rig(headset))
        return;
    warn("cannot reach Monado's remote driver");
    forget_monado(headset);
}

static void read_metrics(Headset *headset)
{
    if (headset->monado.metrics < 0 || timeline_read(&headset->timeline, headset->monado.metrics))
        return;
    warnx("Monado has ended");
    forget_monado(headset);
}

/* A driver may paint a refresh in bands, from the top down. */
static bool ends_refresh(const Headset *headset, const xcb_generic_event_t *event)
{
    const xcb_damage_notify_event_t *damage = (const xcb_damage_notify_event_t *)event;
    return event_type(event) == headset->desktop.damage_event &&
           damage->damage == headset->damage &&
           damage->area.y + damage->area.height == headset->desktop.screen.height;
}

void headset_catch_up(Headset *headset)
{
    xcb_connection_t *x = headset->desktop.x;
    for (;;) {
        auto_free xcb_generic_event_t *event = xcb_poll_for_event(x);
        desktop_require(xcb_connection_has_error(x) ? NULL : x);
        read_metrics(headset);
        if (!event)
            return;
        if (event_type(event) == XCB_MAP_NOTIFY || event_type(event) == XCB_UNMAP_NOTIFY)
            timeline_set_mapped(&headset->timeline, event_type(event) == XCB_MAP_NOTIFY);
        if (ends_refresh(headset, event))
            timeline_count_arrival(&headset->timeline);
    }
}

bool headset_serve(Headset *headset, int64_t deadline, struct pollfd other)
{
    const Monado *monado = &headset->monado;
    xcb_flush(headset->desktop.x);
    struct pollfd waits[] = {
        other,
        {monado->metrics < 0 ? monado->clients : -1, POLLIN},
        {monado->metrics, POLLIN},
        {xcb_get_file_descriptor(headset->desktop.x), POLLIN},
    };
    poll(waits, COUNT(waits), poll_timeout(deadline));
    if (waits[1].revents)
        start_monado(headset);
    headset_catch_up(headset);
    return !waits[0].revents && now_ms() < deadline;
}

bool headset_update(Headset *headset, const Update *update)
{
    uint8_t *bytes = (uint8_t *)&headset->rig;
    const uint8_t *keep = (const uint8_t *)&update->keep, *set = (const uint8_t *)&update->set;
    for (size_t i = 0; i < sizeof headset->rig; i++)
        bytes[i] = (bytes[i] & keep[i]) | set[i];
    return send_rig(headset) || refuse(&headset->desktop, EIO, "Monado does not take input: %m");
}

/* During the grab no refresh arrives, so all that have been told of are in the picture. */
bool headset_capture(Headset *headset)
{
    Desktop *desktop = &headset->desktop;
    xcb_grab_server(desktop->x);
    bool captured = screen_capture(desktop);
    headset_catch_up(headset);
    xcb_ungrab_server(desktop->x);
    xcb_flush(desktop->x);
    return captured;
}
