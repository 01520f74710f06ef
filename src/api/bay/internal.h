/* What the files of this folder share.
 *
 * A sandbox of Bay's is a session, whose id is the sandbox's id to Bay's clients. Its seat keeps
 * its label: the "id", "profile" and "capabilities", with "created_at" and "expires_at" in
 * milliseconds.
 */
#pragma once

#include "api/handlers.h"
#include "tool/table.h"

#define BAY_LABEL "bay" /* its key in the seat */

enum {
    BAY_TEXT_MAX = 32 << 20, /* of a stream of output, or of a file that is read as text */
    BAY_JSON_MAX = 80 << 20, /* Python's text is in it twice, and a control character takes six */
};

/* profiles.c */
#define BAY_DEFAULT_PROFILE "python-default"
Handler bay_get_profiles;
char *bay_template_of(const Request *request, const char *profile, GError **error);
json_t *bay_capabilities_of(const Api *api, const char *template, GError **error);

/* starts.c */
typedef enum {
    START_UNKNOWN, /* as is one that has succeeded: it has its seat */
    START_PENDING,
    START_FAILED,
} StartState;

/* Waits a moment, so that most have their seats at once, and most failures are this call's. */
bool bay_start(BayStarts *starts, const Principal *principal, const char *template, json_t *label,
               GError **error);

/* Unless it is unknown, `*label` gets a new reference. */
StartState bay_start_find(BayStarts *starts, const char *key, json_t **label);

/* Its template is still built to the end, for the next one. */
void bay_start_abandon(BayStarts *starts, const char *key);

/* Of a seat. It differs between tokens, so none finds another's sandbox. */
char *bay_key(const Principal *principal, const char *id);

/* The time to live, from now, of a sandbox that nobody asks for again. */
int64_t bay_time_left(const json_t *label, const Config *config);

/* sandboxes.c */
Handler bay_post_sandbox, bay_get_sandbox, bay_delete_sandbox;

/* The one that the path names. This puts off its end as an orphan. */
Sandbox *bay_requested_sandbox(const Request *request, GError **error);

/* visit.c: one request's calls of tools in the sandbox that its path names. */
typedef struct {
    Caller caller; /* first, so that a tool finds the rest */
    Request *request;
    Sessions *sessions;
    Sandbox *sandbox;
    Wait wait;
    Conversation *transfer; /* what a tool has opened, for the handler to go on with */
} Visit;

bool visit_begin(Visit *visit, Request *request, GError **error);
void visit_clear(Visit *visit);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Visit, visit_clear)

Visit *visit_of(const Call *call);

/* Takes over what tools_call() gave, or NULL, and gives it back unless it tells of an error. */
json_t *unless_error(json_t *result, GError **error);

/* Takes over `arguments`, which are NULL after a failure. Gives the call's data. */
json_t *visit_call(Visit *visit, const Tool *tool, json_t *arguments, GError **error);

/* For the keys that only feed Bay's history of executions, which Hutch does not keep. */
FieldReader read_unused;
#define HISTORY_FIELDS                                                                             \
    {"description", read_unused},                                                                  \
    {                                                                                              \
        "tags", read_unused                                                                        \
    }

/* execution.c */
Handler bay_post_shell, bay_post_python;

/* files.c */
Handler bay_get_file, bay_put_file, bay_delete_file, bay_get_directory, bay_get_download,
    bay_post_upload;

/* browser.c */
Handler bay_post_browser, bay_post_browser_batch;
