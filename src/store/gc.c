#include "store/gc.h"

#include "base/lock.h"
#include "wire/wait.h"

enum {
    RECENT_MS = 10 * 60 * 1000
};

/* Why a layer stays, the weakest reason first. */
typedef enum {
    CLAIM_NONE,
    CLAIM_CACHED,
    CLAIM_SPARED,
    CLAIM_NAMED,
    CLAIM_IN_USE,
} Claim;

typedef struct Node {
    LayerFacts facts;
    struct Node *parent;
    Claim claim;
    unsigned children;
    bool gone;
} Node;

typedef struct {
    Store *store;
    GcPolicy policy;
    GcReport *report;
    GPtrArray *nodes; /* each after its parent */
    GHashTable *by_id;
    uint64_t total;
} Collection;

/* A cached layer needs those below it too, but they may go as soon as it has. */
static void claim(Node *node, Claim reason)
{
    while (node && node->claim < reason) {
        node->claim = reason;
        node = reason == CLAIM_CACHED ? NULL : node->parent;
    }
}

static void survey(Collection *collection)
{
    g_autoptr(GArray) all = layers_survey(collection->store->layers);
    for (unsigned i = 0; i < all->len; i++) {
        Node *node = g_new0(Node, 1);
        node->facts = g_array_index(all, LayerFacts, i);
        node->parent = g_hash_table_lookup(collection->by_id, layer_id(node->facts.parent));
        g_ptr_array_add(collection->nodes, node);
        g_hash_table_insert(collection->by_id, g_strdup(layer_id(node->facts.layer)), node);
        collection->total += node->facts.size;
        if (node->parent)
            node->parent->children++;
        /* A key holds the id of the layer below, so nothing finds what was built on a stale one. */
        if (node->parent && !node->parent->facts.key)
            node->facts.key = NULL;
        if (node->facts.key && g_str_has_prefix(node->facts.key, KEY_OF_STEP))
            claim(node, CLAIM_CACHED);
        if (node->facts.leases)
            claim(node, CLAIM_IN_USE);
    }
}

static json_t *as_it_is(const json_t *record)
{
    return json_incref((json_t *)record);
}

/* This follows the survey: whoever makes a record holds a lease until it is in the catalog. */
static void claim_for_catalog(Collection *collection, Catalog *catalog, Claim nameless)
{
    json_auto_t *records = catalog_describe(catalog, as_it_is);
    size_t i;
    json_t *record;
    json_array_foreach (records, i, record) {
        Claim reason = json_get_string(record, "name")       ? CLAIM_NAMED
                       : json_object_get(record, "replaced") ? CLAIM_CACHED
                                                             : nameless;
        const char *memory = json_get_string(record, CATALOG_MEMORY);
        claim(g_hash_table_lookup(collection->by_id, json_get_string(record, "layer")), reason);
        if (memory)
            claim(g_hash_table_lookup(collection->by_id, memory), reason);
    }
}

static bool remove_node(Collection *collection, Node *node, GError **error)
{
    node->gone = true;
    if (!collection->policy.dry_run &&
        !layers_remove(collection->store->layers, node->facts.layer, &node->gone, error))
        return false;
    if (!node->gone) {
        claim(node, CLAIM_IN_USE);
        return true;
    }
    collection->total -= node->facts.size;
    collection->report->freed += node->facts.size;
    if (node->parent) {
        node->parent->children--;
        node->parent->facts.used_at = MAX(node->parent->facts.used_at, node->facts.used_at);
    }
    return true;
}

/* A layer with none above it: one that nothing claims, or else the least recently used. */
static Node *next_victim(const Collection *collection)
{
    int64_t newest = collection->policy.unasked ? wall_clock_ms() - RECENT_MS : INT64_MAX;
    Node *oldest = NULL;
    for (unsigned i = 0; i < collection->nodes->len; i++) {
        Node *node = collection->nodes->pdata[i];
        if (node->gone || node->children || node->claim > CLAIM_CACHED)
            continue;
        /* A pull that was cut off will want its layers again in a moment. */
        if (node->claim == CLAIM_NONE && (!node->facts.key || node->facts.used_at < newest))
            return node;
        if (node->facts.used_at < (oldest ? oldest->facts.used_at : newest))
            oldest = node;
    }
    return collection->total > collection->policy.budget ? oldest : NULL;
}

static void tally(const Collection *collection)
{
    GcReport *report = collection->report;
    for (unsigned i = 0; i < collection->nodes->len; i++) {
        const Node *node = collection->nodes->pdata[i];
        uint64_t *sum = node->claim == CLAIM_IN_USE  ? &report->in_use
                        : node->claim == CLAIM_NAMED ? &report->named
                                                     : &report->cached;
        *sum += node->gone ? 0 : node->facts.size;
    }
}

void gc_allow(Store *store, bool allowed)
{
    HOLD(&store->collecting);
    store->is_collectable = allowed;
}

bool gc_collect(Store *store, GcPolicy policy, GcReport *report, GError **error)
{
    HOLD(&store->collecting);
    g_autoptr(GPtrArray) nodes = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) by_id = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    Collection collection = {store, policy, report, nodes, by_id};
    *report = (GcReport){0};
    if (!store->is_collectable)
        return true;
    survey(&collection);
    claim_for_catalog(&collection, store->snapshots, policy.unasked ? CLAIM_SPARED : CLAIM_CACHED);
    claim_for_catalog(&collection, store->images, CLAIM_CACHED);
    bool done = true;
    unsigned tried = 0;
    for (Node *victim; done && (victim = next_victim(&collection)); tried++)
        done = remove_node(&collection, victim, error);
    tally(&collection);
    if (tried) {
        catalog_prune(store->snapshots);
        catalog_prune(store->images);
    }
    return done;
}

void gc_tidy(Store *store, uint64_t budget)
{
    g_autoptr(GError) error = NULL;
    GcReport report;
    if (!gc_collect(store, (GcPolicy){budget, .unasked = true}, &report, &error))
        g_warning("cannot free layers: %s", error->message);
}

void gc_release(Store *store, Layer *layer)
{
    bool may_be_garbage = layer_is_snapshot(layer);
    layer_unref(layer);
    if (may_be_garbage)
        gc_tidy(store, UINT64_MAX);
}
