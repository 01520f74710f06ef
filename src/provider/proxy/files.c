/* The requests about files. */

#include <errno.h>
#include <sys/stat.h>

#include "provider/proxy/internal.h"
#include "wire/fd.h"

Wait errand_wait(const Errand *errand)
{
    return wait_at_most(errand->visit->wait, TRANSFER_MS);
}

bool proxy_fail_file_too_large(const Proxy *proxy, GError **error)
{
    return fail(error, ERROR_TOO_LARGE, "%s moves files of at most %d MiB", proxy->what,
                PROXY_FILE_MAX >> 20);
}

ssize_t errand_receive(void *pointer, void *data, size_t size)
{
    Errand *errand = pointer;
    for (Frame frame; !errand->incoming.left && !errand->input_ended;) {
        if (!channel_receive(&errand->visit->channel, &frame))
            return -1;
        errand->input_ended = frame.type == MESSAGE_END;
        errand->incoming = frame.payload;
    }
    return (ssize_t)reader_take(&errand->incoming, data, size);
}

bool errand_send(void *errand, const void *data, size_t size)
{
    Visit *visit = ((Errand *)errand)->visit;
    bool sent = true;
    for (size_t done = 0; sent && done < size; done += CHUNK_SIZE) {
        frame_put(&visit->reply, MESSAGE_DATA, (const char *)data + done,
                  MIN(size - done, CHUNK_SIZE));
        sent = visit_flush(visit, NULL);
    }
    return sent;
}

static void copy_entry(void *target, const FileEntry *entry)
{
    *(FileEntry *)target =
        (FileEntry){.mode = entry->mode, .size = entry->size, .modified = entry->modified};
}

bool errand_stat(const Errand *errand, const char *path, FileEntry *entry, GError **error)
{
    *entry = (FileEntry){0};
    return errand->operations->stat(errand->backend, path, copy_entry, entry, errand_wait(errand),
                                    error);
}

bool errand_write(const Errand *errand, const char *path, Reader data, int mode, GError **error)
{
    const ProxyOperations *operations = errand->operations;
    g_autofree char *folder = g_path_get_dirname(path);
    FileEntry entry;
    return (errand_stat(errand, folder, &entry, NULL) ||
            operations->mkdir(errand->backend, folder, -1, errand_wait(errand), error)) &&
           operations->write(errand->backend, path, data, mode, errand_wait(errand), error);
}

GBytes *errand_read(const Errand *errand, const char *path, GError **error)
{
    FileEntry entry;
    if (!errand_stat(errand, path, &entry, error) ||
        (entry.size > PROXY_FILE_MAX && !proxy_fail_file_too_large(errand->visit->proxy, error)))
        return NULL;
    if (S_ISDIR(entry.mode))
        return fail_null(error, ERROR_IS_DIRECTORY, "%s", g_strerror(EISDIR));
    if (!S_ISREG(entry.mode))
        return fail_null(error, ERROR_INVALID, "it is not a regular file");
    return errand->operations->read(errand->backend, path, errand_wait(errand), error);
}

static bool read_range(Errand *errand, GError **error)
{
    g_autoptr(GBytes) bytes = errand_read(errand, errand->path, error);
    if (!bytes)
        return false;
    size_t size = 0;
    const char *data = g_bytes_get_data(bytes, &size) ?: "";
    size_t offset = MIN(errand->request.offset, size);
    frame_put(&errand->visit->reply, MESSAGE_OK, NULL, 0);
    return errand_send(errand, data + offset, MIN(errand->request.length, size - offset)) ||
           fail_errno(error, "cannot answer");
}

static int wanted_mode(const Errand *errand)
{
    return errand->request.flags & FILE_SET_MODE ? (int)errand->request.mode : -1;
}

