/* The commands that make, change and remove sandboxes. */
#include "cli/actions.h"
#include "cli/api.h"
#include "cli/report.h"
#include "cli/request.h"
#include "cli/work.h"

typedef struct {
    const Invocation *invocation;
    const json_t *options;
} Creation;

static bool attempt_creation(void *context, GError **error)
{
    const Creation *creation = context;
    json_auto_t *sandbox = api_call(creation->options, error, "POST /v1/sandboxes");
    if (sandbox)
        report_created(creation->invocation, sandbox);
    return sandbox != NULL;
}

bool do_create(Invocation *invocation, GError **error)
{
    json_auto_t *sandbox = request_sandbox(invocation, error);
    if (!sandbox)
        return false;
    json_object_set_new(sandbox, "detached", json_true());
    return work_when_prepared(sandbox, attempt_creation, &(Creation){invocation, sandbox}, error);
}

bool do_fork(Invocation *invocation, GError **error)
{
    json_auto_t *body = invocation_body(invocation, WITH(COPIES) | WITH(TTL));
    json_object_set_new(body, "detached", json_true());
    json_auto_t *answer =
        api_call(body, error, "POST /v1/sandboxes/%s/fork", invocation->operands[0]);
    const json_t *copies = json_object_get(answer, "sandboxes");
    if (copies && invocation->values[OPTION_JSON])
        print_json(copies);
    else
        for (size_t i = 0; i < json_array_size(copies); i++)
            report_created(invocation, json_array_get(copies, i));
    return answer != NULL;
}

bool do_rename(Invocation *invocation, GError **error)
{
    json_auto_t *body = json_pack("{ss}", "name", invocation->operands[1]);
    return api_do(body, error, "PATCH /v1/sandboxes/%s", invocation->operands[0]);
}

bool do_pause(Invocation *invocation, GError **error)
{
    return request_each(invocation, "POST /v1/sandboxes/%s/pause", invocation->operands, NULL,
                        error);
}

bool do_resume(Invocation *invocation, GError **error)
{
    return request_each(invocation, "POST /v1/sandboxes/%s/resume", invocation->operands, NULL,
                        error);
}

bool do_stop(Invocation *invocation, GError **error)
{
    return request_each(invocation, "POST /v1/sandboxes/%s/stop", invocation->operands, NULL,
                        error);
}

bool do_start(Invocation *invocation, GError **error)
{
    return request_each(invocation, "POST /v1/sandboxes/%s/start", invocation->operands, NULL,
                        error);
}

bool do_offline(Invocation *invocation, GError **error)
{
    json_auto_t *body = json_pack("{ss}", "network", "offline");
    return request_each(invocation, "PATCH /v1/sandboxes/%s", invocation->operands, body, error);
}

static bool remove_all(Invocation *invocation, GError **error)
{
    json_auto_t *answer = api_call(NULL, error, "GET /v1/sandboxes");
    const json_t *sandboxes = json_object_get(answer, "sandboxes");
    for (size_t i = 0; i < json_array_size(sandboxes); i++) {
        g_autoptr(GError) failure = NULL;
        const char *id = json_get_string(json_array_get(sandboxes, i), "id");
        /* One may have ended by itself since it was listed. */
        if (!api_do(NULL, &failure, "DELETE /v1/sandboxes/%s", id) &&
            error_kind(failure) != ERROR_NOT_FOUND)
            report_failure(invocation, failure);
    }
    return answer != NULL;
}

bool do_rm(Invocation *invocation, GError **error)
{
    bool all = invocation->values[OPTION_ALL];
    if (all == (invocation->operand_count > 0))
        return fail(error, ERROR_INVALID, "give either the sandboxes to remove or --all");
    if (all)
        return remove_all(invocation, error);
    return request_each(invocation, "DELETE /v1/sandboxes/%s", invocation->operands, NULL, error);
}
