#include "prepare/import.h"

#include "prepare/portable.h"
#include "prepare/pull.h"
#include "sandbox/snapshot.h"

/* A snapshot's controls are taken on trust when it starts, so they are checked here. */
static bool check(const Job *job, const Blueprint *blueprint, const ImportOptions *options,
                  GError **error)
{
    if (blueprint->machine.host_programs && !options->host_programs)
        return fail(error, ERROR_FORBIDDEN,
                    "it was made on the template \"host\", so its sandboxes would see this "
                    "machine's installed programs; allow that with --host-programs "
                    "(host_programs=True)");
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
