#include "prepare/pull.h"

#include "base/text.h"
#include "prepare/build.h"
#include "prepare/flight.h"
#include "sandbox/files.h"
#include "store/gc.h"

typedef struct {
    Job *job;
    const char *reference; /* normalized */
    const char *stamp;
    Layer *layer; /* what it has pulled, kept from gc until the caller has found it */
} Pull;

typedef struct {
    Image *image;
    size_t index;
} Archive;

static bool write_archive(const void *source, Sink sink, GError **error)
{
    const Archive *archive = source;
    return image_read_layer(archive->image, archive->index, sink, error);
}

static bool fill(Job *job, Sandbox *builder, const void *archive, GError **error)
{
    return files_unpack(builder, (FileRequest){.path = "/", .flags = FILE_LAYER}, write_archive,
                        archive, job->wait, error);
}

bool pull_layers(Job *job, Blueprint *stack, Image *image, GError **error)
{
    char **diff_ids = image_config(image)->diff_ids;
    for (size_t i = 0; diff_ids[i]; i++) {
        g_autofree char *title = g_strdup_printf("Layer %zu of %u", i + 1, g_strv_length(diff_ids));
        Build build = {KEY_OF_IMAGE_LAYER, diff_ids[i], title,
                       NETWORK_OFFLINE,    fill,        &(Archive){image, i}};
        if (!build_layer(job, stack, &build, error))
            return fail_prefix(error, "layer %zu: ", i + 1);
    }
    return true;
}

/* A record that is still good, or NULL. */
static json_t *find(const Pull *pull, Layer **layer)
{
    json_auto_t *record = catalog_find(pull->job->preparer->store->images, pull->reference, layer);
    if (record && g_strcmp0(json_get_string(record, "stamp"), pull->stamp) == 0)
        return g_steal_pointer(&record);
    g_clear_pointer(layer, layer_unref);
    return NULL;
}

static bool fetch(void *context, GError **error)
{
    Pull *pull = context;
    Job *job = pull->job;
    const Preparer *preparer = job->preparer;
    json_auto_t *meanwhile = job->effort == BUILD_ANEW ? NULL : find(pull, &pull->layer);
    if (meanwhile)
        return true;
    progress_say(job->progress, PROGRESS_STEP, "Pulling %s", pull->reference);
    g_autoptr(Config) current = settings_get(preparer->settings);
    ImageSettings settings = {current->images.mirrors, current->images.insecure,
                              preparer->store->home};
    g_autoptr(Image) image =
        image_open(pull->reference, &settings, job->wait, job->progress, error);
    g_autoptr(Blueprint) stack = blueprint_new();
    if (!image)
        return false;
    if (!pull_layers(job, stack, image, error))
        return fail_prefix(error, "%s: ", pull->reference);
    const ImageConfig *config = image_config(image);
    pull->layer = layer_ref(stack->machine.layer);
    json_auto_t *record =
        json_pack("{s:s, s:s, s:s?, s:s, s:I, s:I, s:o, s:o, s:o}", "id", pull->reference, "layer",
                  layer_id(pull->layer), "stamp", pull->stamp, "digest", config->digest, "size",
                  (json_int_t)layer_stack_size(pull->layer), "pulled_at",
                  (json_int_t)wall_clock_ms(), "env", json_from_strings(config->env), "user",
                  json_from_text(config->user), "workdir", json_from_text(config->workdir));
    return catalog_put(preparer->store->images, record, false, error);
}

static json_t *obtain(Job *job, const char *reference, Layer **layer, GError **error)
{
    g_autofree char *normalized = image_reference_normalize(reference, error);
    if (!normalized)
        return NULL;
    g_autofree char *stamp = image_reference_stamp(normalized);
    Pull pull = {job, normalized, stamp};
    json_t *record = job->effort == BUILD_ANEW ? NULL : find(&pull, layer);
    while (!record) {
        bool pulled = job->effort == BUILD_NOTHING
                          ? fail_not_prepared(error)
                          : flight_share(job, normalized, fetch, &pull, error);
        record = pulled ? find(&pull, layer) : NULL;
        g_clear_pointer(&pull.layer, layer_unref);
        if (!pulled)
            return NULL;
    }
    return record;
}

bool pull_base(Job *job, Blueprint *blueprint, const char *reference, GError **error)
{
    json_auto_t *record = obtain(job, reference, &blueprint->machine.layer, error);
    g_auto(GStrv) env = NULL;
    if (!record || !read_strings(NULL, json_object_get(record, "env"), &env, error))
        return false;
    environment_add(&blueprint->env, env);
    text_replace(&blueprint->image, json_get_string(record, "id"));
    text_replace(&blueprint->user, json_get_string(record, "user"));
    text_replace(&blueprint->workdir, json_get_string(record, "workdir"));
    return true;
}

static json_t *describe(const json_t *record)
{
    return json_pack("{s:s, s:s, s:O, s:o}", "reference", json_get_string(record, "id"), "digest",
                     json_get_string(record, "digest"), "size", json_object_get(record, "size"),
                     "pulled_at",
                     json_from_time(json_integer_value(json_object_get(record, "pulled_at"))));
}

json_t *pull_image(Job *job, const char *reference, GError **error)
{
    g_autoptr(Layer) layer = NULL;
    json_auto_t *record = obtain(job, reference, &layer, error);
    layer_touch(layer);
    job_tidy(job);
    return record ? describe(record) : NULL;
}

json_t *pull_list(Store *store)
{
    return catalog_describe(store->images, describe);
}

bool pull_forget(Store *store, const char *reference, GError **error)
{
    g_autofree char *normalized = image_reference_normalize(reference, error);
    if (!normalized)
        return false;
    g_autoptr(Layer) layer = NULL;
    json_auto_t *record = catalog_find(store->images, normalized, &layer);
    if (!record)
        return fail(error, ERROR_NOT_FOUND,
                    "%s has not been pulled; `hutch images` lists those that have", normalized);
    return catalog_remove(store->images, normalized, error);
}
