#include "template/file.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/encoding.h"
#include "base/paths.h"
#include "base/text.h"
#include "base/units.h"
#include "wire/fd.h"

enum {
    NEIGHBOURS_MAX = 4096 /* names that are weighed for a suggestion */
};

void file_free(File *file)
{
    if (!file)
        return;
    fd_close(&file->handle);
    g_free(file->path);
    g_free(file);
}

char *suggest_neighbour(const char *path)
{
    g_autofree char *folder = g_path_get_dirname(path);
    g_autofree char *name = g_path_get_basename(path);
    g_autoptr(GDir) dir = g_dir_open(folder, 0, NULL);
    if (!dir)
        return errno == ENOENT ? suggest_neighbour(folder) : g_strdup("");
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    for (const char *next; names->len < NEIGHBOURS_MAX && (next = g_dir_read_name(dir));) {
        if (g_str_equal(next, name))
            return g_strdup_printf("; \"%s\" is a link to something that is missing", name);
        g_ptr_array_add(names, g_strdup(next));
    }
    g_ptr_array_add(names, NULL);
    return text_suggestion(name, (const char *const *)names->pdata);
}

static void explain_missing(const char *path, GError **error)
{
    g_autofree char *hint = NULL;
    if (strpbrk(path, "\b\f\n\r\t"))
        hint = g_strdup("; a backslash in double quotes starts an escape, so write / in paths");
    else if (strpbrk(path, "*?"))
        hint = g_strdup("; patterns are not expanded, so name each file, or their folder");
    else
        hint = suggest_neighbour(path);
    g_autofree char *shown = text_escape(path, "");
    error_set(error, ERROR_NO_SUCH_FILE, "%s does not exist%s", shown,
              *hint ? hint : "; create it, or correct the path");
}

static void explain_errno(const char *path, GError **error)
{
    error_set(error, error_kind_for_file(errno), "cannot read %s: %s", path, strerror(errno));
}

File *file_find(const char *path, GError **error)
{
    g_autoptr(File) file = g_new0(File, 1);
    file->handle = open(path, O_PATH | O_CLOEXEC);
    if (file->handle >= 0 && fstat(file->handle, &file->status) == 0)
        file->path = g_file_read_link(fd_path(file->handle).text, NULL);
    if (file->path)
        return g_steal_pointer(&file);
    if (errno == ENOENT)
        explain_missing(path, error);
    else
        explain_errno(path, error);
    return NULL;
}

const char *path_inside(const char *folder, const char *path)
{
    if (!path_is_within(path, folder))
        return NULL;
    const char *rest = path + strlen(folder);
    return *rest ? rest + (*rest == '/') : ".";
}

File *file_find_inside(const char *folder, const char *name, GError **error)
{
    g_autofree char *path = g_canonicalize_filename(name, folder);
    g_autoptr(File) file = file_find(path, error);
    if (file && !path_inside(folder, file->path))
        return fail_null(error, ERROR_INVALID,
                         "\"%s\" leads to %s, outside the folder %s; copy it into that folder",
                         name, file->path, folder);
    return g_steal_pointer(&file);
}

const char *file_type_name(mode_t mode)
{
    return S_ISREG(mode)    ? "a file"
           : S_ISDIR(mode)  ? "a folder"
           : S_ISFIFO(mode) ? "a FIFO"
           : S_ISSOCK(mode) ? "a socket"
                            : "a device";
}

int file_open(const File *file, GError **error)
{
    if (!S_ISREG(file->status.st_mode)) {
        error_set(error, ERROR_INVALID, "%s is %s; name a file", file->path,
                  file_type_name(file->status.st_mode));
        return -1;
    }
    int fd = open(fd_path(file->handle).text, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        explain_errno(file->path, error);
    return fd;
}

static GString *read_whole(const File *file, size_t limit, GError **error)
{
    auto_fd fd = file_open(file, error);
    if (fd < 0)
        return NULL;
    g_autoptr(GString) text = g_string_new(NULL);
    char chunk[16 << 10];
    while (MAX((size_t)file->status.st_size, text->len) <= limit) {
        ssize_t count = TEMP_FAILURE_RETRY(read(fd, chunk, sizeof chunk));
        if (count == 0)
            return g_steal_pointer(&text);
        if (count < 0) {
            explain_errno(file->path, error);
            return NULL;
        }
        g_string_append_len(text, chunk, count);
    }
    g_autofree char *most = format_size(limit);
    return fail_null(error, ERROR_TOO_LARGE,
                     "%s is larger than the limit of %s; keep bulk data in setup inputs",
                     file->path, most);
}

/* What does not decode is left as it is, for its reader to say what is wrong with it. */
static void decode_marked(GString *text)
{
    if (!encoding_of(text->str, text->len)->mark_size)
        return;
    g_autoptr(GString) decoded = text_decode(text->str, text->len, NULL, NULL);
    if (decoded)
        g_string_assign(text, decoded->str);
}

GString *file_read_portable(const File *file, size_t limit, GError **error)
{
    GString *text = read_whole(file, limit, error);
    if (!text)
        return NULL;
    decode_marked(text);
    if (strlen(text->str) < text->len)
        return text;
    if (!strchr(text->str, '\n'))
        g_strdelimit(text->str, "\r", '\n');
    char *to = text->str;
    for (char *from = to + (g_str_has_prefix(to, "\xef\xbb\xbf") ? 3 : 0); *from; from++)
        if (from[0] != '\r' || from[1] != '\n')
            *to++ = *from;
    return g_string_truncate(text, (size_t)(to - text->str));
}