static bool read_what_is_there(const Errand *errand, Buffer *content, GError **error)
{
    g_autoptr(GError) failure = NULL;
    g_autoptr(GBytes) old = errand_read(errand, errand->path, &failure);
    if (old)
        buffer_put(content, g_bytes_get_data(old, NULL), g_bytes_get_size(old));
    if (old || error_kind(failure) == ERROR_NO_SUCH_FILE)
        return true;
    g_propagate_error(error, g_steal_pointer(&failure));
    return false;
}

static bool write_whole(Errand *errand, GError **error)
{
    auto_buffer content = {0};
    if ((errand->request.flags & FILE_APPEND) && !read_what_is_there(errand, &content, error))
        return false;
    for (ssize_t got = 1; got > 0; content.length += (size_t)got) {
        if (content.length > PROXY_FILE_MAX)
            return proxy_fail_file_too_large(errand->visit->proxy, error);
        uint8_t *place = buffer_reserve(&content, CHUNK_SIZE);
        if (!place || (got = errand_receive(errand, place, CHUNK_SIZE)) < 0)
            return fail_errno(error, "its content did not arrive");
    }
    return errand_write(errand, errand->path, (Reader){content.data, content.length},
                        wanted_mode(errand), error);
}

static void put_entry(void *visit, const FileEntry *entry)
{
    record_put(&((Visit *)visit)->reply, MESSAGE_ENTRY, file_entry_members, entry);
}

static bool describe(Errand *errand, GError **error)
{
    return errand->operations->stat(errand->backend, errand->path, put_entry, errand->visit,
                                    errand_wait(errand), error);
}

static bool list(Errand *errand, GError **error)
{
    return errand->operations->list(errand->backend, errand->path, put_entry, errand->visit,
                                    errand_wait(errand), error);
}

/* A backend may think nothing of removing what is not there. A link to nothing is there. */
static bool remove_path(Errand *errand, GError **error)
{
    FileEntry entry;
    bool recursive =
        (errand->request.flags & FILE_RECURSIVE) && errand_stat(errand, errand->path, &entry, NULL);
    return errand->operations->remove(errand->backend, errand->path, recursive, errand_wait(errand),
                                      error);
}

static bool make_folder(Errand *errand, GError **error)
{
    return errand->operations->mkdir(errand->backend, errand->path, wanted_mode(errand),
                                     errand_wait(errand), error);
}

bool proxy_answer_about_file(Visit *visit, MessageType type, Reader payload, GError **error)
{
    static const struct {
        bool (*run)(Errand *errand, GError **error);
        const char *verb;
        MessageType last;
    } errands[] = {
        [REQUEST_LIST] = {list, "list", MESSAGE_END},
        [REQUEST_MKDIR] = {make_folder, "make", MESSAGE_OK},
        [REQUEST_PACK] = {errand_pack, "copy", MESSAGE_END},
        [REQUEST_READ] = {read_range, "read", MESSAGE_END},
        [REQUEST_REMOVE] = {remove_path, "remove", MESSAGE_OK},
        [REQUEST_STAT] = {describe, "find"},
        [REQUEST_UNPACK] = {errand_unpack, "unpack into", MESSAGE_OK},
        [REQUEST_WRITE] = {write_whole, "write", MESSAGE_OK},
    };
    const Proxy *proxy = visit->proxy;
    Errand errand = {visit, proxy->operations, proxy->backend};
    if (type == REQUEST_SEARCH)
        return proxy_fail_unsupported(proxy, "search without ripgrep; install that on its machine",
                                      error);
    if (type >= COUNT(errands) || !errands[type].run ||
        !record_get(payload, file_request_members, &errand.request))
        return proxy_fail_unsupported(proxy, "serve this kind of request", error);
    if (!proxy_check_actor(proxy, errand.request.actor, error))
        return false;
    g_autofree char *path = proxy_resolve_path(errand.request.actor.workdir, errand.request.path);
    errand.path = path;
    if (!errands[type].run(&errand, error))
        return fail_prefix(error, "cannot %s %s: ", errands[type].verb, errand.request.path);
    if (errands[type].last)
        frame_put(&visit->reply, errands[type].last, NULL, 0);
    return true;
}
