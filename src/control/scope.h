/* What a worker may ask for while it serves one call: commands, files and ports of that call's
 * sandbox. No request can name another. Bytes travel as base64. */
#pragma once

#include "plugin/process.h"
#include "sandbox/conversation.h"

enum {
    SCOPE_LINKS_MAX = 64
};

typedef struct {
    Sandbox *sandbox;
    Wait wait;
    Conversation *links[SCOPE_LINKS_MAX]; /* to ports; they last until the call ends */
    unsigned link_count;
} Scope;

void scope_clear(Scope *scope);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Scope, scope_clear)

PluginListener scope_listener(Scope *scope);

/* Reads base64 into a GBytes *. */
FieldReader read_base64;
