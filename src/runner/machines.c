#include "runner/machines.h"

#include "base/id.h"
#include "base/text.h"
#include "provider/remote/message.h"
#include "sandbox/command.h"

#define WORKSPACE "/workspace"

enum {
    PREFIX_LENGTH = 8,
    RESTART_PATIENCE_MS = 10000,
};

void machines_free(Machines *machines)
{
    json_decref(machines->options);
    g_free(machines->prefix);
    g_free(machines->provider);
    g_free(machines->workdir);
    g_free(machines->shell);
    g_free(machines->user);
    g_free(machines);
}

static void add_workspace(json_t *options, const Provider *provider, const char *workspace)
{
    json_object_set_new(options, "workdir",
                        json_from_text(provider->is_host ? workspace : WORKSPACE));
    if (provider->is_host)
        return;
    json_object_update_missing_new(options, json_pack("{s:[]}", "mounts"));
    json_array_append_new(json_object_get(options, "mounts"),
                          json_pack("{s:o, s:s, s:b}", "source", json_from_text(workspace),
                                    "destination", WORKSPACE, "read_only", false));
}

/* With no `name`, it is only a trial. */
static Sandbox *make(const Machines *machines, const char *name, bool offline, Wait wait,
                     GError **error)
{
    g_auto(SandboxOptions) options = SANDBOX_OPTIONS_DEFAULT;
    if (!fields_read(sandbox_options_fields, machines->options, &options, error))
        return NULL;
    text_replace(&options.name, name);
    options.detached = true;
    if (offline)
        resources_apply(&options.resources, &(Resources){.network.mode = NETWORK_OFFLINE});
    return sandbox_from_options(machines->preparer, &PRINCIPAL_OPERATOR, &options,
                                name ? KEPT_RECORDED : KEPT_HIDDEN, wait, error);
}

static void tell(G_GNUC_UNUSED void *nothing, ProgressKind kind, const char *text)
{
    if (kind == PROGRESS_STEP)
        g_message("%s", text);
}

static bool build(const Machines *machines, Wait wait, GError **error)
{
    g_auto(SandboxOptions) options = SANDBOX_OPTIONS_DEFAULT;
    Job job = {machines->preparer, BUILD_MISSING, {tell}, wait};
    g_autoptr(Blueprint) blueprint =
        fields_read(sandbox_options_fields, machines->options, &options, error)
            ? prepare(&job, &options.recipe, error)
            : NULL;
    return blueprint != NULL;
}

Machines *machines_open(Preparer *preparer, json_t *options, const char *workspace, Wait wait,
                        GError **error)
{
    const Provider *provider =
        registry_provider(preparer->registry, json_get_string(options, "provider"), error);
    if (!provider)
        return NULL;
    g_autoptr(Machines) machines =
        g_memdup2(&(Machines){preparer, json_deep_copy(options)}, sizeof(Machines));
    add_workspace(machines->options, provider, workspace);
    g_autofree char *text = json_text(machines->options);
    g_autofree char *digest = digest_of(text, NULL);
    machines->prefix = g_strdup_printf("%.*s-", PREFIX_LENGTH, digest);
    g_autoptr(Throwaway) trial = provider->plan || build(machines, wait, error)
                                     ? make(machines, NULL, false, wait, error)
                                     : NULL;
    if (!trial)
        return NULL;
    const Blueprint *blueprint = sandbox_blueprint(trial);
    machines->provider = g_strdup(provider->name);
    machines->workdir = g_strdup(blueprint->workdir);
    machines->shell = g_strdup(blueprint->shell);
    machines->user = g_strdup(blueprint->user);
    return g_steal_pointer(&machines);
}

static Sandbox *find(const Machines *machines, const char *name, GError **error)
{
    g_autofree char *whole = g_strconcat(machines->prefix, name, NULL);
    return registry_find(machines->preparer->registry, &PRINCIPAL_OPERATOR, whole, error);
}

