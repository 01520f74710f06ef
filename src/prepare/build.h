/* One cached layer: found by its key, or built in a sandbox that stands on the layers below it. */
#pragma once

#include "prepare/prepare.h"

typedef struct {
    const char *kind;    /* KEY_OF_STEP or KEY_OF_IMAGE_LAYER */
    const char *content; /* says all that the result depends on, apart from the layers below */
    const char *title;
    NetworkMode network;
    /* What it writes in `builder` becomes the layer. The job's progress also goes to a log. */
    bool (*fill)(Job *job, Sandbox *builder, const void *subject, GError **error);
    const void *subject;
} Build;

/* Puts the layer on top of the blueprint's. */
bool build_layer(Job *job, Blueprint *blueprint, const Build *build, GError **error);

/* A hidden sandbox with the base's layers, variables and opened ranges, and wide limits. */
Throwaway *builder_create(const Job *job, const Blueprint *base, NetworkMode network,
                          GError **error);

/* For BUILD_NOTHING. */
bool fail_not_prepared(GError **error);
