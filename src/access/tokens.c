#include "access/tokens.h"

#include <sys/socket.h>

#include "auth/secret.h"
#include "base/id.h"
#include "base/lock.h"
#include "wire/wait.h"

enum {
    USER_CONNECTIONS_MAX = 256 /* so that no user fills the listener, and locks the others out */
};

typedef struct {
    char *id, *digest, *user, *name;
    int64_t created_at, expires_at;
    int64_t used_at; /* since hutchd started */
    WatchId alarm;
    unsigned connections;
} Token;

struct Tokens {
    Database *database;
    Watcher *watcher;
    GMutex mutex;
    GHashTable *by_id;   /* owns the tokens */
    GHashTable *sockets; /* to the token of each one's last request */
};

static const Field record_fields[] = {
    FIELD(Token, digest, read_string, .required = true),
    FIELD(Token, user, read_string),
    FIELD(Token, name, read_string),
    FIELD(Token, created_at, read_integer),
    FIELD(Token, expires_at, read_integer),
    {0},
};

static void token_free(void *pointer)
{
    Token *token = pointer;
    fields_clear(record_fields, token);
    g_free(token->id);
    g_free(token);
}

static void count_off(void *token)
{
    ((Token *)token)->connections--;
}

static bool has_expired(const Token *token)
{
    return token->expires_at && token->expires_at <= wall_clock_ms();
}

static json_t *describe(const Token *token)
{
    return json_pack("{s:s, s:s?, s:s?, s:o, s:o, s:o}", "id", token->id, "user", token->user,
                     "name", token->name, "created_at", json_from_time(token->created_at),
                     "expires_at", json_from_time(token->expires_at), "used_at",
                     json_from_time(token->used_at));
}

/* Ends the connections of `revoked`, which may be NULL, and of all that have expired. */
static void hang_up(Tokens *tokens, const Token *revoked)
{
    GHashTableIter sockets;
    g_hash_table_iter_init(&sockets, tokens->sockets);
    for (void *socket, *token; g_hash_table_iter_next(&sockets, &socket, &token);) {
        if (token == revoked || has_expired(token)) {
            shutdown(GPOINTER_TO_INT(socket), SHUT_RDWR);
            g_hash_table_iter_remove(&sockets);
        }
    }
}

static void on_expired(void *pointer)
{
    Tokens *tokens = pointer;
    HOLD(&tokens->mutex);
    hang_up(tokens, NULL);
}

static Token *add(Tokens *tokens, const char *id, json_t *record, GError **error)
{
    Token *token = g_new0(Token, 1);
    token->id = g_strdup(id);
    if (!fields_read(record_fields, record, token, error) ||
        (token->expires_at &&
         !(token->alarm = watcher_add_alarm(tokens->watcher, token->expires_at,
                                            (Chore){on_expired, tokens}, error)))) {
        token_free(token);
        g_prefix_error(error, "token %s: ", id);
        return NULL;
    }
    g_hash_table_insert(tokens->by_id, token->id, token);
    return token;
}

static void drop(Tokens *tokens, Token *token)
{
    hang_up(tokens, token);
    watcher_cancel(tokens->watcher, &token->alarm);
    g_hash_table_remove(tokens->by_id, token->id);
}

Tokens *tokens_open(Database *database, Watcher *watcher, GError **error)
{
    json_auto_t *records = database_load(database, TABLE_TOKENS, error);
    if (!records)
        return NULL;
    Tokens *tokens = g_new(Tokens, 1);
    *tokens = (Tokens){database, watcher,
                       .by_id = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, token_free),
                       .sockets = g_hash_table_new_full(NULL, NULL, NULL, count_off)};
    const char *id;
    json_t *record;
    json_object_foreach (records, id, record) {
        g_autoptr(GError) failure = NULL;
        if (!add(tokens, id, record, &failure))
            g_warning("%s; it admits nobody", failure->message);
    }
    return tokens;
}

void tokens_close(Tokens *tokens)
{
    if (!tokens)
        return;
    g_hash_table_unref(tokens->sockets);
    g_hash_table_unref(tokens->by_id);
    g_free(tokens);
}

static gboolean has_name(G_GNUC_UNUSED void *id, void *token, void *name)
{
    return g_strcmp0(((Token *)token)->name, name) == 0;
}

