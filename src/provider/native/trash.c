#include "provider/native/trash.h"

#include "base/lock.h"
#include "wire/wait.h"

enum {
    GATHERING_MS = 100,
    FOLDERS_MAX = 256, /* that fit one order */
};

struct Trash {
    Launcher *launcher;
    Watcher *watcher;
    GMutex mutex;
    GPtrArray *folders;
    WatchId alarm;
};

Trash *trash_new(Launcher *launcher, Watcher *watcher)
{
    Trash *trash = g_new(Trash, 1);
    *trash = (Trash){launcher, watcher, .folders = g_ptr_array_new()};
    return trash;
}

static void remove_all(const Trash *trash, char **folders)
{
    g_autoptr(GError) error = NULL;
    if (*folders &&
        !launcher_tree(trash->launcher, ORDER_REMOVE, &(TreeOrder){folders}, NULL, &error))
        g_warning("%s; the next hutchd will try again", error->message);
}

static char **take_all(Trash *trash)
{
    HOLD(&trash->mutex);
    watcher_cancel(trash->watcher, &trash->alarm);
    g_ptr_array_add(trash->folders, NULL);
    return (char **)g_ptr_array_steal(trash->folders, NULL);
}

void trash_empty(void *trash)
{
    g_auto(GStrv) folders = take_all(trash);
    remove_all(trash, folders);
}

static bool put_off(Trash *trash, const char *folder)
{
    HOLD(&trash->mutex);
    if (!trash->alarm)
        trash->alarm = watcher_add_alarm(trash->watcher, wall_clock_ms() + GATHERING_MS,
                                         (Chore){trash_empty, trash}, NULL);
    if (!trash->alarm || trash->folders->len == FOLDERS_MAX)
        return false;
    g_ptr_array_add(trash->folders, g_strdup(folder));
    return true;
}

void trash_add(Trash *trash, const char *folder, bool promptly)
{
    if (promptly || !put_off(trash, folder))
        remove_all(trash, (char *[]){(char *)folder, NULL});
}

void trash_free(Trash *trash)
{
    trash_empty(trash);
    watcher_settle(trash->watcher, -1);
    g_ptr_array_unref(trash->folders);
    g_free(trash);
}
