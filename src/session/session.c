#include "session/session.h"

#include "auth/owner.h"
#include "base/id.h"
#include "base/paths.h"
#include "base/text.h"
#include "sandbox/mounts.h"
#include "sandbox/snapshot.h"
#include "session/folders.h"
#include "session/router.h"
#include "session/seats.h"
#include "session/skills.h"
#include "session/workspaces.h"

#define SANDBOX_SCRATCH "/tmp/hutch"

Sessions *sessions_open(Preparer *preparer, Watcher *watcher, Audit *audit, Runners *runners,
                        GError **error)
{
    Sessions *sessions = g_new(Sessions, 1);
    *sessions = (Sessions){preparer, audit, runners};
    if (!(sessions->router = router_open(preparer->store->database, error)) ||
        !(sessions->workspaces = workspaces_open(preparer->store, error)) ||
        !(sessions->skills = skill_watch_new(preparer->store->home, error))) {
        sessions_close(sessions);
        return NULL;
    }
    sessions->seats = seats_open(preparer->registry, preparer->settings, watcher);
    return sessions;
}

void sessions_close(Sessions *sessions)
{
    if (!sessions)
        return;
    seats_close(sessions->seats);
    skill_watch_free(sessions->skills);
    workspaces_close(sessions->workspaces);
    router_close(sessions->router);
    g_free(sessions);
}

void caller_clear(Caller *caller)
{
    g_free(caller->session);
    g_free(caller->sandbox);
    json_decref(caller->options);
}

void session_free(Session *session)
{
    if (!session)
        return;
    sandbox_unuse(session->use);
    sandbox_unref(session->sandbox);
    sandbox_options_clear(&session->options);
    config_unref(session->config);
    g_free(session->runner);
    g_free(session->key);
    g_free(session->scratch);
    g_free(session);
}

static const char *home_of(const Session *session)
{
    return session->sessions->preparer->store->home;
}

static const char *user_of(const Session *session)
{
    return principal_user(&session->caller->principal);
}

static void take_rights(Session *session)
{
    const Principal *principal = &session->caller->principal;
    bool on_host = session->provider->is_host;
    session->may_execute = principal_may_execute(principal, session->config, on_host);
    session->is_fenced = on_host && !session->may_execute;
}

/* A model can give this name, so it reaches no further than the session's own sandbox would. */
static bool find_named(Session *session, GError **error)
{
    const Caller *caller = session->caller;
    Registry *registry = session->sessions->preparer->registry;
    if (!(session->sandbox = registry_find(registry, &caller->principal, caller->sandbox, error)))
        return false;
    bool host_is_open = session->provider->is_host;
    const json_t *details = sandbox_blueprint(session->sandbox)->machine.details;
    session->provider = sandbox_provider(session->sandbox);
    text_replace(&session->runner, json_get_string(details, "runner"));
    take_rights(session);
    if (g_strcmp0(sandbox_holder(session->sandbox), user_of(session)) != 0)
        return fail(error, ERROR_FORBIDDEN, "sandbox %s is another user's; act for that user",
                    caller->sandbox);
    if (!session->provider->is_host)
        return router_check_named(session->sessions, &caller->principal, session->config,
                                  session->sandbox, error);
    return (host_is_open && !session->is_fenced) ||
           fail(error, ERROR_FORBIDDEN, "sandbox %s is the host itself", caller->sandbox);
}

static bool read_options(Session *session, GError **error)
{
    const Caller *caller = session->caller;
    if (!caller->options)
        return true;
    if (!caller->principal.by_operator)
        return fail(error, ERROR_FORBIDDEN, "only the operator chooses a session's sandbox");
    if (caller->sandbox)
        return fail(error, ERROR_INVALID, "give a sandbox, or options for a new one, not both");
    return fields_read(sandbox_options_fields, caller->options, &session->options, error) ||
           fail_prefix(error, "options: ");
}

