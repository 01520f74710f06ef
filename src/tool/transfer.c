#include <unistd.h>

#include "tool/exchange.h"
#include "tool/format.h"
#include "tool/table.h"
#include "wire/fd.h"

#define BASE64_DIGITS G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "+/"

enum {
    BLOB_SIZE_MAX = 32 << 20,
    SAVED_GIB_MAX = 4, /* a guest can send a file that never ends */
    TRANSFER_MS = 10 * 60000,
};

typedef struct {
    char *path, *host_path;
    char *base64;
} Arguments;

/* Models that must fill in every parameter give an empty one for none. */
static bool is_given(const char *argument)
{
    return argument && *argument;
}

static void report(Call *call, const char *verb, const char *path, uint64_t size)
{
    call_say(call, "%s %" G_GUINT64_FORMAT " bytes: %s", verb, size, path);
    call_set(call, "size", json_integer((json_int_t)size));
}

/* GLib's decoder skips what it does not know, and would make a wrong file of it. */
static guchar *decode(const char *base64, size_t *size, GError **error)
{
    g_autoptr(GString) digits = g_string_sized_new(strlen(base64));
    for (const char *at = base64; *at; at++)
        if (!g_ascii_isspace(*at))
            g_string_append_c(digits, *at == '-' ? '+' : *at == '_' ? '/' : *at);
    size_t count = strspn(digits->str, BASE64_DIGITS);
    if (count % 4 == 1 || digits->str[count + strspn(digits->str + count, "=")])
        return fail_null(error, ERROR_INVALID,
                         "base64: it is not valid base64 after %zu digits; write_file takes text",
                         count);
    g_string_append_len(g_string_truncate(digits, count), "==", (gssize)(-count % 4));
    return g_base64_decode(digits->str, size);
}

static bool upload_bytes(Call *call, const char *path, const char *base64, GError **error)
{
    size_t size = 0;
    g_autofree guchar *bytes = decode(base64, &size, error);
    if (!bytes ||
        !files_write(call->sandbox, (FileRequest){.path = path}, bytes, size, call->wait, error))
        return false;
    report(call, "Uploaded", path, size);
    return true;
}

static bool upload_from_host(Call *call, const char *path, const char *host_path, GError **error)
{
    auto_fd fd = exchange_file_open(call->session, host_path, error);
    if (fd < 0 ||
        !files_write_from(call->sandbox, (FileRequest){.path = path}, fd, call->wait, error))
        return false;
    report(call, "Uploaded", path, (uint64_t)lseek(fd, 0, SEEK_CUR));
    return true;
}

static bool upload(Call *call, const void *pointer, GError **error)
{
    const Arguments *arguments = pointer;
    bool from_host = is_given(arguments->host_path);
    if (from_host ? is_given(arguments->base64) : !arguments->base64)
        return fail(error, ERROR_INVALID, "give either base64 or host_path");
    if (!from_host && !is_given(arguments->path))
        return fail(error, ERROR_INVALID, "\"path\" is missing");
    g_autofree char *name =
        is_given(arguments->path) ? NULL : g_path_get_basename(arguments->host_path);
    g_autofree char *path = call_path(call, name ?: arguments->path, error);
    if (!path)
        return false;
    call->wait = wait_at_most(call->wait, TRANSFER_MS);
    call_set(call, "path", json_from_text(path));
    return from_host ? upload_from_host(call, path, arguments->host_path, error)
                     : upload_bytes(call, path, arguments->base64, error);
}

static const char *media_type_of(const char *path, const char *bytes, size_t size)
{
    const FileFormat *format = file_format_of(path, bytes, size);
    if (format)
        return format->media_type;
    return g_utf8_validate_len(bytes, size, NULL) ? "text/plain" : "application/octet-stream";
}

/* Not a file: URI, which a client might take for a path of its own. */
static char *uri_of(const Sandbox *sandbox, const char *path)
{
    g_autofree char *absolute = g_canonicalize_filename(path, sandbox_blueprint(sandbox)->workdir);
    g_autofree char *escaped = g_uri_escape_string(absolute, "/", false);
    return g_strconcat("hutch://", sandbox_id(sandbox), escaped, NULL);
}

