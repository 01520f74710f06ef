/* A step's identity, and the cache that keeps it cheap. */
#include <unistd.h>

#include "base/lock.h"
#include "image/digest.h"
#include "template/payload.h"
#include "template/values.h"

enum {
    /* Twice the files of the largest step, at about 250 bytes each. */
    CACHE_ENTRIES_MAX = 200000,
    /* A write this soon after another may get the same timestamps. Filesystems that record no
     * fractions of a second may round to two. */
    FINE_TICK_US = 100 * 1000,
    COARSE_TICK_US = 2 * G_USEC_PER_SEC + FINE_TICK_US,
};

typedef struct {
    struct stat status;
    ItemKind kind; /* a file's digest as a script differs from its digest as an input */
    Digest digest;
} Remembered;

struct DigestCache {
    GMutex lock;
    GHashTable *files; /* a set of Remembered */
};

static guint hash_file(const void *pointer)
{
    const Remembered *file = pointer;
    return (guint)(file->status.st_ino * 31 + file->status.st_dev);
}

static gboolean same_file(const void *first, const void *second)
{
    const Remembered *a = first;
    const Remembered *b = second;
    return a->status.st_dev == b->status.st_dev && a->status.st_ino == b->status.st_ino &&
           a->kind == b->kind;
}

DigestCache *digest_cache_new(void)
{
    DigestCache *cache = g_new(DigestCache, 1);
    g_mutex_init(&cache->lock);
    cache->files = g_hash_table_new_full(hash_file, same_file, g_free, NULL);
    return cache;
}

void digest_cache_free(DigestCache *cache)
{
    if (!cache)
        return;
    g_hash_table_unref(cache->files);
    g_mutex_clear(&cache->lock);
    g_free(cache);
}

static bool recall(DigestCache *cache, Remembered *file)
{
    G_GNUC_UNUSED HOLD(&cache->lock);
    const Remembered *known = g_hash_table_lookup(cache->files, file);
    if (!known || !status_unchanged(&known->status, &file->status))
        return false;
    *file = *known;
    return true;
}

static void remember(DigestCache *cache, const Remembered *file)
{
    G_GNUC_UNUSED HOLD(&cache->lock);
    if (g_hash_table_size(cache->files) >= CACHE_ENTRIES_MAX)
        g_hash_table_remove_all(cache->files);
    g_hash_table_add(cache->files, g_memdup2(file, sizeof *file));
}

/* Whether any write from now on must show in the file's timestamps. */
static bool has_settled(const struct stat *status)
{
    int64_t changed = status->st_ctim.tv_sec * G_USEC_PER_SEC + status->st_ctim.tv_nsec / 1000;
    return g_get_real_time() - changed > (status->st_ctim.tv_nsec ? FINE_TICK_US : COARSE_TICK_US);
}

/* With its NUL, so that no two lists of strings give the same bytes. */
static void add_string(struct sha256_ctx *hash, const char *string)
{
    sha256_update(hash, strlen(string) + 1, (const uint8_t *)string);
}

static bool add_file(void *hash, int fd, uint64_t size)
{
    uint8_t chunk[64 << 10];
    for (ssize_t count = 1; size > 0 && count > 0; size -= (uint64_t)count) {
        count = TEMP_FAILURE_RETRY(read(fd, chunk, MIN(size, sizeof chunk)));
        if (count < 0)
            return false;
        sha256_update(hash, (size_t)count, chunk);
    }
    return true;
}

static bool hash_contents(const Step *step, const Item *item, Digest *digest, GError **error)
{
    struct sha256_ctx hash;
    sha256_init(&hash);
    if (item->kind == ITEM_SCRIPT) {
        g_autoptr(GString) script = payload_read_script(step, item, error);
        if (!script)
            return false;
        sha256_update(&hash, script->len, (const uint8_t *)script->str);
    } else if (!payload_read_file(step, item, add_file, &hash, error)) {
        return false;
    }
    *digest = digest_finish(&hash);
    return true;
}

static bool add_item(struct sha256_ctx *hash, const Step *step, const Item *item,
                     DigestCache *cache, GError **error)
{
    sha256_update(hash, 2, (uint8_t[]){item->kind, item->mode & S_IXUSR});
    add_string(hash, item->name);
    if (item->kind == ITEM_LINK)
        add_string(hash, item->target);
    if (item->kind == ITEM_LINK || item->kind == ITEM_FOLDER)
        return true;
    Remembered file = {item->status, item->kind};
    if (!recall(cache, &file)) {
        bool settled = has_settled(&item->status);
        if (!hash_contents(step, item, &file.digest, error))
            return false;
        if (settled)
            remember(cache, &file);
    }
    add_string(hash, file.digest.text);
    return true;
}

static void add_environment(struct sha256_ctx *hash, char **environment)
{
    g_auto(GStrv) sorted = g_strdupv(environment) ?: g_new0(char *, 1);
    strings_sort(sorted);
    for (char **variable = sorted; *variable; variable++)
        add_string(hash, *variable);
    add_string(hash, "");
}

char *step_digest(const Step *step, DigestCache *cache, GError **error)
{
    g_autoptr(GPtrArray) items = payload_list(step, error);
    if (!items)
        return NULL;
    struct sha256_ctx hash;
    sha256_init(&hash);
    add_string(&hash, step->user ?: "root");
    add_environment(&hash, step->env);
    for (guint i = 0; i < items->len; i++)
        if (!add_item(&hash, step, items->pdata[i], cache, error))
            return NULL;
    Digest digest = digest_finish(&hash);
    return g_strdup(digest_hex(&digest));
}
