/* Where and how hutchd listens on TCP: config.json's "server", and the options of `hutch serve`. */
#pragma once

#include "base/fields.h"

#define LISTEN_OFF "off"

typedef struct {
    char *listen; /* "[HOST:]PORT", LISTEN_OFF or NULL */
    char *tls_cert, *tls_key;
    char **allowed_hosts; /* in lower case, with no port */
} ServerConfig;

extern const Field server_config_fields[];

void server_config_clear(ServerConfig *config);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ServerConfig, server_config_clear)

/* The host of "[HOST:]PORT", with no brackets; 127.0.0.1 if it has none. */
char *listen_address_split(const char *text, uint16_t *port, GError **error);

/* The host of "HOST[:PORT]", in lower case and with no brackets; NULL if it is not of that form. */
char *host_of_authority(const char *text);
