/* The runners' records. */

#include <sys/random.h>

#include "base/id.h"
#include "provider/remote/internal.h"

enum {
    RUNNERS_OF_A_USER_MAX = 32,
    RUNNERS_OF_THE_OPERATOR_MAX = 1024,
    TOKEN_SIZE = 32,
    MODEL_PATIENCE_MS = 310000,
};

void runner_hang_up(Runner *runner)
{
    if (runner->peer)
        link_end(runner->peer->link);
    g_clear_pointer(&runner->peer, peer_unref);
}

static void runner_free(void *pointer)
{
    Runner *runner = pointer;
    runner_hang_up(runner);
    g_free(runner->name);
    g_free(runner->user);
    g_free(runner->token_digest);
    g_free(runner->identity);
    g_free(runner->setup);
    g_free(runner);
}

bool runners_load(Runners *runners, GError **error)
{
    static const Field fields[] = {
        FIELD(Runner, user, read_string),     FIELD(Runner, token_digest, read_string),
        FIELD(Runner, identity, read_string), FIELD(Runner, setup, read_string),
        FIELD(Runner, sync, read_bool),       {0},
    };
    runners->all = g_ptr_array_new_with_free_func(runner_free);
    json_auto_t *records = database_load(runners->database, TABLE_RUNNERS, error);
    const char *name;
    json_t *record;
    json_object_foreach (records, name, record) {
        Runner *runner = g_memdup2(&(Runner){g_strdup(name)}, sizeof *runner);
        g_ptr_array_add(runners->all, runner);
        if (!fields_read_known(fields, record, runner, error))
            return fail_prefix(error, "the record of runner %s: ", name);
    }
    return records != NULL;
}

bool runner_save(const Runners *runners, const Runner *runner, GError **error)
{
    json_t *record = json_pack("{s:s*, s:s*, s:s*, s:s*, s:b}", "setup", runner->setup, "user",
                               runner->user, "token_digest", runner->token_digest, "identity",
                               runner->identity, "sync", runner->sync);
    return database_put(runners->database, TABLE_RUNNERS, runner->name, record, SURVIVES_POWER_LOSS,
                        error);
}

Runner *runners_find(const Runners *runners, const char *name)
{
    for (unsigned i = 0; i < runners->all->len; i++)
        if (g_str_equal(((Runner *)runners->all->pdata[i])->name, name))
            return runners->all->pdata[i];
    return NULL;
}

Runner *runners_enrol(Runners *runners, Runner wanted, GError **error)
{
    unsigned count = 0;
    for (unsigned i = 0; i < runners->all->len; i++)
        count += g_strcmp0(((Runner *)runners->all->pdata[i])->user, wanted.user) == 0;
    if (!name_check(wanted.name, error))
        return NULL;
    if (runners_find(runners, wanted.name))
        return fail_null(error, ERROR_CONFLICT, "a runner is named %s already; choose another name",
                         wanted.name);
    if (count >= (wanted.user ? RUNNERS_OF_A_USER_MAX : RUNNERS_OF_THE_OPERATOR_MAX))
        return fail_null(error, ERROR_TOO_LARGE,
                         "%s has %u runners, which is the most; remove one with `hutch runners rm`",
                         wanted.user ?: "the operator", count);
    if (!runner_save(runners, &wanted, error))
        return NULL;
    Runner *runner = g_new(Runner, 1);
    *runner = (Runner){g_strdup(wanted.name), g_strdup(wanted.user), g_strdup(wanted.token_digest)};
    g_ptr_array_add(runners->all, runner);
    return runner;
}

/* A shared token that has left the settings is revoked from then on. */
static Peer *peer_of(const Runners *runners, Runner *runner)
{
    if (runner->peer && !runner->token_digest) {
        g_autoptr(Config) config = settings_get(runners->settings);
        if (!is_shared_token(config, runner->peer->token_digest))
            runner_hang_up(runner);
    }
    return runner->peer && link_check(runner->peer->link, NULL) ? runner->peer : NULL;
}

