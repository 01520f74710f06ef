#include "session/router.h"

#include "base/lock.h"

#define DOCKER_CHOICE "__docker__" /* as xbot writes it */
#define CHOOSE_AGAIN "`hutch runners use` chooses another"

enum {
    LOADING_PATIENCE_MS = 3000
};

/* A user's record has "active_runner" as it was given, and the "provider" and "runner" that it
 * meant then, so that a runner that later takes a provider's name gets nobody's commands. It is
 * "granted" if the operator made it. */
struct Router {
    Database *database;
    GMutex mutex;
    json_t *users; /* the operator's id is empty */
};

Router *router_open(Database *database, GError **error)
{
    json_t *users = database_load(database, TABLE_USERS, error);
    return users ? g_memdup2(&(Router){database, .users = users}, sizeof(Router)) : NULL;
}

void router_close(Router *router)
{
    if (router)
        json_decref(router->users);
    g_free(router);
}

static json_t *choice_of(Router *router, const Principal *principal)
{
    HOLD(&router->mutex);
    return json_incref(json_object_get(router->users, principal->user));
}

static Profile profile_now(Provider *provider)
{
    return provider_profile(provider, wait_at_most(WAIT_FOREVER, 0));
}

static bool check_open_to_users(Provider *provider, const Config *config, GError **error)
{
    const char *const *listed = (const char *const *)config->sandbox.providers;
    return (listed ? g_strv_contains(listed, provider->name)
                   : !profile_now(provider).lacks_isolation) ||
           g_str_equal(provider->name, config->sandbox.mode) ||
           fail(error, ERROR_FORBIDDEN,
                "a user cannot choose the provider \"%s\", as sandbox.providers does not list it",
                provider->name);
}

static bool is_granted(const json_t *choice)
{
    return json_is_true(json_object_get(choice, "granted"));
}

/* The settings and the runners may have changed since the choice was made. */
static Provider *provider_of_choice(const Sessions *sessions, const Principal *principal,
                                    const json_t *choice, const Config *config, GError **error)
{
    const char *runner = json_get_string(choice, "runner");
    if (runner &&
        runners_state(sessions->runners, principal_user(principal), runner) == RUNNER_UNKNOWN)
        return fail_null(error, ERROR_CONFLICT, "it has been removed, or given to another user");
    Provider *provider =
        registry_provider(sessions->preparer->registry, json_get_string(choice, "provider"), error);
    return provider &&
                   (runner || is_granted(choice) || check_open_to_users(provider, config, error))
               ? provider
               : NULL;
}

static bool follow(Session *session, const json_t *choice, GError **error)
{
    g_autoptr(GError) failure = NULL;
    session->provider = provider_of_choice(session->sessions, &session->caller->principal, choice,
                                           session->config, &failure);
    session->runner = g_strdup(json_get_string(choice, "runner"));
    return session->provider ||
           fail(error, ERROR_CONFLICT, "the active runner \"%s\" is away: %s; " CHOOSE_AGAIN,
                json_get_string(choice, "active_runner"), failure->message);
}

/* Options such as a template or a mount describe a sandbox of this machine. */
static bool says_where(const Caller *caller)
{
    return caller->sandbox || json_object_size(caller->options) >
                                  (json_object_get(caller->options, "detached") != NULL);
}

static bool take_provider(Session *session, const char *name, GError **error)
{
    session->provider = registry_provider(session->sessions->preparer->registry, name, error);
    return session->provider != NULL;
}

static bool route_to_provider(Session *session, GError **error)
{
    const Sessions *sessions = session->sessions;
    const Caller *caller = session->caller;
    const SandboxOptions *options = &session->options;
    if (session->config->computer_use.runtime == RUNTIME_LOCAL && !options->provider &&
        !options->runner)
        return take_provider(session, "local", error);
    if (!says_where(caller)) {
        json_auto_t *choice = choice_of(sessions->router, &caller->principal);
        if (choice)
            return follow(session, choice, error);
        session->runner =
            runners_first_connected(sessions->runners, principal_user(&caller->principal));
        if (session->runner)
            return take_provider(session, "remote", error);
    }
    session->runner = g_strdup(options->runner);
    session->provider = provider_for_options(sessions->preparer, options, error);
    return session->provider != NULL;
}

