#include "template/draft.h"

#include "image/image.h"
#include "template/foreign.h"
#include "template/input.h"
#include "template/misplaced.h"
#include "template/values.h"

/* A reader whose Field has no offset gets the whole Draft as its member. */
struct Draft {
    Template template;
    const Document *document; /* the one that is being read */
    char *unused;
    /* What merges key by key stays JSON between files. */
    json_t *network;
    json_t *services;
};

static void template_clear(Template *template)
{
    g_free(template->name);
    g_free(template->description);
    g_free(template->image);
    g_free(template->user);
    g_free(template->workdir);
    g_free(template->command_shell);
    g_strfreev(template->env);
    network_policy_clear(&template->resources.network);
    g_clear_pointer(&template->files, g_ptr_array_unref);
    g_clear_pointer(&template->inputs, g_ptr_array_unref);
    g_clear_pointer(&template->steps, g_ptr_array_unref);
    g_clear_pointer(&template->services, g_ptr_array_unref);
    json_decref(template->controls);
}

void template_free(Template *template)
{
    if (template)
        template_clear(template);
    g_free(template);
}

Draft *draft_new(void)
{
    Draft *draft = g_new0(Draft, 1);
    draft->template.env = g_new0(char *, 1);
    draft->template.files = g_ptr_array_new_with_free_func(g_free);
    draft->template.inputs = input_list_new();
    draft->template.steps = g_ptr_array_new_with_free_func((GDestroyNotify)step_free);
    draft->template.controls = json_object();
    draft->services = json_object();
    return draft;
}

void draft_free(Draft *draft)
{
    if (!draft)
        return;
    template_clear(&draft->template);
    g_free(draft->unused);
    json_decref(draft->network);
    json_decref(draft->services);
    g_free(draft);
}

static bool read_schema_version(G_GNUC_UNUSED const Field *field, json_t *value,
                                G_GNUC_UNUSED void *member, GError **error)
{
    return json_integer_value(value) == 1 ||
           fail(error, ERROR_INVALID, "this Hutch reads version 1; write schema_version = 1");
}

static bool read_installation(const Field *field, json_t *value, void *member, GError **error)
{
    Draft *draft = member;
    if (json_object_get(draft->document->root, "image"))
        return fail(error, ERROR_INVALID, "\"image\" names a base system too; keep one of them");
    g_clear_pointer(&draft->template.image, g_free);
    return read_choice(field, value, &draft->template.installation, error);
}

/* Makes the path in a reference to local files absolute. */
static char *anchor_image(const char *reference, const char *folder)
{
    static const char *const schemes[] = {"oci:", "docker-archive:", "oci-archive:"};
    int scheme = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(schemes); i++)
        if (g_str_has_prefix(reference, schemes[i]))
            scheme = (int)strlen(schemes[i]);
    const char *rest = reference + scheme;
    if (scheme ? !*rest || g_path_is_absolute(rest) : *rest != '.')
        return g_strdup(reference);
    g_autofree char *relative = g_strdelimit(g_strdup(rest), "\\", '/');
    g_autofree char *path = g_canonicalize_filename(relative, folder);
    return g_strdup_printf("%.*s%s", scheme, reference, path);
}

static bool read_image(const Field *field, json_t *value, void *member, GError **error)
{
    Draft *draft = member;
    g_autofree char *written = NULL;
    if (!read_image_source(field, value, &written, error))
        return false;
    g_autofree char *anchored = anchor_image(g_strstrip(written), draft->document->folder);
    g_free(draft->template.image);
    draft->template.image = image_reference_normalize(anchored, error);
    return draft->template.image != NULL;
}

static bool read_network(const Field *field, json_t *value, void *member, GError **error)
{
    Draft *draft = member;
    if (json_is_object(value) && json_is_object(draft->network)) {
        json_object_update(draft->network, value);
    } else {
        json_decref(draft->network);
        draft->network = json_copy(value);
    }
    return read_network_policy(field, draft->network, &draft->template.resources.network, error);
}

static bool read_setup(G_GNUC_UNUSED const Field *field, json_t *value, void *member,
                       GError **error)
{
    Draft *draft = member;
    Step *step = g_new0(Step, 1);
    step->folder = g_strdup(draft->document->folder);
    g_ptr_array_add(draft->template.steps, step);
    return step_read_table(step, value, error);
}

typedef bool PartCheck(const char *name, json_t *part, GError **error);

static bool delete_named(json_t *all, const char *name, GError **error)
{
    if (json_object_del(all, name) == 0)
        return true;
    /* Turning off what is not there is harmless, unless it looks like a slip. */
    g_autofree char *suggestion = suggest_key(name, all);
    return !*suggestion ||
           fail(error, ERROR_INVALID, "nothing of this name is inherited%s", suggestion);
}

static bool merge_part(json_t *all, const char *name, json_t *given, PartCheck *check,
                       GError **error)
{
    if (!json_is_object(given))
        return fail_type("a table", given, error);
    json_auto_t *part = json_deep_copy(given);
    json_t *flag = json_object_get(given, "enabled");
    bool enabled = true;
    if (flag && !read_bool(NULL, flag, &enabled, error))
        return fail_prefix(error, "enabled: ");
    json_object_del(part, "enabled");
    if (!check(name, part, error))
        return false;
    json_t *inherited = json_object_get(all, name);
    if (!enabled)
        return (!inherited && json_object_size(part) > 0) || delete_named(all, name, error);
    if (!inherited)
        return json_object_set(all, name, part) == 0;
    return json_object_update_recursive(inherited, part) == 0;
}

