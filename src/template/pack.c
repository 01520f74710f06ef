/* A step as an archive. It holds nothing that the digest leaves out, such as owners and the files'
 * own times, so that steps with one digest give one result. */
#include <errno.h>

#include "tar/write.h"
#include "template/payload.h"
#include "wire/fd.h"

static bool fail_sending(GError **error)
{
    return fail_errno(error, "cannot send the setup script and its inputs");
}

static bool write_header(TarWriter *writer, const Item *item, size_t size, time_t now)
{
    static const EntryType types[] = {
        [ITEM_SCRIPT] = TYPE_FILE,
        [ITEM_FILE] = TYPE_FILE,
        [ITEM_FOLDER] = TYPE_FOLDER,
        [ITEM_LINK] = TYPE_SYMLINK,
    };
    TarEntry entry = {
        .type = types[item->kind], .mode = item->mode, .size = (int64_t)size, .mtime = {now}};
    const char *slash = item->kind == ITEM_FOLDER ? "/" : "";
    if (g_snprintf(entry.name, PATH_MAX, "%s%s", item->name, slash) >= PATH_MAX ||
        g_strlcpy(entry.target, item->target ?: "", PATH_MAX) >= PATH_MAX)
        return fail_with(ENAMETOOLONG);
    return tar_write_header(writer, &entry);
}

static bool write_file(void *writer, int fd, uint64_t size)
{
    return tar_write_file(writer, fd, size);
}

static bool write_item(TarWriter *writer, const Step *step, const Item *item, time_t now,
                       GError **error)
{
    if (item->kind == ITEM_SCRIPT) {
        g_autoptr(GString) script = payload_read_script(step, item, error);
        return script && ((write_header(writer, item, script->len, now) &&
                           tar_write_bytes(writer, script->str, script->len)) ||
                          fail_sending(error));
    }
    bool is_file = item->kind == ITEM_FILE;
    if (!write_header(writer, item, is_file ? (size_t)item->status.st_size : 0, now))
        return fail_sending(error);
    return !is_file || payload_read_file(step, item, write_file, writer, error);
}

static void writer_clear(TarWriter *writer)
{
    buffer_clear(&writer->pending);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(TarWriter, writer_clear)

bool step_pack(const Step *step, Sink sink, GError **error)
{
    g_autoptr(GPtrArray) items = payload_list(step, error);
    if (!items)
        return false;
    g_auto(TarWriter) writer = {sink};
    time_t now = time(NULL);
    for (guint i = 0; i < items->len; i++)
        if (!write_item(&writer, step, items->pdata[i], now, error))
            return false;
    TarFailure failure;
    return (tar_write_flush(&writer) && tar_finish(sink, &failure)) || fail_sending(error);
}
