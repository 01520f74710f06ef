#include "prepare/shelf.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/id.h"
#include "base/lock.h"
#include "wire/fd.h"

#define FOLDER "inputs"
#define CHOICE_SUFFIX ".json"

static char *path_of(const Store *store, const char *name)
{
    return g_build_filename(store->home, FOLDER, name, NULL);
}

bool arrival_open(Arrival *arrival, const Store *store, GError **error)
{
    g_autofree char *folder = path_of(store, NULL);
    arrival->store = store;
    if (g_mkdir_with_parents(folder, 0700) == 0)
        arrival->fd = open(folder, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    return arrival->fd >= 0 || fail_errno(error, "cannot make a file in %s", folder);
}

void arrival_close(Arrival *arrival)
{
    fd_close(&arrival->fd);
}

static bool append(void *arrival, const void *data, size_t size)
{
    return fd_write(((Arrival *)arrival)->fd, data, size, WAIT_FOREVER);
}

Sink arrival_sink(Arrival *arrival)
{
    return hasher_start(&arrival->hasher, (Sink){append, arrival});
}

bool arrival_shelve(const Arrival *arrival, const Digest *digest, GError **error)
{
    g_autofree char *path = path_of(arrival->store, digest_hex(digest));
    return (fsync(arrival->fd) == 0 &&
            (linkat(AT_FDCWD, fd_path(arrival->fd).text, AT_FDCWD, path, AT_SYMLINK_FOLLOW) == 0 ||
             errno == EEXIST)) ||
           fail_errno(error, "cannot store %s", path);
}

int shelf_open(const Store *store, const Digest *digest)
{
    g_autofree char *path = path_of(store, digest_hex(digest));
    return *digest->text ? open(path, O_RDONLY | O_CLOEXEC) : -1;
}

bool shelf_has(const Store *store, const Digest *digest)
{
    auto_fd fd = shelf_open(store, digest);
    return fd >= 0;
}

static char *path_of_choice(const Store *store, const char *template, const Input *input)
{
    g_autofree char *key = digest_of(template, input->name, NULL);
    g_autofree char *name = g_strconcat(key, CHOICE_SUFFIX, NULL);
    return path_of(store, name);
}

static json_t *read_choice_at(const char *path, Digest *chosen)
{
    g_autofree char *text = NULL;
    size_t size = 0;
    json_auto_t *choice =
        g_file_get_contents(path, &text, &size, NULL) ? json_parse_object(text, size, NULL) : NULL;
    return digest_parse(json_get_string(choice, "file"), chosen, NULL) ? g_steal_pointer(&choice)
                                                                       : NULL;
}

bool shelf_recall(const Store *store, const char *template, const Input *input, Digest *chosen)
{
    g_autofree char *path = path_of_choice(store, template, input);
    json_auto_t *choice = read_choice_at(path, chosen);
    return g_strcmp0(json_get_string(choice, "pin"), input->pin.text) == 0 &&
           shelf_has(store, chosen);
}

bool shelf_choose(const Store *store, const char *template, const Input *input, GError **error)
{
    g_autofree char *path = path_of_choice(store, template, input);
    json_auto_t *choice =
        json_pack("{s:o, s:s, s:s, s:s}", "template", json_from_text(template), "input",
                  input->name, "pin", input->pin.text, "file", input->digest.text);
    g_autofree char *text = json_text(choice);
    return g_file_set_contents_full(
        path, text, -1, G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_DURABLE, 0600, error);
}

bool shelf_forget(const Store *store, const char *template, const Input *input, GError **error)
{
    g_autofree char *path = path_of_choice(store, template, input);
    return unlink(path) == 0 || errno == ENOENT || fail_errno(error, "cannot remove %s", path);
}

/* The names of the files that must stay. */
static GHashTable *list_chosen(const Store *store, GDir *folder)
{
    GHashTable *names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (const char *name; (name = g_dir_read_name(folder));) {
        g_autofree char *path = path_of(store, name);
        Digest chosen;
        json_auto_t *choice =
            g_str_has_suffix(name, CHOICE_SUFFIX) ? read_choice_at(path, &chosen) : NULL;
        if (choice)
            g_hash_table_add(names, g_strdup(digest_hex(&chosen)));
    }
    g_dir_rewind(folder);
    return names;
}

bool shelf_collect(Store *store, bool dry_run, uint64_t *freed, uint64_t *kept, GError **error)
{
    HOLD(&store->collecting);
    g_autofree char *place = path_of(store, NULL);
    g_autoptr(GDir) folder = g_dir_open(place, 0, NULL);
    g_autoptr(GHashTable) chosen = folder ? list_chosen(store, folder) : NULL;
    for (const char *name; folder && (name = g_dir_read_name(folder));) {
        g_autofree char *path = path_of(store, name);
        struct stat status;
        if (!checksum_parse(name, &(Digest){0}, NULL) || stat(path, &status) < 0)
            continue;
        bool stays = g_hash_table_contains(chosen, name);
        if (!stays && !dry_run && unlink(path) < 0)
            return fail_errno(error, "cannot remove %s", path);
        *(stays ? kept : freed) += (uint64_t)status.st_size;
    }
    return true;
}
