/* What some actions come to, as events. All are read before any is sent, so a mistake in one sends
 * nothing. Failures are ERROR_INVALID, or ERROR_TOO_LARGE past a limit. */
#pragma once

#include "base/fields.h"
#include "control/desktop/protocol.h"

enum {
    SCROLL_MAX = 1000,
    PAUSE_MAX_MS = 300000,
};

typedef enum {
    BUTTON_LEFT = 1,
    BUTTON_MIDDLE,
    BUTTON_RIGHT,
    BUTTON_BACK = 8,
    BUTTON_FORWARD,
} Button;

/* Zeroed, it is wherever the pointer is. */
typedef struct {
    bool is_given;
    int32_t x, y;
} Point;

typedef struct {
    GArray *events; /* of InputEvent */
    Rectangle zoom; /* a region that is asked to be shown at the screen's own scale */
} Script;

#define SCRIPT_EMPTY ((Script){g_array_new(false, false, sizeof(InputEvent))})

void script_clear(Script *script);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Script, script_clear)

/* Adds an action, or a list of them. Each may be in any of the three formats. */
bool script_read(Script *script, json_t *actions, GError **error);

typedef bool ActionReader(Script *script, json_t *action, GError **error);
ActionReader read_own_action, read_anthropic_action, read_openai_action;

/* Whether it does more than wait. */
bool script_has_input(const Script *script);

/* How long its pauses take. */
int64_t script_duration(const Script *script);

/* The rest is for the readers. */
FieldReader read_coordinate; /* int32_t */
FieldReader read_point;      /* Point, from [x, y] or {"x", "y"} */
FieldReader read_path;       /* GArray * of Point, with two or more */
FieldReader read_rectangle;  /* Rectangle, from [x, y, width, height] */
FieldReader read_chord;      /* GArray * of keysyms, from "ctrl+s" or ["ctrl", "s"] */

void script_add(Script *script, InputKind kind, int32_t first, int32_t second);
void script_move(Script *script, Point point);
void script_click(Script *script, Button button, unsigned count);

/* From the first point, through the others. */
void script_drag(Script *script, Button button, const Point *points, size_t count);

/* In notches of the wheel. Positive is right and down. */
void script_scroll(Script *script, int64_t right, int64_t down);

/* `chord` may be NULL. It is released from its last key to its first. */
void script_hold(Script *script, const GArray *chord);
void script_release(Script *script, const GArray *chord);

bool script_type(Script *script, const char *text, GError **error);