static Token *find(const Tokens *tokens, const char *which)
{
    return g_hash_table_lookup(tokens->by_id, which)
               ?: g_hash_table_find(tokens->by_id, has_name, (char *)which);
}

json_t *tokens_create(Tokens *tokens, TokenOrder order, char **secret, GError **error)
{
    if ((order.user && !identity_check("user", order.user, error)) ||
        (order.name && !name_check(order.name, error)))
        return NULL;
    HOLD(&tokens->mutex);
    if (order.name && find(tokens, order.name))
        return fail_null(error, ERROR_CONFLICT, "a token is named \"%s\" already", order.name);
    g_autofree char *id = id_new();
    g_autofree char *text = secret_new(id);
    g_autofree char *digest = secret_digest(text);
    json_int_t now = wall_clock_ms();
    json_auto_t *record =
        json_pack("{s:s, s:s?, s:s?, s:I, s:I}", "digest", digest, "user", order.user, "name",
                  order.name, "created_at", now, "expires_at", order.ttl ? now + order.ttl : 0);
    Token *token = add(tokens, id, record, error);
    if (!token)
        return NULL;
    if (!database_put(tokens->database, TABLE_TOKENS, id, json_incref(record), SURVIVES_POWER_LOSS,
                      error)) {
        drop(tokens, token);
        return NULL;
    }
    *secret = g_steal_pointer(&text);
    return describe(token);
}

static int by_age(const void *one, const void *other)
{
    int64_t gap = ((const Token *)one)->created_at - ((const Token *)other)->created_at;
    return (gap > 0) - (gap < 0);
}

json_t *tokens_list(Tokens *tokens)
{
    HOLD(&tokens->mutex);
    g_autoptr(GList) all = g_list_sort(g_hash_table_get_values(tokens->by_id), by_age);
    json_t *list = json_array();
    for (const GList *link = all; link; link = link->next)
        json_array_append_new(list, describe(link->data));
    return list;
}

json_t *tokens_revoke(Tokens *tokens, const char *which, int asker, GError **error)
{
    g_autofree char *id = secret_id(which);
    HOLD(&tokens->mutex);
    Token *token = find(tokens, id ?: which);
    if (!token)
        return fail_null(error, ERROR_NOT_FOUND,
                         "there is no token \"%s\"; `hutch token list` shows them", id ?: which);
    if (!database_put(tokens->database, TABLE_TOKENS, token->id, NULL, SURVIVES_POWER_LOSS, error))
        return NULL;
    json_t *description = describe(token);
    g_hash_table_remove(tokens->sockets, GINT_TO_POINTER(asker));
    drop(tokens, token);
    return description;
}

static bool tie(Tokens *tokens, int socket, Token *token, GError **error)
{
    g_hash_table_remove(tokens->sockets, GINT_TO_POINTER(socket));
    if (token->user && token->connections == USER_CONNECTIONS_MAX)
        return fail(error, ERROR_EXHAUSTED,
                    "a user's token takes at most %d connections at once; close one",
                    USER_CONNECTIONS_MAX);
    token->connections++;
    g_hash_table_insert(tokens->sockets, GINT_TO_POINTER(socket), token);
    return true;
}

bool tokens_admit(Tokens *tokens, const char *secret, int socket, Principal *principal,
                  GError **error)
{
    g_autofree char *id = secret_id(secret);
    if (!id)
        return fail(
            error, ERROR_UNAUTHORIZED,
            "this is not a token; one starts with hutch_, and comes from `hutch token create`");
    g_strlcpy(principal->token, id, sizeof principal->token);
    HOLD(&tokens->mutex);
    Token *token = g_hash_table_lookup(tokens->by_id, id);
    if (!token || !secret_matches(secret, token->digest))
        return fail(error, ERROR_UNAUTHORIZED, "the token is wrong, or has been revoked");
    if (has_expired(token))
        return fail(error, ERROR_UNAUTHORIZED, "the token has expired");
    token->used_at = wall_clock_ms();
    principal->by_operator = !token->user;
    g_strlcpy(principal->user, token->user ?: "", sizeof principal->user);
    return tie(tokens, socket, token, error);
}

void tokens_forget(Tokens *tokens, int socket)
{
    HOLD(&tokens->mutex);
    g_hash_table_remove(tokens->sockets, GINT_TO_POINTER(socket));
}
