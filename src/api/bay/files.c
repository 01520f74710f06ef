/* Files. The sandbox's guest resolves every path, so an absolute one is the sandbox's own. */

#include "api/bay/internal.h"
#include "http/form.h"

typedef struct {
    char *path;
} Arguments;

#define FILE_TOOL(tool_name, function)                                                             \
    {                                                                                              \
        .name = (tool_name), .capability = "filesystem", .flags = TOOL_SANDBOX_ONLY,               \
        .parameters = path_fields, .size = sizeof(Arguments), .run = (function)                    \
    }

static const Field path_fields[] = {FIELD(Arguments, path, read_string, .required = true), {0}};

static json_t *read_query(const Request *request, GError **error)
{
    Arguments query = {0};
    bool read = request_read_query(request, path_fields, &query, error);
    g_autofree char *path = query.path;
    return read ? json_pack("{s:o}", "path", json_from_text(path)) : NULL;
}

static bool respond_by_tool(Request *request, const Tool *tool, GError **error)
{
    g_auto(Visit) visit = {0};
    return visit_begin(&visit, request, error) &&
           respond_json(request, STATUS_OK,
                        visit_call(&visit, tool, read_query(request, error), error));
}

static FileRequest request_of(const void *arguments)
{
    return (FileRequest){.path = ((const Arguments *)arguments)->path, .length = UINT64_MAX};
}

/* AstrBot edits a file by writing back what it has read, so no byte may be replaced here. */
static bool run_read(Call *call, const void *arguments, GError **error)
{
    FileRequest file = request_of(arguments);
    g_autoptr(GBytes) bytes = files_read(call->sandbox, file, BAY_TEXT_MAX, call->wait, error);
    if (!bytes)
        return false;
    json_t *text = json_stringn(g_bytes_get_data(bytes, NULL) ?: "", g_bytes_get_size(bytes));
    if (!text)
        return fail(error, ERROR_INVALID,
                    "%s is not UTF-8 text; change it with the shell or Python", file.path);
    call_set(call, "content", text);
    return true;
}

bool bay_get_file(Request *request, GError **error)
{
    static const Tool tool = FILE_TOOL("read_file", run_read);
    return respond_by_tool(request, &tool, error);
}

bool bay_put_file(Request *request, GError **error)
{
    g_auto(Visit) visit = {0};
    json_auto_t *data =
        visit_begin(&visit, request, error)
            ? visit_call(&visit, &write_file_tool, request_body(request, error), error)
            : NULL;
    return data && respond_json(request, STATUS_OK, json_pack("{s:s}", "status", "ok"));
}

static bool run_delete(Call *call, const void *arguments, GError **error)
{
    FileRequest file = request_of(arguments);
    file.flags = FILE_RECURSIVE;
    call_set(call, "status", json_string("ok"));
    return files_change(call->sandbox, REQUEST_REMOVE, file, call->wait, error);
}

bool bay_delete_file(Request *request, GError **error)
{
    static const Tool tool = FILE_TOOL("delete_file", run_delete);
    return respond_by_tool(request, &tool, error);
}

static json_t *describe_entry(const json_t *entry, const char *folder)
{
    const char *name = json_get_string(entry, "name");
    bool is_folder = g_str_equal(json_get_string(entry, "type"), "directory");
    g_autofree char *path = g_build_filename(g_str_equal(folder, ".") ? "" : folder, name, NULL);
    double modified = json_number_value(json_object_get(entry, "modified"));
    return json_pack("{s:s, s:s, s:b, s:O?, s:o}", "name", name, "path", path, "is_dir", is_folder,
                     "size", is_folder ? NULL : json_object_get(entry, "size"), "modified_at",
                     json_from_time((int64_t)(CLAMP(modified, 0, UINT32_MAX) * 1000)));
}

static bool run_list(Call *call, const void *arguments, GError **error)
{
    FileRequest folder = request_of(arguments);
    json_auto_t *found = files_list(call->sandbox, folder, call->wait, error);
    json_t *entries = json_array();
    for (size_t i = 0; i < json_array_size(found); i++)
        json_array_append_new(entries, describe_entry(json_array_get(found, i), folder.path));
    call_set(call, "entries", entries);
    return found != NULL;
}

