#include "api/handlers.h"
#include "sandbox/snapshot.h"

typedef struct {
    char *name;
    bool replace;
} Naming;

bool post_snapshot(Request *request, GError **error)
{
    static const Field fields[] = {
        FIELD(Naming, name, read_string), FIELD(Naming, replace, read_bool), {0}};
    Naming naming = {0};
    g_autoptr(Sandbox) sandbox = requested_sandbox(request, error);
    bool taken = sandbox && request_read_body(request, fields, &naming, error) &&
                 respond_json(request, STATUS_CREATED,
                              snapshot_take(sandbox, naming.name, naming.replace,
                                            request_wait(request), error));
    g_free(naming.name);
    return taken;
}

bool get_snapshots(Request *request, G_GNUC_UNUSED GError **error)
{
    const Api *api = request_context(request);
    return respond_list(request, STATUS_OK, "snapshots", snapshot_list(api->store));
}

bool get_snapshot(Request *request, GError **error)
{
    const Api *api = request_context(request);
    return respond_json(request, STATUS_OK,
                        snapshot_describe(api->store, request_segment(request, 0), error));
}

bool delete_snapshot(Request *request, GError **error)
{
    const Api *api = request_context(request);
    return snapshot_remove(api->registry, request_segment(request, 0), error) &&
           respond_nothing(request);
}
