/* What hutchd and hutch-desktop say to each other, on a port of the sandbox's loopback. A
 * connection carries one request.
 *
 *   ACT, then EVENTS   REPORT, then the picture's own bytes
 *   READ_CLIPBOARD     DATA
 *   WRITE_CLIPBOARD    OK
 *   LIST_WINDOWS       WINDOW for each, then END
 *   FOCUS, RECORD      OK
 *
 * FAILED may take the place of any answer, with EINVAL for a mistake of the caller's. */
#pragma once

#include "wire/protocol.h"

enum {
    DESKTOP_PORT = 5899,
    FULL_SCALE = 1000000, /* scales are in millionths */
    CLIPBOARD_MAX = 1 << 20,
    WINDOWS_MAX = 1024,
};

/* A running sandbox may be older than the hutchd that adopts it: add numbers, never change one. */
typedef enum {
    DESKTOP_ACT = 200,       /* Act */
    DESKTOP_EVENTS,          /* of InputEvent, three numbers each */
    DESKTOP_READ_CLIPBOARD,  /* nothing */
    DESKTOP_WRITE_CLIPBOARD, /* the text's bytes */
    DESKTOP_LIST_WINDOWS,    /* nothing */
    DESKTOP_FOCUS,           /* a window's id */
    DESKTOP_RECORD,          /* a folder as a string, which is empty to stop */

    DESKTOP_REPORT = 300, /* Report */
    DESKTOP_WINDOW,       /* Window */
} DesktopMessage;

typedef enum {
    INPUT_MOVE,   /* x and y */
    INPUT_BUTTON, /* X's number of a button, and whether it goes down */
    INPUT_KEY,    /* a keysym, and whether it goes down */
    INPUT_TYPE,   /* a keysym, which Caps Lock must not change */
    INPUT_PAUSE,  /* milliseconds */
} InputKind;

typedef struct {
    InputKind kind;
    int32_t first, second;
} InputEvent;

typedef enum {
    FORMAT_PNG,
    FORMAT_JPEG,
    FORMAT_RAW, /* rows of red, green and blue bytes; they travel as Runs */
    FORMAT_NONE,
} Format;

/* Followed by the bytes of the `given` pixels, the last of which then comes `repeats` more times.
 * Most of a screen is flat, and finding that takes less time than sending its megabytes would. */
typedef struct {
    uint32_t given, repeats;
} Run;

typedef struct {
    int32_t x, y, width, height;
} Rectangle;

typedef struct {
    uint32_t space;           /* the scale of all coordinates, both ways */
    uint32_t timeout, settle; /* milliseconds: the longest wait, and how long a still screen is */
    uint32_t expects_change;  /* else a screen that stays still is enough */
    Format format;
    uint32_t quality;
    uint32_t scale;   /* of the picture */
    Rectangle region; /* with no width, the whole screen */
    const char *note; /* the action as JSON, for a recording; or empty */
} Act;

typedef struct {
    uint32_t screen_width, screen_height;
    uint32_t pointer_x, pointer_y;
    uint32_t held; /* how many keys and buttons are down */
    uint32_t changed, settled;
    uint32_t width, height, size; /* of the picture */
} Report;

typedef struct {
    uint32_t id, pid;
    const char *title, *application;
    Rectangle place;
    uint32_t focused, minimized;
} Window;

/* For record_put() and record_get(). */
extern const Member act_members[];
extern const Member report_members[];
extern const Member window_members[];
