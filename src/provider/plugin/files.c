/* Files in a plugin's sandbox: by its "file." methods where it has them, and else by running
 * files.sh there. */

#include <errno.h>
#include <sys/stat.h>

#include "base/paths.h"
#include "provider/plugin/internal.h"

static bool fail_as_script_did(const Buffer *errors, GError **error)
{
    static const int numbers[] = {ENOENT,    EEXIST, EISDIR, ENOTDIR,
                                  ENOTEMPTY, EACCES, EROFS,  ENOSPC};
    g_autofree char *text = g_strndup((const char *)errors->data ?: "", MIN(errors->length, 8192));
    g_strstrip(text);
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
        if (g_str_has_suffix(text, g_strerror(numbers[i])))
            return fail(error, error_kind_for_file(numbers[i]), "%s", g_strerror(numbers[i]));
    return fail(error, ERROR_GUEST, "the sandbox's shell failed: %.500s", text);
}

/* Returns what the script has printed in base64, followed by a NUL. */
static GBytes *run_script(const Tether *tether, char *const *words, Reader input, Wait wait,
                          GError **error)
{
    g_autofree char *path = path_of_data("plugin/files.sh");
    g_autofree char *script = NULL;
    if (!g_file_get_contents(path, &script, NULL, error))
        return NULL;
    wait = plugin_wait(tether->offer->plugin, wait);
    ProxyCommand command = {
        .argv = (char *[]){"/bin/sh", "-c", script, "sh", words[0], words[1], words[2], NULL},
        .cwd = "",
        .input = input,
        .timeout = MAX(wait.deadline - now_ms(), 1),
    };
    ProxyNews news = {0};
    bool ran = command_run((Tether *)tether, &command, &news, wait, error);
    auto_buffer output = news.output[0];
    auto_buffer errors = news.output[1];
    if (!ran || (news.returncode && !fail_as_script_did(&errors, error)))
        return NULL;
    char *bytes = g_malloc0(output.length + 4);
    return g_bytes_new_take(bytes,
                            g_base64_decode_step((const char *)output.data ?: "", output.length,
                                                 (uint8_t *)bytes, &(int){0}, &(unsigned){0}));
}

/* Does what gives no result. `params` is for the method, and `word` for the script. */
static bool change(const Tether *tether, const char *verb, const char *path, json_t *params,
                   const char *word, Reader data, Wait wait, GError **error)
{
    json_auto_t *given = params;
    g_autofree char *method = g_strconcat("file.", verb, NULL);
    if (tether_serves(tether, method)) {
        json_object_set_new(given, "path", json_from_text(path));
        if (g_str_equal(verb, "write"))
            json_object_set_new(given, "data", base64_from(data));
        return tether_do(tether, method, json_incref(given), wait, error);
    }
    g_autoptr(GBytes) output =
        run_script(tether, (char *[]){(char *)verb, (char *)path, (char *)word}, data, wait, error);
    return output != NULL;
}

static bool make(const Tether *tether, const char *verb, const char *path, Reader data, int mode,
                 Wait wait, GError **error)
{
    g_autofree char *octal = mode < 0 ? NULL : g_strdup_printf("%o", mode);
    return change(tether, verb, path,
                  json_pack("{s:o?}", "mode", octal ? json_integer(mode) : NULL), octal, data, wait,
                  error);
}

static bool write_file(void *tether, const char *path, Reader data, int mode, Wait wait,
                       GError **error)
{
    return make(tether, "write", path, data, mode, wait, error);
}

static bool make_folder(void *tether, const char *path, int mode, Wait wait, GError **error)
{
    return make(tether, "mkdir", path, (Reader){0}, mode, wait, error);
}

static bool remove_path(void *tether, const char *path, bool recursive, Wait wait, GError **error)
{
    return change(tether, "remove", path, json_pack("{s:b}", "recursive", recursive),
                  recursive ? "recursive" : NULL, (Reader){0}, wait, error);
}