static bool download_bytes(Call *call, const char *path, GError **error)
{
    g_autoptr(GBytes) file =
        files_read(call->sandbox, (FileRequest){.path = path}, BLOB_SIZE_MAX, call->wait, error);
    if (!file && error_kind(*error) == ERROR_TOO_LARGE)
        g_prefix_error(error, "use host_path, or compress or split the file: ");
    if (!file)
        return false;
    size_t size = 0;
    const char *bytes = g_bytes_get_data(file, &size) ?: "";
    g_autofree char *uri = uri_of(call->sandbox, path);
    g_autofree char *blob = g_base64_encode((const guchar *)bytes, size);
    report(call, "Downloaded", path, size);
    json_array_append_new(call->content,
                          json_pack("{s:s, s:{s:s, s:s, s:o}}", "type", "resource", "resource",
                                    "uri", uri, "mimeType", media_type_of(path, bytes, size),
                                    "blob", json_string_nocheck(blob)));
    return true;
}

typedef struct {
    Conversation *guest;
    Wait wait;
    uint64_t size;
} Download;

static bool receive(void *context, int fd, GError **error)
{
    Download *download = context;
    char chunk[CHUNK_SIZE];
    ssize_t got;
    while ((got = conversation_read(download->guest, chunk, sizeof chunk, error)) > 0) {
        download->size += (size_t)got;
        if (download->size > (uint64_t)SAVED_GIB_MAX << 30)
            return fail(error, ERROR_TOO_LARGE, "the file is larger than %d GiB", SAVED_GIB_MAX);
        if (!fd_write(fd, chunk, (size_t)got, download->wait))
            return fail_errno(error, "cannot write the file on the host");
    }
    return got == 0;
}

static bool download_to_host(Call *call, const char *path, const char *host_path, GError **error)
{
    FileRequest request = {.path = path, .length = UINT64_MAX};
    g_autoptr(Conversation) guest =
        files_open(call->sandbox, REQUEST_READ, request, call->wait, error);
    Download download = {guest, call->wait};
    g_autofree char *saved =
        guest ? exchange_file_write(call->session, host_path, receive, &download, error) : NULL;
    if (!saved)
        return false;
    report(call, "Saved on the host", saved, download.size);
    call_set(call, "host_path", json_from_text(saved));
    return true;
}

static bool download(Call *call, const void *pointer, GError **error)
{
    const Arguments *arguments = pointer;
    g_autofree char *path = call_path(call, arguments->path, error);
    if (!path)
        return false;
    call->wait = wait_at_most(call->wait, TRANSFER_MS);
    call_set(call, "path", json_from_text(path));
    return is_given(arguments->host_path)
               ? download_to_host(call, path, arguments->host_path, error)
               : download_bytes(call, path, error);
}

const Tool upload_file_tool = {
    .name = "upload_file",
    .description = "Put a file into the sandbox, from base64 or from an exchange folder on the "
                   "host. A file of that name is replaced, and missing folders are made.",
    .capability = "filesystem",
    .flags = TOOL_EXECUTES | TOOL_SANDBOX_ONLY,
    .parameters =
        (const Field[]){
            FIELD(Arguments, path, read_string,
                  .help = "The file in the sandbox. A relative path starts at the working "
                          "directory. With host_path, that file's name by default."),
            FIELD(Arguments, base64, read_string, .help = "The file's bytes, in base64."),
            FIELD(Arguments, host_path, read_string,
                  .help = "In place of base64: a file in an exchange folder on the host. A "
                          "relative path starts at the first such folder."),
            {0},
        },
    .size = sizeof(Arguments),
    .run = upload,
};

const Tool download_file_tool = {
    .name = "download_file",
    .description = "Hand a file from the sandbox to the user. It is attached to the result or, "
                   "with host_path, saved on the host. To look at a file yourself, use read_file.",
    .capability = "filesystem",
    .flags = TOOL_EXECUTES | TOOL_SANDBOX_ONLY,
    .parameters =
        (const Field[]){
            FIELD(Arguments, path, read_string, .required = true,
                  .help = "The file in the sandbox. A relative path starts at the working "
                          "directory."),
            FIELD(Arguments, host_path, read_string,
                  .help = "Saves it as this file in an exchange folder on the host, rather than "
                          "attaching it. A relative path starts at the first such folder."),
            {0},
        },
    .size = sizeof(Arguments),
    .run = download,
};