/* Whatever differs here is another sandbox, so no change of role or route inherits the last one. */
static bool find_own(Session *session, GError **error)
{
    const Caller *caller = session->caller;
    g_autofree char *owner = NULL;
    if (!session->options.detached && !(owner = owner_of(&caller->principal, error)))
        return false;
    take_rights(session);
    g_autofree char *options = caller->options ? json_text(caller->options) : NULL;
    g_autofree char *setup =
        session->runner ? runners_setup(session->sessions->runners, session->runner) : NULL;
    session->key =
        digest_of(user_of(session) ?: "", session->provider->one_per_user ? "" : session->id,
                  session->provider->name, session->runner ?: "",
                  session->is_fenced ? "fenced" : "", options ?: "", owner ?: "", setup, NULL);
    session->sandbox = seats_find(session->sessions->seats, session->key);
    return true;
}

Session *session_find(Sessions *sessions, const Caller *caller, GError **error)
{
    g_autoptr(Session) session = g_new(Session, 1);
    *session =
        (Session){sessions, caller, caller->session ?: "default",
                  settings_get(sessions->preparer->settings), .options = SANDBOX_OPTIONS_DEFAULT};
    session->options.detached = true;
    bool found = identity_check("session", session->id, error) && read_options(session, error) &&
                 route_session(session, error) &&
                 (!session->provider || (caller->sandbox ? find_named : find_own)(session, error));
    return found ? g_steal_pointer(&session) : NULL;
}

static json_t *future_controls(const Session *session, GError **error)
{
    const Preparer *preparer = session->sessions->preparer;
    if (session->options.snapshot) {
        g_autoptr(Blueprint) blueprint =
            snapshot_restore(preparer->store, session->options.snapshot, error);
        return blueprint ? json_incref(blueprint->controls) ?: json_object() : NULL;
    }
    g_autoptr(Template) template = prepare_template(preparer, &session->options.recipe, error);
    return template ? json_incref(template->controls) : NULL;
}

json_t *session_controls(const Session *session, GError **error)
{
    if (session->sandbox)
        return json_incref(sandbox_controls(session->sandbox)) ?: json_object();
    return session->provider && !session->provider->plan ? future_controls(session, error)
                                                         : json_object();
}

char **session_capabilities(const Session *session, GError **error)
{
    g_autoptr(GStrvBuilder) all = g_strv_builder_new();
    json_auto_t *controls = session_controls(session, error);
    if (!controls)
        return NULL;
    if (session->provider)
        g_strv_builder_addv(
            all, (const char **)provider_profile(session->provider, WAIT_FOREVER).capabilities);
    const char *name;
    json_t *control;
    json_object_foreach (controls, name, control)
        g_strv_builder_add(all, json_get_string(control, "provider") ?: name);
    return g_strv_builder_end(all);
}

/* The operator's limits are for the operator's sandboxes, not for the host or a user's runner. */
static bool takes_configured_resources(const Session *session)
{
    return !session->provider->is_host && !session->runner;
}

static void add_configured_resources(SandboxOptions *options, const Config *config)
{
    Resources asked = options->resources;
    options->resources = (Resources){0};
    resources_apply(&options->resources, &config->sandbox.resources);
    resources_apply(&options->resources, &asked);
    network_policy_clear(&asked.network);
    options->limits = options->limits ?: config->sandbox.limits;
}

static bool prepare_on_host(Session *session, GError **error)
{
    SandboxOptions *options = &session->options;
    if (!options->workdir &&
        !(options->workdir = workspace_claim(session->sessions->workspaces,
                                             &session->caller->principal, session->id, error)))
        return false;
    if (!(options->fenced = session->is_fenced))
        return true;
    g_clear_pointer(&options->mounts, g_array_unref);
    options->mounts =
        folders_of_member(home_of(session), user_of(session), options->workdir, error);
    return options->mounts != NULL;
}

static Sandbox *make(void *pointer, json_t *seat, Wait wait, GError **error)
{
    Session *session = pointer;
    SandboxOptions *options = &session->options;
    if (session->provider->is_host && !prepare_on_host(session, error))
        return NULL;
    if (takes_configured_resources(session) && !session->caller->options)
        json_object_set_new(seat, FOLLOWS_SETTINGS, json_true());
    if (takes_configured_resources(session))
        add_configured_resources(options, session->config);
    text_replace(&options->provider, session->provider->name);
    text_replace(&options->runner, session->runner);
    options->seat = seat;
    /* A template may take longer to build than any one call is waited for. */
    Preparer *preparer = session->sessions->preparer;
    if (options->detached && !session->runner)
        wait = preparer->lifetime;
    return sandbox_from_options(preparer, &session->caller->principal, options, KEPT_RECORDED, wait,
                                error);
}

