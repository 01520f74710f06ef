#include "prepare/prepare.h"

#include "base/id.h"
#include "base/paths.h"
#include "base/text.h"
#include "prepare/build.h"
#include "prepare/debian.h"
#include "prepare/flight.h"
#include "prepare/inputs.h"
#include "prepare/pull.h"
#include "prepare/setup.h"
#include "store/gc.h"

enum {
    STEPS_MAX = 256 /* an overlay takes 500 layers, an image's and snapshots' included */
};

Preparer *preparer_new(Settings *settings, Store *store, Registry *registry)
{
    Preparer *preparer = g_new(Preparer, 1);
    *preparer = (Preparer){settings,           store,        registry, path_of_data("templates"),
                           digest_cache_new(), flights_new()};
    preparer->controls = controls_new(settings);
    preparer->lifetime = WAIT_FOREVER;
    return preparer;
}

void preparer_free(Preparer *preparer)
{
    if (!preparer)
        return;
    controls_free(preparer->controls);
    flights_free(preparer->flights);
    digest_cache_free(preparer->digests);
    g_free(preparer->builtins);
    g_free(preparer);
}

void recipe_clear(Recipe *recipe)
{
    g_free(recipe->template);
    g_free(recipe->image);
    step_free(recipe->setup);
    g_strfreev(recipe->inputs);
}

typedef struct {
    const Step *step;
    const char *digest;
    DigestCache *cache;
    const NetworkPolicy *network;
} DigestedStep;

/* What was sent must be what the layer's key stands for. Later changes do no harm. */
static bool pack_as_digested(const void *subject, Sink sink, GError **error)
{
    const DigestedStep *digested = subject;
    if (!step_pack(digested->step, sink, error))
        return false;
    g_autofree char *now = step_digest(digested->step, digested->cache, error);
    return now && (g_str_equal(now, digested->digest) ||
                   fail(error, ERROR_CONFLICT,
                        "%s or one of its inputs changed while it was being sent; try again",
                        digested->step->script));
}

static bool fill_from_step(Job *job, Sandbox *builder, const void *subject, GError **error)
{
    const DigestedStep *digested = subject;
    const Step *step = digested->step;
    return inputs_deliver(job, builder, step, digested->network, error) &&
           setup_run_packed(builder, step, pack_as_digested, digested, job->progress, job->wait,
                            error) &&
           inputs_withdraw(job, builder, step, error);
}

/* So far the blueprint has only what its base gave it, which the step sees and so depends on. */
static bool add_step(Job *job, Blueprint *blueprint, const Step *step, unsigned number,
                     unsigned count, GError **error)
{
    g_autofree char *digest = step_digest(step, job->preparer->digests, error);
    if (!digest)
        return false;
    g_autofree char *inherited = blueprint->env ? g_strjoinv("\n", blueprint->env) : g_strdup("");
    g_autofree char *named = inputs_digest(step);
    g_autofree char *content = digest_of(digest, inherited, named, NULL);
    g_autofree char *title = g_strdup_printf("Step %u of %u: %s", number, count, step->script);
    DigestedStep digested = {step, digest, job->preparer->digests,
                             &blueprint->machine.resources.network};
    Build build = {KEY_OF_STEP, content, title, NETWORK_INTERNET, fill_from_step, &digested};
    return build_layer(job, blueprint, &build, error);
}

static bool add_base(Job *job, Blueprint *blueprint, const Template *template, GError **error)
{
    if (template->image)
        return pull_base(job, blueprint, template->image, error);
    blueprint->machine.host_programs = template->installation == INSTALLATION_HOST;
    return blueprint->machine.host_programs || debian_base(job, blueprint, error);
}

