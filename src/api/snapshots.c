#include "api/handlers.h"
#include "prepare/memory.h"
#include "sandbox/snapshot.h"

typedef struct {
    char *name;
    bool replace;
    SnapshotState state;
} Order;

static json_t *take(Request *request, Sandbox *sandbox, const Order *order, GError **error)
{
    const Api *api = request_context(request);
    Wait wait = request_wait(request);
    g_autoptr(Layer) tools = NULL;
    if (order->state == STATE_MEMORY &&
        !(tools = memory_tools(api->preparer, sandbox, wait, error)))
        return NULL;
    return snapshot_take(sandbox, order->name, order->replace, tools, wait, error);
}

bool post_snapshot(Request *request, GError **error)
{
    static const Field fields[] = {FIELD(Order, name, read_string),
                                   FIELD(Order, replace, read_bool),
                                   FIELD(Order, state, read_snapshot_state),
                                   {0}};
    Order order = {0};
    g_autoptr(Sandbox) sandbox = requested_sandbox(request, error);
    bool taken = sandbox && request_read_body(request, fields, &order, error) &&
                 respond_json(request, STATUS_CREATED, take(request, sandbox, &order, error));
    g_free(order.name);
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
