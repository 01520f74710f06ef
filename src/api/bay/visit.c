#include "api/bay/internal.h"

bool visit_begin(Visit *visit, Request *request, GError **error)
{
    Sandbox *sandbox = bay_requested_sandbox(request, error);
    if (!sandbox)
        return false;
    Caller caller = {*request_principal(request), g_strdup(request_segment(request, 0)),
                     g_strdup(sandbox_id(sandbox))};
    const Api *api = request_context(request);
    *visit = (Visit){caller, request, api->sessions, sandbox, request_wait(request)};
    request_take_over_audit(request);
    return true;
}

void visit_clear(Visit *visit)
{
    g_clear_pointer(&visit->transfer, conversation_free);
    sandbox_unref(visit->sandbox);
    caller_clear(&visit->caller);
}

Visit *visit_of(const Call *call)
{
    return (Visit *)call->session->caller;
}

json_t *unless_error(json_t *result, GError **error)
{
    const json_t *failure = json_object_get(json_object_get(result, "data"), "error");
    if (!failure)
        return result;
    error_set(error, error_kind_from_name(json_get_string(failure, "code")), "%s",
              json_get_string(failure, "message"));
    json_decref(result);
    return NULL;
}

json_t *visit_call(Visit *visit, const Tool *tool, json_t *arguments, GError **error)
{
    json_auto_t *owned = arguments;
    if (!owned)
        return NULL;
    json_auto_t *result = unless_error(
        tools_call_own(visit->sessions, &visit->caller, tool, owned, visit->wait, error), error);
    json_t *data = json_object_get(result, "data");
    if (data && json_dumpb(data, NULL, 0, JSON_COMPACT) > BAY_JSON_MAX)
        return fail_null(error, ERROR_TOO_LARGE,
                         "the result takes more than %d MiB as JSON; download it as a file",
                         BAY_JSON_MAX >> 20);
    return json_incref(data);
}

bool read_unused(G_GNUC_UNUSED const Field *field, G_GNUC_UNUSED json_t *value,
                 G_GNUC_UNUSED void *member, G_GNUC_UNUSED GError **error)
{
    return true;
}
