#include "control/vr/program/timeline.h"

#include <errno.h>
#include <unistd.h>

#include "wire/fd.h"

/* The metrics are Protocol Buffers. Each record has its size, and then one of these messages. */
enum {
    RECORD_SESSION_FRAME = 2,
    RECORD_USED = 3,
    RECORD_SYSTEM_FRAME = 4,
};

/* All their fields are numbers. */
enum {
    FIELD_SYSTEM_FRAME_ID = 1,
    FIELD_SESSION = 1,
    FIELD_FRAME_ID = 2,
    FIELD_WAIT_WOKE = 10,
    FIELD_DISCARDED = 14,
    FIELD_COUNT = 16,
};

enum {
    TAG_SHIFT = 3,
    READ_SIZE = 16 << 10,
};

static uint64_t read_varint(Reader *reader)
{
    uint64_t value = 0;
    uint8_t byte;
    for (unsigned shift = 0; shift < 64 && reader_take(reader, &byte, 1); shift += 7) {
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (!(byte & 0x80))
            return value;
    }
    reader->failed = true;
    return 0;
}

static Drawn *last_refresh(Timeline *timeline)
{
    return &timeline->refreshes[timeline->refreshes_begun % REFRESHES_KEPT];
}

/* Each window's refreshes are numbered afresh. */
static void begin_refresh(Timeline *timeline, uint64_t id)
{
    Drawn before = *last_refresh(timeline);
    if (id != timeline->refresh_id + 1) {
        timeline->refreshes_begun = timeline->refreshes_arrived = 0;
        before = (Drawn){0};
    }
    timeline->refresh_id = id;
    timeline->refreshes_begun++;
    timeline->is_taken = false;
    *last_refresh(timeline) = before;
}

static void take_frame(Timeline *timeline, uint64_t session, uint64_t id)
{
    for (Drawn *frame = timeline->drawn;
         !timeline->is_taken && frame < timeline->drawn + DRAWN_KEPT; frame++) {
        if (frame->session != session || frame->id != id)
            continue;
        frame->sequence = frame->sequence ?: ++timeline->sequence;
        *last_refresh(timeline) = *frame;
        timeline->is_taken = true;
    }
}

static void add_record(Timeline *timeline, Reader record)
{
    uint64_t kind = read_varint(&record) >> TAG_SHIFT;
    uint64_t fields[FIELD_COUNT] = {0};
    for (read_varint(&record); record.left;) {
        uint64_t number = read_varint(&record) >> TAG_SHIFT;
        fields[number < FIELD_COUNT ? number : 0] = read_varint(&record);
    }
    if (kind == RECORD_SESSION_FRAME && !fields[FIELD_DISCARDED])
        timeline->drawn[timeline->drawn_count++ % DRAWN_KEPT] =
            (Drawn){fields[FIELD_SESSION], fields[FIELD_FRAME_ID], fields[FIELD_WAIT_WOKE]};
    else if (kind == RECORD_SYSTEM_FRAME)
        begin_refresh(timeline, fields[FIELD_SYSTEM_FRAME_ID]);
    else if (kind == RECORD_USED)
        take_frame(timeline, fields[FIELD_SESSION], fields[FIELD_FRAME_ID]);
}

static bool take_record(Timeline *timeline)
{
    Buffer *unread = &timeline->unread;
    Reader reader = {unread->data, unread->length};
    uint64_t size = unread->length ? read_varint(&reader) : 1;
    if (reader.failed || size > reader.left)
        return false;
    add_record(timeline, (Reader){reader.data, size});
    buffer_consume(unread, unread->length - reader.left + size);
    return true;
}

bool timeline_read(Timeline *timeline, int metrics)
{
    uint8_t data[READ_SIZE];
    ssize_t got;
    while ((got = read(metrics, data, sizeof data)) > 0) {
        buffer_put(&timeline->unread, data, (size_t)got);
        while (take_record(timeline))
            continue;
    }
    return got < 0 && errno == EAGAIN;
}

void timeline_set_mapped(Timeline *timeline, bool is_mapped)
{
    timeline->is_mapped = is_mapped;
    timeline->refreshes_arrived = 0;
}

void timeline_count_arrival(Timeline *timeline)
{
    if (timeline->is_mapped && timeline->refreshes_arrived < timeline->refreshes_begun)
        timeline->refreshes_arrived++;
}

const Drawn *timeline_shown(const Timeline *timeline)
{
    uint64_t shown = timeline->refreshes_arrived;
    if (!timeline->is_mapped || !shown)
        return NULL;
    /* A driver that drops refreshes leaves the count behind, and the screen is newer than this. */
    if (timeline->refreshes_begun - shown >= REFRESHES_KEPT)
        shown = timeline->refreshes_begun - REFRESHES_KEPT + 1;
    const Drawn *frame = &timeline->refreshes[shown % REFRESHES_KEPT];
    return frame->sequence ? frame : NULL;
}

unsigned timeline_count_since(const Timeline *timeline, const Drawn *frame, uint64_t time)
{
    unsigned count = 0;
    for (const Drawn *each = timeline->drawn; each < timeline->drawn + DRAWN_KEPT; each++)
        count += each->session == frame->session && each->id <= frame->id && each->began > time;
    return count;
}
