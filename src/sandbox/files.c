#include "sandbox/files.h"

#include <errno.h>
#include <sys/stat.h>

#include "base/units.h"
#include "wire/fd.h"

enum {
    ENTRIES_MAX = 200000,
    LISTING_SIZE_MAX = 128 << 20,
};

Conversation *files_open(Sandbox *sandbox, MessageType type, FileRequest request, Wait wait,
                         GError **error)
{
    if (!*request.path || strlen(request.path) >= PATH_MAX)
        return fail_null(error, ERROR_INVALID, "a path takes 1 to %d bytes", PATH_MAX - 1);
    if (!request.actor.workdir &&
        !sandbox_actor(sandbox, request.actor.user, &request.actor, error))
        return NULL;
    g_autoptr(Conversation) guest =
        conversation_open(sandbox, type, file_request_members, &request, wait, error);
    bool reading = type == REQUEST_READ || type == REQUEST_PACK;
    if (!guest || (reading && !conversation_expect(guest, MESSAGE_OK, NULL, error)))
        return NULL;
    return g_steal_pointer(&guest);
}

GBytes *files_read(Sandbox *sandbox, FileRequest request, size_t most, Wait wait, GError **error)
{
    request.length = most + 1;
    g_autoptr(Conversation) guest = files_open(sandbox, REQUEST_READ, request, wait, error);
    g_autoptr(GByteArray) bytes = g_byte_array_new();
    guint8 chunk[CHUNK_SIZE];
    ssize_t got = -1;
    while (guest && bytes->len <= most &&
           (got = conversation_read(guest, chunk, sizeof chunk, error)) > 0)
        g_byte_array_append(bytes, chunk, (guint)got);
    g_autofree char *limit = format_size(most);
    if (got > 0)
        error_set(error, ERROR_TOO_LARGE, "%s is larger than %s", request.path, limit);
    return got == 0 ? g_byte_array_free_to_bytes(g_steal_pointer(&bytes)) : NULL;
}

bool files_write(Sandbox *sandbox, FileRequest request, const void *data, size_t size, Wait wait,
                 GError **error)
{
    g_autoptr(Conversation) guest = files_open(sandbox, REQUEST_WRITE, request, wait, error);
    return guest && conversation_write(guest, data, size, error) &&
           conversation_finish(guest, error);
}

bool files_write_from(Sandbox *sandbox, FileRequest request, int fd, Wait wait, GError **error)
{
    g_autoptr(Conversation) guest = files_open(sandbox, REQUEST_WRITE, request, wait, error);
    char chunk[CHUNK_SIZE];
    for (ssize_t got; guest && (got = fd_read(fd, chunk, sizeof chunk, wait));)
        if (got < 0 ? !fail_errno(error, "cannot read what was to be %s", request.path)
                    : !conversation_write(guest, chunk, (size_t)got, error))
            return false;
    return guest && conversation_finish(guest, error);
}

bool files_change(Sandbox *sandbox, MessageType type, FileRequest request, Wait wait,
                  GError **error)
{
    g_autoptr(Conversation) guest = files_open(sandbox, type, request, wait, error);
    return guest && conversation_expect(guest, MESSAGE_OK, NULL, error);
}

static json_t *describe(const Frame *frame, GError **error)
{
    FileEntry entry;
    if (frame->type != MESSAGE_ENTRY || !record_get(frame->payload, file_entry_members, &entry)) {
        fail_protocol(error);
        return NULL;
    }
    const char *type = S_ISREG(entry.mode)   ? "file"
                       : S_ISDIR(entry.mode) ? "directory"
                       : S_ISLNK(entry.mode) ? "symlink"
                                             : "other";
    return json_pack("{s:o, s:s, s:I, s:i, s:I, s:I, s:f, s:o}", "name", json_from_text(entry.name),
                     "type", type, "size", (json_int_t)entry.size, "mode",
                     (int)(entry.mode & 07777), "uid", (json_int_t)entry.uid, "gid",
                     (json_int_t)entry.gid, "modified", (double)(int64_t)entry.modified / 1e6,
                     "target", json_from_text(S_ISLNK(entry.mode) ? entry.target : NULL));
}

json_t *files_stat(Sandbox *sandbox, FileRequest request, Wait wait, GError **error)
{
    g_autoptr(Conversation) guest = files_open(sandbox, REQUEST_STAT, request, wait, error);
    Frame frame;
    return guest && conversation_next(guest, &frame, error) ? describe(&frame, error) : NULL;
}

static int by_name(const void *a, const void *b)
{
    return strcmp(json_get_string(*(json_t *const *)a, "name"),
                  json_get_string(*(json_t *const *)b, "name"));
}

static void release_entry(void *entry)
{
    json_decref(entry);
}

json_t *files_list(Sandbox *sandbox, FileRequest request, Wait wait, GError **error)
{
    g_autoptr(Conversation) guest = files_open(sandbox, REQUEST_LIST, request, wait, error);
    g_autoptr(GPtrArray) entries = g_ptr_array_new_with_free_func(release_entry);
    Frame frame;
    for (size_t total = 0;; total += frame.size) {
        if (!guest || !conversation_next(guest, &frame, error))
            return NULL;
        if (frame.type == MESSAGE_END)
            break;
        if (entries->len == ENTRIES_MAX || total > LISTING_SIZE_MAX)
            return fail_null(error, ERROR_TOO_LARGE,
                             "%s has more than %d entries; use `find` in the sandbox", request.path,
                             ENTRIES_MAX);
        json_t *entry = describe(&frame, error);
        if (!entry)
            return NULL;
        g_ptr_array_add(entries, entry);
    }
    g_ptr_array_sort(entries, by_name);
    json_t *list = json_array();
    for (unsigned i = 0; i < entries->len; i++)
        json_array_append(list, entries->pdata[i]);
    return list;
}

typedef struct {
    Conversation *guest;
    GError *refusal;
} Upload;

static bool upload(void *context, const void *data, size_t size)
{
    Upload *to = context;
    return (!to->refusal && conversation_write(to->guest, data, size, &to->refusal)) ||
           fail_with(EPIPE);
}

bool files_send(Sandbox *sandbox, MessageType type, FileRequest request, ArchiveWriter *writer,
                const void *source, Wait wait, GError **error)
{
    g_autoptr(Conversation) guest = files_open(sandbox, type, request, wait, error);
    if (!guest)
        return false;
    Upload to = {guest};
    g_autoptr(GError) failure = NULL;
    if (writer(source, (Sink){upload, &to}, &failure))
        return conversation_finish(guest, error);
    g_propagate_error(error, to.refusal ? to.refusal : g_steal_pointer(&failure));
    return false;
}

bool files_unpack(Sandbox *sandbox, FileRequest request, ArchiveWriter *writer, const void *source,
                  Wait wait, GError **error)
{
    return files_send(sandbox, REQUEST_UNPACK, request, writer, source, wait, error);
}