static Runner *find_of_user(const Runners *runners, const char *user, const char *name)
{
    Runner *runner = runners_find(runners, name);
    return runner && g_strcmp0(runner->user, user) == 0 ? runner : NULL;
}

static Peer *reach(const Runners *runners, Runner *runner, GError **error)
{
    Peer *peer = peer_of(runners, runner);
    return peer ? peer_ref(peer)
                : fail_null(error, ERROR_GUEST,
                            "runner %s is not connected; start `hutch runner` on its machine",
                            runner->name);
}

Peer *runners_reach(Runners *runners, const char *user, const char *name, GError **error)
{
    HOLD(&runners->mutex);
    Runner *runner = find_of_user(runners, user, name);
    return runner ? reach(runners, runner, error)
                  : fail_null(error, ERROR_NOT_FOUND,
                              "%s has no runner named %s; `hutch runners` lists them",
                              user ?: "the operator", name);
}

RunnerState runners_state(Runners *runners, const char *user, const char *name)
{
    HOLD(&runners->mutex);
    Runner *runner = find_of_user(runners, user, name);
    return !runner ? RUNNER_UNKNOWN : peer_of(runners, runner) ? RUNNER_CONNECTED : RUNNER_AWAY;
}

char *runners_first_connected(Runners *runners, const char *user)
{
    HOLD(&runners->mutex);
    const Peer *first = NULL;
    for (unsigned i = 0; i < runners->all->len; i++) {
        Runner *runner = runners->all->pdata[i];
        const Peer *peer = g_strcmp0(runner->user, user) == 0 ? peer_of(runners, runner) : NULL;
        if (peer && (!first || peer->order < first->order))
            first = peer;
    }
    return first ? g_strdup(first->name) : NULL;
}

char *runners_setup(Runners *runners, const char *name)
{
    HOLD(&runners->mutex);
    const Runner *runner = runners_find(runners, name);
    return g_strdup(runner ? runner->setup : NULL);
}

bool runners_syncs(Runners *runners, const char *name)
{
    HOLD(&runners->mutex);
    const Runner *runner = runners_find(runners, name);
    return runner && runner->sync;
}

static json_t *describe(const Runners *runners, Runner *runner)
{
    static const Peer nobody;
    const Peer *peer = peer_of(runners, runner) ?: &nobody;
    const char *program = peer == &nobody ? NULL : peer->is_hutch ? "hutch" : "xbot";
    return json_pack("{s:s, s:s?, s:s, s:b, s:b, s:o, s:s?, s:s?, s:s?, s:s?, s:s?}", "name",
                     runner->name, "user", runner->user, "token_kind",
                     runner->token_digest ? "own" : "shared", "sync", runner->sync, "connected",
                     peer != &nobody, "connected_at", json_from_time(peer->connected_at), "program",
                     program, "provider", peer->provider, "workspace", peer->workspace,
                     "llm_provider", peer->llm_provider, "llm_model", peer->llm_model);
}

json_t *runners_list(Runners *runners, const Principal *principal)
{
    HOLD(&runners->mutex);
    json_t *list = json_array();
    for (unsigned i = 0; i < runners->all->len; i++)
        if (principal_holds(principal, ((Runner *)runners->all->pdata[i])->user))
            json_array_append_new(list, describe(runners, runners->all->pdata[i]));
    return list;
}

static char *token_new(GError **error)
{
    uint8_t bytes[TOKEN_SIZE];
    if (getrandom(bytes, sizeof bytes, 0) != sizeof bytes)
        return fail_errno_null(error, "cannot make a token");
    return g_compute_checksum_for_data(G_CHECKSUM_SHA256, bytes, sizeof bytes);
}

/* Quoted only where a shell needs it. */
static char *shell_word(const char *text)
{
    bool is_plain = !text[strspn(text, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS ":/._-")];
    return is_plain ? g_strdup(text) : g_shell_quote(text);
}

