#include "control/gamepad/program/feed.h"

#include <errno.h>
#include <linux/sockios.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "wire/wait.h"

enum {
    FRAME_MS = 35
};

static int sign(int32_t value)
{
    return (value > 0) - (value < 0);
}

/* The inputs that leave their rest, return to it or cross it. */
static PadInputSet flips(const Pad *from, const Pad *to)
{
    PadInputSet set = 0;
    for (PadInput i = 0; i < PAD_INPUT_COUNT; i++)
        set |= sign(from->values[i]) != sign(to->values[i]) ? PAD_BIT(i) : 0;
    return set;
}

/* A failure shows as a hang-up in the next feed_advance(). */
static void send_state(Feed *feed, const Pad *pad)
{
    int64_t now = now_ms();
    struct input_event stamp = {.input_event_sec = now / 1000,
                                .input_event_usec = now % 1000 * 1000};
    struct input_event events[PAD_INPUT_COUNT + 1];
    size_t count = 0;
    for (PadInput i = 0; i < PAD_INPUT_COUNT; i++) {
        if (pad->values[i] == feed->sent.values[i])
            continue;
        events[count] = stamp;
        events[count].type = pad_inputs[i].type;
        events[count].code = pad_inputs[i].code;
        events[count++].value = pad->values[i];
    }
    events[count++] = stamp; /* SYN_REPORT */
    send(feed->fd, events, count * sizeof *events, MSG_NOSIGNAL);
    feed->fresh |= flips(&feed->sent, pad);
    feed->sent = *pad;
    feed->read_at = NO_DEADLINE;
}

void feed_open(Feed *feed, int fd, const Pad *pad)
{
    *feed = (Feed){fd};
    /* If a trigger's first move is to near its middle, SDL takes that for its true rest and reports
     * nothing. So the first move is one that is too small to report. */
    Pad first = *pad;
    first.values[PAD_LT] = first.values[PAD_RT] = 1;
    send_state(feed, &first);
    send_state(feed, pad);
    feed->fresh = flips(&(Pad){0}, pad);
    /* SDL forgets the triggers while it opens a game controller, so they are told again. */
    feed->sent.values[PAD_LT] = feed->sent.values[PAD_RT] = 0;
    feed_add(feed, pad);
}

void feed_add(Feed *feed, const Pad *pad)
{
    unsigned count = feed->backlog_count;
    const Pad *last = count ? &feed->backlog[count - 1] : &feed->sent;
    const Pad *before = count > 1 ? &feed->backlog[count - 2] : &feed->sent;
    if (memcmp(last, pad, sizeof *pad) == 0)
        return;
    if (!count || (count < FEED_BACKLOG_MAX && (flips(before, last) & flips(last, pad))))
        feed->backlog_count++;
    feed->backlog[feed->backlog_count - 1] = *pad;
}

/* What a program writes, such as a rumble, is dropped. */
static bool is_open(const Feed *feed)
{
    char dropped[4096];
    ssize_t got;
    while ((got = recv(feed->fd, dropped, sizeof dropped, 0)) > 0)
        continue;
    return got < 0 && errno == EAGAIN;
}

/* The kernel counts whole buffers, and still has one byte of the last while it wakes us. */
static bool is_all_read(const Feed *feed)
{
    int unread = 0;
    return ioctl(feed->fd, SIOCOUTQ, &unread) == 0 && unread <= 1;
}

bool feed_advance(Feed *feed, int64_t *deadline)
{
    if (!is_open(feed))
        return false;
    int64_t now = now_ms();
    if (feed->read_at == NO_DEADLINE && is_all_read(feed))
        feed->read_at = now;
    if (feed->read_at == NO_DEADLINE || !feed->backlog_count)
        return true;
    int64_t seen_at = feed->read_at + FRAME_MS;
    if (now >= seen_at)
        feed->fresh = 0;
    if (feed->fresh & flips(&feed->sent, feed->backlog)) {
        *deadline = seen_at < *deadline ? seen_at : *deadline;
        return true;
    }
    send_state(feed, feed->backlog);
    memmove(feed->backlog, feed->backlog + 1, --feed->backlog_count * sizeof(Pad));
    return true;
}
