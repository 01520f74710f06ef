#include "config/config.h"

#include "base/text.h"
#include "base/units.h"

const char *const runtime_names[] = {"none", "local", "sandbox", NULL};
const char *const containers_grant_names[] = {"operator", "nobody", "everyone", NULL};

/* hutchd has no working directory that a relative path could start from. */
static bool read_template(const Field *field, json_t *value, void *member, GError **error)
{
    if (!read_string(field, value, member, error))
        return false;
    const char *text = *(char **)member;
    return g_path_is_absolute(text) || (*text && !strpbrk(text, "\\. ~")) ||
           fail(error, ERROR_INVALID, "\"%s\" is neither a built-in's name nor an absolute path",
                text);
}

static bool read_url(const Field *field, json_t *value, void *member, GError **error)
{
    if (!read_string(field, value, member, error))
        return false;
    const char *text = g_strstrip(*(char **)member);
    return g_str_has_prefix(text, "http://") || g_str_has_prefix(text, "https://") ||
           fail(error, ERROR_INVALID, "\"%s\" does not start with http:// or https://", text);
}

static bool read_mirrors(G_GNUC_UNUSED const Field *field, json_t *value, void *member,
                         GError **error)
{
    if (!json_is_object(value))
        return fail_type("a table from registries to lists of URLs", value, error);
    const char *registry;
    json_t *list;
    json_object_foreach (value, registry, list) {
        g_auto(GStrv) urls = NULL;
        if (!read_strings(NULL, list, &urls, error))
            return fail_prefix(error, "%s: ", registry);
        g_hash_table_insert(*(GHashTable **)member, g_strdup(registry), g_steal_pointer(&urls));
    }
    return true;
}

/* Users of chat services and GPUs are numbered, and people write those ids without quotes. */
static bool read_ids(const Field *field, json_t *value, void *member, GError **error)
{
    json_auto_t *list = json_copy(value);
    size_t index;
    json_t *id;
    json_array_foreach (value, index, id)
        if (json_is_integer(id))
            json_array_set_new(list, index,
                               json_sprintf("%" JSON_INTEGER_FORMAT, json_integer_value(id)));
    return read_strings(field, list, member, error);
}

static bool read_folders(const Field *field, json_t *value, void *member, GError **error)
{
    if (!read_strings(field, value, member, error))
        return false;
    for (char **path = *(char ***)member; *path; path++)
        if (!g_path_is_absolute(*path))
            return fail(error, ERROR_INVALID, "\"%s\" is not an absolute path", *path);
    return true;
}

static bool read_program(const Field *field, json_t *value, void *member, GError **error)
{
    if (!read_string(field, value, member, error))
        return false;
    const char *text = *(char **)member;
    return g_path_is_absolute(text) || (*text && !strchr(text, '/')) ||
           fail(error, ERROR_INVALID, "\"%s\" is neither a name in PATH nor an absolute path",
                text);
}

/* xbot writes "" for a setting that is not made. */
static bool read_nonempty(const Field *field, json_t *value, void *member, GError **error)
{
    g_autofree char *text = NULL;
    if (!read_string(field, value, &text, error))
        return false;
    text_replace(member, text);
    return true;
}

static bool read_mode(const Field *field, json_t *value, void *member, GError **error)
{
    if (!read_nonempty(field, value, member, error))
        return false;
    if (g_str_equal(*(char **)member, "none"))
        text_replace(member, "local");
    return true;
}

#define KEY(section, key, reader, ...)                                                             \
    FIELD_AS(#key, Config, section.key, reader, .stores_as = STORES_AS(Config, section.key),       \
             __VA_ARGS__)

/* A section's keys are placed from the start of the whole Config. */
#define SECTION(name, ...)                                                                         \
    {                                                                                              \
        name, read_struct, 0, .fields = (const Field[])                                            \
        {                                                                                          \
            __VA_ARGS__,                                                                           \
            {                                                                                      \
                0                                                                                  \
            }                                                                                      \
        }                                                                                          \
    }

