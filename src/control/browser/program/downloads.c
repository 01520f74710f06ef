#include "control/browser/program/downloads.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>

enum {
    NAMESAKES_MAX = 10000
};

void download_begin(Browser *browser, const json_t *event)
{
    /* The page chooses the name. It gets no folder, and no hidden file such as .bashrc. */
    const char *suggested = text_at(event, "suggestedFilename");
    g_autofree char *name = g_strdelimit(g_strdup(suggested + strspn(suggested, ".")), "/\n", '_');
    json_object_set_new(browser->downloads, text_at(event, "guid"),
                        json_string(*name ? name : "download"));
}

static char *numbered_path(const char *folder, const char *name, int number)
{
    int stem = (int)strcspn(name, ".");
    return number ? g_strdup_printf("%s/%.*s (%d)%s", folder, stem, name, number, name + stem)
                  : g_build_filename(folder, name, NULL);
}

/* Returns where the file is, which is where it was if it cannot be named. */
static char *give_name(const char *folder, const char *id, const char *name)
{
    g_autofree char *saved = g_build_filename(folder, id, NULL);
    for (int number = 0; number < NAMESAKES_MAX; number++) {
        g_autofree char *path = numbered_path(folder, name, number);
        if (renameat2(AT_FDCWD, saved, AT_FDCWD, path, RENAME_NOREPLACE) == 0)
            return g_steal_pointer(&path);
        if (errno != EEXIST)
            break;
    }
    return g_steal_pointer(&saved);
}

void download_advance(Browser *browser, const json_t *event)
{
    const char *id = text_at(event, "guid");
    const char *name = json_get_string(browser->downloads, id);
    if (!name || g_str_equal(text_at(event, "state"), "inProgress"))
        return;
    if (g_str_equal(text_at(event, "state"), "completed")) {
        g_autofree char *path = give_name(browser->folder, id, name);
        json_object_set_new(browser_note(browser, "download", "Downloaded %s", path), "path",
                            json_from_text(path));
    } else {
        browser_note(browser, "download", "The download of %s into %s has failed.", name,
                     browser->folder);
    }
    json_object_del(browser->downloads, id);
}

void downloads_note(Browser *browser)
{
    const char *id;
    json_t *name;
    json_object_foreach (browser->downloads, id, name)
        browser_note(browser, "download", "Still downloading %s", json_string_value(name));
}
