/* A step's identity, and the cache that keeps it cheap. */
#include "template/digest.h"

#include <unistd.h>

#include "base/lock.h"
#include "template/sentry.h"
#include "template/values.h"

enum {
    /* Twice the files of the largest step, at about 250 bytes each. */
    CACHE_ENTRIES_MAX = 200000,
    /* A step with more items than this gets a sentry. */
    FEW_ITEMS = 32,
    WATCHED_STEPS_MAX = 16,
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

/* Counted references. */
typedef struct {
    GMutex lock; /* spans a listing, so that callers who come together share one */
    Sentry sentry;
    Digest digest;
} WatchedStep;

struct DigestCache {
    GMutex lock;
    GHashTable *files; /* a set of Remembered */
    GHashTable *steps; /* from what identify() gives to WatchedStep */
};

static void watched_step_clear(void *watched)
{
    sentry_clear(&((WatchedStep *)watched)->sentry);
}

static void watched_step_unref(void *watched)
{
    g_atomic_rc_box_release_full(watched, watched_step_clear);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(WatchedStep, watched_step_unref)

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
    cache->steps = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, watched_step_unref);
    return cache;
}

void digest_cache_free(DigestCache *cache)
{
    if (!cache)
        return;
    g_hash_table_unref(cache->files);
    g_hash_table_unref(cache->steps);
    g_mutex_clear(&cache->lock);
    g_free(cache);
}

static bool recall(DigestCache *cache, Remembered *file)
{
    HOLD(&cache->lock);
    const Remembered *known = g_hash_table_lookup(cache->files, file);
    if (!known || !status_unchanged(&known->status, &file->status))
        return false;
    *file = *known;
    return true;
}

static void remember(DigestCache *cache, const Remembered *file)
{
    HOLD(&cache->lock);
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

static bool digest_item(const Step *step, const Item *item, DigestCache *cache, Digest *digest,
                        GError **error)
{
    Remembered file = {item->status, item->kind};
    if (!recall(cache, &file)) {
        bool settled = has_settled(&item->status);
        if (!hash_contents(step, item, &file.digest, error))
            return false;
        if (settled)
            remember(cache, &file);
    }
    *digest = file.digest;
    return true;
}

bool digest_of_file(const File *file, DigestCache *cache, Digest *digest, GError **error)
{
    g_autofree char *folder = g_path_get_dirname(file->path);
    Item item = {file->path, ITEM_FILE, .status = file->status};
    return digest_item(&(Step){folder}, &item, cache, digest, error);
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
    Digest digest;
    if (!digest_item(step, item, cache, &digest, error))
        return false;
    add_string(hash, digest.text);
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

static void start_hash(struct sha256_ctx *hash, const Step *step)
{
    sha256_init(hash);
    add_string(hash, step->user ?: "root");
    add_environment(hash, step->env);
}

/* Returns the items that it has hashed. */
static GPtrArray *hash_step(const Step *step, DigestCache *cache, Digest *digest, GError **error)
{
    g_autoptr(GPtrArray) items = payload_list(step, error);
    if (!items)
        return NULL;
    struct sha256_ctx hash;
    start_hash(&hash, step);
    for (guint i = 0; i < items->len; i++)
        if (!add_item(&hash, step, items->pdata[i], cache, error))
            return NULL;
    *digest = digest_finish(&hash);
    return g_steal_pointer(&items);
}

/* All that a step says, and nothing of what its files hold. */
static Digest identify(const Step *step)
{
    struct sha256_ctx hash;
    start_hash(&hash, step);
    add_string(&hash, step->folder);
    add_string(&hash, step->script);
    for (char **input = step->inputs; input && *input; input++)
        add_string(&hash, *input);
    return digest_finish(&hash);
}

static WatchedStep *find_watched(DigestCache *cache, const Digest *identity)
{
    HOLD(&cache->lock);
    WatchedStep *watched = g_hash_table_lookup(cache->steps, identity->text);
    return watched ? g_atomic_rc_box_acquire(watched) : NULL;
}

static void start_watching(DigestCache *cache, const Digest *identity)
{
    WatchedStep *watched = g_atomic_rc_box_new(WatchedStep);
    *watched = (WatchedStep){.sentry = SENTRY_OFF};
    HOLD(&cache->lock);
    if (g_hash_table_size(cache->steps) >= WATCHED_STEPS_MAX)
        g_hash_table_remove_all(cache->steps);
    g_hash_table_insert(cache->steps, g_strdup(identity->text), watched);
}

static char *digest_watched(const Step *step, WatchedStep *watched, DigestCache *cache,
                            GError **error)
{
    HOLD(&watched->lock);
    if (!sentry_vouches(&watched->sentry, step)) {
        g_autoptr(GPtrArray) items = hash_step(step, cache, &watched->digest, error);
        if (!items)
            return NULL;
        sentry_post(&watched->sentry, step, items);
    }
    return g_strdup(digest_hex(&watched->digest));
}

char *step_digest(const Step *step, DigestCache *cache, GError **error)
{
    Digest identity = identify(step);
    g_autoptr(WatchedStep) watched = find_watched(cache, &identity);
    if (watched)
        return digest_watched(step, watched, cache, error);
    Digest digest;
    g_autoptr(GPtrArray) items = hash_step(step, cache, &digest, error);
    if (items && items->len > FEW_ITEMS)
        start_watching(cache, &identity);
    return items ? g_strdup(digest_hex(&digest)) : NULL;
}
