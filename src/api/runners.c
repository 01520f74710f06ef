/* Runners, their models, and where each user is routed. */

#include "api/handlers.h"
#include "session/router.h"

static Runners *runners_of(const Request *request)
{
    return ((const Api *)request_context(request))->runners;
}

bool get_runners(Request *request, GError **error)
{
    Principal principal;
    return requested_principal(request, &principal, error) &&
           runners_listen(runners_of(request), error) &&
           respond_list(request, STATUS_OK, "runners",
                        runners_list(runners_of(request), &principal));
}

static void record(const Request *request, const char *action, const char *name,
                   const json_t *runner)
{
    record_change(request, "runner", action,
                  json_pack("{s:o, s:O*, s:O*}", "name", json_from_text(name), "user",
                            json_object_get(runner, "user"), "sync",
                            json_object_get(runner, "sync")));
}

bool post_runner(Request *request, GError **error)
{
    static const Field fields[] = {{"name", read_string, .required = true}, {0}};
    Principal principal;
    g_autofree char *name = NULL;
    if (!requested_principal(request, &principal, error) ||
        !request_read_body(request, fields, &name, error))
        return false;
    json_t *runner = runners_add(runners_of(request), &principal, name, error);
    if (runner)
        record(request, "add", name, runner);
    return respond_json(request, STATUS_CREATED, runner);
}

bool delete_runner(Request *request, GError **error)
{
    Principal principal;
    const char *name = request_segment(request, 0);
    if (!requested_principal(request, &principal, error) ||
        !runners_remove(runners_of(request), &principal, name, error))
        return false;
    record(request, "remove", name, NULL);
    return respond_nothing(request);
}

bool patch_runner(Request *request, GError **error)
{
    static const Field fields[] = {
        FIELD(RunnerChanges, user, read_string),
        FIELD(RunnerChanges, sync, read_bool),
        {0},
    };
    Principal principal;
    const char *name = request_segment(request, 0);
    json_auto_t *body =
        requested_principal(request, &principal, error) ? request_body(request, error) : NULL;
    RunnerChanges changes = {
        .assigns = json_object_get(body, "user") != NULL,
        .switches_sync = json_is_boolean(json_object_get(body, "sync")),
    };
    json_t *runner = body && fields_read(fields, body, &changes, error)
                         ? runners_change(runners_of(request), &principal, name, changes, error)
                         : NULL;
    g_free(changes.user);
    if (runner)
        record(request, "change", name, runner);
    return respond_json(request, STATUS_OK, runner);
}

bool get_routing(Request *request, GError **error)
{
    const Api *api = request_context(request);
    Principal principal;
    return requested_principal(request, &principal, error) &&
           respond_json(request, STATUS_OK, router_describe(api->sessions, &principal));
}

bool put_routing(Request *request, GError **error)
{
    static const Field fields[] = {{"active_runner", read_string}, {0}};
    const Api *api = request_context(request);
    Principal principal;
    g_autofree char *choice = NULL;
    if (!requested_principal(request, &principal, error) ||
        !request_read_body(request, fields, &choice, error) ||
        !router_choose(api->sessions, &principal, choice, error))
        return false;
    record_change(request, "runner", "use",
                  json_pack("{s:s?, s:s?}", "name", choice, "user", principal_user(&principal)));
    return respond_json(request, STATUS_OK, router_describe(api->sessions, &principal));
}

static bool ask_model(Request *request, const Principal *principal, const char *type, json_t *body,
                      GError **error)
{
    return respond_json(request, STATUS_OK,
                        runners_ask_model(runners_of(request), principal,
                                          request_segment(request, 0), type, json_incref(body),
                                          request_wait(request), error));
}

bool get_runner_models(Request *request, GError **error)
{
    Principal principal;
    return requested_principal(request, &principal, error) &&
           ask_model(request, &principal, "llm_models", NULL, error);
}

/* The body is passed on as it is, so these only check it. */
static bool check_text(G_GNUC_UNUSED const Field *field, json_t *value, G_GNUC_UNUSED void *member,
                       GError **error)
{
    return json_is_string(value) || fail_type("a string", value, error);
}

static bool check_list(G_GNUC_UNUSED const Field *field, json_t *value, G_GNUC_UNUSED void *member,
                       GError **error)
{
    return json_is_array(value) || fail_type("a list", value, error);
}

bool post_runner_generate(Request *request, GError **error)
{
    static const Field fields[] = {
        {"model", check_text},
        {"messages", check_list, .required = true},
        {"tools", check_list},
        {"thinking_mode", check_text},
        {0},
    };
    Principal principal;
    json_auto_t *body =
        requested_principal(request, &principal, error) ? request_body(request, error) : NULL;
    return body && fields_read(fields, body, &(char){0}, error) &&
           ask_model(request, &principal, "llm_generate", body, error);
}
