/* Folders as tar streams, one file at a time. The operations know no links: one is packed as what
 * it leads to, and refused in an archive. */

#include <sys/mman.h>
#include <sys/stat.h>

#include "base/text.h"
#include "provider/proxy/internal.h"
#include "tar/read.h"
#include "tar/write.h"
#include "wire/fd.h"

enum {
    DEPTH_MAX = 64, /* ends a loop of links */
    ENTRIES_MAX = 200000,
};

typedef struct {
    Errand *errand;
    TarWriter writer;
    TarEntry entry;
    unsigned count;
} Packer;

static void add_name(void *names, const FileEntry *entry)
{
    if (*entry->name && !strchr(entry->name, '/') && !g_str_equal(entry->name, ".") &&
        !g_str_equal(entry->name, ".."))
        g_ptr_array_add(names, g_strdup(entry->name));
}

static bool put(Packer *packer, const char *as, const FileEntry *found, GBytes *data,
                GError **error)
{
    TarEntry *entry = &packer->entry;
    size_t size = data ? g_bytes_get_size(data) : 0;
    entry->type = data ? TYPE_FILE : TYPE_FOLDER;
    entry->mode = found->mode & 0777;
    entry->size = (int64_t)size;
    entry->mtime.tv_sec = (int64_t)found->modified / G_USEC_PER_SEC;
    if (g_snprintf(entry->name, sizeof entry->name, "%s%s", as, data ? "" : "/") >= PATH_MAX)
        return fail(error, ERROR_INVALID, "a name in it is too long");
    return (tar_write_header(&packer->writer, entry) &&
            (!size || tar_write_bytes(&packer->writer, g_bytes_get_data(data, NULL), size))) ||
           fail_errno(error, "cannot answer");
}

static bool pack(Packer *packer, const char *path, const char *as, unsigned depth, GError **error)
{
    const Errand *errand = packer->errand;
    FileEntry found;
    if (depth > DEPTH_MAX || ++packer->count > ENTRIES_MAX)
        return fail(error, ERROR_TOO_LARGE, "it has more than %d levels or %d entries", DEPTH_MAX,
                    ENTRIES_MAX);
    if (!errand_stat(errand, path, &found, error))
        return false;
    if (!S_ISDIR(found.mode)) {
        g_autoptr(GBytes) data = errand_read(errand, path, error);
        return data && put(packer, as, &found, data, error);
    }
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    bool going = errand->operations->list(errand->backend, path, add_name, names,
                                          errand_wait(errand), error) &&
                 put(packer, as, &found, NULL, error);
    g_ptr_array_sort(names, text_compare);
    for (unsigned i = 0; going && i < names->len; i++) {
        g_autofree char *inner_path = g_build_filename(path, names->pdata[i], NULL);
        g_autofree char *inner_name = g_build_filename(as, names->pdata[i], NULL);
        going = pack(packer, inner_path, inner_name, depth + 1, error);
    }
    return going;
}

bool errand_pack(Errand *errand, GError **error)
{
    Packer packer = {errand, {{errand_send, errand}}};
    frame_put(&errand->visit->reply, MESSAGE_OK, NULL, 0);
    bool packed = pack(&packer, errand->path, errand->request.as, 0, error) &&
                  ((tar_write_bytes(&packer.writer, NULL, 2 * TAR_BLOCK) &&
                    tar_write_flush(&packer.writer)) ||
                   fail_errno(error, "cannot answer"));
    buffer_clear(&packer.writer.pending);
    return packed;
}

static bool unpack_file(const Errand *errand, TarReader *reader, const char *path, GError **error)
{
    const TarEntry *entry = &reader->entry;
    if (MAX(entry->size, entry->full_size) > PROXY_FILE_MAX)
        return proxy_fail_file_too_large(errand->visit->proxy, error);
    auto_fd fd = memfd_create("hutch-file", MFD_CLOEXEC);
    if (fd < 0 || !tar_read_data(reader, fd))
        return fail_errno(error, "cannot read the archive");
    g_autoptr(GMappedFile) file = g_mapped_file_new_from_fd(fd, false, error);
    return file && errand_write(errand, path,
                                (Reader){(const uint8_t *)g_mapped_file_get_contents(file),
                                         g_mapped_file_get_length(file)},
                                (int)(entry->mode & 0777), error);
}

static bool unpack_entry(const Errand *errand, TarReader *reader, GError **error)
{
    const TarEntry *entry = &reader->entry;
    g_auto(GStrv) parts = g_strsplit_set(entry->name, "/\\", -1);
    g_autofree char *path = g_build_filename(errand->path, entry->name, NULL);
    if (g_strv_contains((const char *const *)parts, ".."))
        return fail(error, ERROR_INVALID, "it leads out of the folder");
    if (entry->type == TYPE_FOLDER)
        return errand->operations->mkdir(errand->backend, path, (int)(entry->mode & 0777) | S_IRWXU,
                                         errand_wait(errand), error);
    if (entry->type == TYPE_SYMLINK || entry->type == TYPE_HARD_LINK)
        return proxy_fail_unsupported(errand->visit->proxy, "make links", error);
    return entry->type != TYPE_FILE || unpack_file(errand, reader, path, error);
}

bool errand_unpack(Errand *errand, GError **error)
{
    TarFailure failure = {""};
    __attribute__((cleanup(tar_reader_clear)))
    TarReader reader = {{errand_receive, errand}, .failure = &failure};
    if (!errand->operations->mkdir(errand->backend, errand->path, -1, errand_wait(errand), error))
        return false;
    int found;
    while ((found = tar_read_entry(&reader)) > 0)
        if (!unpack_entry(errand, &reader, error))
            return fail_prefix(error, "%s: ", reader.entry.name);
    return found == 0 || fail(error, ERROR_INVALID, "%s",
                              *failure.message ? failure.message : "the archive did not arrive");
}
