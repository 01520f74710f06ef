#include "session/workspaces.h"

#include "base/id.h"
#include "base/lock.h"
#include "session/folders.h"

struct Workspaces {
    Store *store;
    GMutex mutex;
    json_t *records; /* from a folder's name to its user and session */
};

Workspaces *workspaces_open(Store *store, GError **error)
{
    json_t *records = database_load(store->database, TABLE_WORKSPACES, error);
    return records ? g_memdup2(&(Workspaces){store, .records = records}, sizeof(Workspaces)) : NULL;
}

void workspaces_close(Workspaces *workspaces)
{
    if (workspaces)
        json_decref(workspaces->records);
    g_free(workspaces);
}

static char *path_of(const Workspaces *workspaces, const char *name)
{
    return g_build_filename(workspaces->store->home, WORKSPACES_FOLDER, name, NULL);
}

/* A folder that was put there by hand goes to no user who merely guesses its name. */
static bool is_free(const Workspaces *workspaces, const char *name, const Principal *principal)
{
    g_autofree char *path = path_of(workspaces, name);
    return !json_object_get(workspaces->records, name) &&
           (principal->by_operator || !g_file_test(path, G_FILE_TEST_EXISTS));
}

static char *claim_name(Workspaces *workspaces, const Principal *principal, const char *session,
                        GError **error)
{
    json_auto_t *claim =
        json_pack("{s:s?, s:s}", "user", principal_user(principal), "session", session);
    g_autofree char *plain = name_normalize(session);
    g_autofree char *digest = digest_of(principal->user, session, NULL);
    g_autofree char *marked = name_mark(plain, digest);
    HOLD(&workspaces->mutex);
    if (json_equal(json_object_get(workspaces->records, plain), claim))
        return g_steal_pointer(&plain);
    if (json_object_get(workspaces->records, marked))
        return g_steal_pointer(&marked);
    const char *name = is_free(workspaces, plain, principal) ? plain : marked;
    if (!database_put(workspaces->store->database, TABLE_WORKSPACES, name, json_incref(claim),
                      SURVIVES_POWER_LOSS, error))
        return NULL;
    json_object_set(workspaces->records, name, claim);
    return g_strdup(name);
}

char *workspace_claim(Workspaces *workspaces, const Principal *principal, const char *session,
                      GError **error)
{
    g_autofree char *name = claim_name(workspaces, principal, session, error);
    g_autofree char *path = name ? path_of(workspaces, name) : NULL;
    return path && folder_make(path, error) ? g_steal_pointer(&path) : NULL;
}
