#include "cli/transfer.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/api.h"
#include "cli/signals.h"
#include "tar/tar.h"
#include "wire/channel.h"

static bool fail_file(const char *verb, const char *path, GError **error)
{
    return fail(error, error_kind_for_file(errno), "cannot %s %s: %s", verb, path, strerror(errno));
}

static ssize_t read_descriptor(void *fd, void *data, size_t size)
{
    return fd_read(*(int *)fd, data, size, WAIT_FOREVER);
}

static bool write_descriptor(void *fd, const void *data, size_t size)
{
    return fd_write(*(int *)fd, data, size, WAIT_FOREVER);
}

static bool pump(Source source, Sink sink)
{
    uint8_t data[CHUNK_SIZE];
    ssize_t got;
    while ((got = source.read(source.context, data, sizeof data)) > 0)
        if (!sink.write(sink.context, data, (size_t)got))
            return false;
    return got == 0;
}

static bool fail_download(const Place *from, GError **error)
{
    if (errno != ECONNRESET || !from->sandbox)
        return fail_connection(error);
    return fail(error, ERROR_GUEST,
                "the copy of %s:%s was cut short: the sandbox ended, or could not read all of it",
                from->sandbox, from->path);
}

/* Here and below, `top` names the top entry of a folder's archive, and is NULL for a file. */
static bool open_download(Http *http, const Place *from, const char *top, GError **error)
{
    g_autofree char *query = top ? api_request("&as=%s", top) : g_strdup("");
    /* The dot leads through a link to the folder itself. */
    g_autofree char *inside = g_build_filename(from->path, ".", NULL);
    Place source = {from->sandbox, top ? inside : from->path, from->user};
    g_autofree char *request = place_request(&source, "GET", top ? "archive" : "files", query);
    return api_open(http, request, NULL, error);
}

static bool send_from_sandbox(const Place *from, const char *top, Http *upload, GError **error)
{
    auto_http download = HTTP_CLOSED;
    return open_download(&download, from, top, error) &&
           (pump(http_body_source(&download), http_chunk_sink(upload)) ||
            fail_download(from, error));
}

static bool send_from_host(const Place *from, const char *top, Http *upload, GError **error)
{
    if (top && from->path) {
        TarFailure failure;
        g_autofree char *inside = g_build_filename(from->path, ".", NULL);
        return tar_pack(inside, top, http_chunk_sink(upload), &failure) ||
               fail(error, error_kind_for_file(errno), "cannot copy %s: %s", from->path,
                    failure.message);
    }
    auto_fd fd = from->path ? open(from->path, O_RDONLY | O_NOCTTY | O_CLOEXEC)
                            : fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
    return (fd >= 0 && http_splice_chunks(upload, fd) &&
            pump((Source){read_descriptor, &fd}, http_chunk_sink(upload))) ||
           fail_file("read", from->path ?: "stdin", error);
}

/* A failure on our side hangs up before the last chunk, so the sandbox keeps its older file. */
bool transfer_body(Http *http, const char *request, const Place *from, const char *top,
                   GError **error)
{
    if (!api_send(http, request, "Transfer-Encoding: chunked\r\n", NULL, error))
        return false;
    socket_widen(http->fd);
    g_autoptr(GError) failure = NULL;
    if ((from->sandbox ? send_from_sandbox : send_from_host)(from, top, http, &failure)) {
        http_end_chunks(http);
    } else if (!http->broken) {
        g_propagate_error(error, g_steal_pointer(&failure));
        return false;
    }
    return api_await_answer(http, error);
}

static bool upload(const Place *from, const Place *to, const char *top, GError **error)
{
    g_autofree char *query =
        top || to->kind != PLACE_MISSING ? g_strdup("") : g_strdup_printf("&mode=%o", from->mode);
    g_autofree char *request = place_request(to, "PUT", top ? "archive" : "files", query);
    auto_http http = HTTP_CLOSED;
    return transfer_body(&http, request, from, top, error);
}

/* A filesystem is quickest with writes that are large and aligned. */
static ssize_t fill_from_body(void *http, void *data, size_t size)
{
    return source_fill(http_body_source(http), data, size);
}

