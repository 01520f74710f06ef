#include "cli/place.h"

#include <errno.h>
#include <sys/stat.h>

#include "cli/api.h"

void place_clear(Place *place)
{
    g_free(place->sandbox);
    g_free(place->path);
}

Place place_parse(const char *text, const char *user)
{
    size_t prefix = strcspn(text, ":/");
    if (prefix == 0 || text[prefix] != ':')
        return (Place){.path = strcmp(text, "-") == 0 ? NULL : g_strdup(text)};
    const char *path = text + prefix + 1;
    return (Place){g_strndup(text, prefix), g_strdup(*path ? path : "."), user};
}

char *place_request(const Place *place, const char *method, const char *route, const char *query)
{
    g_autofree char *sandbox = api_request("/v1/sandboxes/%s", place->sandbox);
    g_autofree char *path = api_request("?path=%s", place->path);
    g_autofree char *user = place->user ? api_request("&user=%s", place->user) : g_strdup("");
    return g_strconcat(method, " ", sandbox, "/", route, path, user, query, NULL);
}

static bool examine_in_sandbox(Place *place, GError **error)
{
    g_autofree char *request = place_request(place, "GET", "files/stat", "&follow=true");
    auto_http http = HTTP_CLOSED;
    json_auto_t *file = api_open(&http, request, NULL, error) ? api_read(&http, error) : NULL;
    if (!file)
        return false;
    place->kind =
        g_strcmp0(json_get_string(file, "type"), "directory") == 0 ? PLACE_FOLDER : PLACE_FILE;
    place->mode = json_integer_value(json_object_get(file, "mode")) & ACCESSPERMS;
    return true;
}

static bool examine_on_host(Place *place, GError **error)
{
    struct stat status;
    if (stat(place->path, &status) < 0)
        return fail(error, error_kind_for_file(errno), "%s: %s", place->path, strerror(errno));
    place->kind = S_ISDIR(status.st_mode) ? PLACE_FOLDER : PLACE_FILE;
    place->mode = S_ISREG(status.st_mode) ? status.st_mode & ACCESSPERMS : 0644;
    return true;
}

bool place_examine(Place *place, bool needed, GError **error)
{
    g_autoptr(GError) failure = NULL;
    place->kind = place->path ? PLACE_MISSING : PLACE_FILE;
    place->mode = 0644;
    if (!place->path || (place->sandbox ? examine_in_sandbox : examine_on_host)(place, &failure) ||
        (!needed && error_kind(failure) == ERROR_NO_SUCH_FILE))
        return true;
    g_propagate_error(error, g_steal_pointer(&failure));
    return false;
}
