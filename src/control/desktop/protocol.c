#include "control/desktop/protocol.h"

const Member act_members[] = {
    MEMBER(Act, space, U32),
    MEMBER(Act, timeout, U32),
    MEMBER(Act, settle, U32),
    MEMBER(Act, expects_change, U32),
    MEMBER(Act, format, U32),
    MEMBER(Act, quality, U32),
    MEMBER(Act, scale, U32),
    MEMBER(Act, region.x, U32),
    MEMBER(Act, region.y, U32),
    MEMBER(Act, region.width, U32),
    MEMBER(Act, region.height, U32),
    MEMBER(Act, note, STRING),
    {0},
};

const Member report_members[] = {
    MEMBER(Report, screen_width, U32),
    MEMBER(Report, screen_height, U32),
    MEMBER(Report, pointer_x, U32),
    MEMBER(Report, pointer_y, U32),
    MEMBER(Report, held, U32),
    MEMBER(Report, changed, U32),
    MEMBER(Report, settled, U32),
    MEMBER(Report, width, U32),
    MEMBER(Report, height, U32),
    MEMBER(Report, size, U32),
    {0},
};

const Member window_members[] = {
    MEMBER(Window, id, U32),
    MEMBER(Window, pid, U32),
    MEMBER(Window, title, STRING),
    MEMBER(Window, application, STRING),
    MEMBER(Window, place.x, U32),
    MEMBER(Window, place.y, U32),
    MEMBER(Window, place.width, U32),
    MEMBER(Window, place.height, U32),
    MEMBER(Window, focused, U32),
    MEMBER(Window, minimized, U32),
    {0},
};