bool bay_get_directory(Request *request, GError **error)
{
    static const Tool tool = FILE_TOOL("list_folder", run_list);
    return respond_by_tool(request, &tool, error);
}

/* AstrBot takes the slash off an absolute path, so what the workspace lacks is looked for at the
 * root. */
static bool run_download(Call *call, const void *arguments, GError **error)
{
    FileRequest file = request_of(arguments);
    g_autofree char *absolute = g_build_filename("/", file.path, NULL);
    FileRequest other = request_of(&(Arguments){absolute});
    g_autoptr(GError) failure = NULL;
    Conversation *guest = files_open(call->sandbox, REQUEST_READ, file, call->wait, &failure);
    if (!guest && error_kind(failure) == ERROR_NO_SUCH_FILE)
        guest = files_open(call->sandbox, REQUEST_READ, other, call->wait, NULL);
    if (!guest)
        g_propagate_error(error, g_steal_pointer(&failure));
    return (visit_of(call)->transfer = guest) != NULL;
}

bool bay_get_download(Request *request, GError **error)
{
    static const Tool tool = FILE_TOOL("download_file", run_download);
    g_auto(Visit) visit = {0};
    json_auto_t *data = visit_begin(&visit, request, error)
                            ? visit_call(&visit, &tool, read_query(request, error), error)
                            : NULL;
    return data && respond_from_guest(request, "application/octet-stream",
                                      g_steal_pointer(&visit.transfer));
}

typedef struct {
    Visit visit;
    GString *path;
    uint64_t size;
} Upload;

static bool run_upload(Call *call, const void *arguments, GError **error)
{
    Visit *visit = visit_of(call);
    visit->transfer =
        files_open(call->sandbox, REQUEST_WRITE, request_of(arguments), call->wait, error);
    return visit->transfer != NULL;
}

static bool fail_form(GError **error)
{
    return fail(error, ERROR_INVALID, "an upload has one \"path\" in UTF-8, and then one \"file\"");
}

static bool open_upload(Upload *upload, GError **error)
{
    static const Tool tool = FILE_TOOL("upload_file", run_upload);
    json_t *arguments = json_pack("{s:s%}", "path", upload->path->str, upload->path->len);
    if (!arguments)
        return fail_form(error);
    json_auto_t *data = visit_call(&upload->visit, &tool, arguments, error);
    return data != NULL;
}

static bool take_piece(void *pointer, const char *name, uint64_t offset, const void *data,
                       size_t size, GError **error)
{
    Upload *upload = pointer;
    GString *path = upload->path;
    if (g_str_equal(name, "path") && !upload->visit.transfer && offset == path->len)
        return g_string_append_len(path, data, (gssize)size)->len < PATH_MAX ||
               fail(error, ERROR_TOO_LARGE, "a path takes less than %d bytes", PATH_MAX);
    if (!g_str_equal(name, "file") || !path->len || offset != upload->size)
        return fail_form(error);
    upload->size += size;
    return (upload->visit.transfer || open_upload(upload, error)) &&
           (!size || conversation_write(upload->visit.transfer, data, size, error));
}

static bool finish_upload(void *pointer, GError **error)
{
    const Upload *upload = pointer;
    if (!upload->visit.transfer)
        return fail_form(error);
    return conversation_finish(upload->visit.transfer, error) &&
           respond_json(upload->visit.request, STATUS_OK,
                        json_pack("{s:s, s:s, s:I}", "status", "ok", "path", upload->path->str,
                                  "size", (json_int_t)upload->size));
}

static void upload_free(void *pointer)
{
    Upload *upload = pointer;
    visit_clear(&upload->visit);
    g_string_free(upload->path, true);
    g_free(upload);
}

bool bay_post_upload(Request *request, GError **error)
{
    Upload *upload = g_new0(Upload, 1);
    upload->path = g_string_new(NULL);
    return request_receive_form(request, (FormSink){take_piece, finish_upload, upload_free, upload},
                                error) &&
           visit_begin(&upload->visit, request, error);
}
