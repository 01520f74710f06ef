#include "provider/docker/plan.h"

#include "base/names.h"
#include "base/paths.h"
#include "image/configuration.h"
#include "provider/docker/images.h"
#include "provider/docker/view.h"

#define WORKSPACES_FOLDER "docker/workspaces"
#define EVERYWHERE "0.0.0.0/0"

Details details_of(const MachineSpec *spec)
{
    const json_t *details = spec->details;
    return (Details){
        json_get_string(details, "socket"),  json_get_string(details, "image"),
        json_get_string(details, "network"), json_get_string(details, "workspace"),
        json_get_string(details, "holder"),  json_is_true(json_object_get(details, "open")),
    };
}

bool docker_check_network(const NetworkPolicy *network, bool is_asked_for, GError **error)
{
    bool is_unfiltered = network->allow_cidrs &&
                         g_strv_contains((const char *const *)network->allow_cidrs, EVERYWHERE);
    if (network->mode == NETWORK_ALLOWLIST)
        return fail(error, ERROR_UNSUPPORTED,
                    "the provider \"docker\" has no allow-lists; take `offline`, or the provider "
                    "\"native\"");
    return network->mode != NETWORK_INTERNET || !is_asked_for || is_unfiltered ||
           fail(error, ERROR_UNSUPPORTED,
                "`internet` keeps a sandbox from private addresses, and the provider \"docker\" "
                "cannot; leave the network out to get the engine's, which reaches them");
}

/* The home controls every sandbox, and an engine has no sure way to cover it. */
static bool check_source(const char *source, const char *home, GError **error)
{
    return !path_is_within(home, source) ||
           fail(error, ERROR_INVALID, "cannot mount %s in a container: HUTCH_HOME lies in it",
                source);
}

static bool check_mounts(const GArray *mounts, const char *home, GError **error)
{
    for (unsigned i = 0; mounts && i < mounts->len; i++)
        if (!check_source(g_array_index(mounts, Mount, i).source, home, error))
            return false;
    return true;
}

static bool takes_workspace(const Wish *wish)
{
    for (unsigned i = 0; wish->mounts && i < wish->mounts->len; i++)
        if (g_str_equal(g_array_index(wish->mounts, Mount, i).destination, WORKSPACE))
            return false;
    return wish->for_session;
}

/* The setting may be the engine's name for the folder, or hutchd's. */
static char *find_work_dir(Engine engine, const char *setting, const char *home, GError **error)
{
    if (!g_path_is_absolute(setting))
        return fail_null(error, ERROR_INVALID, "\"%s\" is not an absolute path", setting);
    json_auto_t *view = view_load(engine, error);
    if (!view)
        return NULL;
    g_autofree char *named = g_canonicalize_filename(setting, NULL);
    g_autofree char *path = view_inside(view, named);
    g_autofree char *folder = g_mkdir_with_parents(path, 0700) == 0 ? realpath(path, NULL) : NULL;
    if (!folder)
        return fail_errno_null(error, "cannot make %s", path);
    if (path_is_within(folder, home))
        return fail_null(error, ERROR_INVALID,
                         "%s lies in HUTCH_HOME; leave the setting out to keep the folders there",
                         folder);
    return g_steal_pointer(&folder);
}

static char *find_workspace(Engine engine, const char *setting, const char *home, const char *user,
                            GError **error)
{
    g_autofree char *name = name_of_user(user);
    g_autofree char *all = setting ? find_work_dir(engine, setting, home, error)
                                   : g_build_filename(home, WORKSPACES_FOLDER, NULL);
    g_autofree char *own = all ? g_build_filename(all, name, NULL) : NULL;
    if (own && check_source(own, home, error))
        return g_steal_pointer(&own);
    g_prefix_error(error, "sandbox.host_work_dir: ");
    return NULL;
}

static bool read_image(Engine engine, Plan *plan, GError **error)
{
    json_auto_t *image = docker_image_get(engine, plan->image, error);
    if (!image)
        return false;
    ImageConfig config = {0};
    bool is_read = configuration_read_runtime(json_object_get(image, "Config"), &config, error);
    plan->env = config.env;
    plan->user = config.user;
    plan->workdir = config.workdir;
    return is_read || fail_prefix(error, "the image %s: ", plan->image);
}

bool docker_plan(const Config *config, const char *home, const Wish *wish, Plan *plan, Wait wait,
                 GError **error)
{
    g_autofree char *socket = NULL;
    g_autofree char *workspace = NULL;
    const char *work_dir = config->sandbox.host_work_dir;
    if (!docker_check_network(&wish->resources->network, true, error) ||
        !check_mounts(wish->mounts, home, error) ||
        !(plan->image = docker_image_name(wish->image ?: config->sandbox.docker_image, error)) ||
        !(socket = engine_locate(config->sandbox.docker_host, wait, error)))
        return false;
    Engine engine = {socket, wait};
    if ((takes_workspace(wish) &&
         !(workspace = find_workspace(engine, work_dir, home, wish->holder, error))) ||
        !read_image(engine, plan, error))
        return false;
    if (wish->for_session || !plan->workdir) {
        g_free(plan->workdir);
        plan->workdir = g_strdup(WORKSPACE);
    }
    /* In the home, no account of the host can get to a folder that is open. */
    plan->details = json_pack("{s:s, s:s, s:s*, s:s*, s:s*, s:b}", "socket", socket, "image",
                              plan->image, "network", config->sandbox.docker_network, "workspace",
                              workspace, "holder", wish->holder, "open", plan->user || !work_dir);
    return plan->details || fail(error, ERROR_INVALID, "a path is not valid UTF-8");
}
