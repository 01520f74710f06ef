#include "api/handlers.h"
#include "prepare/export.h"
#include "prepare/import.h"
#include "prepare/portable.h"
#include "sandbox/snapshot.h"

typedef struct {
    char *snapshot;
    Recipe recipe;
} Origin;

static Blueprint *blueprint_of(const Api *api, const Origin *origin, Wait wait, GError **error)
{
    const Recipe *recipe = &origin->recipe;
    if (origin->snapshot && (recipe->template || recipe->image || recipe->setup || recipe->inputs))
        return fail_null(error, ERROR_INVALID, "export a snapshot or a template, not both");
    if (origin->snapshot)
        return snapshot_restore(api->store, origin->snapshot, error);
    g_autoptr(Blueprint) blueprint =
        prepare(&(Job){api->preparer, BUILD_MISSING, .wait = wait}, recipe, error);
    return blueprint && controls_configure(api->preparer->controls, blueprint, NULL, wait, error)
               ? g_steal_pointer(&blueprint)
               : NULL;
}

static ssize_t read_export(void *export, void *data, size_t size)
{
    g_autoptr(GError) error = NULL;
    ssize_t got = export_read(export, data, size, &error);
    if (got < 0 && error_kind(error) != ERROR_CANCELLED)
        g_warning("an export was cut short: %s", error->message);
    return got;
}

bool post_export(Request *request, GError **error)
{
    static const Field fields[] = {
        FIELD(Origin, snapshot, read_string),
        FIELD_AS("template", Origin, recipe.template, read_string),
        FIELD_AS("image", Origin, recipe.image, read_string),
        FIELD_AS("setup", Origin, recipe.setup, read_step),
        FIELD_AS("inputs", Origin, recipe.inputs, read_environment),
        {0},
    };
    const Api *api = request_context(request);
    Wait wait = request_wait(request);
    Origin origin = {0};
    Blueprint *blueprint = request_read_body(request, fields, &origin, error)
                               ? blueprint_of(api, &origin, wait, error)
                               : NULL;
    g_free(origin.snapshot);
    recipe_clear(&origin.recipe);
    if (!blueprint)
        return false;
    json_auto_t *withheld = portable_withheld(blueprint);
    g_autofree char *header = json_text(withheld);
    request_add_response_header(request, "Hutch-Withheld", header);
    Export *export = export_open(api->store, blueprint, wait, error);
    return export && respond_stream(request, "application/x-tar",
                                    (BodySource){read_export, (GDestroyNotify)export_free, export});
}

/* An archive's files may come in any order, so it is kept until it is whole. */
typedef struct {
    Request *request;
    ImportOptions options;
    Blob archive;
} Upload;

static void upload_free(void *pointer)
{
    Upload *upload = pointer;
    blob_close(&upload->archive);
    g_free(upload->options.name);
    g_free(upload);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Upload, upload_free)

static bool keep_bytes(void *upload, const void *data, size_t size, GError **error)
{
    return blob_append(&((Upload *)upload)->archive, data, size) ||
           fail_errno(error, "cannot store the archive");
}

static bool finish_import(void *pointer, GError **error)
{
    Upload *upload = pointer;
    const Api *api = request_context(upload->request);
    Job job = {api->preparer, BUILD_MISSING, .wait = request_wait(upload->request)};
    return respond_json(upload->request, STATUS_CREATED,
                        import_snapshot(&job, &upload->archive, &upload->options, error));
}

bool post_import(Request *request, GError **error)
{
    static const Field fields[] = {
        FIELD(ImportOptions, name, read_string),
        FIELD(ImportOptions, replace, read_query_bool),
        FIELD(ImportOptions, host_programs, read_query_bool),
        {0},
    };
    const Api *api = request_context(request);
    g_autoptr(Upload) upload = g_new(Upload, 1);
    *upload = (Upload){request, .archive = BLOB_CLOSED};
    ImportOptions *options = &upload->options;
    return request_read_query(request, fields, options, error) &&
           snapshot_check_name(api->store, options->name, options->replace, error) &&
           blob_create(&upload->archive, api->store->home, error) &&
           request_receive(request, (BodySink){keep_bytes, finish_import, upload_free,
                                               g_steal_pointer(&upload)});
}
