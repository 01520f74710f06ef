/* The settings in a home's config.json, as they were at one moment. See config/settings.h. */
#pragma once

#include "config/resources.h"
#include "config/server.h"

typedef enum {
    RUNTIME_NONE,
    RUNTIME_LOCAL,
    RUNTIME_SANDBOX,
} Runtime;

extern const char *const runtime_names[];

typedef enum {
    CONTAINERS_FOR_OPERATOR,
    CONTAINERS_FOR_NOBODY,
    CONTAINERS_FOR_EVERYONE,
} ContainersGrant;

extern const char *const containers_grant_names[];

/* Counted references; nothing in one ever changes. What has no default is NULL or 0 if unset. */
typedef struct {
    struct {
        Runtime runtime;
        bool require_admin;
        char **admins;
        bool members_execute; /* in sandboxes, and never on the host */
        char *python;         /* the host's */
        char **blocked_commands;
        char **exchange_folders;
    } computer_use;
    struct {
        char *mode;       /* the default provider's id */
        char **providers; /* that users may choose; NULL for all but the host */
        char *template;
        char **gpus;       /* that sandboxes may have; NULL for all */
        int64_t max_total; /* how many may run at once, whoever's they are */
        int64_t spares;    /* how many sandboxes may be booted ahead of a request */
        ContainersGrant containers;

        /* Of the sandboxes of sessions. */
        Resources resources;
        LimitPolicy limits;
        int64_t idle_timeout;
        int64_t max_running, max_running_per_user, max_kept_per_user;

        char *docker_host, *docker_image, *docker_network, *host_work_dir;
        char *remote_mode, *auth_token, *public_url;
        int64_t ws_port;
    } sandbox;
    struct {
        char *template; /* of the profile "python-default"; NULL for sandbox.template */
        int64_t max_running, max_kept, orphan_timeout;
    } bay;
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
    struct {
        char *python; /* that runs the providers of installed packages */
    } controls;
    ServerConfig server;
    json_t
        *provider_settings; /* AstrBot's older place for the settings of providers; for plugins */
} Config;

/* From the file's JSON. Failures are ERROR_INVALID. */
Config *config_from_json(json_t *document, GError **error);

/* Every section and key, with its default or null. */
json_t *config_defaults(void);

Config *config_ref(Config *config);
void config_unref(Config *config);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Config, config_unref)
