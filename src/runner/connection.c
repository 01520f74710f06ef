#include "runner/connection.h"

#include "runner/dial.h"
#include "runner/duty.h"

enum {
    REGISTRATION_MS = 10000,
    PAUSE_MIN_MS = 500,
    PAUSE_MAX_MS = 30000,
    STEADY_MS = 10000, /* a link that has lasted so long starts the pauses anew */
};

typedef struct {
    const Connection *connection;
    bool was_admitted, was_refused;
    GError *why;
} Attempt;

/* xbot's server wants the last part of the path again. */
static json_t *registration(const Connection *connection)
{
    const RunnerOptions *options = connection->options;
    const Machines *machines = connection->machines;
    const Model *model = &options->model;
    g_autofree char *last = g_path_get_basename(g_uri_get_path(connection->address));
    g_autofree char *of_path = g_uri_unescape_string(last, NULL);
    json_t *extension =
        json_pack("{s:i, s:s*, s:s, s:s, s:s, s:I}", "version", EXTENSION_VERSION, "name",
                  options->name, "identity", connection->identity, "provider", machines->provider,
                  "user", machines->user, "heartbeat", (json_int_t)options->heartbeat);
    return message_new(NULL, "register",
                       json_pack("{s:o, s:s, s:s, s:s, s:s*, s:s*, s:o}", "user_id",
                                 json_from_text(options->user_id ?: of_path), "auth_token",
                                 options->token, "workspace", machines->workdir, "shell",
                                 machines->shell, "llm_provider",
                                 model->dialect ? model->dialect->name : NULL, "llm_model",
                                 model->name, EXTENSION_KEY, extension));
}

static void serve(WebSocket *socket, void *pointer)
{
    Attempt *attempt = pointer;
    const Connection *connection = attempt->connection;
    websocket_send_json(socket, registration(connection));
    json_auto_t *answer =
        message_await(socket, wait_at_most(connection->wait, REGISTRATION_MS), &attempt->why);
    json_auto_t *welcome = answer ? message_body(answer, &attempt->why) : NULL;
    attempt->was_refused = answer && !welcome;
    if (!(attempt->was_admitted = welcome != NULL)) {
        websocket_abandon(socket);
        return;
    }
    json_t *extension = json_object_get(welcome, EXTENSION_KEY);
    json_auto_t *main_only = json_pack("[{s:s, s:s}]", "name", MAIN_MACHINE, "state", "running");
    machines_settle(connection->machines,
                    extension ? json_object_get(extension, "machines") : main_only,
                    connection->wait);
    g_message("connected to %s as %s", g_uri_get_host(connection->address),
              json_get_string(extension, "name") ?: runner_name(connection->options));
    LinkService terms = {
        .acceptor = machines_acceptor(connection->machines),
        .heartbeat = connection->options->heartbeat,
        .cancel_fd = connection->wait.cancel_fd,
    };
    duty_run(connection->machines, &connection->options->model, socket, terms, &attempt->why);
}

/* A name that is in use may be so only for a while, unless it has never been ours. */
static bool is_final(const Attempt *attempt, bool has_served)
{
    ErrorKind kind = error_kind(attempt->why);
    return attempt->was_refused && (kind == ERROR_FORBIDDEN || kind == ERROR_INVALID ||
                                    (kind == ERROR_CONFLICT && !has_served));
}

bool connection_keep(const Connection *connection, GError **error)
{
    const char *host = g_uri_get_host(connection->address);
    bool has_served = false;
    for (int64_t pause = PAUSE_MIN_MS;; pause = MIN(2 * pause, PAUSE_MAX_MS)) {
        Attempt attempt = {connection};
        int64_t began = now_ms();
        dial(connection->address, serve, &attempt, connection->wait, &attempt.why);
        g_autoptr(GError) why = attempt.why;
        has_served |= attempt.was_admitted;
        if (!wait_sleep(connection->wait, 0))
            return true;
        if (is_final(&attempt, has_served))
            return fail(error, error_kind(why), "%s refuses this runner: %s", host, why->message);
        if (attempt.was_admitted && now_ms() - began >= STEADY_MS)
            pause = PAUSE_MIN_MS;
        /* So that the runners of a server which comes back do not all dial at once. */
        int64_t ms = pause + g_random_int_range(0, (int)pause / 4);
        g_message("%s %s: %s; trying again in %.1f s",
                  attempt.was_admitted ? "lost" : "cannot reach", host, why->message,
                  (double)ms / 1000);
        if (!wait_sleep(connection->wait, ms))
            return true;
    }
}
