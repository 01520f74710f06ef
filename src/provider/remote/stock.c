/* The backend of xbot's runner, and its files. */

#include "provider/remote/stock.h"

#include <sys/stat.h>

#include "provider/remote/internal.h"

enum {
    CHMOD_SECONDS = 30
};

typedef struct {
    Runners *runners;
    char *user, *name;
} Stock;

Peer *stock_reach(void *backend, GError **error)
{
    const Stock *stock = backend;
    return runners_reach(stock->runners, stock->user, stock->name, error);
}

bool stock_is_posix(const Peer *peer)
{
    return !peer->shell || *peer->shell == '/';
}

/* The runner has no code for these, and passes on Go's words. */
static void refine(GError **error)
{
    static const struct {
        const char *ending;
        ErrorKind kind;
    } causes[] = {
        {": is a directory", ERROR_IS_DIRECTORY},       {": not a directory", ERROR_NOT_DIRECTORY},
        {": file exists", ERROR_FILE_EXISTS},           {": directory not empty", ERROR_NOT_EMPTY},
        {": no space left on device", ERROR_DISK_FULL},
    };
    for (size_t i = 0; error && i < G_N_ELEMENTS(causes); i++)
        if (g_str_has_suffix((*error)->message, causes[i].ending))
            (*error)->code = (int)causes[i].kind;
}

bool stock_do(Peer *peer, const char *type, json_t *body, Wait wait, GError **error)
{
    json_auto_t *answer = link_call(peer->link, type, body, wait, error);
    if (!answer)
        refine(error);
    return answer != NULL;
}

static json_t *about(const char *path)
{
    return json_pack("{s:o}", "path", json_from_text(path));
}

static json_t *ask(void *backend, const char *type, json_t *body, Wait wait, GError **error)
{
    json_auto_t *question = body;
    g_autoptr(Peer) peer = stock_reach(backend, error);
    json_t *answer =
        peer ? link_call(peer->link, type, g_steal_pointer(&question), wait, error) : NULL;
    if (!answer)
        refine(error);
    return answer;
}

static GBytes *read_file(void *backend, const char *path, Wait wait, GError **error)
{
    static const Field fields[] = {{"data", read_data, .required = true}, {0}};
    json_auto_t *answer = ask(backend, "read_file", about(path), wait, error);
    GBytes *data = NULL;
    return answer && fields_read_known(fields, answer, &data, error) ? data : NULL;
}

/* The runner gives its mode only to a new file, and then less its umask. */
static bool set_mode(void *backend, const char *path, int mode, Wait wait, GError **error)
{
    g_autoptr(Peer) peer = stock_reach(backend, error);
    if (!peer || !stock_is_posix(peer))
        return peer != NULL;
    json_auto_t *found = ask(backend, "stat", about(path), wait, error);
    if (!found || (json_integer_value(json_object_get(found, "mode")) & 0777) == mode)
        return found != NULL;
    json_t *body = json_pack("{s:s, s:b, s:i, s:[s, s, o, o]}", "command", "", "shell", false,
                             "timeout", CHMOD_SECONDS, "args", "chmod", "--",
                             json_sprintf("%o", mode), json_from_text(path));
    json_auto_t *result = ask(backend, "exec", body, wait, error);
    return result && (stock_returncode(result) == 0 ||
                      fail(error, ERROR_PERMISSION, "it is written, but its mode cannot be set"));
}

static bool write_file(void *backend, const char *path, Reader data, int mode, Wait wait,
                       GError **error)
{
    json_t *body =
        json_pack("{s:o, s:o, s:i}", "path", json_from_text(path), "data",
                  json_from_data(data.data, data.left), "perm", mode < 0 ? 0644 : mode & 0777);
    json_auto_t *answer = ask(backend, "write_file", body, wait, error);
    return answer && (mode < 0 || set_mode(backend, path, mode & 0777, wait, error));
}

/* A listing has neither modes nor times. */
static void give_entry(const json_t *found, ProxyEntrySink *sink, void *context)
{
    bool is_folder = json_is_true(json_object_get(found, "is_dir"));
    const json_t *mode = json_object_get(found, "mode");
    const char *time = json_get_string(found, "mod_time");
    g_autoptr(GDateTime) modified = time ? g_date_time_new_from_iso8601(time, NULL) : NULL;
    g_autofree char *name = g_strdup_printf("%.*s", PATH_MAX, json_get_string(found, "name") ?: "");
    FileEntry entry = {
        .name = name,
        .mode = (is_folder ? S_IFDIR : S_IFREG) | (mode        ? json_integer_value(mode) & 0777
                                                   : is_folder ? 0755
                                                               : 0644),
        .size = (uint64_t)MAX(json_integer_value(json_object_get(found, "size")), 0),
        .modified = modified ? (uint64_t)g_date_time_to_unix(modified) * G_USEC_PER_SEC : 0,
    };
    sink(context, &entry);
}

static bool stat_file(void *backend, const char *path, ProxyEntrySink *sink, void *context,
                      Wait wait, GError **error)
{
    json_auto_t *answer = ask(backend, "stat", about(path), wait, error);
    if (answer)
        give_entry(answer, sink, context);
    return answer != NULL;
}

static bool list_folder(void *backend, const char *path, ProxyEntrySink *sink, void *context,
                        Wait wait, GError **error)
{
    json_auto_t *answer = ask(backend, "read_dir", about(path), wait, error);
    const json_t *entries = json_object_get(answer, "entries");
    for (size_t i = 0; i < json_array_size(entries); i++)
        give_entry(json_array_get(entries, i), sink, context);
    return answer != NULL;
}

bool stock_make_folder(Peer *peer, const char *path, int mode, Wait wait, GError **error)
{
    json_t *body = json_pack("{s:o, s:i}", "path", json_from_text(path), "perm",
                             mode < 0 ? 0755 : mode & 0777);
    return stock_do(peer, "mkdir_all", body, wait, error);
}

static bool make_folder(void *backend, const char *path, int mode, Wait wait, GError **error)
{
    g_autoptr(Peer) peer = stock_reach(backend, error);
    return peer && stock_make_folder(peer, path, mode, wait, error);
}

static bool remove_path(void *backend, const char *path, bool recursive, Wait wait, GError **error)
{
    json_auto_t *answer =
        ask(backend, recursive ? "remove_all" : "remove", about(path), wait, error);
    return answer != NULL;
}

static void release(void *backend)
{
    Stock *stock = backend;
    g_free(stock->user);
    g_free(stock->name);
    g_free(stock);
}

#define FILE_OPERATIONS read_file, write_file, stat_file, list_folder, make_folder, remove_path

Proxy *stock_proxy_new(Runners *runners, const char *user, const Peer *peer)
{
    static const ProxyOperations posix = {
        NULL, &fifos_background, &fifos_stdio, &stock_terminal, FILE_OPERATIONS, release};
    static const ProxyOperations windows = {stock_run,       &stock_background, &stock_stdio,
                                            &stock_terminal, FILE_OPERATIONS,   release};
    Stock stock = {runners, g_strdup(user), g_strdup(peer->name)};
    g_autofree char *what = g_strdup_printf("runner %s, which is xbot's,", peer->name);
    return proxy_new(stock_is_posix(peer) ? &posix : &windows, g_memdup2(&stock, sizeof stock),
                     what);
}
