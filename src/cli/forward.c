/* `hutch forward`. */
#include "cli/actions.h"
#include "cli/api.h"
#include "cli/report.h"

static int port_at(const json_t *forward, const char *key)
{
    return (int)json_integer_value(json_object_get(forward, key));
}

static char *cell_address(const json_t *forward, const char *key)
{
    return g_strdup_printf("127.0.0.1:%d", port_at(forward, key));
}

static const Column columns[] = {
    {"PORT", cell_text, "port"},
    {"ADDRESS", cell_address, "host_port"},
    {NULL},
};

static bool add_forward(const Invocation *invocation, const json_t *wanted, GError **error)
{
    json_auto_t *forward =
        api_call(wanted, error, "POST /v1/sandboxes/%s/forwards", invocation->operands[0]);
    if (!forward)
        return false;
    g_autofree char *address = cell_address(forward, "host_port");
    if (invocation->values[OPTION_JSON])
        print_json(forward);
    else
        print_line("%s", address);
    return true;
}

static bool remove_forwards(const char *sandbox, const json_t *forwards, const json_t *wanted,
                            GError **error)
{
    bool found = false;
    int host_port = port_at(wanted, "host_port");
    for (size_t i = 0; i < json_array_size(forwards); i++) {
        const json_t *forward = json_array_get(forwards, i);
        if (port_at(forward, "port") != port_at(wanted, "port") ||
            (host_port != 0 && port_at(forward, "host_port") != host_port))
            continue;
        g_autofree char *number = cell_text(forward, "host_port");
        if (!api_do(NULL, error, "DELETE /v1/sandboxes/%s/forwards/%s", sandbox, number))
            return false;
        found = true;
    }
    return found || fail(error, ERROR_NOT_FOUND,
                         "there is no such forward of port %d; `hutch forward %s` lists them",
                         port_at(wanted, "port"), sandbox);
}

bool do_forward(Invocation *invocation, GError **error)
{
    const char *id = invocation->operands[0];
    const char *port = invocation->operands[1];
    bool removing = invocation->values[OPTION_REMOVE];
    if (removing && !port)
        return fail(error, ERROR_INVALID, "--rm needs the port that is to be forwarded no longer");
    json_auto_t *wanted = port ? value_port(port, error) : NULL;
    if (port && !wanted)
        return false;
    if (port && !removing)
        return add_forward(invocation, wanted, error);
    json_auto_t *sandbox = api_call(NULL, error, "GET /v1/sandboxes/%s", id);
    if (!sandbox)
        return false;
    const json_t *forwards = json_object_get(sandbox, "forwards");
    if (removing)
        return remove_forwards(id, forwards, wanted, error);
    report_rows(invocation, columns, forwards);
    return true;
}
