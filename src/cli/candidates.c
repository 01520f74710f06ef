#include "cli/candidates.h"

#include "base/paths.h"
#include "base/text.h"
#include "cli/api.h"
#include "cli/daemon.h"
#include "template/builtin.h"

enum {
    PATIENCE_MS = 2000 /* the shell takes no keys meanwhile */
};

typedef struct Meaning Meaning;
typedef void Lister(Candidates *candidates, const Meaning *meaning);

struct Meaning {
    const char *owner; /* NULL for any */
    const char *placeholder;
    Lister *list;
    const char *source;      /* a collection of the API, or choices with | between them */
    const char *name, *note; /* keys of the collection's objects */
};

void candidates_add(Candidates *candidates, const char *word, const char *description)
{
    if (!word || !g_str_has_prefix(word, candidates->typed))
        return;
    g_autofree char *harmless = text_escape(word, "");
    g_autofree char *note = text_escape(description ?: "", "");
    if (g_str_equal(harmless, word))
        g_string_append_printf(candidates->lines, "%s%s\t%s\n", candidates->kept, word, note);
}

/* NULL if no daemon runs, or it does not answer in time. */
static json_t *ask_for(const char *collection)
{
    g_autofree char *request = api_request("GET /v1/%s", collection);
    auto_http http = HTTP_CLOSED;
    http.fd = daemon_connect(false, NULL);
    http.deadline = now_ms() + PATIENCE_MS;
    json_auto_t *answer =
        http.fd >= 0 && api_open(&http, request, NULL, NULL) ? api_read(&http, NULL) : NULL;
    return json_incref(json_object_iter_value(json_object_iter(answer)));
}

/* An id is offered for what has no name, and once its start is typed. */
static void add_rows(Candidates *candidates, const Meaning *meaning, const char *suffix)
{
    json_auto_t *rows = ask_for(meaning->source);
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        const char *name = json_get_string(row, meaning->name);
        if (!name || !g_str_has_prefix(name, candidates->typed))
            name = json_get_string(row, "id");
        g_autofree char *word = name ? g_strconcat(name, suffix, NULL) : NULL;
        candidates_add(candidates, word,
                       meaning->note ? json_get_string(row, meaning->note) : NULL);
    }
}

static void list_live(Candidates *candidates, const Meaning *meaning)
{
    add_rows(candidates, meaning, "");
}

static void list_files(Candidates *candidates, G_GNUC_UNUSED const Meaning *meaning)
{
    candidates->files = true;
}

static void list_sides(Candidates *candidates, const Meaning *meaning)
{
    candidates->files = !strchr(candidates->typed, ':');
    add_rows(candidates, meaning, ":");
}

/* With a template in place of the snapshot, the archive comes first. */
static void list_exported(Candidates *candidates, const Meaning *meaning)
{
    add_rows(candidates, meaning, "");
    candidates->files = candidates->lines->len == 0;
}

static void list_choices(Candidates *candidates, const Meaning *meaning)
{
    g_auto(GStrv) choices = g_strsplit(meaning->source, "|", -1);
    for (char **choice = choices; *choice; choice++)
        candidates_add(candidates, *choice, NULL);
}

/* These need no daemon. Files come second, since few are templates. */
static void list_templates(Candidates *candidates, G_GNUC_UNUSED const Meaning *meaning)
{
    g_autofree char *folder = path_of_data("templates");
    g_auto(GStrv) names = builtin_names(folder);
    for (char **name = names; *name; name++)
        candidates_add(candidates, *name, NULL);
    candidates->files = candidates->lines->len == 0;
}

/* The first that fits holds. */
static const Meaning meanings[] = {
    {"token", "ID", list_live, "tokens", "name", "user"},
    {"--token", "ID", list_live, "tokens", "id", "name"},
    {"--session", "ID", list_live, "sessions", "session", "state"},
    {"--user-id", "ID", list_choices, ""},
    {NULL, "ID", list_live, "sandboxes", "name", "state"},
    {"cp", "SRC", list_sides, "sandboxes", "name", "state"},
    {"cp", "DST", list_sides, "sandboxes", "name", "state"},
    {"export", "SNAPSHOT", list_exported, "snapshots", "name"},
    {NULL, "SNAPSHOT", list_live, "snapshots", "name"},
    {NULL, "SESSION", list_live, "sessions", "session", "state"},
    {NULL, "IMAGE", list_live, "images", "reference"},
    {"--template", "NAME", list_templates},
    {"--template", "FILE", list_choices, ""},
    {"--provider", "NAME", list_live, "providers", "name"},
    {"--runner", "NAME", list_live, "runners", "name"},
    {"runners", "NAME", list_live, "runners", "name"},
    {"plugins", "NAME", list_live, "plugins", "name"},
    {"--network", "POLICY", list_choices, "internet|offline"},
    {"--limits", "MODE", list_choices, "strict|best-effort"},
    {"--gpu", "WHICH", list_choices, "any|none"},
    {"--format", "FORM", list_choices, "mcp|openai|anthropic"},
    {"--mount", "SRC:DST", list_files},
    {"--input", "PATH", list_files},
    {"--setup", "SCRIPT", list_files},
    {"setup", "SCRIPT", list_files},
    {NULL, "FILE", list_files},
    {NULL, "DIR", list_files},
};

static void add_meaning(Candidates *candidates, const char *owner, const char *placeholder)
{
    for (const Meaning *meaning = meanings; meaning < meanings + COUNT(meanings); meaning++) {
        if (g_str_equal(meaning->owner ?: owner, owner) &&
            g_str_equal(meaning->placeholder, placeholder)) {
            meaning->list(candidates, meaning);
            return;
        }
    }
}

void candidates_add_values(Candidates *candidates, const char *owner, const char *placeholder)
{
    g_auto(GStrv) choices = g_strsplit(placeholder, "|", -1);
    for (char **choice = choices; *choice; choice++) {
        (*choice)[strcspn(*choice, "[")] = '\0';
        if (g_ascii_islower(**choice))
            candidates_add(candidates, *choice, NULL);
        else
            add_meaning(candidates, owner, *choice);
    }
}