// clang-format off
static const Field fields[] = {
    SECTION("computer_use",
        KEY(computer_use, runtime, read_choice, .choices = runtime_names),
        KEY(computer_use, require_admin, read_bool),
        KEY(computer_use, admins, read_ids),
        KEY(computer_use, members_execute, read_bool),
        KEY(computer_use, python, read_nonempty),
        KEY(computer_use, blocked_commands, read_strings),
        KEY(computer_use, exchange_folders, read_folders)),
    SECTION("sandbox",
        KEY(sandbox, mode, read_mode),
        KEY(sandbox, providers, read_strings),
        KEY(sandbox, template, read_template),
        KEY(sandbox, gpus, read_ids),
        KEY(sandbox, max_total, read_integer, .min = 1),
        KEY(sandbox, spares, read_integer, .max = 64),
        KEY(sandbox, containers, read_choice, .choices = containers_grant_names),
        KEY(sandbox.resources, cpu, read_number, CPU_RANGE),
        KEY(sandbox.resources, memory, read_size, MEMORY_RANGE),
        KEY(sandbox.resources, disk, read_size, DISK_RANGE),
        KEY(sandbox.resources, pids, read_integer, PIDS_RANGE),
        KEY(sandbox.resources, network, read_network_policy),
        KEY(sandbox, limits, read_limit_policy),
        KEY(sandbox, idle_timeout, read_duration),
        KEY(sandbox, max_running, read_integer, .min = 1),
        KEY(sandbox, max_running_per_user, read_integer, .min = 1),
        KEY(sandbox, max_kept_per_user, read_integer, .min = 1),
        KEY(sandbox, docker_host, read_nonempty),
        KEY(sandbox, docker_image, read_nonempty),
        KEY(sandbox, docker_network, read_nonempty),
        KEY(sandbox, host_work_dir, read_nonempty),
        KEY(sandbox, remote_mode, read_nonempty),
        KEY(sandbox, auth_token, read_nonempty),
        KEY(sandbox, public_url, read_nonempty),
        KEY(sandbox, ws_port, read_integer, .max = UINT16_MAX)),
    SECTION("bay",
        KEY(bay, template, read_template),
        KEY(bay, max_running, read_integer, .min = 1),
        KEY(bay, max_kept, read_integer, .min = 1),
        KEY(bay, orphan_timeout, read_duration, .min = 1000)),
    SECTION("store",
        KEY(store, budget, read_size)),
    SECTION("images",
        KEY(images, mirrors, read_mirrors),
        KEY(images, insecure, read_strings)),
    SECTION("debian",
        KEY(debian, mirror, read_url)),
    SECTION("controls",
        KEY(controls, python, read_program)),
    FIELD(Config, server, read_struct, .fields = server_config_fields),
    FIELD(Config, provider_settings, read_json),
    {0},
};
// clang-format on

static Config *config_new(void)
{
    Config *config = g_atomic_rc_box_new(Config);
    *config = (Config){
        .computer_use = {RUNTIME_SANDBOX, .require_admin = true, .python = g_strdup("python3")},
        .sandbox = {.mode = g_strdup("native"),
                    .template = g_strdup("coding"),
                    .max_total = 4000,
                    .spares = 2,
                    .idle_timeout = 30L * 60 * 1000,
                    .max_running = 256,
                    .max_running_per_user = 4,
                    .max_kept_per_user = 100,
                    .docker_image = g_strdup("ubuntu:22.04")},
        .bay = {.max_running = 64, .max_kept = 1000, .orphan_timeout = 24L * 60 * 60 * 1000},
        .store.budget = 20ULL << 30,
        .images.mirrors =
            g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_strfreev),
    };
    return config;
}

Config *config_from_json(json_t *document, GError **error)
{
    g_autoptr(Config) config = config_new();
    return fields_read(fields, document, config, error) ? g_steal_pointer(&config) : NULL;
}

static json_t *describe_default(const Field *field, const void *member)
{
    FieldReader *read = field->read;
    g_autofree char *text = NULL;
    if (read == read_bool)
        return json_boolean(*(const bool *)member);
    if (read == read_choice)
        return json_string(field->choices[*(const int *)member]);
    if (read == read_integer && *(const int64_t *)member)
        return json_integer(*(const int64_t *)member);
    if (read == read_size && *(const uint64_t *)member)
        text = format_size(*(const uint64_t *)member);
    else if (read == read_duration && *(const int64_t *)member)
        text = format_duration(*(const int64_t *)member);
    else if (field->stores_as == read_string)
        text = g_strdup(*(char *const *)member);
    return json_from_text(text);
}

static json_t *describe_defaults(const Field *table, const void *target)
{
    json_t *object = json_object();
    for (const Field *field = table; field->name; field++) {
        const void *member = (const char *)target + field->offset;
        json_object_set_new(object, field->name,
                            field->read == read_struct ? describe_defaults(field->fields, member)
                                                       : describe_default(field, member));
    }
    return object;
}

json_t *config_defaults(void)
{
    g_autoptr(Config) config = config_new();
    return describe_defaults(fields, config);
}

Config *config_ref(Config *config)
{
    return g_atomic_rc_box_acquire(config);
}

static void config_clear(void *pointer)
{
    Config *config = pointer;
    fields_clear(fields, config);
    server_config_clear(&config->server);
    network_policy_clear(&config->sandbox.resources.network);
    g_hash_table_unref(config->images.mirrors);
}

void config_unref(Config *config)
{
    if (config)
        g_atomic_rc_box_release_full(config, config_clear);
}
