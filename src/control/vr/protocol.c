#include "control/vr/protocol.h"

const Rig rig_at_rest = {
    .version = "mndrmt3",
    .head = {{0, 0, 0, 1}, {0, 1.6F, 0}},
    .left = {{{0, 0, 0, 1}, {-0.2F, 1.3F, -0.5F}}, .hand_tracking_active = true, .active = true},
    .right = {{{0, 0, 0, 1}, {0.2F, 1.3F, -0.5F}}, .hand_tracking_active = true, .active = true},
};

const Member look_members[] = {
    MEMBER(Look, frames, U32),  MEMBER(Look, after, U64),
    MEMBER(Look, timeout, U32), MEMBER(Look, eye, U32),
    MEMBER(Look, format, U32),  MEMBER(Look, quality, U32),
    MEMBER(Look, scale, U32),   {0},
};

const Member sight_members[] = {
    MEMBER(Sight, kind, U32),  MEMBER(Sight, sequence, U64), MEMBER(Sight, began, U64),
    MEMBER(Sight, input, U64), MEMBER(Sight, is_blank, U32), {0},
};
