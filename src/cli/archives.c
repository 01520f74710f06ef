/* Snapshots to and from OCI archives. */
#include <stdio.h>
#include <unistd.h>

#include "cli/actions.h"
#include "cli/api.h"
#include "cli/report.h"
#include "cli/request.h"
#include "cli/transfer.h"
#include "cli/work.h"

static json_t *snapshot_origin(const char *name, GError **error)
{
    json_auto_t *snapshot = api_call(NULL, error, "GET /v1/snapshots/%s", name);
    if (g_strcmp0(json_get_string(snapshot, "state"), "memory") == 0)
        fputs("hutch: the archive gets the snapshot's files, and not its processes\n", stderr);
    return snapshot ? json_pack("{ss}", "snapshot", json_get_string(snapshot, "id")) : NULL;
}

/* What to export. A template is built first, where its progress can be shown. */
static json_t *origin_of(const Invocation *invocation, GError **error)
{
    bool has_recipe = invocation_first_of(invocation, WITH(TEMPLATE) | WITH(IMAGE) | WITH(SETUP));
    if (has_recipe != (invocation->operand_count == 1))
        return fail_null(error, ERROR_INVALID,
                         "write `hutch export SNAPSHOT FILE` or `hutch export --template T FILE`");
    if (!has_recipe)
        return snapshot_origin(invocation->operands[0], error);
    json_auto_t *recipe = request_sandbox(invocation, error);
    json_auto_t *prepared = recipe ? work_prepare(recipe, false, false, error) : NULL;
    return prepared ? g_steal_pointer(&recipe) : NULL;
}

static bool place_of(const char *file, int stream, Place *place, GError **error)
{
    if (!g_str_equal(file, "-"))
        place->path = g_strdup(file);
    else if (isatty(stream))
        return fail(error, ERROR_INVALID, "an archive does not suit a terminal; name a file");
    return place_examine(place, stream == STDIN_FILENO, error) &&
           (place->kind != PLACE_FOLDER ||
            fail(error, ERROR_IS_DIRECTORY, "%s is a folder, and an archive is one file", file));
}

bool do_export(Invocation *invocation, GError **error)
{
    g_auto(Place) to = {0};
    if (!place_of(invocation->operands[invocation->operand_count - 1], STDOUT_FILENO, &to, error))
        return false;
    json_auto_t *origin = origin_of(invocation, error);
    auto_http http = HTTP_CLOSED;
    /* It holds the sandbox's variables and all its files, so it is for its owner alone. */
    return origin && api_open(&http, "POST /v1/export", origin, error) &&
           transfer_answer(&http, &(Place){.mode = 0600}, &to, error);
}

static const char *truth_of(const Invocation *invocation, OptionId option)
{
    return invocation->values[option] ? "true" : "false";
}

bool do_import(Invocation *invocation, GError **error)
{
    g_auto(Place) from = {0};
    const char *name = json_string_value(invocation->values[OPTION_SNAPSHOT_NAME]);
    g_autofree char *naming = name ? api_request("&name=%s", name) : NULL;
    g_autofree char *request =
        g_strconcat("POST /v1/import?replace=", truth_of(invocation, OPTION_REPLACE),
                    "&host_programs=", truth_of(invocation, OPTION_HOST_PROGRAMS), naming, NULL);
    auto_http http = HTTP_CLOSED;
    if (!place_of(invocation->operands[0], STDIN_FILENO, &from, error) ||
        !transfer_body(&http, request, &from, NULL, error))
        return false;
    json_auto_t *snapshot = api_read(&http, error);
    if (snapshot)
        report_created(invocation, snapshot);
    return snapshot != NULL;
}
