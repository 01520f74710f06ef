#include "runner/quarters.h"

#include "base/id.h"
#include "base/paths.h"
#include "config/settings.h"

static json_t *mirrors_to_json(GHashTable *mirrors)
{
    json_t *object = json_object();
    GHashTableIter all;
    if (mirrors)
        g_hash_table_iter_init(&all, mirrors);
    for (void *registry, *urls; mirrors && g_hash_table_iter_next(&all, &registry, &urls);)
        json_object_set_new(object, registry, json_from_strings(urls));
    return object;
}

/* Only how this machine gets its templates: a port of the machine's hutchd is not the runner's. */
static bool inherit_settings(const char *from, const char *to, GError **error)
{
    Settings *settings = settings_open(from, error);
    if (!settings)
        return false;
    g_autoptr(Config) config = settings_get(settings);
    settings_close(settings);
    json_auto_t *inherited = json_pack(
        "{s:{s:s, s:i, s:s}, s:{s:s*}, s:{s:o, s:o}}", "sandbox", "template",
        config->sandbox.template, "spares", (int)config->sandbox.spares, "containers",
        containers_grant_names[config->sandbox.containers], "debian", "mirror",
        config->debian.mirror, "images", "mirrors", mirrors_to_json(config->images.mirrors),
        "insecure", json_from_strings(config->images.insecure));
    g_autofree char *text = json_text(inherited);
    g_autofree char *path = g_build_filename(to, "config.json", NULL);
    return g_file_set_contents_full(path, text, -1, G_FILE_SET_CONTENTS_CONSISTENT, 0600, error);
}

static char *load_identity(const char *home, GError **error)
{
    g_autofree char *path = g_build_filename(home, "identity", NULL);
    char *known = NULL;
    if (g_file_get_contents(path, &known, NULL, NULL) && g_str_is_ascii(known))
        return known;
    g_free(known);
    g_autofree char *first = id_new();
    g_autofree char *second = id_new();
    g_autofree char *identity = g_strconcat(first, second, NULL);
    return g_file_set_contents_full(path, identity, -1,
                                    G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_DURABLE,
                                    0600, error)
               ? g_steal_pointer(&identity)
               : NULL;
}

bool quarters_claim(Quarters *quarters, const RunnerOptions *options, GError **error)
{
    g_autofree char *outer = path_of_home();
    g_autofree char *folder = g_build_filename(outer, "runners", runner_name(options), NULL);
    g_autofree char *home = g_build_filename(folder, "home", NULL);
    g_autofree char *usual = g_build_filename(folder, "workspace", NULL);
    const char *workspace = options->workspace ?: usual;
    g_setenv("HUTCH_HOME", home, true);
    if (!home_claim(&quarters->home, error))
        return false;
    if (quarters->home.lock < 0)
        return fail(error, ERROR_CONFLICT, "a runner named %s runs on this machine already, in %s",
                    runner_name(options), folder);
    g_setenv("HUTCH_HOME", outer, true);
    if (g_mkdir_with_parents(workspace, 0777) < 0 ||
        !(quarters->workspace = realpath(workspace, NULL)))
        return fail_errno(error, "cannot make the workspace %s", workspace);
    return inherit_settings(outer, home, error) &&
           (quarters->identity = load_identity(home, error));
}

void quarters_clear(Quarters *quarters)
{
    home_clear(&quarters->home);
    free(quarters->workspace);
    g_free(quarters->identity);
}
