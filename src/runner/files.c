/* xbot's requests about files. */

#include "sandbox/files.h"

#include "runner/duty.h"

#define GO_MODE_FOLDER (1LL << 31)

enum {
    PATIENCE_MS = 60000
};

typedef struct {
    Sandbox *sandbox;
    char *path;
    int64_t mode;
    GBytes *data;
    Wait wait;
} Errand;

static void errand_clear(Errand *errand)
{
    sandbox_unref(errand->sandbox);
    g_free(errand->path);
    g_bytes_unref(errand->data);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Errand, errand_clear)

static bool errand_read(Errand *errand, const Duty *duty, json_t *body, GError **error)
{
    static const Field fields[] = {
        FIELD(Errand, path, read_string, .required = true),
        FIELD_AS("perm", Errand, mode, read_integer),
        FIELD(Errand, data, read_data),
        {0},
    };
    errand->wait = wait_at_most(link_wait(duty->link), PATIENCE_MS);
    return fields_read_known(fields, body, errand, error) &&
           (errand->sandbox = duty_sandbox(duty, error));
}

static FileRequest request_of(const Errand *errand, uint32_t flags)
{
    return (FileRequest){.path = *errand->path ? errand->path : ".",
                         .flags = flags,
                         .mode = (uint32_t)errand->mode & 0777};
}

json_t *respond_read(Duty *duty, json_t *body, GError **error)
{
    g_auto(Errand) errand = {0};
    g_autoptr(GBytes) data = errand_read(&errand, duty, body, error)
                                 ? files_read(errand.sandbox, request_of(&errand, 0),
                                              REMOTE_FILE_MAX, errand.wait, error)
                                 : NULL;
    return data ? json_pack("{s:o}", "data",
                            json_from_data(g_bytes_get_data(data, NULL), g_bytes_get_size(data)))
                : NULL;
}

/* As in Go, the mode is only for a new file. */
json_t *respond_write(Duty *duty, json_t *body, GError **error)
{
    g_auto(Errand) errand = {0};
    if (!errand_read(&errand, duty, body, error))
        return NULL;
    json_auto_t *old =
        files_stat(errand.sandbox, request_of(&errand, FILE_FOLLOW), errand.wait, NULL);
    size_t size = 0;
    const void *data = errand.data ? g_bytes_get_data(errand.data, &size) : NULL;
    return files_write(errand.sandbox, request_of(&errand, errand.mode && !old ? FILE_SET_MODE : 0),
                       data, size, errand.wait, error)
               ? json_object()
               : NULL;
}

static json_t *translate_entry(const json_t *entry)
{
    bool is_folder = g_str_equal(json_get_string(entry, "type"), "directory");
    json_int_t mode = (json_integer_value(json_object_get(entry, "mode")) & 0777) |
                      (is_folder ? GO_MODE_FOLDER : 0);
    int64_t modified = (int64_t)(1000 * json_number_value(json_object_get(entry, "modified")));
    return json_pack("{s:O, s:O, s:I, s:o, s:b}", "name", json_object_get(entry, "name"), "size",
                     json_object_get(entry, "size"), "mode", mode, "mod_time",
                     json_from_time(MAX(modified, 1)), "is_dir", is_folder);
}

json_t *respond_stat(Duty *duty, json_t *body, GError **error)
{
    g_auto(Errand) errand = {0};
    json_auto_t *entry =
        errand_read(&errand, duty, body, error)
            ? files_stat(errand.sandbox, request_of(&errand, FILE_FOLLOW), errand.wait, error)
            : NULL;
    return entry ? translate_entry(entry) : NULL;
}

json_t *respond_listing(Duty *duty, json_t *body, GError **error)
{
    g_auto(Errand) errand = {0};
    json_auto_t *entries =
        errand_read(&errand, duty, body, error)
            ? files_list(errand.sandbox, request_of(&errand, 0), errand.wait, error)
            : NULL;
    for (size_t i = 0; i < json_array_size(entries); i++)
        json_array_set_new(entries, i, translate_entry(json_array_get(entries, i)));
    return entries ? json_pack("{s:O}", "entries", entries) : NULL;
}

static json_t *change(Duty *duty, json_t *body, MessageType type, uint32_t flags, GError **error)
{
    g_auto(Errand) errand = {0};
    if (!errand_read(&errand, duty, body, error))
        return NULL;
    if (!*errand.path)
        return fail_null(error, ERROR_INVALID, "the path is empty");
    FileRequest request = request_of(&errand, flags | (errand.mode ? FILE_SET_MODE : 0));
    return files_change(errand.sandbox, type, request, errand.wait, error) ? json_object() : NULL;
}

json_t *respond_mkdir(Duty *duty, json_t *body, GError **error)
{
    return change(duty, body, REQUEST_MKDIR, 0, error);
}

json_t *respond_remove(Duty *duty, json_t *body, GError **error)
{
    return change(duty, body, REQUEST_REMOVE, 0, error);
}

json_t *respond_remove_all(Duty *duty, json_t *body, GError **error)
{
    json_t *done = change(duty, body, REQUEST_REMOVE, FILE_RECURSIVE, error);
    if (done || error_kind(*error) != ERROR_NO_SUCH_FILE)
        return done;
    g_clear_error(error);
    return json_object();
}