static bool add_layers(Job *job, Blueprint *blueprint, const Template *template, const Step *last,
                       GError **error)
{
    unsigned count = template->steps->len + (last != NULL);
    if (count > STEPS_MAX)
        return fail(error, ERROR_TOO_LARGE,
                    "%s has %u setup steps and the limit is %d; join some of their scripts",
                    template->name, count, STEPS_MAX);
    if (!add_base(job, blueprint, template, error))
        return false;
    for (unsigned i = 0; i < template->steps->len; i++)
        if (!add_step(job, blueprint, template->steps->pdata[i], i + 1, count, error))
            return false;
    if (!last)
        return true;
    Step with_env = *last;
    with_env.env = template->env;
    return add_step(job, blueprint, &with_env, count, count, error);
}

/* A refresh that fails halfway leaves the template as it was. */
static bool refresh_layers(Job *job, Blueprint *blueprint, const Template *template,
                           const Step *last, GError **error)
{
    Job look = {job->preparer, BUILD_NOTHING, .wait = job->wait};
    g_autoptr(Blueprint) before = blueprint_new();
    add_layers(&look, before, template, last, NULL);
    if (add_layers(job, blueprint, template, last, error))
        return true;
    layer_reinstate(before->machine.layer);
    return false;
}

static void apply_template(Blueprint *blueprint, const Template *template)
{
    text_replace(&blueprint->user, template->user);
    text_replace(&blueprint->workdir, template->workdir);
    text_replace(&blueprint->shell, template->command_shell);
    environment_add(&blueprint->env, template->env);
    blueprint_apply_resources(blueprint, &template->resources);
    blueprint->machine.policy = template->policy;
    blueprint->services = g_ptr_array_ref(template->services);
    blueprint->controls = json_incref(template->controls);
}

Template *prepare_template(const Preparer *preparer, const Recipe *recipe, GError **error)
{
    g_autoptr(Config) config = settings_get(preparer->settings);
    const char *reference =
        recipe->template || recipe->image ? recipe->template : config->sandbox.template;
    return template_load(preparer->builtins, reference, recipe->image, error);
}

void job_tidy(const Job *job)
{
    if (!job->has_built)
        return;
    g_autoptr(Config) config = settings_get(job->preparer->settings);
    gc_tidy(job->preparer->store, config->store.budget);
}

Blueprint *prepare(Job *job, const Recipe *recipe, GError **error)
{
    g_autoptr(Template) template = prepare_template(job->preparer, recipe, error);
    if (!template ||
        (job->remembers && !inputs_forget(job->preparer, template, recipe->inputs, error)) ||
        !inputs_settle(job->preparer, template, recipe->inputs, error))
        return NULL;
    g_autoptr(Blueprint) blueprint = blueprint_new();
    blueprint->template = recipe->template || !recipe->image ? g_strdup(template->name) : NULL;
    /* A private mirror that the template opens is open to its steps too. */
    blueprint->machine.resources.network.allow_cidrs =
        g_strdupv(template->resources.network.allow_cidrs);
    if (!(job->effort == BUILD_ANEW ? refresh_layers : add_layers)(job, blueprint, template,
                                                                   recipe->setup, error))
        return NULL;
    /* Only now, so that a file which fails its step does not take the place of one that works. */
    if (job->remembers && !inputs_remember(job, template, error))
        return NULL;
    apply_template(blueprint, template);
    layer_touch(blueprint->machine.layer);
    job_tidy(job);
    return g_steal_pointer(&blueprint);
}

json_t *prepare_list(Preparer *preparer, GError **error)
{
    json_auto_t *list = json_array();
    g_auto(GStrv) names = template_list(preparer->builtins);
    for (char **name = names; *name; name++) {
        g_autoptr(Template) template = template_load(preparer->builtins, *name, NULL, error);
        if (!template)
            return NULL;
        Job look = {preparer, BUILD_NOTHING, .wait = WAIT_FOREVER};
        g_autoptr(Blueprint) blueprint = blueprint_new();
        bool prepared = inputs_settle(preparer, template, NULL, NULL) &&
                        add_layers(&look, blueprint, template, NULL, NULL);
        json_array_append_new(list, json_pack("{s:s, s:s, s:b}", "name", *name, "description",
                                              template->description ? template->description : "",
                                              "prepared", prepared));
    }
    return g_steal_pointer(&list);
}
