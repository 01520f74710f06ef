#include "api/handlers.h"
#include "http/progress.h"
#include "prepare/pull.h"
#include "prepare/setup.h"

/* What a piece of long work is about. */
typedef struct {
    Preparer *preparer;
    Recipe recipe;
    bool refresh, remember;
    json_t *control_versions;
    Sandbox *sandbox;
} Subject;

static void subject_free(void *pointer)
{
    Subject *subject = pointer;
    recipe_clear(&subject->recipe);
    json_decref(subject->control_versions);
    sandbox_unref(subject->sandbox);
    g_free(subject);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Subject, subject_free)

static Subject *subject_new(const Request *request)
{
    Subject *subject = g_new0(Subject, 1);
    subject->preparer = ((const Api *)request_context(request))->preparer;
    return subject;
}

static bool start(Request *request, const Field *fields, LongWork *work, GError **error)
{
    g_autoptr(Subject) subject = subject_new(request);
    return request_read_body(request, fields, subject, error) &&
           respond_progress(request, work, g_steal_pointer(&subject), subject_free, error);
}

bool get_templates(Request *request, GError **error)
{
    const Api *api = request_context(request);
    return respond_list(request, STATUS_OK, "templates", prepare_list(api->preparer, error));
}

static bool check_versions(const Subject *subject, Wait wait, GError **error)
{
    g_autoptr(Template) template = prepare_template(subject->preparer, &subject->recipe, error);
    return template && controls_check_versions(subject->preparer->controls, template->controls,
                                               subject->control_versions, wait, error);
}

static json_t *prepare_recipe(void *pointer, Progress progress, Wait wait, GError **error)
{
    const Subject *subject = pointer;
    if (subject->control_versions && !check_versions(subject, wait, error))
        return NULL;
    Job job = {subject->preparer, subject->refresh ? BUILD_ANEW : BUILD_MISSING, progress, wait,
               subject->remember};
    g_autoptr(Blueprint) blueprint = prepare(&job, &subject->recipe, error);
    if (!blueprint)
        return NULL;
    return json_pack("{s:o, s:o, s:b, s:I}", "template", json_from_text(blueprint->template),
                     "image", json_from_text(blueprint->image), "built", job.has_built, "size",
                     (json_int_t)layer_stack_size(blueprint->machine.layer));
}

bool post_prepare(Request *request, GError **error)
{
    static const Field fields[] = {
        FIELD_AS("template", Subject, recipe.template, read_string),
        FIELD_AS("image", Subject, recipe.image, read_string),
        FIELD_AS("setup", Subject, recipe.setup, read_step),
        FIELD_AS("inputs", Subject, recipe.inputs, read_environment),
        FIELD(Subject, remember, read_bool),
        FIELD(Subject, refresh, read_bool),
        FIELD(Subject, control_versions, read_json),
        {0},
    };
    return start(request, fields, prepare_recipe, error);
}

static json_t *run_setup(void *pointer, Progress progress, Wait wait, GError **error)
{
    const Subject *subject = pointer;
    return setup_run(subject->sandbox, subject->recipe.setup, progress, wait, error) ? json_object()
                                                                                     : NULL;
}

bool post_setup(Request *request, GError **error)
{
    g_autoptr(Subject) subject = subject_new(request);
    json_auto_t *body = (subject->sandbox = requested_sandbox(request, error))
                            ? request_body(request, error)
                            : NULL;
    return body && read_step(NULL, body, &subject->recipe.setup, error) &&
           respond_progress(request, run_setup, g_steal_pointer(&subject), subject_free, error);
}

bool get_images(Request *request, G_GNUC_UNUSED GError **error)
{
    const Api *api = request_context(request);
    return respond_list(request, STATUS_OK, "images", pull_list(api->store));
}

bool delete_image(Request *request, GError **error)
{
    static const Field fields[] = {{"reference", read_string, .required = true}, {0}};
    const Api *api = request_context(request);
    g_autofree char *reference = NULL;
    return request_read_query(request, fields, &reference, error) &&
           pull_forget(api->store, reference, error) && respond_nothing(request);
}

static json_t *pull(void *pointer, Progress progress, Wait wait, GError **error)
{
    const Subject *subject = pointer;
    return pull_image(&(Job){subject->preparer, BUILD_ANEW, progress, wait}, subject->recipe.image,
                      error);
}

bool post_pull(Request *request, GError **error)
{
    static const Field fields[] = {
        FIELD_AS("image", Subject, recipe.image, read_string, .required = true), {0}};
    return start(request, fields, pull, error);
}
