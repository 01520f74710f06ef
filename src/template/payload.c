#include "template/payload.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "template/file.h"
#include "wire/fd.h"

enum {
    ITEMS_MAX = 100000,
    GIBIBYTES_MAX = 16,
    SCRIPT_SIZE_MAX = 64 << 20,
};

typedef struct {
    const Step *step;
    GPtrArray *items;
    GHashTable *by_name;
    GHashTable *walked; /* names of the folders whose contents are in `items` */
    uint64_t bytes;
} Listing;

static void item_free(void *pointer)
{
    Item *item = pointer;
    g_free(item->name);
    g_free(item->target);
    g_free(item);
}

static bool check_limits(const Listing *listing, GError **error)
{
    if (listing->items->len <= ITEMS_MAX && listing->bytes <= (uint64_t)GIBIBYTES_MAX << 30)
        return true;
    return fail(error, ERROR_TOO_LARGE,
                "the inputs of %s/%s pass the limit of %d files or %d GiB; name fewer, or mount "
                "the folder into the sandbox",
                listing->step->folder, listing->step->script, ITEMS_MAX, GIBIBYTES_MAX);
}

static Item *add(Listing *listing, const char *name, const struct stat *status, GError **error)
{
    mode_t mode = status->st_mode;
    if (!S_ISREG(mode) && !S_ISDIR(mode) && !S_ISLNK(mode))
        return fail_null(error, ERROR_INVALID,
                         "the input %s/%s is %s, which cannot be sent; move it out of the inputs",
                         listing->step->folder, name, file_type_name(mode));
    Item *item = g_new(Item, 1);
    *item = (Item){
        .name = g_strdup(name),
        .kind = S_ISDIR(mode)   ? ITEM_FOLDER
                : S_ISLNK(mode) ? ITEM_LINK
                                : ITEM_FILE,
        .mode = S_ISREG(mode) && !(mode & S_IXUSR) ? 0644 : 0755,
        .status = *status,
    };
    g_ptr_array_add(listing->items, item);
    g_hash_table_insert(listing->by_name, item->name, item);
    listing->bytes += S_ISREG(mode) ? (uint64_t)status->st_size : 0;
    return check_limits(listing, error) ? item : NULL;
}

/* Adds what the template names, and the folders above it. */
static bool add_declared(Listing *listing, const char *name, GError **error)
{
    if (g_str_equal(name, ".") || g_hash_table_contains(listing->by_name, name))
        return true;
    g_autofree char *parent = g_path_get_dirname(name);
    g_autoptr(File) file = file_find_inside(listing->step->folder, name, error);
    return file && add_declared(listing, parent, error) && add(listing, name, &file->status, error);
}

/* Whether `target`, read from `parent`, at no point climbs above the step's folder. One that leaves
 * and comes back depends on that folder's name, which is another in the sandbox. */
static bool stays_inside(const char *parent, const char *target)
{
    g_autofree char *path = g_build_filename(parent, target, NULL);
    g_auto(GStrv) parts = g_strsplit(path, "/", -1);
    int depth = 0;
    for (char **part = parts; *part && depth >= 0; part++)
        depth += g_str_equal(*part, "..") ? -1 : **part && !g_str_equal(*part, ".");
    return depth >= 0 && !g_path_is_absolute(target);
}

static char *relative_target(const char *name, const char *destination)
{
    GString *target = g_string_new(destination);
    for (const char *slash = strchr(name, '/'); slash; slash = strchr(slash + 1, '/'))
        g_string_prepend(target, "../");
    return g_string_free(target, false);
}

static bool read_link(const char *folder, Item *item, GError **error)
{
    g_autofree char *path = g_build_filename(folder, item->name, NULL);
    g_autofree char *parent = g_path_get_dirname(item->name);
    g_autofree char *written = g_file_read_link(path, NULL);
    if (!written)
        return fail_errno(error, "cannot read the link %s", path);
    g_autofree char *real = realpath(path, NULL);
    const char *destination = real ? path_inside(folder, real) : NULL;
    if (stays_inside(parent, written) && (destination || !real))
        item->target = g_steal_pointer(&written);
    else if (destination)
        item->target = relative_target(item->name, destination);
    return item->target ||
           fail(error, ERROR_INVALID,
                "the input %s is a link to %s, outside the folder %s; put a copy in its place, or "
                "name only the inputs that the script needs",
                path, real ?: written, folder);
}

