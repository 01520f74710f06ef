#include "session/creation.h"
#include "api/handlers.h"

bool post_session_sandbox(Request *request, GError **error)
{
    static const Field fields[] = {
        FIELD(Creation, template, read_string), FIELD(Creation, name, read_string), {0}};
    const Api *api = request_context(request);
    g_auto(Caller) caller = {.session = g_strdup(request_segment(request, 0))};
    Creation creation = {0};
    g_autoptr(Sandbox) sandbox =
        requested_principal(request, &caller.principal, error) &&
                request_read_body(request, fields, &creation, error)
            ? session_create(api->sessions, &caller, &creation, request_wait(request), error)
            : NULL;
    fields_clear(fields, &creation);
    return sandbox && respond_sandbox(request, STATUS_CREATED, sandbox);
}