bool route_session(Session *session, GError **error)
{
    if (session->config->computer_use.runtime == RUNTIME_NONE)
        return true;
    if (!route_to_provider(session, error))
        return false;
    if (session->runner || session->caller->sandbox ||
        session->provider != runners_provider(session->sessions->runners))
        return true;
    session->runner = runners_first_connected(session->sessions->runners,
                                              principal_user(&session->caller->principal));
    return session->runner ||
           fail(error, ERROR_CONFLICT,
                "no runner of this user is connected; `hutch runners add` makes one");
}

bool router_check_named(Sessions *sessions, const Principal *principal, const Config *config,
                        const Sandbox *sandbox, GError **error)
{
    if (principal_is_operator(principal) || !sandbox_seat(sandbox) ||
        config->computer_use.runtime != RUNTIME_SANDBOX)
        return true;
    Provider *provider = sandbox_provider(sandbox);
    const char *runner = json_get_string(sandbox_blueprint(sandbox)->machine.details, "runner");
    json_auto_t *choice = choice_of(sessions->router, principal);
    if (!is_granted(choice))
        return runner || check_open_to_users(provider, config, error);
    const char *chosen_runner = json_get_string(choice, "runner");
    return (g_strcmp0(json_get_string(choice, "provider"), provider->name) == 0 &&
            (!chosen_runner || g_strcmp0(chosen_runner, runner) == 0)) ||
           fail(error, ERROR_FORBIDDEN,
                "sandbox %s is on \"%s\", and the operator has routed this user to \"%s\"",
                sandbox_id(sandbox), runner ?: provider->name,
                json_get_string(choice, "active_runner"));
}

bool router_check_place(const Session *session, GError **error)
{
    const Principal *principal = &session->caller->principal;
    Provider *provider = session->provider;
    if (session->runner)
        return runners_state(session->sessions->runners, principal_user(principal),
                             session->runner) == RUNNER_CONNECTED ||
               fail(error, ERROR_CONFLICT, "runner %s is away", session->runner);
    if (!provider || !provider->admit)
        return true;
    return provider->admit(provider, principal_user(principal),
                           wait_at_most(WAIT_FOREVER, LOADING_PATIENCE_MS), error);
}

static json_t *interpret(const Sessions *sessions, const Principal *principal, const char *choice)
{
    bool is_docker = g_str_equal(choice, DOCKER_CHOICE);
    bool is_runner = !is_docker && runners_state(sessions->runners, principal_user(principal),
                                                 choice) != RUNNER_UNKNOWN;
    const char *provider = is_docker ? "docker" : choice;
    return json_pack("{s:s, s:s, s:s*, s:b}", "active_runner", choice, "provider",
                     is_runner ? "remote" : provider, "runner", is_runner ? choice : NULL,
                     "granted", principal->by_operator);
}

bool router_choose(Sessions *sessions, const Principal *principal, const char *choice,
                   GError **error)
{
    json_auto_t *record = choice ? interpret(sessions, principal, choice) : NULL;
    g_autoptr(Config) config = settings_get(sessions->preparer->settings);
    if (choice &&
        !registry_provider(sessions->preparer->registry, json_get_string(record, "provider"), NULL))
        return fail(error, ERROR_NOT_FOUND,
                    "\"%.200s\" is neither one of this user's runners, nor " DOCKER_CHOICE
                    ", nor a provider",
                    choice);
    if (choice && !provider_of_choice(sessions, principal, record, config, error))
        return false;
    Router *router = sessions->router;
    HOLD(&router->mutex);
    if (!database_put(router->database, TABLE_USERS, principal->user, json_incref(record),
                      SURVIVES_POWER_LOSS, error))
        return false;
    json_object_del(router->users, principal->user);
    json_object_set(router->users, principal->user, record);
    return true;
}

json_t *router_describe(Sessions *sessions, const Principal *principal)
{
    g_autoptr(GError) problem = NULL;
    json_auto_t *choice = choice_of(sessions->router, principal);
    const Caller caller = {*principal};
    g_autoptr(Session) session = session_find(sessions, &caller, &problem);
    const char *runner = session ? session->runner : NULL;
    if (session)
        router_check_place(session, &problem);
    return json_pack("{s:s?, s:s?, s:s?, s:o}", "active_runner",
                     json_get_string(choice, "active_runner"), "provider",
                     session && session->provider ? session->provider->name : NULL, "runner",
                     runner, "problem", json_from_text(problem ? problem->message : NULL));
}