static bool bring_into(Sandbox *sandbox, SandboxState state, Wait wait, GError **error)
{
    if (state == SANDBOX_DELETED) {
        sandbox_delete(sandbox, true);
        return true;
    }
    if (state == SANDBOX_STOPPED)
        return sandbox_stop(sandbox, wait, error);
    return (sandbox_state(sandbox) != SANDBOX_STOPPED || sandbox_start(sandbox, wait, error)) &&
           (state == SANDBOX_PAUSED ? sandbox_pause : sandbox_resume)(sandbox, wait, error);
}

bool machines_obey(const Machines *machines, json_t *order, Wait wait, GError **error)
{
    const char *name = json_get_string(order, "name");
    bool offline = json_is_true(json_object_get(order, "offline"));
    SandboxState state = SANDBOX_RUNNING;
    while (state <= SANDBOX_DELETED &&
           g_strcmp0(sandbox_state_names[state], json_get_string(order, "state")))
        state++;
    if (!name || state > SANDBOX_DELETED)
        return fail(error, ERROR_INVALID, "a machine needs a name and a state");
    g_autoptr(Sandbox) sandbox = find(machines, name, NULL);
    if (!sandbox && state >= SANDBOX_STOPPED)
        return true;
    g_autofree char *whole = g_strconcat(machines->prefix, name, NULL);
    if (!sandbox && !(sandbox = make(machines, whole, offline, wait, error)))
        return false;
    if (offline && state != SANDBOX_DELETED && !sandbox_go_offline(sandbox, error))
        return false;
    return bring_into(sandbox, state, wait, error);
}

void machines_settle(const Machines *machines, json_t *orders, Wait wait)
{
    g_autoptr(GPtrArray) others = registry_list(machines->preparer->registry, &PRINCIPAL_OPERATOR);
    size_t index;
    json_t *order;
    json_array_foreach (orders, index, order) {
        g_autoptr(GError) error = NULL;
        g_autoptr(Sandbox) sandbox = find(machines, json_get_string(order, "name") ?: "", NULL);
        g_ptr_array_remove(others, sandbox);
        if (!machines_obey(machines, order, wait, &error))
            g_warning("a sandbox of the server's is not as it should be: %s", error->message);
    }
    for (unsigned i = 0; i < others->len; i++)
        sandbox_delete(others->pdata[i], false);
}

Sandbox *machines_find(const Machines *machines, const char *name, Wait wait, GError **error)
{
    g_autoptr(Sandbox) sandbox = find(machines, name, error);
    return sandbox && (sandbox_state(sandbox) != SANDBOX_STOPPED ||
                       sandbox_start(sandbox, wait, error))
               ? g_steal_pointer(&sandbox)
               : NULL;
}

static int connect_to_guest(void *machines, const char *name)
{
    Wait wait = wait_at_most(WAIT_FOREVER, RESTART_PATIENCE_MS);
    g_autoptr(Sandbox) sandbox = machines_find(machines, name, wait, NULL);
    return sandbox ? sandbox_connect(sandbox, wait) : -1;
}

/* A command gets this side's variables here, so that the server need never hold them. */
static void amend(void *machines, const char *name, const Frame *frame, Buffer *frames)
{
    ExecRequest request = {0};
    g_autoptr(Sandbox) sandbox = frame->type == REQUEST_EXEC ? find(machines, name, NULL) : NULL;
    bool is_command = sandbox && record_get(frame->payload, exec_request_members, &request);
    G_GNUC_UNUSED g_autofree char **argv = request.argv;
    g_autofree char **given = request.env;
    if (!is_command) {
        frame_put(frames, frame->type, frame->payload.data, frame->payload.left);
        return;
    }
    g_auto(GStrv) environment = command_environment(sandbox, &(Command){0});
    for (char **variable = given; *variable; variable++)
        if (!g_str_equal(*variable, UNSET_PATH))
            environment_add(&environment, (char *[]){*variable, NULL});
    request.env = environment;
    record_put(frames, REQUEST_EXEC, exec_request_members, &request);
}

Acceptor machines_acceptor(Machines *machines)
{
    return (Acceptor){connect_to_guest, amend, machines};
}
