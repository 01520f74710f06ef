#include "plugin/plugins.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/lock.h"
#include "base/paths.h"
#include "base/text.h"
#include "plugin/manifest.h"
#include "plugin/values.h"
#include "wire/fd.h"

enum {
    PROTOCOL = 1,
    BRISK_MS = 30000, /* the most for "initialize" and "terminate" */
    RETRY_MS = 1000,  /* after a start that failed */
    LETTING_GO_MS = 2000,
    GLANCE_MS = 5,
    WORD_LENGTH_MAX = 64,
};

struct Plugins {
    char *home;
    GArray *roles;
    int closing[2]; /* hung up when hutchd ends */
    GPtrArray *loaders;
    atomic_uint loading, last_rank;
    GMutex mutex;
    GHashTable *by_name;
};

struct Plugin {
    Plugins *plugins;
    char *name;
    atomic_uint rank, uses;
    _Atomic int64_t timeout;

    GMutex changing; /* spans a start or an end */
    int64_t failed_at;

    /* Spans no I/O. A change of what follows holds both locks, so a reader needs either. */
    GMutex mutex;
    bool is_loaded, is_starting;
    PluginProcess *process;
    json_t *metadata, *values;
    GError *failure; /* of its last start, or NULL */
};

/* They end with a zeroed one. */
static const PluginRole *roles_of(const Plugin *plugin)
{
    return (const PluginRole *)plugin->plugins->roles->data;
}

