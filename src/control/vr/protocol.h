/* What hutchd and hutch-vr say to each other, on a port of the sandbox's loopback. A connection
 * carries one request.
 *
 *   UPDATE             DATA, which holds the Rig as it now is
 *   STEP               SIGHT and, if there is a frame, DESKTOP_REPORT and the picture's own bytes
 *   DESKTOP_RECORD     OK
 *
 * FAILED may take the place of any answer. */
#pragma once

#include "control/desktop/protocol.h"

enum {
    VR_PORT = 5891,
    VR_FRAMES_MAX = 100,
};

/* A running sandbox may be older than the hutchd that adopts it: add numbers, never change one. */
typedef enum {
    VR_UPDATE = 400, /* Update, and then a note for a recording as a string */
    VR_STEP,         /* Look; an UPDATE follows if it has `frames` */

    VR_SIGHT = 500, /* Sight */
} VrMessage;

/* Down to Rig, these have the layout in which Monado's remote driver reads its devices. */
typedef struct {
    float orientation[4], position[3];
} Pose;

typedef struct {
    Pose pose;
    float linear_velocity[3], angular_velocity[3];
    float hand_curl[5];
    float trigger_value, squeeze_value, squeeze_force;
    float thumbstick[2];
    float trackpad_force, trackpad[2];
    uint8_t hand_tracking_active, active;
    uint8_t system_click, system_touch, a_click, a_touch, b_click, b_touch;
    uint8_t trigger_click, trigger_touch, thumbstick_click, thumbstick_touch, trackpad_touch;
    uint8_t padding[3];
} Hand;

typedef struct {
    char version[8];
    uint8_t views[96]; /* each eye's own pose and field of view, which we leave to Monado */
    Pose head;
    uint8_t has_views, padding[3];
    Hand left, right;
} Rig;

_Static_assert(sizeof(Rig) == 376, "the size of Monado's packet");

/* Someone who stands at the origin, looks along -Z, and holds both hands out. */
extern const Rig rig_at_rest;

/* Each byte of the rig becomes (byte & keep) | set. So the same change, made to a rig of all ones
 * and to one of all zeroes, gives an update that leaves the other bytes alone. */
typedef struct {
    Rig keep, set;
} Update;

typedef enum {
    EYE_BOTH,
    EYE_LEFT,
    EYE_RIGHT,
} Eye;

typedef struct {
    uint32_t frames; /* that the program must have begun since the update, the one shown included */
    uint64_t after;  /* the frame's sequence must be greater */
    uint32_t timeout; /* milliseconds */
    Eye eye;
    Format format;
    uint32_t quality, scale;
} Look;

typedef enum {
    SIGHT_FRAME,
    SIGHT_NO_PROGRAM, /* none had shown a frame when the time was up */
    SIGHT_LATE,       /* one had, but not the frame that was asked for */
} SightKind;

typedef struct {
    SightKind kind;
    uint64_t sequence; /* counts the programs' frames that were shown, from 1 */
    uint64_t began;    /* nanoseconds on the monotonic clock: the frame's xrWaitFrame() returned */
    uint64_t input;    /* the same: Monado had the last update */
    uint32_t is_blank; /* the picture is all of one colour */
} Sight;

/* For record_put() and record_get(). */
extern const Member look_members[];
extern const Member sight_members[];
