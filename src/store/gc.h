/* Frees layers. One that has a lease, or lies under a named snapshot, is never removed. */
#pragma once

#include "store/store.h"

typedef struct {
    uint64_t budget; /* for all layers; UINT64_MAX removes only those that nothing refers to */
    bool dry_run;
    bool unasked; /* spares unnamed snapshots, and what was used in the last minutes */
} GcPolicy;

/* Bytes. Each layer that stays counts once, under the first of the last three that fits. */
typedef struct {
    uint64_t freed, in_use, named, cached;
} GcReport;

/* A sandbox claims its layers by a lease, which it has only from its adoption until hutchd ends. So
 * nothing is collected but while this is set. */
void gc_allow(Store *store, bool allowed);

bool gc_collect(Store *store, GcPolicy policy, GcReport *report, GError **error);

/* An unasked collection, whose failure is only logged. */
void gc_tidy(Store *store, uint64_t budget);

/* Gives up a lease, and frees the layer if it is a fork's and that was its last use. */
void gc_release(Store *store, Layer *layer);