bool plugin_check_word(const char *what, const char *word, GError **error)
{
    size_t length = strspn(word, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-");
    return (g_ascii_isalnum(*word) && !word[length] && length <= WORD_LENGTH_MAX) ||
           fail(error, ERROR_INVALID,
                "%s \"%.100s\" must have 1 to %d letters, digits, \"_\" and \"-\", and start with "
                "a letter or a digit",
                what, word, WORD_LENGTH_MAX);
}

const char *plugin_name(const Plugin *plugin)
{
    return plugin->name;
}

unsigned plugin_rank(Plugin *plugin)
{
    return plugin->rank;
}

void plugin_use(Plugin *plugin)
{
    plugin->uses++;
}

void plugin_unuse(Plugin *plugin)
{
    plugin->uses--;
}

json_t *plugin_values(Plugin *plugin)
{
    HOLD(&plugin->mutex);
    return json_incref(plugin->values);
}

Wait plugin_wait(Plugin *plugin, Wait wait)
{
    return wait_at_most(wait, plugin->timeout);
}

json_t *plugin_ask(PluginProcess *process, const char *method, json_t *params, Wait wait,
                   GError **error)
{
    json_t *result = plugin_call(process, method, params, (PluginListener){0}, wait, error);
    if (!result && now_ms() >= wait.deadline)
        plugin_process_probe(process);
    return result;
}

static void withdraw(Plugin *plugin)
{
    for (const PluginRole *role = roles_of(plugin); role->accept; role++)
        role->withdraw(role->context, plugin);
}

static bool initialize(Plugin *plugin, PluginProcess *process, GError **error)
{
    const Plugins *plugins = plugin->plugins;
    g_autofree char *data = g_build_filename(plugins->home, "plugin-data", plugin->name, NULL);
    if (g_mkdir_with_parents(data, 0700) < 0)
        return fail_errno(error, "cannot make %s", data);
    json_t *params = json_pack("{s:i, s:o, s:o, s:O}", "protocol", PROTOCOL, "name",
                               json_from_text(plugin->name), "data_dir", json_from_text(data),
                               "config", plugin->values);
    Wait wait = plugin_wait(plugin, (Wait){now_ms() + BRISK_MS, plugins->closing[1]});
    json_auto_t *declaration =
        plugin_call(process, "initialize", params, (PluginListener){0}, wait, error);
    if (!declaration)
        return false;
    if (!json_is_object(declaration))
        return fail(error, ERROR_GUEST, "plugin %s must answer \"initialize\" with an object",
                    plugin->name);
    for (const PluginRole *role = roles_of(plugin); role->accept; role++) {
        if (!role->accept(role->context, plugin, declaration, error)) {
            withdraw(plugin);
            return fail_prefix(error, "plugin %s: ", plugin->name);
        }
    }
    return true;
}

static void remember(Plugin *plugin, const Manifest *manifest, json_t *values)
{
    HOLD(&plugin->mutex);
    json_decref(plugin->metadata);
    json_decref(plugin->values);
    plugin->metadata = json_incref(manifest->metadata);
    plugin->values = values;
    plugin->timeout = manifest->timeout;
    plugin->is_starting = true;
}

/* `*process` stays NULL for a plugin with no program. */
static bool launch(Plugin *plugin, PluginProcess **process, GError **error)
{
    const char *home = plugin->plugins->home;
    g_auto(Manifest) manifest;
    json_t *values = manifest_load(&manifest, home, plugin->name, error)
                         ? plugin_values_load(home, plugin->name, error)
                         : NULL;
    if (!values)
        return false;
    remember(plugin, &manifest, values);
    Spawn spawn = {manifest.argv, manifest.env, manifest.folder};
    return !manifest.argv || ((*process = plugin_process_start(plugin->name, spawn, error)) &&
                              initialize(plugin, *process, error));
}

/* These two are called under `changing`. */
static bool start(Plugin *plugin, GError **error)
{
    g_autoptr(PluginProcess) process = NULL;
    GError *failure = NULL;
    if (!launch(plugin, &process, &failure)) {
        g_warning("cannot start plugin %s: %s", plugin->name, failure->message);
        g_propagate_error(error, g_error_copy(failure));
        plugin->failed_at = now_ms();
    }
    PluginProcess *ended = plugin->process;
    g_mutex_lock(&plugin->mutex);
    g_clear_error(&plugin->failure);
    plugin->failure = failure;
    plugin->process = failure ? NULL : g_steal_pointer(&process);
    plugin->is_loaded |= !failure;
    plugin->is_starting = false;
    g_mutex_unlock(&plugin->mutex);
    plugin_process_unref(ended);
    return !failure;
}

static void end(Plugin *plugin)
{
    withdraw(plugin);
    g_mutex_lock(&plugin->mutex);
    g_autoptr(PluginProcess) process = g_steal_pointer(&plugin->process);
    plugin->is_loaded = false;
    g_clear_error(&plugin->failure);
    g_mutex_unlock(&plugin->mutex);
    if (!process)
        return;
    g_autoptr(GError) error = NULL;
    json_auto_t *result =
        plugin_call(process, "terminate", NULL, (PluginListener){0},
                    plugin_wait(plugin, wait_at_most(WAIT_FOREVER, BRISK_MS)), &error);
    if (!result && error_kind(error) != ERROR_UNSUPPORTED)
        g_message("%s", error->message);
    plugin_process_stop(process);
    /* Its sandboxes see it end, and stop. */
    Wait wait = wait_at_most(WAIT_FOREVER, LETTING_GO_MS);
    while (plugin->uses && wait_sleep(wait, GLANCE_MS))
        continue;
}

static bool runs(const Plugin *plugin)
{
    return plugin->process && plugin_process_check(plugin->process, NULL);
}

PluginProcess *plugin_acquire(Plugin *plugin, GError **error)
{
    HOLD(&plugin->changing);
    if (plugin->failure && now_ms() < plugin->failed_at + RETRY_MS)
        return fail_null(error, error_kind(plugin->failure), "%s", plugin->failure->message);
    if (plugin->is_loaded && !runs(plugin) && !start(plugin, error))
        return NULL;
    return plugin->process
               ? plugin_process_ref(plugin->process)
               : fail_null(error, ERROR_CONFLICT, "plugin %s is not loaded", plugin->name);
}

static char *path_of_unloaded_mark(const Plugin *plugin)
{
    return g_strdup_printf("%s/config/%s.unloaded", plugin->plugins->home, plugin->name);
}

static bool mark_unloaded(const Plugin *plugin, bool unloaded, GError **error)
{
    g_autofree char *path = path_of_unloaded_mark(plugin);
    g_autofree char *folder = g_path_get_dirname(path);
    g_mkdir_with_parents(folder, 0700);
    if (unloaded)
        return g_file_set_contents(path, "", 0, error);
    return unlink(path) == 0 || errno == ENOENT || fail_errno(error, "cannot remove %s", path);
}

static bool check_unused(Plugin *plugin, bool force, GError **error)
{
    unsigned uses = plugin->uses;
    return force || !uses || !runs(plugin) ||
           fail(error, ERROR_CONFLICT,
                "plugin %s has sandboxes that run (%u); stop them first, or use --force",
                plugin->name, uses);
}

/* Ends the count of `loading` that the caller began. */
static bool finish_loading(Plugin *plugin, bool loaded)
{
    plugin->plugins->loading--;
    for (const PluginRole *role = roles_of(plugin); role->accept; role++)
        if (loaded && role->greet)
            role->greet(role->context, plugin);
    return loaded;
}

static bool load(Plugin *plugin, bool again, bool force, GError **error)
{
    HOLD(&plugin->changing);
    if (runs(plugin) && !again)
        return true;
    if (!check_unused(plugin, force, error) || !mark_unloaded(plugin, false, error))
        return false;
    if (!plugin->is_loaded)
        plugin->rank = ++plugin->plugins->last_rank;
    end(plugin);
    return start(plugin, error);
}

bool plugin_load(Plugin *plugin, bool force, GError **error)
{
    plugin->plugins->loading++;
    return finish_loading(plugin, load(plugin, false, force, error));
}

bool plugin_reload(Plugin *plugin, bool force, GError **error)
{
    plugin->plugins->loading++;
    return finish_loading(plugin, load(plugin, true, force, error));
}

bool plugin_unload(Plugin *plugin, bool force, GError **error)
{
    HOLD(&plugin->changing);
    if (!check_unused(plugin, force, error) || !mark_unloaded(plugin, true, error))
        return false;
    end(plugin);
    return true;
}

json_t *plugin_describe(Plugin *plugin)
{
    g_autofree char *folder = plugin_folder(plugin->plugins->home, plugin->name);
    g_autoptr(GError) fate = NULL;
    HOLD(&plugin->mutex);
    if (plugin->process)
        plugin_process_check(plugin->process, &fate);
    const GError *trouble = plugin->failure ?: fate;
    const json_t *metadata = plugin->metadata;
    const char *state = plugin->is_starting ? "loading"
                        : plugin->is_loaded ? (trouble ? "crashed" : "loaded")
                        : trouble           ? "failed"
                                            : "unloaded";
    return json_pack("{s:o, s:o, s:s, s:s?, s:s?, s:i, s:o}", "name", json_from_text(plugin->name),
                     "folder", json_from_text(folder), "state", state, "version",
                     json_get_string(metadata, "version"), "description",
                     json_get_string(metadata, "desc") ?: json_get_string(metadata, "description"),
                     "running", (int)plugin->uses, "error",
                     json_from_text(trouble ? trouble->message : NULL));
}

static void plugin_free(void *pointer)
{
    Plugin *plugin = pointer;
    json_decref(plugin->metadata);
    json_decref(plugin->values);
    g_free(plugin->name);
    g_free(plugin);
}

static bool is_present(Plugin *plugin)
{
    bool exists = manifest_exists(plugin->plugins->home, plugin->name);
    HOLD(&plugin->mutex);
    return exists || plugin->is_loaded;
}

static int by_name(const void *a, const void *b)
{
    return strcmp((*(Plugin *const *)a)->name, (*(Plugin *const *)b)->name);
}

/* Those in the folder, and those that have run on since they were taken out of it. */
static GPtrArray *gather(Plugins *plugins)
{
    g_autofree char *folder = plugin_folder(plugins->home, NULL);
    g_auto(GStrv) names = list_folder(folder);
    HOLD(&plugins->mutex);
    for (char **name = names; *name; name++) {
        if (**name == '.' || g_hash_table_contains(plugins->by_name, *name))
            continue;
        Plugin *plugin = g_new(Plugin, 1);
        *plugin = (Plugin){plugins, g_strdup(*name)};
        g_hash_table_insert(plugins->by_name, plugin->name, plugin);
    }
    GPtrArray *present = g_ptr_array_new();
    GHashTableIter all;
    g_hash_table_iter_init(&all, plugins->by_name);
    for (void *plugin; g_hash_table_iter_next(&all, NULL, &plugin);)
        if (is_present(plugin))
            g_ptr_array_add(present, plugin);
    g_ptr_array_sort(present, by_name);
    return present;
}

Plugin *plugins_find(Plugins *plugins, const char *name, GError **error)
{
    g_autoptr(GPtrArray) all = gather(plugins);
    g_autofree const char **names = g_new0(const char *, all->len + 1);
    for (unsigned i = 0; i < all->len; i++)
        if (g_str_equal(names[i] = plugin_name(all->pdata[i]), name))
            return all->pdata[i];
    g_autofree char *suggestion = text_suggestion(name, names);
    return fail_null(error, ERROR_NOT_FOUND,
                     "%s/plugins has no folder \"%.100s\" with a metadata.yaml or a main.py%s",
                     plugins->home, name, suggestion);
}

json_t *plugins_list(Plugins *plugins)
{
    g_autoptr(GPtrArray) all = gather(plugins);
    json_t *list = json_array();
    for (unsigned i = 0; i < all->len; i++)
        json_array_append_new(list, plugin_describe(all->pdata[i]));
    return list;
}

static void *load_at_start(void *pointer)
{
    Plugin *plugin = pointer;
    g_autofree char *mark = path_of_unloaded_mark(plugin);
    g_mutex_lock(&plugin->changing);
    bool loaded =
        !plugin->is_loaded && !g_file_test(mark, G_FILE_TEST_EXISTS) && start(plugin, NULL);
    g_mutex_unlock(&plugin->changing);
    finish_loading(plugin, loaded);
    return NULL;
}

void plugins_start(Plugins *plugins)
{
    g_autoptr(GPtrArray) all = gather(plugins);
    for (unsigned i = 0; i < all->len; i++) {
        Plugin *plugin = all->pdata[i];
        plugin->rank = ++plugins->last_rank;
        plugins->loading++;
        g_ptr_array_add(plugins->loaders, g_thread_new("load", load_at_start, plugin));
    }
}

bool plugins_await(Plugins *plugins, Wait wait)
{
    return plugins->loading && wait_sleep(wait, GLANCE_MS);
}

Plugins *plugins_new(const char *home, GError **error)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return fail_errno_null(error, "cannot prepare for plugins");
    Plugins *plugins = g_new(Plugins, 1);
    *plugins = (Plugins){
        g_strdup(home),
        g_array_new(true, true, sizeof(PluginRole)),
        {ends[0], ends[1]},
        g_ptr_array_new(),
        .by_name = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, plugin_free),
    };
    return plugins;
}

void plugins_add_role(Plugins *plugins, PluginRole role)
{
    g_array_append_val(plugins->roles, role);
}

void plugins_stop(Plugins *plugins)
{
    if (!plugins)
        return;
    shutdown(plugins->closing[0], SHUT_RDWR);
    for (unsigned i = 0; i < plugins->loaders->len; i++)
        g_thread_join(plugins->loaders->pdata[i]);
    GHashTableIter all;
    g_hash_table_iter_init(&all, plugins->by_name);
    for (void *plugin; g_hash_table_iter_next(&all, NULL, &plugin);)
        end(plugin);
}

void plugins_free(Plugins *plugins)
{
    if (!plugins)
        return;
    g_hash_table_unref(plugins->by_name);
    g_ptr_array_unref(plugins->loaders);
    g_array_unref(plugins->roles);
    fd_close(&plugins->closing[0]);
    fd_close(&plugins->closing[1]);
    g_free(plugins->home);
    g_free(plugins);
}