static bool download_into(Http *http, const Place *from, int fd, const char *name, GError **error)
{
    if (pump((Source){fill_from_body, http}, (Sink){write_descriptor, &fd}))
        return true;
    return http->broken ? fail_download(from, error) : fail_file("write", name, error);
}

static bool download_beside(Http *http, const Place *from, const Place *to, GError **error)
{
    g_autofree char *folder = g_path_get_dirname(to->path);
    g_autofree char *partial = g_build_filename(folder, ".hutch-XXXXXX", NULL);
    auto_fd fd = g_mkstemp_full(partial, O_WRONLY | O_CLOEXEC, (int)from->mode);
    if (fd < 0)
        return fail_file("write", to->path, error);
    bool done = download_into(http, from, fd, to->path, error) &&
                (((to->kind == PLACE_MISSING || fchmod(fd, to->mode) == 0) &&
                  rename(partial, to->path) == 0) ||
                 fail_file("write", to->path, error));
    if (!done)
        unlink(partial);
    return done;
}

static bool fail_link(const char *path, GError **error)
{
    return fail(error, ERROR_INVALID,
                "%s is a link, which a sandbox's files are not written through; name its target, "
                "or remove it",
                path);
}

static bool save_file(Http *http, const Place *from, const Place *to, GError **error)
{
    struct stat status;
    if (lstat(to->path, &status) < 0 || S_ISREG(status.st_mode))
        return download_beside(http, from, to, error);
    if (S_ISLNK(status.st_mode))
        return fail_link(to->path, error);
    return fail(error, ERROR_INVALID, "%s is not a regular file; - writes to stdout", to->path);
}

static bool save_folder(Http *http, const Place *from, const Place *to, GError **error)
{
    if (mkdir(to->path, from->mode | S_IRWXU) < 0 && errno != EEXIST)
        return fail_file("make", to->path, error);
    auto_fd dir = open(to->path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (dir < 0)
        return g_file_test(to->path, G_FILE_TEST_IS_SYMLINK) ? fail_link(to->path, error)
                                                             : fail_file("open", to->path, error);
    TarFailure failure;
    if (tar_unpack(dir, UNPACK_COPY, http_body_source(http), &failure))
        return true;
    return http->broken ? fail_download(from, error)
                        : fail(error, error_kind_for_file(errno), "cannot copy into %s: %s",
                               to->path, failure.message);
}

static bool save(Http *http, const Place *from, const Place *to, bool is_folder, GError **error)
{
    if (!to->path)
        return download_into(http, from, STDOUT_FILENO, "stdout", error);
    /* A signal ends us only after the partial file has been removed. */
    HeldSignals held = signals_hold(false);
    http->interrupt = held.fd;
    bool done = (is_folder ? save_folder : save_file)(http, from, to, error);
    signals_release(&held);
    return done;
}

bool transfer_answer(Http *http, const Place *from, const Place *to, GError **error)
{
    return save(http, from, to, false, error);
}

static bool download(const Place *from, const Place *to, const char *top, GError **error)
{
    auto_http http = HTTP_CLOSED;
    return open_download(&http, from, top && to->path ? "." : top, error) &&
           save(&http, from, to, top != NULL, error);
}

bool transfer_file(const Place *from, const Place *to, GError **error)
{
    return to->sandbox ? upload(from, to, NULL, error) : download(from, to, NULL, error);
}

bool transfer_folder(const Place *from, const Place *to, const char *top, GError **error)
{
    if (!to->sandbox)
        return download(from, to, top, error);
    if (from->sandbox || !from->path || to->kind != PLACE_MISSING)
        return upload(from, to, ".", error);
    /* An archive of our own may name the new folder, which thereby gets its mode. */
    g_autofree char *name = g_path_get_basename(to->path);
    g_autofree char *parent = g_strndup(to->path, (size_t)(g_strrstr(to->path, name) - to->path));
    return upload(from, &(Place){to->sandbox, *parent ? parent : ".", to->user}, name, error);
}
