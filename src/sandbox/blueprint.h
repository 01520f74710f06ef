/* All that a sandbox is made from. A template gives one, a snapshot keeps one, and a request may
 * change it before the sandbox is made. */
#pragma once

#include "provider/provider.h"

typedef struct {
    char *template, *image, *snapshot; /* where it came from; each may be NULL */
    char *lost_layer; /* the id of a layer that it needs and the home no longer has, or NULL */
    MachineSpec machine;
    LimitSet promised; /* the limits that a caller asked for, and would not take by best effort */
    char *user, *workdir, *shell;
    char **env;
    GPtrArray *services; /* of Service, in starting order */
    json_t *controls;
} Blueprint;

/* With the defaults, and no layer. */
Blueprint *blueprint_new(void);
void blueprint_free(Blueprint *blueprint);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Blueprint, blueprint_free)

/* Takes over the lease. */
void blueprint_set_layer(Blueprint *blueprint, Layer *layer);

/* Takes what is set, and leaves the rest. */
void blueprint_apply_resources(Blueprint *blueprint, const Resources *resources);

/* The stored form, which also serves for copies. */
json_t *blueprint_to_json(const Blueprint *blueprint);
Blueprint *blueprint_from_json(json_t *record, Layers *layers, GError **error);

/* Fails if it has a `lost_layer`. */
bool blueprint_check_whole(const Blueprint *blueprint, GError **error);
