#include "prepare/portable.h"

#include "base/text.h"
#include "image/blob.h"
#include "sandbox/command.h"
#include "template/values.h"

/* Every listing of snapshots and sandboxes repeats these. */
static bool read_short_string(const Field *field, json_t *value, void *member, GError **error)
{
    if (json_string_length(value) > PATH_MAX)
        return fail(error, ERROR_TOO_LARGE, "it is longer than %d bytes", PATH_MAX);
    return read_string(field, value, member, error);
}

static bool read_closed_network(const Field *field, json_t *value, void *member, GError **error)
{
    NetworkPolicy *policy = member;
    bool read = read_network_policy(field, value, policy, error);
    g_clear_pointer(&policy->allow_cidrs, g_strfreev);
    return read;
}

static bool read_controls(const Field *field, json_t *value, void *member, GError **error)
{
    const char *name;
    json_t *control;
    if (!json_is_object(value))
        return fail_type("a table", value, error);
    if (!check_named_count(value, error))
        return false;
    json_object_foreach (value, name, control) {
        if (!check_name(name, error))
            return false;
        if (!json_get_string(control, "provider"))
            return fail(error, ERROR_INVALID, "%s: it names no provider", name);
    }
    return read_json(field, value, member, error);
}

/* The keys are those of blueprint_to_json(). One that is not listed here never travels. */
static const Field fields[] = {
    FIELD(Blueprint, template, read_short_string),
    FIELD(Blueprint, image, read_short_string),
    FIELD(Blueprint, shell, read_short_string),
    FIELD(Blueprint, services, read_services),
    FIELD(Blueprint, controls, read_controls),
    FIELD_AS("host_programs", Blueprint, machine.host_programs, read_bool),
    FIELD_AS("cpu", Blueprint, machine.resources.cpu, read_number, CPU_RANGE),
    FIELD_AS("memory", Blueprint, machine.resources.memory, read_size, MEMORY_RANGE),
    FIELD_AS("pids", Blueprint, machine.resources.pids, read_integer, PIDS_RANGE),
    FIELD_AS("disk", Blueprint, machine.resources.disk, read_size, DISK_RANGE),
    FIELD_AS("network", Blueprint, machine.resources.network, read_closed_network),
    FIELD_AS("best_effort", Blueprint, machine.best_effort, read_bool),
    FIELD(Blueprint, promised, read_integer, .max = LIMIT_CPU | LIMIT_MEMORY | LIMIT_PIDS),
    {0},
};

static json_t *portable_part(const json_t *settings)
{
    json_t *part = json_object();
    for (const Field *field = fields; field->name; field++) {
        json_t *value = json_object_get(settings, field->name);
        bool is_unset = !value || json_is_null(value) ||
                        (json_is_number(value) && json_number_value(value) == 0);
        if (!is_unset)
            json_object_set(part, field->name, value);
    }
    return part;
}

json_t *portable_write(const Blueprint *blueprint)
{
    json_auto_t *all = blueprint_to_json(blueprint);
    json_object_del(json_object_get(all, "network"), "allow_cidrs");
    json_auto_t *settings = portable_part(all);
    g_autofree char *label = json_text(settings);
    return json_pack("{s:s, s:o, s:[s], s:s, s:{s:s}}", "User", blueprint->user, "Env",
                     json_from_strings(blueprint->env), "Cmd", blueprint->shell, "WorkingDir",
                     blueprint->workdir, "Labels", SETTINGS_LABEL, label);
}

json_t *portable_withheld(const Blueprint *blueprint)
{
    const Resources *resources = &blueprint->machine.resources;
    char **ranges = resources->network.allow_cidrs;
    return json_pack("{s:o*, s:o*}", "gpu", gpu_wish_to_json(&resources->gpu), "network",
                     ranges && *ranges ? network_policy_to_json(&resources->network) : NULL);
}

static bool read_label(Blueprint *blueprint, const char *label, GError **error)
{
    size_t size = strlen(label);
    json_auto_t *all =
        document_check_values(label, size, error) ? json_parse_object(label, size, error) : NULL;
    json_auto_t *settings = portable_part(all);
    if (all && fields_read(fields, settings, blueprint, error))
        return true;
    g_autofree char *quoting = error ? (*error)->message : NULL;
    if (quoting)
        (*error)->message = text_escape(quoting, "");
    return fail_prefix(error, "the image's label " SETTINGS_LABEL ": ");
}

Blueprint *portable_read(const ImageConfig *config, GError **error)
{
    g_autoptr(Blueprint) blueprint = blueprint_new();
    if ((config->settings && !read_label(blueprint, config->settings, error)) ||
        !command_check(&(Command){.env = config->env}, error))
        return NULL;
    environment_add(&blueprint->env, config->env);
    text_replace(&blueprint->user, config->user);
    text_replace(&blueprint->workdir, config->workdir);
    return g_steal_pointer(&blueprint);
}
