/* Tools, and the sessions and skills that go with them. */

#include "api/handlers.h"
#include "session/seats.h"
#include "session/skills.h"
#include "tool/table.h"

static bool read_embedded_json(G_GNUC_UNUSED const Field *field, json_t *value, void *member,
                               GError **error)
{
    *(json_t **)member =
        json_parse_object(json_string_value(value), json_string_length(value), error);
    return *(json_t **)member != NULL;
}

static bool read_user(G_GNUC_UNUSED const Field *field, json_t *value, void *member, GError **error)
{
    return principal_act_for(member, json_string_value(value), error);
}

typedef struct {
    Caller caller; /* first, so that the tables serve a Caller alone too */
    ToolFormat format;
} Listing;

#define USER_FIELD FIELD_AS("user", Caller, principal, read_user)
#define CALLER_FIELDS                                                                              \
    USER_FIELD, FIELD(Caller, session, read_string), FIELD(Caller, sandbox, read_string),          \
        FIELD(Caller, options, read_embedded_json)

static bool read_caller(const Request *request, const Field *fields, Caller *caller, GError **error)
{
    caller->principal = *request_principal(request);
    return request_read_query(request, fields, caller, error);
}

bool requested_caller(const Request *request, Caller *caller, GError **error)
{
    return read_caller(request, (const Field[]){CALLER_FIELDS, {0}}, caller, error);
}

bool requested_principal(const Request *request, Principal *principal, GError **error)
{
    Caller caller = {0};
    bool known = read_caller(request, (const Field[]){USER_FIELD, {0}}, &caller, error);
    *principal = caller.principal;
    return known;
}

static Sessions *sessions_of(const Request *request)
{
    return ((const Api *)request_context(request))->sessions;
}

bool get_tools(Request *request, GError **error)
{
    static const Field fields[] = {
        CALLER_FIELDS, FIELD(Listing, format, read_choice, .choices = tool_format_names), {0}};
    Listing listing = {0};
    json_t *tools = read_caller(request, fields, &listing.caller, error)
                        ? tools_list(sessions_of(request), &listing.caller, listing.format, error)
                        : NULL;
    caller_clear(&listing.caller);
    return respond_list(request, STATUS_OK, "tools", tools);
}

bool post_tool(Request *request, GError **error)
{
    g_auto(Caller) caller = {0};
    json_auto_t *arguments =
        requested_caller(request, &caller, error) ? request_body(request, error) : NULL;
    if (arguments)
        request_take_over_audit(request);
    return arguments &&
           respond_json(request, STATUS_OK,
                        tools_call(sessions_of(request), &caller, request_segment(request, 0),
                                   arguments, request_wait(request), error));
}

static Session *requested_session(const Request *request, Caller *caller, GError **error)
{
    return requested_caller(request, caller, error)
               ? session_find(sessions_of(request), caller, error)
               : NULL;
}

bool get_skills(Request *request, GError **error)
{
    g_auto(Caller) caller = {0};
    g_autoptr(Session) session = requested_session(request, &caller, error);
    return session && respond_list(request, STATUS_OK, "skills", skills_list(session));
}

bool get_skill(Request *request, GError **error)
{
    g_auto(Caller) caller = {0};
    g_autoptr(Session) session = requested_session(request, &caller, error);
    return session && respond_json(request, STATUS_OK,
                                   skills_read(session, request_segment(request, 0), error));
}

bool get_sessions(Request *request, GError **error)
{
    Principal principal;
    if (!requested_principal(request, &principal, error))
        return false;
    g_autoptr(GPtrArray) sandboxes = seats_list(sessions_of(request)->seats, &principal);
    return respond_sandboxes(request, STATUS_OK, sandboxes);
}

bool post_session(Request *request, GError **error)
{
    g_auto(Caller) caller = {0};
    g_autoptr(Session) session = requested_session(request, &caller, error);
    return session && session_enter(session, request_wait(request), error) &&
           respond_sandbox(request, STATUS_OK, session->sandbox);
}

bool delete_session(Request *request, GError **error)
{
    Principal principal;
    if (!requested_principal(request, &principal, error))
        return false;
    const char *id = request_segment(request, 0);
    g_autoptr(GPtrArray) sandboxes = seats_list(sessions_of(request)->seats, &principal);
    bool found = false;
    for (unsigned i = 0; i < sandboxes->len; i++) {
        Sandbox *sandbox = sandboxes->pdata[i];
        if (g_strcmp0(sandbox_holder(sandbox), principal_user(&principal)) == 0 &&
            g_strcmp0(json_get_string(sandbox_seat(sandbox), "session"), id) == 0) {
            sandbox_delete(sandbox, true);
            found = true;
        }
    }
    return found ? respond_nothing(request)
                 : fail(error, ERROR_NOT_FOUND, "this user's session \"%s\" has no sandbox", id);
}
