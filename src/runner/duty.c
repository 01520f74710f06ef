#include "runner/duty.h"

#include "runner/tasks.h"

enum {
    WORKERS_MAX = 256,
    BURDEN_MAX = 256 << 20,
    REQUEST_OVERHEAD = 64 << 10, /* what each counts for besides its text */
};

Sandbox *duty_sandbox(const Duty *duty, GError **error)
{
    return machines_find(duty->machines, MAIN_MACHINE, link_wait(duty->link), error);
}

static json_t *respond_machine(Duty *duty, json_t *body, GError **error)
{
    return machines_obey(duty->machines, body, link_wait(duty->link), error) ? json_object() : NULL;
}

static json_t *respond_generate(Duty *duty, json_t *body, GError **error)
{
    return model_generate(duty->model, body, link_wait(duty->link), error);
}

static json_t *respond_models(Duty *duty, G_GNUC_UNUSED json_t *body, GError **error)
{
    return model_list(duty->model, link_wait(duty->link), error);
}

typedef struct {
    const char *type;
    Responder *respond;
    const char *answer; /* NULL for one that gets none: it is taken at once, and so in order */
} Verb;

static const Verb verbs[] = {
    {"exec", respond_exec, "exec_result"},
    {"read_file", respond_read, "file_content"},
    {"write_file", respond_write, "ok"},
    {"stat", respond_stat, "file_info"},
    {"read_dir", respond_listing, "dir_entries"},
    {"mkdir_all", respond_mkdir, "ok"},
    {"remove", respond_remove, "ok"},
    {"remove_all", respond_remove_all, "ok"},
    {"download_file", respond_download, "ok"},
    {"bg_exec", respond_task_start, "bg_started"},
    {"bg_status", respond_task_status, "bg_output"},
    {"bg_kill", respond_task_kill, "ok"},
    {"stdio_start", respond_stdio_start, "ok"},
    {"stdio_write", respond_stream_write},
    {"stdio_close", respond_stream_close, "ok"},
    {"pty_create", respond_terminal_start, "ok"},
    {"pty_stdin", respond_stream_write},
    {"pty_resize", respond_terminal_resize},
    {"pty_close", respond_stream_close, "ok"},
    {"llm_generate", respond_generate, "llm_response"},
    {"llm_models", respond_models, "llm_models_response"},
    {"machine", respond_machine, "ok"},
};

static const Verb *verb_of(const json_t *message)
{
    for (size_t i = 0; i < G_N_ELEMENTS(verbs); i++)
        if (message_is(message, verbs[i].type))
            return &verbs[i];
    return NULL;
}

static void answer(Duty *duty, const json_t *message)
{
    g_autoptr(GError) error = NULL;
    const Verb *verb = verb_of(message);
    const char *id = json_get_string(message, "id");
    if (!link_check(duty->link, NULL))
        return;
    json_auto_t *body = message_body(message, NULL);
    json_auto_t *result = verb ? verb->respond(duty, body, &error)
                               : fail_null(&error, ERROR_INVALID, "unknown request type: %.100s",
                                           json_get_string(message, "type"));
    if (!id || (verb && !verb->answer))
        return;
    link_send(duty->link,
              result ? message_new(id, verb->answer, g_steal_pointer(&result))
                     : message_from_error(id, error),
              link_wait(duty->link), NULL);
}

typedef struct {
    json_t *message;
    int size;
} Queued;

static void work(void *pointer, void *context)
{
    Duty *duty = context;
    g_autofree Queued *request = pointer;
    answer(duty, request->message);
    json_decref(request->message);
    g_atomic_int_add(&duty->burden, -request->size);
}

/* The protocol cannot slow a server down, and this memory lies outside every sandbox's limit. */
static void queue(Duty *duty, GThreadPool *pool, json_t *message)
{
    Queued request = {message, REQUEST_OVERHEAD + (int)json_dumpb(message, NULL, 0, JSON_COMPACT)};
    if (g_atomic_int_get(&duty->burden) < BURDEN_MAX) {
        g_atomic_int_add(&duty->burden, request.size);
        json_incref(message);
        g_thread_pool_push(pool, g_memdup2(&request, sizeof request), NULL);
        return;
    }
    g_autoptr(GError) error = NULL;
    error_set(&error, ERROR_EXHAUSTED,
              "the runner has too many requests under way; this one was not run");
    link_send(duty->link, message_from_error(json_get_string(message, "id"), error),
              wait_at_most(WAIT_FOREVER, 0), NULL);
}

static void on_message(void *context, json_t *message)
{
    Duty *duty = context;
    const Verb *verb = verb_of(message);
    if (verb && !verb->answer)
        answer(duty, message);
    else if (!message_is(message, "error"))
        queue(duty, verb && verb->respond == respond_machine ? duty->orders : duty->workers,
              message);
}

void duty_run(Machines *machines, const Model *model, WebSocket *socket, LinkService terms,
              GError **why)
{
    g_autoptr(Link) link = link_new("the server", why);
    if (!link)
        return;
    Duty duty = {machines, model, link, tasks_new()};
    duty.workers = g_thread_pool_new(work, &duty, WORKERS_MAX, false, NULL);
    duty.orders = g_thread_pool_new(work, &duty, 1, false, NULL);
    terms.on_message = on_message;
    terms.context = &duty;
    link_serve(link, socket, &terms, why);
    g_thread_pool_free(duty.workers, false, true);
    g_thread_pool_free(duty.orders, false, true);
    tasks_free(duty.tasks);
}
