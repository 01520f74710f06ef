/* Immutable directory trees in the home's `layers`. Each knows the one below it, so a layer stands
 * for a whole stack. Safe between threads.
 *
 * A Layer pointer is a lease: while it is held, the stack is not removed. NULL is the empty stack.
 */
#pragma once

#include "engine/launcher.h"
#include "store/database.h"

typedef struct Layers Layers;
typedef struct Layer Layer;

/* Removes what a killed build or snapshot left: a folder without a record is not a layer. */
Layers *layers_open(Database *database, Launcher *launcher, GError **error);
void layers_close(Layers *layers);

/* These two give a lease, or NULL if there is none such. A key says what built a cached layer. */
Layer *layers_get(Layers *layers, const char *id);
Layer *layers_find(Layers *layers, const char *key);

Layer *layer_ref(Layer *layer);
void layer_unref(Layer *layer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Layer, layer_unref)

/* "" for the empty stack. */
const char *layer_id(const Layer *layer);

/* Gives each layer of a cached stack its key back, from any that has taken it. */
void layer_reinstate(Layer *layer);

/* Notes that the stack is being used, so that gc takes others first. */
void layer_touch(Layer *layer);

/* Whether it was committed with no key. */
bool layer_is_snapshot(const Layer *layer);

uint64_t layer_size(const Layer *layer);
uint64_t layer_stack_size(const Layer *layer);

/* Adds the stack's folders, relative to the home, the topmost first. */
void layer_list_folders(const Layer *layer, GStrvBuilder *folders);

/* A layer that is being made: someone fills `folder` and sets `size`. */
typedef struct {
    Layers *layers;
    char *id;
    char *folder;
    uint64_t size;
} Draft;

Draft layers_draft(Layers *layers);

/* Removes its folder, unless it was committed. */
void draft_clear(Draft *draft);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Draft, draft_clear)

/* Syncs the draft and makes it a layer over `parent`. It takes `key` from any layer that has it.
 * With no key it is a snapshot's, and a long run of those is merged into one. */
Layer *draft_commit(Draft *draft, Layer *parent, const char *key, GError **error);

/* For garbage collection. */
typedef struct {
    Layer *layer; /* not a lease, and valid until layers_remove() */
    const Layer *parent;
    uint64_t size;
    int64_t used_at;
    unsigned leases;
    const char *key; /* NULL if it has none, or has lost it to another */
} LayerFacts;

/* Of LayerFacts, each after its parent. Only one thread at a time may survey and remove. */
GArray *layers_survey(Layers *layers);

/* Does nothing, and leaves `*removed` false, if the layer has a lease or a layer above it. */
bool layers_remove(Layers *layers, Layer *layer, bool *removed, GError **error);
