#include "config/config.h"

/* hutchd has no working directory that a relative path could start from. */
static bool read_template(const Field *field, json_t *value, void *member, GError **error)
{
    if (!read_string(field, value, member, error))
        return false;
    const char *text = *(char **)member;
    return g_path_is_absolute(text) || (*text && !strpbrk(text, "/\\. ")) ||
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

static const Field fields[] = {
    SECTION("sandbox", FIELD_AS("template", Config, sandbox.template, read_template),
            FIELD_AS("spares", Config, sandbox.spares, read_integer, .max = 64)),
    SECTION("store", FIELD_AS("budget", Config, store.budget, read_size)),
    SECTION("images", FIELD_AS("mirrors", Config, images.mirrors, read_mirrors),
            FIELD_AS("insecure", Config, images.insecure, read_strings)),
    SECTION("debian", FIELD_AS("mirror", Config, debian.mirror, read_url)),
    {0},
};

static bool read_file(Config *config, const char *path, GError **error)
{
    g_autofree char *text = NULL;
    size_t size = 0;
    g_autoptr(GError) failure = NULL;
    if (!g_file_get_contents(path, &text, &size, &failure))
        return g_error_matches(failure, G_FILE_ERROR, G_FILE_ERROR_NOENT) ||
               fail(error, ERROR_INVALID, "%s", failure->message);
    if (strspn(text, " \t\r\n") == size)
        return true;
    json_auto_t *object = json_parse_object(text, size, error);
    return (object && fields_read(fields, object, config, error)) ||
           fail_prefix(error, "%s: ", path);
}

Config *config_load(const char *home, GError **error)
{
    g_autoptr(Config) config = g_new(Config, 1);
    *config = (Config){
        .sandbox = {.template = g_strdup("coding"), .spares = 2},
        .store.budget = 20ULL << 30,
        .images.mirrors =
            g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_strfreev),
    };
    g_autofree char *path = g_build_filename(home, "config.json", NULL);
    return read_file(config, path, error) ? g_steal_pointer(&config) : NULL;
}

void config_free(Config *config)
{
    if (!config)
        return;
    g_free(config->sandbox.template);
    g_hash_table_unref(config->images.mirrors);
    g_strfreev(config->images.insecure);
    g_free(config->debian.mirror);
    g_free(config);
}
