#include "control/gamepad/program/service.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

enum {
    PATIENCE_MS = 10000
};

static void lay_over(Pad *pad, const Gesture *gesture)
{
    for (PadInput i = 0; i < PAD_INPUT_COUNT; i++)
        if (gesture->given & PAD_BIT(i))
            pad->values[i] = gesture->pad.values[i];
}

static Pad current_state(const Service *service)
{
    Pad pad = {0};
    lay_over(&pad, &service->held);
    for (unsigned i = 0; i < service->caller_count; i++)
        lay_over(&pad, &service->callers[i].action);
    return pad;
}

static void publish(Service *service)
{
    Pad pad = current_state(service);
    for (unsigned i = 0; i < service->feed_count; i++)
        feed_add(&service->feeds[i], &pad);
}

void service_add_caller(Service *service, int fd)
{
    if (service->caller_count == CALLERS_MAX)
        close(fd);
    else
        service->callers[service->caller_count++] =
            (Caller){{fd, wait_at_most(WAIT_FOREVER, 0)}, .deadline = now_ms() + PATIENCE_MS};
}

void service_add_reader(Service *service, int fd)
{
    Pad pad = current_state(service);
    if (service->feed_count == FEEDS_MAX)
        close(fd);
    else
        feed_open(&service->feeds[service->feed_count++], fd, &pad);
}

static void take_out(Gesture *gesture, const Gesture *released)
{
    for (PadInput i = 0; i < PAD_INPUT_COUNT; i++)
        if (!released->pad.values[i] || released->pad.values[i] == gesture->pad.values[i])
            gesture->given &= ~(released->given & PAD_BIT(i));
}

static bool obey(Service *service, Caller *caller, Frame *request)
{
    Gesture gesture;
    if (reader_take(&request->payload, &gesture, sizeof gesture) != sizeof gesture ||
        gesture.hold > GAMEPAD_HOLD_MAX_MS)
        return false;
    switch (request->type) {
    case GAMEPAD_ACT:
        caller->action = gesture;
        break;
    case GAMEPAD_HOLD:
        service->held.given |= gesture.given;
        lay_over(&service->held.pad, &gesture);
        break;
    case GAMEPAD_RELEASE:
        take_out(&service->held, &gesture);
        for (unsigned i = 0; i < service->caller_count; i++)
            take_out(&service->callers[i].action, &gesture);
        break;
    case GAMEPAD_ASK:
        break;
    default:
        return false;
    }
    caller->has_asked = true;
    caller->deadline = now_ms() + gesture.hold;
    publish(service);
    return true;
}

/* False once the connection has served its purpose. */
static bool serve(Service *service, Caller *caller)
{
    Frame request;
    while (channel_try_receive(&caller->channel, &request))
        if (caller->has_asked || !obey(service, caller, &request))
            return false;
    if (errno != EAGAIN)
        return false;
    if (now_ms() < caller->deadline)
        return true;
    caller->action.given = 0;
    PadReport report = {current_state(service), service->feed_count};
    if (caller->has_asked)
        channel_send_frame(&caller->channel, GAMEPAD_REPORT, &report, sizeof report);
    return false;
}

static void advance_callers(Service *service, int64_t *deadline)
{
    for (unsigned i = 0; i < service->caller_count;) {
        Caller *caller = &service->callers[i];
        if (serve(service, caller)) {
            *deadline = caller->deadline < *deadline ? caller->deadline : *deadline;
            i++;
            continue;
        }
        channel_close(&caller->channel);
        memmove(caller, caller + 1, (--service->caller_count - i) * sizeof *caller);
        publish(service);
    }
}

static void advance_feeds(Service *service, int64_t *deadline)
{
    for (unsigned i = service->feed_count; i > 0; i--) {
        Feed *feed = &service->feeds[i - 1];
        if (feed_advance(feed, deadline))
            continue;
        close(feed->fd);
        *feed = service->feeds[--service->feed_count];
    }
}

int64_t service_advance(Service *service)
{
    int64_t deadline = NO_DEADLINE;
    advance_feeds(service, &deadline); /* so that no report counts a reader that has left */
    advance_callers(service, &deadline);
    advance_feeds(service, &deadline);
    return deadline;
}