static Item *add_found(Listing *listing, int dir, const char *name, GError **error)
{
    const char *folder = listing->step->folder;
    const char *slash = strrchr(name, '/');
    struct stat status;
    if (fstatat(dir, slash ? slash + 1 : name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return fail_null(error, error_kind_for_file(errno), "cannot read %s/%s: %s", folder, name,
                         strerror(errno));
    Item *item = add(listing, name, &status, error);
    return item && (item->kind != ITEM_LINK || read_link(folder, item, error)) ? item : NULL;
}

/* Adds what the folder `name` holds, and puts the folders among that in `pending`. */
static bool add_contents(Listing *listing, const char *name, GPtrArray *pending, GError **error)
{
    g_autoptr(File) folder = file_find_inside(listing->step->folder, name, error);
    if (!folder)
        return false;
    if (!S_ISDIR(folder->status.st_mode))
        return true;
    auto_dir *dir = dir_open(folder->handle, ".");
    for (const struct dirent *entry; dir && (errno = 0, entry = dir_next(dir));) {
        g_autofree char *child =
            g_build_filename(g_str_equal(name, ".") ? "" : name, entry->d_name, NULL);
        Item *item = g_hash_table_lookup(listing->by_name, child)
                         ?: add_found(listing, dirfd(dir), child, error);
        if (!item)
            return false;
        if (item->kind == ITEM_FOLDER)
            g_ptr_array_add(pending, item->name);
    }
    return errno == 0 || fail(error, error_kind_for_file(errno), "cannot list %s: %s", folder->path,
                              strerror(errno));
}

static bool add_all(Listing *listing, GError **error)
{
    const Step *step = listing->step;
    g_autoptr(GPtrArray) pending = g_ptr_array_new();
    if (!add_declared(listing, step->script, error))
        return false;
    Item *script = g_hash_table_lookup(listing->by_name, step->script);
    script->kind = ITEM_SCRIPT;
    script->mode = 0755;
    for (char **input = step->inputs; input && *input; input++) {
        if (!add_declared(listing, *input, error))
            return false;
        g_ptr_array_add(pending, *input);
    }
    for (guint i = 0; i < pending->len; i++)
        if (g_hash_table_add(listing->walked, pending->pdata[i]) &&
            !add_contents(listing, pending->pdata[i], pending, error))
            return false;
    return true;
}

static int compare_items(const void *a, const void *b)
{
    return strcmp((*(Item *const *)a)->name, (*(Item *const *)b)->name);
}

GPtrArray *payload_list(const Step *step, GError **error)
{
    g_autoptr(GPtrArray) items = g_ptr_array_new_with_free_func(item_free);
    g_autoptr(GHashTable) by_name = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) walked = g_hash_table_new(g_str_hash, g_str_equal);
    if (!add_all(&(Listing){step, items, by_name, walked}, error))
        return NULL;
    g_ptr_array_sort(items, compare_items);
    return g_steal_pointer(&items);
}

bool status_unchanged(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino && a->st_size == b->st_size &&
           a->st_mtim.tv_sec == b->st_mtim.tv_sec && a->st_mtim.tv_nsec == b->st_mtim.tv_nsec &&
           a->st_ctim.tv_sec == b->st_ctim.tv_sec && a->st_ctim.tv_nsec == b->st_ctim.tv_nsec;
}

static bool check_unchanged(const Item *item, const File *file, GError **error)
{
    struct stat now;
    return (fstat(file->handle, &now) == 0 && status_unchanged(&item->status, &now)) ||
           fail(error, ERROR_CONFLICT,
                "%s changed while it was read; try again when nothing writes to it", file->path);
}

GString *payload_read_script(const Step *step, const Item *item, GError **error)
{
    g_autoptr(File) file = file_find_inside(step->folder, item->name, error);
    g_autoptr(GString) script = file ? file_read_portable(file, SCRIPT_SIZE_MAX, error) : NULL;
    return script && check_unchanged(item, file, error) ? g_steal_pointer(&script) : NULL;
}

bool payload_read_file(const Step *step, const Item *item, FileConsumer *consume, void *context,
                       GError **error)
{
    g_autoptr(File) file = file_find_inside(step->folder, item->name, error);
    auto_fd fd = file ? file_open(file, error) : -1;
    if (fd < 0)
        return false;
    if (!consume(context, fd, (uint64_t)item->status.st_size))
        return fail_errno(error, "cannot copy %s", file->path);
    return check_unchanged(item, file, error);
}
