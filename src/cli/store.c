/* The commands about what sandboxes are made from: snapshots, templates and images. */
#include "cli/actions.h"
#include "cli/api.h"
#include "cli/report.h"
#include "cli/request.h"
#include "cli/work.h"

bool do_snapshot(Invocation *invocation, GError **error)
{
    json_auto_t *body = invocation_body(invocation, WITH(SNAPSHOT_NAME) | WITH(REPLACE));
    if (invocation->values[OPTION_WITH_MEMORY])
        json_object_set_new(body, "state", json_string("memory"));
    json_auto_t *snapshot =
        api_call(body, error, "POST /v1/sandboxes/%s/snapshots", invocation->operands[0]);
    if (snapshot)
        report_created(invocation, snapshot);
    return snapshot != NULL;
}

bool check_removal(const Invocation *invocation, GError **error)
{
    bool removing = invocation->values[OPTION_REMOVE];
    if (removing && invocation->operand_count == 0)
        return fail(error, ERROR_INVALID, "--rm needs the names of those to remove");
    if (!removing && invocation->operand_count > 0)
        return fail(error, ERROR_INVALID, "unexpected \"%s\"; to remove one, write --rm NAME",
                    invocation->operands[0]);
    return true;
}

bool do_snapshots(Invocation *invocation, GError **error)
{
    static const Column columns[] = {
        {"ID", cell_text, "id"},
        {"NAME", cell_text, "name"},
        {"TEMPLATE", cell_origin},
        {"STATE", cell_text, "state"},
        {"SIZE", cell_size, "size"},
        {"CREATED", cell_time, "created_at"},
        {NULL},
    };
    if (!check_removal(invocation, error))
        return false;
    if (invocation->operand_count > 0)
        return request_each(invocation, "DELETE /v1/snapshots/%s", invocation->operands, NULL,
                            error);
    return report_listing(invocation, "GET /v1/snapshots", "snapshots", columns, error);
}

static json_t *set_up_sandbox(const Invocation *invocation, GError **error)
{
    const char *misplaced =
        invocation_first_of(invocation, WITH(TEMPLATE) | WITH(IMAGE) | WITH(SETUP) | WITH(REFRESH));
    if (invocation->operand_count == 1)
        return fail_null(error, ERROR_INVALID,
                         "write `hutch setup --template %s` to build a template, or "
                         "`hutch setup %s SCRIPT` to run a script in a sandbox",
                         invocation->operands[0], invocation->operands[0]);
    if (misplaced)
        return fail_null(error, ERROR_INVALID, "%s does not apply to `hutch setup ID SCRIPT`",
                         misplaced);
    json_auto_t *script = value_path(invocation->operands[1], error);
    if (!script)
        return NULL;
    json_auto_t *setup = request_setup(invocation->values[OPTION_INPUT], json_string_value(script));
    if (invocation->values[OPTION_USER])
        json_object_set(setup, "user", invocation->values[OPTION_USER]);
    g_autofree char *request = api_request("POST /v1/sandboxes/%s/setup", invocation->operands[0]);
    return work_follow(request, setup, error);
}

static json_t *set_up_template(const Invocation *invocation, GError **error)
{
    if (invocation->values[OPTION_USER])
        return fail_null(error, ERROR_INVALID, "--user goes with `hutch setup ID SCRIPT`");
    json_auto_t *sandbox = request_sandbox(invocation, error);
    return sandbox ? work_prepare(sandbox, invocation->values[OPTION_REFRESH], true, error) : NULL;
}

bool do_setup(Invocation *invocation, GError **error)
{
    json_auto_t *result =
        (invocation->operand_count > 0 ? set_up_sandbox : set_up_template)(invocation, error);
    if (!result)
        return false;
    const char *what = invocation->operands[0]
                           ?: json_string_value(invocation->values[OPTION_TEMPLATE])
                           ?: json_string_value(invocation->values[OPTION_IMAGE]);
    if (invocation->values[OPTION_JSON])
        print_json(result);
    else
        print_line("%s is ready", what ?: "The default template");
    return true;
}

bool do_templates(Invocation *invocation, GError **error)
{
    static const Column columns[] = {
        {"NAME", cell_text, "name"},
        {"PREPARED", cell_text, "prepared"},
        {"DESCRIPTION", cell_text, "description"},
        {NULL},
    };
    return report_listing(invocation, "GET /v1/templates", "templates", columns, error);
}

bool do_pull(Invocation *invocation, GError **error)
{
    json_t *reference = value_image(invocation->operands[0], error);
    json_auto_t *body = reference ? json_pack("{so}", "image", reference) : NULL;
    json_auto_t *image = body ? work_follow("POST /v1/images/pull", body, error) : NULL;
    if (image && invocation->values[OPTION_JSON])
        print_json(image);
    else if (image)
        print_line("%s", json_get_string(image, "reference"));
    return image != NULL;
}

static char *cell_digest(const json_t *image, const char *key)
{
    return g_strndup(json_get_string(image, key), strlen("sha256:") + 12);
}

static bool remove_images(Invocation *invocation, GError **error)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    for (const char **given = invocation->operands; *given; given++) {
        /* The files of a local image may be gone by now. */
        json_auto_t *reference = value_image(*given, NULL);
        g_strv_builder_add(builder, json_string_value(reference) ?: *given);
    }
    g_auto(GStrv) references = g_strv_builder_end(builder);
    return request_each(invocation, "DELETE /v1/images?reference=%s",
                        (const char *const *)references, NULL, error);
}

bool do_images(Invocation *invocation, GError **error)
{
    static const Column columns[] = {
        {"IMAGE", cell_text, "reference"},
        {"DIGEST", cell_digest, "digest"},
        {"SIZE", cell_size, "size"},
        {"PULLED", cell_time, "pulled_at"},
        {NULL},
    };
    if (!check_removal(invocation, error))
        return false;
    if (invocation->operand_count > 0)
        return remove_images(invocation, error);
    return report_listing(invocation, "GET /v1/images", "images", columns, error);
}

bool do_gc(Invocation *invocation, GError **error)
{
    const Column lines[] = {
        {invocation->values[OPTION_DRY_RUN] ? "would free" : "freed", cell_size, "freed"},
        {"layers in use", cell_size, "in_use"},
        {"named snapshots", cell_size, "named"},
        {"cached layers", cell_size, "cached"},
        {"budget for layers", cell_size, "budget"},
        {"inputs of templates", cell_size, "inputs"},
        {"written by sandboxes", cell_size, "sandboxes"},
        {NULL},
    };
    json_auto_t *body = invocation_body(invocation, WITH(BUDGET) | WITH(DRY_RUN));
    json_auto_t *usage = api_call(body, error, "POST /v1/gc");
    return report_record(invocation, lines, usage);
}