/* The seat decides, and not the call, which could name the sandbox to keep it as it was. */
static bool wake(void *pointer, Sandbox *sandbox, Wait wait, GError **error)
{
    const Session *session = pointer;
    return (!json_object_get(sandbox_seat(sandbox), FOLLOWS_SETTINGS) ||
            sandbox_set_resources(sandbox, &session->config->sandbox.resources, error)) &&
           sandbox_start(sandbox, wait, error);
}

/* A sandbox on the host keeps the folders that it was made with, though a plugin may have come or
 * the home have moved. It has no files of its own to lose. */
static void drop_if_outdated(const Session *session)
{
    const Blueprint *blueprint = sandbox_blueprint(session->sandbox);
    json_auto_t *wanted = mounts_to_json(session->options.mounts);
    json_auto_t *actual = mounts_to_json(blueprint->machine.mounts);
    if (!json_equal(wanted, actual) || !g_str_equal(session->options.workdir, blueprint->workdir))
        sandbox_delete(session->sandbox, true);
}

/* With no isolation, /tmp is open to the machine's other accounts, who could put code there. */
static char *find_scratch(const Session *session)
{
    if (session->provider->is_host)
        return folder_of_user(home_of(session), TEMP_FOLDER, user_of(session));
    return machine_has(sandbox_machine(session->sandbox), FEATURE_ISOLATION)
               ? g_strdup(SANDBOX_SCRATCH)
               : g_build_filename(sandbox_blueprint(session->sandbox)->workdir, ".hutch", NULL);
}

bool session_enter(Session *session, Wait wait, GError **error)
{
    if (!session->provider)
        return fail(error, ERROR_FORBIDDEN, "computer_use.runtime is \"none\"");
    bool on_host = session->provider->is_host;
    /* A new session gets its folders in make(), once the budgets have admitted it. */
    if (on_host && session->key && session->sandbox) {
        if (!prepare_on_host(session, error))
            return false;
        drop_if_outdated(session);
    }
    Tenant tenant = {session->key,
                     session->sandbox,
                     user_of(session),
                     session->provider->one_per_user ? NULL : session->id,
                     make,
                     wake,
                     session};
    if (!(session->use = seats_take(session->sessions->seats, &tenant, wait, error)))
        return false;
    sandbox_unref(session->sandbox);
    session->sandbox = sandbox_ref(session->use);
    session->scratch = find_scratch(session);
    if (!on_host &&
        (!session->runner || runners_syncs(session->sessions->runners, session->runner)))
        skills_sync(session, wait);
    return true;
}

char *session_path(const Session *session, const char *path)
{
    if (!session->is_fenced)
        return g_strdup(path);
    const char *workdir = sandbox_blueprint(session->sandbox)->workdir;
    g_autofree char *absolute = g_canonicalize_filename(path, workdir);
    return skills_redirect(home_of(session), user_of(session), absolute) ?: g_strdup(path);
}

static bool is_mounted(const GArray *mounts, const char *folder)
{
    for (unsigned i = 0; mounts && i < mounts->len; i++) {
        const char *destination = g_array_index(mounts, Mount, i).destination;
        if (path_is_within(folder, destination) || path_is_within(destination, folder))
            return true;
    }
    return false;
}

char *session_skills_folder(const Session *session)
{
    if (!session->provider || session->provider->is_host)
        return NULL;
    const Blueprint *blueprint = session->sandbox ? sandbox_blueprint(session->sandbox) : NULL;
    const char *workdir = blueprint ? blueprint->workdir : session->options.workdir;
    g_autofree char *usual = g_build_filename(workdir ?: "/workspace", SKILLS_FOLDER, NULL);
    /* A project on the host gets no folder that its owner did not ask for. */
    return g_strdup(
        is_mounted(blueprint ? blueprint->machine.mounts : session->options.mounts, usual)
            ? SANDBOX_SCRATCH "/" SKILLS_FOLDER
            : SKILLS_FOLDER);
}
