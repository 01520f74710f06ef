#include "api/handlers.h"
#include "auth/owner.h"
#include "prepare/options.h"
#include "sandbox/forward.h"
#include "sandbox/snapshot.h"

enum {
    COPIES_MAX = 1000
};

bool respond_sandbox(Request *request, unsigned status, Sandbox *sandbox)
{
    return respond_json(request, status, sandbox_describe(sandbox, false, request_wait(request)));
}

bool respond_sandboxes(Request *request, unsigned status, const GPtrArray *sandboxes)
{
    json_t *list = json_array();
    for (unsigned i = 0; i < sandboxes->len; i++)
        json_array_append_new(list,
                              sandbox_describe(sandboxes->pdata[i], false, request_wait(request)));
    return respond_list(request, status, "sandboxes", list);
}

bool get_sandboxes(Request *request, G_GNUC_UNUSED GError **error)
{
    const Api *api = request_context(request);
    g_autoptr(GPtrArray) sandboxes = registry_list(api->registry, request_principal(request));
    return respond_sandboxes(request, STATUS_OK, sandboxes);
}

bool post_sandbox(Request *request, GError **error)
{
    const Api *api = request_context(request);
    g_auto(SandboxOptions) options = SANDBOX_OPTIONS_DEFAULT;
    if (!request_read_body(request, sandbox_options_fields, &options, error))
        return false;
    g_autoptr(Sandbox) sandbox =
        sandbox_from_options(api->preparer, request_principal(request), &options, KEPT_RECORDED,
                             request_wait(request), error);
    return sandbox && respond_sandbox(request, STATUS_CREATED, sandbox);
}

bool get_sandbox(Request *request, GError **error)
{
    g_autoptr(Sandbox) sandbox = requested_sandbox(request, error);
    return sandbox &&
           respond_json(request, STATUS_OK, sandbox_describe(sandbox, true, request_wait(request)));
}

typedef struct {
    char *name;
    int64_t ttl;
    int network;
} Changes;

static bool check_changes(const Request *request, const Changes *changes, GError **error)
{
    return principal_is_operator(request_principal(request)) ||
           (changes->ttl < 0 && changes->network < 0) ||
           fail(error, ERROR_FORBIDDEN, "a user may change only a sandbox's name");
}

bool patch_sandbox(Request *request, GError **error)
{
    static const char *const networks[] = {"offline", NULL};
    static const Field fields[] = {
        FIELD(Changes, name, read_string),
        FIELD(Changes, ttl, read_duration),
        FIELD(Changes, network, read_choice, .choices = networks),
        {0},
    };
    Changes changes = {.ttl = -1, .network = -1};
    g_autoptr(Sandbox) sandbox = requested_sandbox(request, error);
    bool changed = sandbox && request_read_body(request, fields, &changes, error) &&
                   check_changes(request, &changes, error) &&
                   (!changes.name || sandbox_rename(sandbox, changes.name, error)) &&
                   (changes.ttl < 0 || sandbox_set_ttl(sandbox, changes.ttl, error)) &&
                   (changes.network < 0 || sandbox_go_offline(sandbox, error));
    g_free(changes.name);
    return changed && respond_sandbox(request, STATUS_OK, sandbox);
}

bool delete_sandbox(Request *request, GError **error)
{
    static const Field fields[] = {{"wait", read_query_bool}, {0}};
    bool wait = true;
    g_autoptr(Sandbox) sandbox = requested_sandbox(request, error);
    if (!sandbox || !request_read_query(request, fields, &wait, error))
        return false;
    sandbox_delete(sandbox, wait);
    return respond_nothing(request);
}

static bool post_transition(Request *request, Transition *transition, GError **error)
{
    g_autoptr(Sandbox) sandbox = requested_sandbox(request, error);
    return sandbox && transition(sandbox, request_wait(request), error) &&
           respond_sandbox(request, STATUS_OK, sandbox);
}

bool post_pause(Request *request, GError **error)
{
    return post_transition(request, sandbox_pause, error);
}

bool post_resume(Request *request, GError **error)
{
    return post_transition(request, sandbox_resume, error);
}

bool post_stop(Request *request, GError **error)
{
    return post_transition(request, sandbox_stop, error);
}

bool post_start(Request *request, GError **error)
{
    return post_transition(request, sandbox_start, error);
}

typedef struct {
    int64_t port, host_port;
} Ports;

bool post_forward(Request *request, GError **error)
{
    static const Field fields[] = {
        FIELD(Ports, port, read_integer, .required = true, .min = 1, .max = UINT16_MAX),
        FIELD(Ports, host_port, read_integer, .max = UINT16_MAX),
        {0},
    };
    Ports ports = {0};
    g_autoptr(Sandbox) sandbox = requested_sandbox(request, error);
    if (!sandbox || !request_read_body(request, fields, &ports, error))
        return false;
    uint16_t host_port = (uint16_t)ports.host_port;
    return forward_add(sandbox, (uint16_t)ports.port, &host_port, error) &&
           respond_json(
               request, STATUS_CREATED,
               json_pack("{s:I, s:i}", "port", (json_int_t)ports.port, "host_port", host_port));
}

bool delete_forward(Request *request, GError **error)
{
    const char *text = request_segment(request, 1);
    guint64 host_port = 0;
    if (!g_ascii_string_to_unsigned(text, 10, 1, UINT16_MAX, &host_port, NULL))
        return fail(error, ERROR_INVALID, "\"%s\" is not a port", text);
    g_autoptr(Sandbox) sandbox = requested_sandbox(request, error);
    return sandbox && forward_remove(sandbox, (uint16_t)host_port, error) &&
           respond_nothing(request);
}

typedef struct {
    int64_t count, ttl;
    bool detached;
} Copies;

bool post_fork(Request *request, GError **error)
{
    static const Field fields[] = {
        FIELD(Copies, count, read_integer, .min = 1, .max = COPIES_MAX),
        FIELD(Copies, ttl, read_duration),
        FIELD(Copies, detached, read_bool),
        {0},
    };
    Copies wanted = {.count = 1};
    g_autofree char *owner = NULL;
    g_autoptr(Sandbox) sandbox = requested_sandbox(request, error);
    if (!sandbox || !request_read_body(request, fields, &wanted, error) ||
        (!wanted.detached && !(owner = owner_of(request_principal(request), error))))
        return false;
    Lifetime lifetime = {.owner = owner, .ttl = wanted.ttl};
    g_autoptr(GPtrArray) copies =
        sandbox_fork(sandbox, (unsigned)wanted.count, lifetime, request_wait(request), error);
    return copies && respond_sandboxes(request, STATUS_CREATED, copies);
}