json_t *runners_add(Runners *runners, const Principal *principal, const char *name, GError **error)
{
    g_autoptr(Config) config = settings_get(runners->settings);
    if (!config->sandbox.ws_port)
        return fail_null(error, ERROR_CONFLICT,
                         "no port is open to runners; set sandbox.ws_port in config.json, and "
                         "sandbox.public_url for other machines");
    g_autofree char *token = runners_listen(runners, error) ? token_new(error) : NULL;
    if (!token)
        return NULL;
    g_autofree char *digest = digest_of(token, NULL);
    HOLD(&runners->mutex);
    Runner *runner = runners_enrol(
        runners, (Runner){(char *)name, (char *)principal_user(principal), digest}, error);
    if (!runner)
        return NULL;
    g_autofree char *url = runners_url(config);
    g_autofree char *server = shell_word(url);
    g_autofree char *word = shell_word(name);
    json_t *answer = describe(runners, runner);
    json_object_set_new(answer, "token", json_string(token));
    json_object_set_new(answer, "server", json_string(url));
    json_object_set_new(
        answer, "join",
        json_sprintf("hutch runner --server %s --token %s --name %s", server, token, word));
    return answer;
}

static Runner *find_held(const Runners *runners, const Principal *principal, const char *name,
                         GError **error)
{
    Runner *runner = runners_find(runners, name);
    return runner && principal_holds(principal, runner->user)
               ? runner
               : fail_null(error, ERROR_NOT_FOUND,
                           "there is no runner named %s; `hutch runners` lists them", name);
}

bool runners_remove(Runners *runners, const Principal *principal, const char *name, GError **error)
{
    HOLD(&runners->mutex);
    Runner *runner = find_held(runners, principal, name, error);
    if (!runner ||
        !database_put(runners->database, TABLE_RUNNERS, name, NULL, SURVIVES_POWER_LOSS, error))
        return false;
    machines_evict(runners, name);
    return g_ptr_array_remove(runners->all, runner);
}

json_t *runners_change(Runners *runners, const Principal *principal, const char *name,
                       RunnerChanges changes, GError **error)
{
    if (changes.assigns && !principal_is_operator(principal))
        return fail_null(error, ERROR_FORBIDDEN, "only the operator may assign a runner");
    if (changes.user && !identity_check("user", changes.user, error))
        return NULL;
    HOLD(&runners->mutex);
    Runner *runner = find_held(runners, principal, name, error);
    if (!runner)
        return NULL;
    Runner changed = *runner;
    changed.user = changes.assigns ? changes.user : runner->user;
    changed.sync = changes.switches_sync ? changes.sync : runner->sync;
    if (!runner_save(runners, &changed, error))
        return NULL;
    runner->sync = changed.sync;
    if (g_strcmp0(runner->user, changed.user) != 0) {
        machines_evict(runners, name);
        g_free(runner->user);
        runner->user = g_strdup(changed.user);
    }
    return describe(runners, runner);
}

static Peer *reach_held(Runners *runners, const Principal *principal, const char *name,
                        GError **error)
{
    HOLD(&runners->mutex);
    Runner *runner = find_held(runners, principal, name, error);
    return runner ? reach(runners, runner, error) : NULL;
}

json_t *runners_ask_model(Runners *runners, const Principal *principal, const char *name,
                          const char *type, json_t *body, Wait wait, GError **error)
{
    json_auto_t *question = body;
    g_autoptr(Peer) peer = reach_held(runners, principal, name, error);
    if (peer && !peer->llm_provider)
        return fail_null(error, ERROR_UNSUPPORTED,
                         "runner %s has no model; start it with --llm-provider", name);
    return peer ? link_call(peer->link, type, g_steal_pointer(&question),
                            wait_at_most(wait, MODEL_PATIENCE_MS), error)
                : NULL;
}
