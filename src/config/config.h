/* The settings in a home's config.json, which need not exist. */
#pragma once

#include "base/fields.h"

typedef struct {
    struct {
        char *template;
        int64_t spares; /* how many sandboxes may be booted ahead of a request */
    } sandbox;
    struct {
        uint64_t budget; /* for layers, in bytes */
    } store;
    struct {
        GHashTable *mirrors; /* a registry to a list of URLs */
        char **insecure;
    } images;
    struct {
        char *mirror;
    } debian;
} Config;

Config *config_load(const char *home, GError **error);
void config_free(Config *config);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Config, config_free)