static GBytes *read_file(void *tether, const char *path, Wait wait, GError **error)
{
    if (!tether_serves(tether, "file.read"))
        return run_script(tether, (char *[]){"read", (char *)path, NULL}, (Reader){0}, wait, error);
    json_auto_t *answer =
        tether_ask(tether, "file.read", json_pack("{s:s}", "path", path), wait, error);
    if (!answer ||
        (!json_get_string(answer, "data") && !tether_fail_answer(tether, "file.read", error)))
        return NULL;
    auto_buffer content = {0};
    base64_take(json_object_get(answer, "data"), &content);
    return g_bytes_new(content.data, content.length);
}

/* Takes one of the script's entries. Returns where the next one starts, or NULL. */
static char *take_entry(char *at, const char *end, ProxyEntrySink *sink, void *context)
{
    FileEntry entry = {.target = ""};
    entry.mode = (uint32_t)g_ascii_strtoull(at, &at, 16);
    entry.uid = (uint32_t)g_ascii_strtoull(at, &at, 10);
    entry.gid = (uint32_t)g_ascii_strtoull(at, &at, 10);
    entry.size = g_ascii_strtoull(at, &at, 10);
    entry.modified = (uint64_t)g_ascii_strtoll(at, &at, 10) * G_USEC_PER_SEC;
    char *name_end = g_str_has_prefix(at, " ./") ? strchr(at + 3, '/') : NULL;
    if (!name_end || name_end[1] != '\n')
        return NULL;
    *name_end = '\0';
    entry.name = at + 3;
    at = name_end + 2;
    if (S_ISLNK(entry.mode)) {
        entry.target = at;
        at += strlen(at) + 1;
        if (at > end || !*entry.target)
            return NULL;
        at[-2] = '\0'; /* the line break of readlink */
    }
    sink(context, &entry);
    return at;
}

static bool describe_by_script(const Tether *tether, const char *verb, const char *path,
                               ProxyEntrySink *sink, void *context, Wait wait, GError **error)
{
    g_autoptr(GBytes) output =
        run_script(tether, (char *[]){(char *)verb, (char *)path, NULL}, (Reader){0}, wait, error);
    if (!output)
        return false;
    size_t size = 0;
    char *at = (char *)g_bytes_get_data(output, &size);
    if (!size)
        return g_str_equal(verb, "list") || tether_fail_answer(tether, "exec", error);
    for (const char *end = at + size; at && at < end;)
        at = take_entry(at, end, sink, context);
    return at || tether_fail_answer(tether, "exec", error);
}

static void pass_entry(const json_t *object, ProxyEntrySink *sink, void *context)
{
    FileEntry entry = {
        .name = json_get_string(object, "name") ?: "",
        .target = json_get_string(object, "target") ?: "",
        .mode = (uint32_t)json_integer_value(json_object_get(object, "mode")),
        .size = (uint64_t)json_integer_value(json_object_get(object, "size")),
        .modified =
            (uint64_t)json_integer_value(json_object_get(object, "modified")) * G_USEC_PER_SEC,
    };
    sink(context, &entry);
}

static bool stat_path(void *tether, const char *path, ProxyEntrySink *sink, void *context,
                      Wait wait, GError **error)
{
    if (!tether_serves(tether, "file.stat"))
        return describe_by_script(tether, "stat", path, sink, context, wait, error);
    json_auto_t *answer =
        tether_ask(tether, "file.stat", json_pack("{s:s}", "path", path), wait, error);
    if (answer)
        pass_entry(answer, sink, context);
    return answer != NULL;
}

static bool list_path(void *tether, const char *path, ProxyEntrySink *sink, void *context,
                      Wait wait, GError **error)
{
    if (!tether_serves(tether, "file.list"))
        return describe_by_script(tether, "list", path, sink, context, wait, error);
    json_auto_t *answer =
        tether_ask(tether, "file.list", json_pack("{s:s}", "path", path), wait, error);
    size_t index;
    json_t *entry;
    json_array_foreach (json_object_get(answer, "entries"), index, entry)
        pass_entry(entry, sink, context);
    return answer != NULL;
}

void files_offer(Tether *tether)
{
    tether->operations.read = read_file;
    tether->operations.write = write_file;
    tether->operations.stat = stat_path;
    tether->operations.list = list_path;
    tether->operations.mkdir = make_folder;
    tether->operations.remove = remove_path;
}
