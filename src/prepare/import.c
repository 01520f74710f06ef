#include "prepare/import.h"

#include "prepare/portable.h"
#include "prepare/pull.h"
#include "sandbox/snapshot.h"

#define HOW_TO_ALLOW "; allow that with --host-programs (host_programs=True)"

static bool check_leaves_host_alone(const Blueprint *blueprint, GError **error)
{
    if (blueprint->machine.host_programs)
        return fail(error, ERROR_FORBIDDEN,
                    "it was made on the template \"host\", so its sandboxes would see this "
                    "machine's installed programs" HOW_TO_ALLOW);
    const char *name;
    json_t *config;
    json_object_foreach (blueprint->controls, name, config)
        if (!control_is_builtin(config))
            return fail(error, ERROR_FORBIDDEN,
                        "its control \"%s\" comes from a plugin, which would run on this machine "
                        "with keys that the archive chose" HOW_TO_ALLOW,
                        name);
    return true;
}

/* A snapshot's controls are taken on trust when it starts, so they are checked here. */
static bool check(const Job *job, const Blueprint *blueprint, const ImportOptions *options,
                  GError **error)
{
    if (!options->host_programs && !check_leaves_host_alone(blueprint, error))
        return false;
    g_autoptr(Blueprint) trial = blueprint_new();
    trial->controls = json_incref(blueprint->controls);
    return controls_configure(job->preparer->controls, trial, NULL, job->wait, error);
}

json_t *import_snapshot(Job *job, Blob *archive, const ImportOptions *options, GError **error)
{
    Store *store = job->preparer->store;
    g_autoptr(Image) image =
        image_open_archive(archive, store->home, job->wait, job->progress, error);
    g_autoptr(Blueprint) blueprint = image ? portable_read(image_config(image), error) : NULL;
    if (!blueprint || !check(job, blueprint, options, error) ||
        !pull_layers(job, blueprint, image, error)) {
        g_prefix_error(error, "cannot import the archive: ");
        return NULL;
    }
    layer_touch(blueprint->machine.layer);
    json_t *snapshot = snapshot_keep(store, blueprint, options->name, options->replace, error);
    job_tidy(job);
    return snapshot;
}
