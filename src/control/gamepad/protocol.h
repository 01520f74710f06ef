/* The pad, and what hutchd and hutch-gamepad say about it. A connection carries one request, whose
 * payload is a Gesture, and gets one GAMEPAD_REPORT. It needs libc alone. */
#pragma once

#include <linux/input.h>
#include <stdint.h>

/* A socket, which the preloaded library passes off as an event device. */
#define GAMEPAD_FOLDER "/dev/input"
#define GAMEPAD_DEVICE GAMEPAD_FOLDER "/event0"

enum {
    GAMEPAD_PORT = 5890,
    GAMEPAD_HOLD_MAX_MS = 10000,
    STICK_MAX = 32767,
    TRIGGER_MAX = 255,
};

typedef enum {
    GAMEPAD_ACT = 200, /* is answered when it is over; a hang-up ends it early */
    GAMEPAD_HOLD,
    GAMEPAD_RELEASE, /* those given; with a value other than 0, only where they have that value */
    GAMEPAD_ASK,
    GAMEPAD_REPORT,
} GamepadMessage;

/* Buttons and axes are each in the order in which a plain joystick numbers them. */
typedef enum {
    PAD_A,
    PAD_B,
    PAD_X,
    PAD_Y,
    PAD_LB,
    PAD_RB,
    PAD_BACK,
    PAD_START,
    PAD_MENU,
    PAD_LS,
    PAD_RS,
    PAD_LX,
    PAD_LY,
    PAD_LT,
    PAD_RX,
    PAD_RY,
    PAD_RT,
    PAD_HAT_X,
    PAD_HAT_Y,
    PAD_INPUT_COUNT,
} PadInput;

/* As Linux's driver presents a wired Xbox 360 pad. Every input rests at 0. */
static const struct {
    uint16_t type, code;
    int32_t min, max;
} pad_inputs[PAD_INPUT_COUNT] = {
    [PAD_A] = {EV_KEY, BTN_A, 0, 1},
    [PAD_B] = {EV_KEY, BTN_B, 0, 1},
    [PAD_X] = {EV_KEY, BTN_X, 0, 1},
    [PAD_Y] = {EV_KEY, BTN_Y, 0, 1},
    [PAD_LB] = {EV_KEY, BTN_TL, 0, 1},
    [PAD_RB] = {EV_KEY, BTN_TR, 0, 1},
    [PAD_BACK] = {EV_KEY, BTN_SELECT, 0, 1},
    [PAD_START] = {EV_KEY, BTN_START, 0, 1},
    [PAD_MENU] = {EV_KEY, BTN_MODE, 0, 1},
    [PAD_LS] = {EV_KEY, BTN_THUMBL, 0, 1},
    [PAD_RS] = {EV_KEY, BTN_THUMBR, 0, 1},
    [PAD_LX] = {EV_ABS, ABS_X, -STICK_MAX - 1, STICK_MAX},
    [PAD_LY] = {EV_ABS, ABS_Y, -STICK_MAX - 1, STICK_MAX},
    [PAD_LT] = {EV_ABS, ABS_Z, 0, TRIGGER_MAX},
    [PAD_RX] = {EV_ABS, ABS_RX, -STICK_MAX - 1, STICK_MAX},
    [PAD_RY] = {EV_ABS, ABS_RY, -STICK_MAX - 1, STICK_MAX},
    [PAD_RT] = {EV_ABS, ABS_RZ, 0, TRIGGER_MAX},
    [PAD_HAT_X] = {EV_ABS, ABS_HAT0X, -1, 1},
    [PAD_HAT_Y] = {EV_ABS, ABS_HAT0Y, -1, 1},
};

typedef uint32_t PadInputSet; /* a bit for each PadInput */

#define PAD_BIT(input) ((PadInputSet)1 << (input))

typedef struct {
    int32_t values[PAD_INPUT_COUNT];
} Pad;

typedef struct {
    PadInputSet given;
    Pad pad;
    uint32_t hold; /* milliseconds, for GAMEPAD_ACT */
} Gesture;

typedef struct {
    Pad pad;
    uint32_t readers; /* how many times the device is open */
} PadReport;