/* Lays a file's [services] or [controls] over the inherited ones in `all`. */
static bool merge_named(json_t *all, json_t *parts, PartCheck *check, GError **error)
{
    if (!json_is_object(parts))
        return fail_type("a table for each name, under a header like [services.web]", parts, error);
    if (!check_named_count(parts, error))
        return false;
    const char *name;
    json_t *part;
    json_object_foreach (parts, name, part)
        if (!merge_part(all, name, part, check, error))
            return fail_prefix(error, "%s: ", name);
    return true;
}

static bool read_service_parts(G_GNUC_UNUSED const Field *field, json_t *value, void *member,
                               GError **error)
{
    json_t *all = *(json_t **)member;
    const char *name;
    json_t *part;
    /* Merged, a probe of another kind would stand beside the parent's. */
    json_object_foreach (value, name, part)
        if (json_object_get(part, "ready"))
            json_object_del(json_object_get(all, name), "ready");
    return merge_named(all, value, service_check_part, error);
}

static bool check_control(const char *name, json_t *part, GError **error)
{
    json_t *given = json_object_get(part, "provider");
    g_autofree char *provider = NULL;
    return check_name(name, error) &&
           (!given || read_text(NULL, given, &provider, error) || fail_prefix(error, "provider: "));
}

static bool read_control_parts(G_GNUC_UNUSED const Field *field, json_t *value, void *member,
                               GError **error)
{
    return merge_named(*(json_t **)member, value, check_control, error);
}

static const char *const installations[] = {"debian", "host", NULL};

static const Field resource_fields[] = {
    FIELD_AS("cpu", Draft, template.resources.cpu, read_number, CPU_RANGE),
    FIELD_AS("memory", Draft, template.resources.memory, read_memory, MEMORY_RANGE),
    FIELD_AS("disk", Draft, template.resources.disk, read_size, DISK_RANGE),
    FIELD_AS("pids", Draft, template.resources.pids, read_integer, PIDS_RANGE),
    {"network", read_network},
    FIELD_AS("gpu", Draft, template.resources.gpu, read_gpu),
    {"runtime_memory", read_unused_size},
    {"storage", read_storage},
    {0},
};

static const Field fields[] = {
    {"schema_version", read_schema_version},
    FIELD_AS("extends", Draft, unused, read_text),
    FIELD_AS("name", Draft, unused, read_string),
    FIELD_AS("description", Draft, template.description, read_string),
    {"installation", read_installation, .choices = installations},
    {"image", read_image},
    FIELD_AS("user", Draft, template.user, read_user),
    FIELD_AS("workdir", Draft, template.workdir, read_absolute_path),
    FIELD_AS("command_shell", Draft, template.command_shell, read_text),
    FIELD_AS("env", Draft, template.env, read_variables),
    {"resources", read_struct, .fields = resource_fields},
    FIELD_AS("policy", Draft, template.policy, read_struct, .fields = policy_fields),
    FIELD_AS("inputs", Draft, template.inputs, read_inputs),
    {"setup", read_setup},
    FIELD(Draft, services, read_service_parts),
    FIELD_AS("controls", Draft, template.controls, read_control_parts),
    FIELD_AS("capabilities", Draft, template.controls, read_control_parts),
    {"base_snapshot", read_base_snapshot},
    {"runtime_options", read_runtime_options},
    {0},
};

/* A step gets what its own file declares. */
static void finish_step(const Draft *draft, Step *step)
{
    step->env = g_strdupv(draft->template.env);
    json_t *declared = json_object_get(draft->document->root, "inputs");
    const char *name;
    json_t *table;
    json_object_foreach (declared, name, table) {
        step->named = step->named ?: g_ptr_array_new();
        g_ptr_array_add(step->named, input_list_find(draft->template.inputs, name));
    }
}

bool draft_apply(Draft *draft, const Document *document, GError **error)
{
    Template *template = &draft->template;
    guint inherited_steps = template->steps->len;
    guint inherited_inputs = template->inputs->len;
    draft->document = document;
    g_ptr_array_add(template->files, g_strdup(document->path));
    g_clear_pointer(&template->description, g_free);
    if (!check_key_places(document, error) || !fields_read(fields, document->root, draft, error))
        return false;
    if (template->steps->len > inherited_steps)
        finish_step(draft, template->steps->pdata[inherited_steps]);
    else if (template->inputs->len > inherited_inputs)
        return fail(error, ERROR_INVALID,
                    "inputs: %s: no script would get it; add a [setup] to this file, or write the "
                    "name of an inherited input",
                    ((Input *)template->inputs->pdata[inherited_inputs])->name);
    return true;
}

bool draft_apply_resources(Draft *draft, const Document *document, GError **error)
{
    g_autoptr(Draft) dropped = draft_new();
    json_t *resources = json_object_get(document->root, "resources");
    g_clear_pointer(&draft->template.description, g_free);
    return draft_apply(dropped, document, error) &&
           (!resources || fields_read_key(fields, "resources", resources, draft, error));
}

Template *draft_finish(Draft *draft, GError **error)
{
    if (!read_services(NULL, draft->services, &draft->template.services, error)) {
        g_prefix_error(error, "services: ");
        return NULL;
    }
    const char *name;
    json_t *control;
    json_object_foreach (draft->template.controls, name, control)
        if (!json_object_get(control, "provider"))
            json_object_set_new(control, "provider", json_string(name));
    Template *template = g_memdup2(&draft->template, sizeof *template);
    draft->template = (Template){0};
    return template;
}
