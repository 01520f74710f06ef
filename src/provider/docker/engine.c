#include "provider/docker/engine.h"

#include <curl/curl.h>
#include <errno.h>
#include <unistd.h>

#define SCHEME "unix://"

enum {
    PING_PATIENCE_MS = 5000,
    CALL_PATIENCE_MS = 60000,
    STREAM_PATIENCE_MS = 3600000,
    STALL_SECONDS = 300,
    ANSWER_MAX = 1 << 20,
    COMPLAINT_MAX = 500,
    STATUS_NOT_MODIFIED = 304,
    STATUS_NOT_FOUND = 404,
};

typedef struct {
    Engine engine;
    const char *method;
    char *path;
    json_t *body;
    const char *header;
    bool is_stream; /* only the end of its answer is kept */

    long status;
    GString *answer;
    int failure; /* the errno that ended it on this side */
} Call;

static void call_clear(Call *call)
{
    g_free(call->path);
    json_decref(call->body);
    if (call->answer)
        g_string_free(call->answer, true);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Call, call_clear)

static size_t receive(const char *data, G_GNUC_UNUSED size_t one, size_t size, void *context)
{
    Call *call = context;
    if (g_string_append_len(call->answer, data, (gssize)size)->len <= ANSWER_MAX)
        return size;
    g_string_erase(call->answer, 0, ANSWER_MAX / 2);
    return call->is_stream ? size : 0;
}

/* libcurl calls this at least once a second. */
static int is_abandoned(void *context, G_GNUC_UNUSED curl_off_t expected,
                        G_GNUC_UNUSED curl_off_t received, G_GNUC_UNUSED curl_off_t to_send,
                        G_GNUC_UNUSED curl_off_t sent)
{
    Call *call = context;
    call->failure = wait_sleep(call->engine.wait, 0) ? 0 : errno;
    return call->failure != 0;
}

static CURLcode transfer(Call *call)
{
    /* With no version in the path, an engine speaks its own; each of them has all that we use. */
    g_autofree char *url = g_strconcat("http://engine", call->path, NULL);
    g_autofree char *body = call->body ? json_text(call->body) : NULL;
    struct curl_slist *headers = curl_slist_append(NULL, "Content-Type: application/json");
    if (call->header)
        headers = curl_slist_append(headers, call->header);
    CURL *curl = curl_easy_init();
    curl_easy_setopt(curl, CURLOPT_UNIX_SOCKET_PATH, call->engine.socket);
    curl_easy_setopt(curl, CURLOPT_URL, url);
    curl_easy_setopt(curl, CURLOPT_PROXY, "");
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, call->method);
    if (g_str_equal(call->method, "POST"))
        curl_easy_setopt(curl, CURLOPT_POSTFIELDS, body ?: "");
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, receive);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, call);
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, is_abandoned);
    curl_easy_setopt(curl, CURLOPT_XFERINFODATA, call);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, (long)STALL_SECONDS);
    CURLcode code = curl_easy_perform(curl);
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &call->status);
    curl_easy_cleanup(curl);
    curl_slist_free_all(headers);
    return code;
}

static bool is_barred(const char *socket)
{
    return access(socket, W_OK) < 0 && errno == EACCES;
}

/* Succeeds whatever the status is. */
static bool perform(Call *call, GError **error)
{
    const char *socket = call->engine.socket;
    call->engine.wait =
        wait_at_most(call->engine.wait, call->is_stream ? STREAM_PATIENCE_MS : CALL_PATIENCE_MS);
    call->answer = g_string_new(NULL);
    CURLcode code = transfer(call);
    if (code == CURLE_OK)
        return true;
    if (code == CURLE_COULDNT_CONNECT)
        return fail(error, ERROR_UNSUPPORTED, "cannot reach the container engine at %s; %s", socket,
                    is_barred(socket) ? "hutchd's user may not use that socket: add it to the "
                                        "socket's group, log in again and restart hutchd"
                                      : "start Docker, or Podman's service");
    if ((errno = code == CURLE_OPERATION_TIMEDOUT ? ETIMEDOUT : call->failure))
        return fail_errno(error, "no answer from the container engine at %s", socket);
    return fail(error, ERROR_INTERNAL, "the container engine at %s gave no usable answer: %s",
                socket,
                code == CURLE_WRITE_ERROR ? "it is larger than 1 MiB" : curl_easy_strerror(code));
}

static bool fail_refused(const char *complaint, GError **error)
{
    return fail(error, strstr(complaint, "no space left") ? ERROR_DISK_FULL : ERROR_SETUP,
                "the container engine says: %.*s", COMPLAINT_MAX, complaint);
}

