/* The desktop's methods, by the file that has them. */
#pragma once

#include "control/control.h"

typedef struct {
    int64_t width, height;
} Resolution;

typedef struct {
    int64_t port; /* 0 if there is no VNC server */
    char **password_command;
} Vnc;

/* The control's table. */
typedef struct {
    Resolution resolution;
    double tool_scale; /* 0 to fit the screen to what models see well */
    Vnc vnc;
} DesktopConfig;

/* `settings` starts zeroed. */
bool desktop_config_read(json_t *config, DesktopConfig *settings, GError **error);
void desktop_config_clear(DesktopConfig *settings);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(DesktopConfig, desktop_config_clear)

/* act.c */
ControlMethod desktop_screenshot, desktop_action, desktop_step;

/* Waits for a still screen, as a step with no input does. `note` is for a recording. */
bool desktop_settle(const ControlCall *call, const char *note, GError **error);

/* launch.c */
ControlMethod desktop_launch;

/* vnc.c */
ControlMethod desktop_vnc;
