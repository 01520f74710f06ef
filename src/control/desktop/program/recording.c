#include "control/desktop/program/recording.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "control/desktop/program/picture.h"
#include "control/desktop/program/screen.h"

static int create(const Desktop *desktop, const char *name)
{
    return openat(desktop->folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
}

static void recording_stop(Desktop *desktop)
{
    fd_close(&desktop->folder);
    fd_close(&desktop->log);
}

static bool recording_start(Desktop *desktop, const char *path)
{
    if (desktop->log >= 0)
        return refuse(desktop, EBUSY, "this is being recorded already; stop that first");
    if ((mkdir(path, 0755) < 0 && errno != EEXIST) ||
        (desktop->folder = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC)) < 0 ||
        (desktop->log = create(desktop, "actions.jsonl")) < 0) {
        recording_stop(desktop);
        return refuse(desktop, errno, "cannot create %s/actions.jsonl: %m", path);
    }
    desktop->pictures = 0;
    desktop->began = now_ms();
    return screen_measure(desktop) && screen_capture(desktop) &&
           recording_add(desktop, "null", FULL_SCALE, desktop->began);
}

bool recording_set(Desktop *desktop, const char *path)
{
    if (*path)
        return recording_start(desktop, path);
    recording_stop(desktop);
    return true;
}

bool recording_add(Desktop *desktop, const char *action, uint32_t space, int64_t time)
{
    if (!picture_encode(desktop, &desktop->screen, FORMAT_PNG, 0))
        return false;
    char name[32];
    snprintf(name, sizeof name, "%06u.png", desktop->pictures++);
    auto_fd file = create(desktop, name);
    if (file >= 0 && fd_write(file, desktop->picture.data, desktop->picture.length, WAIT_FOREVER) &&
        dprintf(desktop->log, "{\"time\":%.3f,\"action\":%s,\"scale\":%g,\"picture\":\"%s\"}\n",
                (double)(time - desktop->began) / 1000, action, (double)space / FULL_SCALE,
                name) > 0)
        return true;
    recording_stop(desktop);
    return refuse(desktop, errno, "the action was done, but the recording has ended: %m");
}
