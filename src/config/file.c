#include "config/file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "config/document.h"
#include "wire/fd.h"

#define SPACE " \t\r\n"

enum {
    FILE_SIZE_MAX = 4 << 20
};

char *config_file_path(const char *home)
{
    return g_build_filename(home, "config.json", NULL);
}

GString *config_file_read(const char *path, GError **error)
{
    struct stat status;
    if (stat(path, &status) == 0 && (!S_ISREG(status.st_mode) || status.st_size > FILE_SIZE_MAX))
        return fail_null(error, ERROR_INVALID, "%s: it must be a file of at most 4 MiB", path);
    g_autofree char *text = NULL;
    size_t size = 0;
    g_autoptr(GError) failure = NULL;
    if (!g_file_get_contents(path, &text, &size, &failure) &&
        !g_error_matches(failure, G_FILE_ERROR, G_FILE_ERROR_NOENT))
        return fail_null(error, ERROR_INVALID, "%s", failure->message);
    size_t bom = text && g_str_has_prefix(text, "\xef\xbb\xbf") ? 3 : 0;
    bool blank = !text || bom + strspn(text + bom, SPACE) == size;
    return blank ? g_string_new("") : g_string_new_len(text, (gssize)size);
}

json_t *config_file_parse(const char *path, const GString *text, GError **error)
{
    if (memchr(text->str, '\0', text->len))
        return fail_null(error, ERROR_INVALID,
                         "%s: it has NUL bytes, as UTF-16 does; save it as UTF-8", path);
    json_t *document = text->len ? json_parse_object(text->str, text->len, error) : json_object();
    if (!document)
        g_prefix_error(error, "%s: ", path);
    return document;
}

json_t *config_file_load(const char *path, GError **error)
{
    g_autoptr(GString) text = config_file_read(path, error);
    return text ? config_file_parse(path, text, error) : NULL;
}

/* Parses the value at `*at`, and moves on to what follows the next colon or comma. */
static json_t *take_value(const char **at, const char *end)
{
    json_error_t progress;
    json_t *value =
        json_loadb(*at, (size_t)(end - *at),
                   JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK | JSON_ALLOW_NUL, &progress);
    *at += value ? progress.position : 0;
    *at += strspn(*at, SPACE ":,");
    return value;
}

/* Where `key` stands in the first object from `at`. jansson keeps no positions. */
static const char *find_key(const char *at, const char *end, const char *key, const char **value)
{
    at = strchr(at, '{') + 1;
    for (at += strspn(at, SPACE); *at == '"'; json_decref(take_value(&at, end))) {
        const char *start = at;
        json_auto_t *name = take_value(&at, end);
        *value = at;
        if (!name || g_str_equal(json_string_value(name), key))
            return start;
    }
    return NULL;
}

static unsigned line_of(const GString *text, char *const *keys)
{
    const char *value = text->str;
    const char *place = text->str;
    for (; *keys && place; keys++)
        place = find_key(value, text->str + text->len, *keys, &value);
    unsigned line = 1;
    for (const char *at = text->str; place && at < place; at++)
        line += *at == '\n' || (*at == '\r' && at[1] != '\n');
    return line;
}

Config *config_file_interpret(const char *path, const GString *text, GError **error)
{
    g_autoptr(GError) mistake = NULL;
    json_auto_t *document = config_file_parse(path, text, error);
    Config *config = document ? config_from_json(document, &mistake) : NULL;
    if (!mistake)
        return config;
    g_auto(GStrv) keys = config_blame(document, mistake);
    return fail_null(error, ERROR_INVALID, "%s: %s (line %u)", path, mistake->message,
                     line_of(text, keys));
}

bool config_file_save(const char *path, const json_t *document, GError **error)
{
    auto_free char *real = realpath(path, NULL);
    struct stat old = {.st_mode = 0600, .st_uid = (uid_t)-1, .st_gid = (gid_t)-1};
    if (real && stat(real, &old) < 0)
        return fail_errno(error, "cannot read %s", path);
    auto_free char *json = json_dumps(document, JSON_INDENT(2) | JSON_REAL_PRECISION(15));
    g_autofree char *text = g_strconcat(json, "\n", NULL);
    g_autofree char *draft = g_strconcat(real ?: path, ".XXXXXX", NULL);
    auto_fd fd = mkostemp(draft, O_CLOEXEC);
    if (fd >= 0 && fd_write(fd, text, strlen(text), WAIT_FOREVER) &&
        (fchown(fd, old.st_uid, old.st_gid) == 0 || errno == EPERM) &&
        fchmod(fd, old.st_mode & ALLPERMS) == 0 && fsync(fd) == 0 &&
        rename(draft, real ?: path) == 0)
        return true;
    error_set_errno(error, "cannot write %s", path);
    if (fd >= 0)
        unlink(draft);
    return false;
}

int config_file_lock(const char *path, GError **error)
{
    g_autofree char *home = g_path_get_dirname(path);
    g_mkdir_with_parents(home, 0700);
    auto_fd lock = open(home, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (lock >= 0 && TEMP_FAILURE_RETRY(flock(lock, LOCK_EX)) == 0)
        return fd_steal(&lock);
    error_set_errno(error, "cannot lock %s", home);
    return -1;
}

void config_file_unlock(int lock)
{
    flock(lock, LOCK_UN); /* a child that another thread has just forked shares it */
    fd_close(&lock);
}

bool config_file_change(const char *path, json_t *patch, GError **error)
{
    json_auto_t *document = config_file_load(path, error);
    return document && config_patch(document, patch, error) &&
           config_file_save(path, document, error);
}
