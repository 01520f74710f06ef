#include "image/configuration.h"

#include "base/fields.h"
#include "image/digest.h"

/* As in Docker, the last of a repeated name counts, and a name with no value sets nothing. */
static bool read_variables(const Field *field, json_t *value, void *member, GError **error)
{
    g_auto(GStrv) entries = NULL;
    if (!read_strings(field, value, &entries, error))
        return false;
    json_auto_t *variables = json_from_environment(entries);
    json_object_del(variables, "");
    return read_environment(field, variables, member, error);
}

static const Field runtime_fields[] = {
    FIELD_AS("Env", ImageConfig, env, read_variables),
    FIELD_AS("User", ImageConfig, user, read_string),
    FIELD_AS("WorkingDir", ImageConfig, workdir, read_string),
    {0},
};

static const Field rootfs_fields[] = {FIELD(ImageConfig, diff_ids, read_strings), {0}};

static bool check_diff_ids(char **diff_ids, size_t layer_count, GError **error)
{
    Digest digest;
    if (g_strv_length(diff_ids) != layer_count)
        return fail(error, ERROR_INVALID, "it lists %u layers, but the manifest has %zu",
                    g_strv_length(diff_ids), layer_count);
    for (; *diff_ids; diff_ids++)
        if (!digest_parse(*diff_ids, &digest, error))
            return false;
    return true;
}

bool configuration_read_runtime(json_t *section, ImageConfig *config, GError **error)
{
    config->env = g_new0(char *, 1);
    if (!fields_read_known(runtime_fields, section, config, error))
        return false;
    if (config->user && !*config->user)
        g_clear_pointer(&config->user, g_free);
    g_autofree char *workdir = g_steal_pointer(&config->workdir);
    if (workdir && *workdir)
        config->workdir = g_canonicalize_filename(workdir + strspn(workdir, "/"), "/");
    return true;
}

bool configuration_read(json_t *document, size_t layer_count, ImageConfig *config, GError **error)
{
    json_t *rootfs = json_object_get(document, "rootfs");
    if (g_strcmp0(json_get_string(rootfs, "type"), "layers") != 0)
        return fail(error, ERROR_INVALID, "it describes no root filesystem of layers");
    json_t *labels = json_object_get(json_object_get(document, "config"), "Labels");
    config->settings = g_strdup(json_get_string(labels, SETTINGS_LABEL));
    config->diff_ids = g_new0(char *, 1);
    return fields_read_known(rootfs_fields, rootfs, config, error) &&
           configuration_read_runtime(json_object_get(document, "config"), config, error) &&
           check_diff_ids(config->diff_ids, layer_count, error);
}

void configuration_clear(ImageConfig *config)
{
    g_free(config->digest);
    g_strfreev(config->diff_ids);
    g_strfreev(config->env);
    g_free(config->user);
    g_free(config->workdir);
    g_free(config->settings);
    *config = (ImageConfig){0};
}
