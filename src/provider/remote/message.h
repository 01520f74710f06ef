/* The text messages between a runner and its server, which are xbot's: {id, type, body}. */
#pragma once

#include "base/json.h"
#include "http/websocket.h"

enum {
    REMOTE_FILE_MAX = 64 << 20,    /* of a file that travels in one message */
    REMOTE_MESSAGE_MAX = 96 << 20, /* holds that in base64 */
    EXTENSION_VERSION = 1,
};

/* The member of both handshake bodies by which two Hutch ends know each other. */
#define EXTENSION_KEY "hutch"

/* In a command's variables, it stands for the runner's own PATH. */
#define UNSET_PATH "PATH="

/* Takes over `body`. That and `id` may be NULL. */
json_t *message_new(const char *id, const char *type, json_t *body);
json_t *message_from_error(const char *id, const GError *error);

/* NULL unless it is text, and an object that has a type. */
json_t *message_parse(const Message *message);

bool message_is(const json_t *message, const char *type);

/* A new reference; an empty object if there is none. A message of type "error" fails. */
json_t *message_body(const json_t *message, GError **error);

/* Waits for the one message of a handshake. */
json_t *message_await(WebSocket *socket, Wait wait, GError **error);

/* Bytes travel in base64. */
json_t *json_from_data(const void *data, size_t size);
FieldReader read_data; /* GBytes * */
