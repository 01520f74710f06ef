#include "control/plugin.h"

#include "control/scope.h"
#include "sandbox/use.h"

bool plugin_control_check(Workers *workers, json_t *config, Wait wait, GError **error)
{
    g_autoptr(GError) failure = NULL;
    g_autoptr(Worker) worker =
        worker_acquire(workers, json_get_string(config, "provider"), wait, &failure);
    if (!worker)
        return error_kind(failure) == ERROR_UNSUPPORTED ||
               fail(error, error_kind(failure), "%s", failure->message);
    Question question = {"configure", json_pack("{s:O}", "config", config)};
    json_auto_t *answer = worker_ask(worker, question, wait, error);
    return answer;
}

bool plugin_control_describe(Workers *workers, json_t *description, const char *version, Wait wait,
                             GError **error)
{
    g_autoptr(GError) failure = NULL;
    g_autoptr(Worker) worker =
        worker_acquire(workers, json_get_string(description, "provider"), wait, &failure);
    if (!worker && error_kind(failure) == ERROR_CANCELLED)
        return fail(error, ERROR_CANCELLED, "%s", failure->message);
    if (!worker)
        return json_object_set_new(description, "problem", json_from_text(failure->message)) == 0;
    json_object_update_existing(description, worker_profile(worker));
    return worker_check_version(worker, version, error);
}

/* It goes into a header, and clients tell a value from bytes by it. */
static bool is_media_type(const char *text)
{
    return text &&
           g_regex_match_simple("^[\\w.+-]{1,64}/[\\w.+-]{1,128}\\z", text, G_REGEX_RAW, 0) &&
           !g_str_has_prefix(text, "application/json");
}

static bool read_result(const char *provider, json_t *answer, ControlResult *result, GError **error)
{
    static const Field fields[] = {
        FIELD(ControlResult, value, read_json),
        FIELD(ControlResult, data, read_base64),
        FIELD(ControlResult, media_type, read_string),
        {0},
    };
    if (fields_read(fields, answer, result, NULL) &&
        (!result->data || is_media_type(result->media_type)))
        return true;
    return fail(error, ERROR_GUEST,
                "plugin %s gave neither a value nor bytes with a media type such as image/png",
                provider);
}

static const json_t *find_method(const Worker *worker, const ControlCall *call, GError **error)
{
    json_t *methods = json_object_get(worker_profile(worker), "methods");
    const json_t *method = json_object_get(methods, call->method);
    if (!method)
        control_lacks_method(call, methods, error);
    return method;
}

bool plugin_control_call(Workers *workers, json_t *config, const ControlCall *call,
                         ControlResult *result, GError **error)
{
    const char *provider = json_get_string(config, "provider");
    g_autoptr(SandboxInUse) use = sandbox_use(call->sandbox);
    g_autoptr(Worker) worker = worker_acquire(workers, provider, call->wait, error);
    if (!worker || !worker_check_version(worker, call->version, error))
        return fail_prefix(error, "the control \"%s\": ", call->control);
    const json_t *method = find_method(worker, call, error);
    if (!method)
        return false;
    int64_t patience = (int64_t)(json_number_value(json_object_get(method, "timeout")) * 1000);
    json_t *params =
        json_pack("{s:s, s:s, s:O, s:s, s:O}", "sandbox", sandbox_id(use), "control", call->control,
                  "config", config, "method", call->method, "arguments", call->arguments);
    g_auto(Scope) scope = {use, wait_at_most(call->wait, patience)};
    Question question = {"call", params, scope_listener(&scope), patience};
    json_auto_t *answer = worker_ask(worker, question, call->wait, error);
    return answer && read_result(provider, answer, result, error);
}
