/* All that hutch-vr keeps between requests. It has one thread, and serves one request at a time. */
#pragma once

#include "control/desktop/program/desktop.h"
#include "control/vr/program/monado.h"
#include "control/vr/program/timeline.h"

typedef struct {
    Desktop desktop; /* an X server that shows both eyes side by side, and nothing else */
    uint32_t damage;
    Monado monado;
    Timeline timeline;
    Rig rig;
    uint64_t input; /* as in Sight */
} Headset;

/* The clock of Monado's metrics. */
uint64_t now_ns(void);

/* Follows the screen of `headset->desktop`, which is open, and listens for programs. */
void headset_open(Headset *headset, char **monado_argv);

/* Waits for the next news of Monado or the screen, and takes it in. False if the deadline comes
 * first, or `other` is ready. */
bool headset_serve(Headset *headset, int64_t deadline, struct pollfd other);

/* Takes in what has come, without waiting. */
void headset_catch_up(Headset *headset);

/* These two fail by refuse(). After the second, the timeline's shown frame is the captured one. */
bool headset_update(Headset *headset, const Update *update);
bool headset_capture(Headset *headset);
