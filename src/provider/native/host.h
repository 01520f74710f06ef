/* What sandboxes take from the host, as it was when hutchd started: its proxy, its certificate
 * authorities, and for the `host` template its programs. None of it is stored in a layer. */
#pragma once

#include "engine/ids.h"
#include "wire/protocol.h"

#define GUEST_CERTIFICATES GUEST_FOLDER "/certificates.pem"
#define GUEST_APT_CONFIG GUEST_FOLDER "/apt.conf"

typedef struct {
    char **environment;        /* for every command */
    char **online_environment; /* the same, with the proxy */
    char **proxies;            /* as NetLink has them */
    char *certificates;        /* the host's bundle, if it has authorities of its own; else NULL */
    char *apt_config;          /* may be empty */
    char **system_paths;       /* files and folders to mount */
    char **system_links;       /* symbolic links to copy */
} Host;

Host host_survey(const IdRange *ids);
void host_clear(Host *host);

/* Its name servers at this moment. */
char **host_resolvers(void);

/* Fails where one more sandbox would leave the host short of memory. */
bool host_check_memory(GError **error);
