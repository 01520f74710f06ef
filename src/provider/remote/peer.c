#include "provider/remote/peer.h"

#include "base/id.h"

Peer *peer_ref(Peer *peer)
{
    return g_atomic_rc_box_acquire(peer);
}

static void peer_clear(void *pointer)
{
    Peer *peer = pointer;
    char *strings[] = {peer->name,     peer->token_digest, peer->user_id,   peer->workspace,
                       peer->shell,    peer->llm_provider, peer->llm_model, peer->wanted_name,
                       peer->identity, peer->provider,     peer->user,      peer->setup};
    for (size_t i = 0; i < G_N_ELEMENTS(strings); i++)
        g_free(strings[i]);
    link_unref(peer->link);
    g_hash_table_unref(peer->pipes);
}

void peer_unref(Peer *peer)
{
    if (peer)
        g_atomic_rc_box_release_full(peer, peer_clear);
}

static bool read_secret(const Field *field, json_t *value, void *member, GError **error)
{
    g_autofree char *secret = NULL;
    if (!read_string(field, value, &secret, error))
        return false;
    *(char **)member = digest_of(secret, NULL);
    return true;
}

Peer *peer_new(const json_t *registration, GError **error)
{
    static const Field fields[] = {
        FIELD_AS("auth_token", Peer, token_digest, read_secret, .required = true),
        FIELD(Peer, user_id, read_string),
        FIELD(Peer, workspace, read_string),
        FIELD(Peer, shell, read_string),
        FIELD(Peer, llm_provider, read_string),
        FIELD(Peer, llm_model, read_string),
        {0},
    };
    static const Field extension_fields[] = {
        FIELD_AS("name", Peer, wanted_name, read_string),
        FIELD(Peer, identity, read_secret),
        FIELD(Peer, provider, read_string),
        FIELD(Peer, user, read_string),
        FIELD(Peer, heartbeat, read_integer, .min = HEARTBEAT_MIN_MS, .max = HEARTBEAT_MAX_MS),
        {0},
    };
    if (!message_is(registration, "register"))
        return fail_null(error, ERROR_INVALID, "the first message must be \"register\"");
    g_autoptr(Peer) peer = g_atomic_rc_box_new(Peer);
    *peer = (Peer){.connected_at = wall_clock_ms(),
                   .heartbeat = HEARTBEAT_MS,
                   .pipes = g_hash_table_new(g_str_hash, g_str_equal)};
    json_auto_t *body = message_body(registration, NULL);
    json_t *extension = json_object_get(body, EXTENSION_KEY);
    peer->is_hutch = json_integer_value(json_object_get(extension, "version")) >= EXTENSION_VERSION;
    if (!fields_read_known(fields, body, peer, error) ||
        (peer->is_hutch && !fields_read_known(extension_fields, extension, peer, error)))
        return NULL;
    peer->setup = digest_of(peer->provider ?: "", peer->workspace ?: "", peer->shell ?: "",
                            peer->user ?: "", NULL);
    return g_steal_pointer(&peer);
}
