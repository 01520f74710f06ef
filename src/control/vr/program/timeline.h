/* Which of a program's frames is on the screen, and when the program began it.
 *
 * Monado's metrics tell when each frame was begun, and which one its compositor takes for each
 * refresh. A refresh reaches the X server later, from a thread of the Vulkan driver's, so those
 * that have arrived are counted there. */
#pragma once

#include "control/vr/protocol.h"

enum {
    DRAWN_KEPT = 4 * VR_FRAMES_MAX,
    REFRESHES_KEPT = 8, /* more than a swapchain can hold back */
};

typedef struct {
    uint64_t session, id;
    uint64_t began;    /* as in Sight */
    uint64_t sequence; /* 0 until it is taken for a refresh */
} Drawn;

/* Zeroed, it is empty. */
typedef struct {
    Buffer unread;
    Drawn drawn[DRAWN_KEPT]; /* a ring */
    uint64_t drawn_count, sequence;

    /* Of the compositor's present window. It makes another when a program comes after a pause. */
    Drawn refreshes[REFRESHES_KEPT]; /* a ring */
    uint64_t refresh_id, refreshes_begun, refreshes_arrived;
    bool is_taken; /* the last refresh has its frame; any further one is an overlay's */
    bool is_mapped;
} Timeline;

/* Takes in the metrics that are waiting. False at their end. */
bool timeline_read(Timeline *timeline, int metrics);

/* For what the X server tells, once the metrics that came before it are read. */
void timeline_set_mapped(Timeline *timeline, bool is_mapped);
void timeline_count_arrival(Timeline *timeline);

/* NULL if the screen has no program's frame. */
const Drawn *timeline_shown(const Timeline *timeline);

/* How many frames its program began after `time`, up to this one and with it. */
unsigned timeline_count_since(const Timeline *timeline, const Drawn *frame, uint64_t time);