static bool check_status(const Call *call, GError **error)
{
    if (call->status / 100 == 2 || call->status == STATUS_NOT_MODIFIED)
        return true;
    json_auto_t *refusal = json_parse_object(call->answer->str, call->answer->len, NULL);
    g_autofree char *status = g_strdup_printf("status %ld", call->status);
    return fail_refused(json_get_string(refusal, "message") ?: status, error);
}

#define FORMAT_PATH(path)                                                                          \
    ({                                                                                             \
        va_list arguments;                                                                         \
        va_start(arguments, path);                                                                 \
        char *text = g_strdup_vprintf(path, arguments);                                            \
        va_end(arguments);                                                                         \
        text;                                                                                      \
    })

json_t *engine_inspect(Engine engine, GError **error, const char *path, ...)
{
    g_auto(Call) call = {engine, "GET", FORMAT_PATH(path)};
    if (!perform(&call, error))
        return NULL;
    if (call.status == STATUS_NOT_FOUND)
        return json_null();
    if (!check_status(&call, error))
        return NULL;
    return json_parse_object(call.answer->str, call.answer->len, NULL)
               ?: fail_null(error, ERROR_INTERNAL, "%s does not answer as a container engine does",
                            engine.socket);
}

bool engine_post(Engine engine, json_t *body, GError **error, const char *path, ...)
{
    g_auto(Call) call = {engine, "POST", FORMAT_PATH(path), body};
    return perform(&call, error) && check_status(&call, error);
}

bool engine_delete(Engine engine, GError **error, const char *path, ...)
{
    g_auto(Call) call = {engine, "DELETE", FORMAT_PATH(path)};
    return perform(&call, error) && (call.status == STATUS_NOT_FOUND || check_status(&call, error));
}

bool engine_follow(Engine engine, const char *path, const char *header, GError **error)
{
    g_auto(Call) call = {engine, "POST", g_strdup(path), .header = header, .is_stream = true};
    if (!perform(&call, error) || !check_status(&call, error))
        return false;
    /* The status was sent before the work began, so the last line tells how it went. */
    const char *text = g_strchomp(call.answer->str);
    const char *last = strrchr(text, '\n') ?: text;
    json_auto_t *line = json_parse_object(last, strlen(last), NULL);
    const char *complaint = json_get_string(line, "error");
    return !complaint || fail_refused(complaint, error);
}

static char *socket_named(const char *source, const char *address, GError **error)
{
    g_autofree char *text = g_strstrip(g_strdup(address));
    const char *path = text + (g_str_has_prefix(text, SCHEME) ? strlen(SCHEME) : 0);
    if (g_path_is_absolute(path))
        return g_strdup(path);
    return fail_null(error, ERROR_UNSUPPORTED,
                     "%s is not of the form " SCHEME "/PATH; the engine must run on this machine, "
                     "since containers mount its folders",
                     source);
}

static bool answers(const char *socket, Wait wait)
{
    g_auto(Call) call = {{socket, wait_at_most(wait, PING_PATIENCE_MS)}, "GET", g_strdup("/_ping")};
    return perform(&call, NULL) && check_status(&call, NULL);
}

char *engine_locate(const char *setting, Wait wait, GError **error)
{
    const char *variable = g_getenv("DOCKER_HOST");
    if (setting)
        return socket_named("sandbox.docker_host", setting, error);
    if (variable && *variable)
        return socket_named("hutchd's DOCKER_HOST", variable, error);
    g_autofree char *usual_own = g_strdup_printf("/run/user/%u", geteuid());
    const char *own = g_getenv("XDG_RUNTIME_DIR") ?: usual_own;
    const char *places[][2] = {{"/run", "docker.sock"},
                               {own, "docker.sock"},
                               {own, "podman/podman.sock"},
                               {"/run", "podman/podman.sock"}};
    g_autoptr(GString) tried = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(places); i++) {
        g_autofree char *socket = g_build_filename(places[i][0], places[i][1], NULL);
        if (answers(socket, wait))
            return g_steal_pointer(&socket);
        g_string_append_printf(tried, "%s%s%s", i ? ", " : "", socket,
                               is_barred(socket) ? " (which hutchd's user may not use)" : "");
    }
    return fail_null(error, ERROR_UNSUPPORTED,
                     "no container engine answers at %s; start Docker or Podman's service, or name "
                     "its socket in sandbox.docker_host",
                     tried->str);
}
