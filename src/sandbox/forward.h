/* TCP ports of a sandbox's loopback, offered on the host's. */
#pragma once

#include "sandbox/conversation.h"

/* With a `*host_port` of 0, takes a free one and sets it. */
bool forward_add(Sandbox *sandbox, uint16_t port, uint16_t *host_port, GError **error);
bool forward_remove(Sandbox *sandbox, uint16_t host_port, GError **error);

/* For this folder's own use, under the sandbox's locks. */
json_t *forwards_to_json(const Sandbox *sandbox);
void forwards_restore(Sandbox *sandbox, const json_t *list);
void forwards_close(Sandbox *sandbox);
