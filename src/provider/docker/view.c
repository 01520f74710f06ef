#include "provider/docker/view.h"

#include "base/paths.h"

/* Both engines mount /etc/hostname from a folder that is named by the container's id. The host's
 * name and the cgroup's would be less sure. */
static char *own_container(void)
{
    g_autofree char *mounts = NULL;
    g_autoptr(GMatchInfo) match = NULL;
    g_autoptr(GRegex) pattern =
        g_regex_new("/([0-9a-f]{64})/(userdata/)?hostname /etc/hostname ", 0, 0, NULL);
    return g_file_get_contents("/proc/self/mountinfo", &mounts, NULL, NULL) &&
                   g_regex_match(pattern, mounts, G_REGEX_MATCH_DEFAULT, &match)
               ? g_match_info_fetch(match, 1)
               : NULL;
}

json_t *view_load(Engine engine, GError **error)
{
    g_autofree char *id = own_container();
    /* An engine that does not know it runs inside it, beside hutchd. */
    json_auto_t *container =
        id ? engine_inspect(engine, error, "/containers/%s/json", id) : json_null();
    if (!json_is_object(container))
        return json_incref(container);
    return json_incref(json_object_get(container, "Mounts")) ?: json_array();
}

/* By the deepest mount that holds `path`; NULL if there is none, or if it has no other side. */
static char *translate(const json_t *view, const char *path, const char *from, const char *to)
{
    const char *deepest = "";
    const char *counterpart = NULL;
    for (size_t i = 0; i < json_array_size(view); i++) {
        const char *folder = json_get_string(json_array_get(view, i), from) ?: "";
        if (strlen(folder) > strlen(deepest) && path_is_within(path, folder)) {
            deepest = folder;
            counterpart = json_get_string(json_array_get(view, i), to);
        }
    }
    return counterpart && g_path_is_absolute(counterpart)
               ? g_build_filename(counterpart, path + strlen(deepest), NULL)
               : NULL;
}

char *view_outside(const json_t *view, const char *path, GError **error)
{
    if (json_is_null(view))
        return g_strdup(path);
    return translate(view, path, "Destination", "Source")
               ?: fail_null(error, ERROR_UNSUPPORTED,
                            "hutchd runs in a container, and %s exists only there; put it on a "
                            "volume or a bind mount",
                            path);
}

char *view_inside(const json_t *view, const char *path)
{
    return translate(view, path, "Source", "Destination") ?: g_strdup(path);
}
