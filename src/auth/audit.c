#include "auth/audit.h"

#include "auth/journal.h"
#include "auth/secret.h"
#include "wire/wait.h"

enum {
    FILE_SIZE = 16 << 20,
    OLDER_FILES = 7,
    ANONYMOUS_FILE_SIZE = 1 << 20,
    ANONYMOUS_OLDER_FILES = 1,
    ANSWER_SIZE_MAX = 32 << 20,
    MESSAGE_SIZE_MAX = 1 << 10,
};

struct Audit {
    Journal *known, *anonymous;
};

Audit *audit_open(const char *home, GError **error)
{
    g_autofree char *folder = g_build_filename(home, "logs", NULL);
    g_autofree char *known = g_build_filename(folder, "audit.jsonl", NULL);
    g_autofree char *anonymous = g_build_filename(folder, "audit-anonymous.jsonl", NULL);
    g_mkdir_with_parents(folder, 0700);
    Audit *audit = g_new0(Audit, 1);
    if ((audit->known = journal_open(known, FILE_SIZE, OLDER_FILES, error)) &&
        (audit->anonymous =
             journal_open(anonymous, ANONYMOUS_FILE_SIZE, ANONYMOUS_OLDER_FILES, error)))
        return audit;
    audit_close(audit);
    return NULL;
}

void audit_close(Audit *audit)
{
    if (!audit)
        return;
    journal_close(audit->known);
    journal_close(audit->anonymous);
    g_free(audit);
}

/* A message may quote a request of many megabytes, and a few of those would fill every file. */
static void shorten_error(json_t *entry)
{
    json_t *error = json_object_get(entry, "error");
    const char *message = json_get_string(error, "message");
    if (!message || strlen(message) <= MESSAGE_SIZE_MAX)
        return;
    g_autofree char *start = g_strdup_printf("%.*s...", MESSAGE_SIZE_MAX, message);
    json_t *shortened = json_copy(error); /* the caller's answer has the same one */
    json_object_set_new(shortened, "message", json_from_text(start));
    json_object_set_new(entry, "error", shortened);
}

void audit_record(Audit *audit, const Principal *principal, json_t *event)
{
    bool anonymous = !principal->by_operator && !*principal->user;
    json_auto_t *entry = json_pack(
        "{s:o, s:s?, s:o*, s:s*, s:s*}", "time", json_from_time(wall_clock_ms()), "user",
        *principal->user ? principal->user : NULL, "anonymous", anonymous ? json_true() : NULL,
        "token", *principal->token ? principal->token : NULL, "peer",
        *principal->peer ? principal->peer : NULL);
    json_object_update_new(entry, event);
    shorten_error(entry);
    g_autofree char *line = json_text(entry);
    secret_strike_out(line);
    size_t length = strlen(line);
    line[length] = '\n';
    journal_append(anonymous ? audit->anonymous : audit->known, line, length + 1);
}

void audit_settings(Audit *audit, const Principal *principal, json_t *changes)
{
    audit_record(
        audit, principal,
        json_pack("{s:s, s:O, s:s}", "event", "settings", "changes", changes, "outcome", "ok"));
}

void audit_settings_file(void *audit, json_t *changes)
{
    audit_settings(audit, &PRINCIPAL_OPERATOR, changes);
}

typedef struct {
    const Principal *principal;
    AuditFilter filter;
    const char *since;
    json_t *found; /* the newest first */
    size_t size;
} Search;

/* Times in this one format sort as text. */
static const char *time_of(const json_t *entry)
{
    return json_get_string(entry, "time") ?: "";
}

static bool consider(json_t *entry, void *pointer)
{
    Search *search = pointer;
    if (strcmp(time_of(entry), search->since) < 0)
        return false;
    const char *key;
    json_t *value;
    json_object_foreach (search->filter.members, key, value)
        if (!json_equal(value, json_object_get(entry, key)))
            return true;
    if (principal_holds(search->principal, json_get_string(entry, "user"))) {
        json_array_append(search->found, entry);
        search->size += json_dumpb(entry, NULL, 0, JSON_COMPACT);
    }
    return json_array_size(search->found) < search->filter.limit && search->size < ANSWER_SIZE_MAX;
}

static json_t *search_in(Journal *journal, const Principal *principal, AuditFilter filter)
{
    json_auto_t *since = json_from_time(filter.since);
    Search search = {principal, filter, json_string_value(since) ?: "", json_array()};
    journal_visit(journal, consider, &search);
    return search.found;
}

json_t *audit_read(Audit *audit, const Principal *principal, AuditFilter filter)
{
    json_auto_t *known = search_in(audit->known, principal, filter);
    json_auto_t *anonymous =
        principal_is_operator(principal) ? search_in(audit->anonymous, principal, filter) : NULL;
    json_t *entries = json_array();
    size_t count = MIN(filter.limit, json_array_size(known) + json_array_size(anonymous));
    for (size_t i = 0, j = 0; i + j < count;) {
        json_t *one = json_array_get(known, i);
        json_t *other = json_array_get(anonymous, j);
        bool first = !other || (one && strcmp(time_of(one), time_of(other)) >= 0);
        json_array_insert(entries, 0, first ? one : other);
        i += first;
        j += !first;
    }
    return entries;
}
