/* The browser as hutch-browser knows it: its tabs, what has happened in them, and commands to them.
 * There is one thread. Events are handled while a command waits for its reply, and between calls.
 */
#pragma once

#include "control/browser/program/chromium.h"

typedef struct Browser Browser;

/* One that closes is freed only between calls. */
typedef struct {
    Browser *browser;
    int number, opener;
    char *target; /* which is also its main frame's id */
    char *session;
    int next_status;    /* of the response that may become its document */
    int status;         /* HTTP's, of its document; or 0 */
    int64_t loading_by; /* 0 once it has loaded; else until when a call waits for that */
    bool closed, crashed;
    bool has_hung;     /* its document's script had to be ended */
    json_t *dialog;    /* one that is open, or NULL */
    GHashTable *refs;  /* by Chromium's id of a node of its document */
    GHashTable *nodes; /* by ref */
} Tab;

/* The call that is being served. */
typedef struct {
    Wait wait;
    int64_t timeout;
    bool accepts;       /* dialogs that ask */
    const char *answer; /* to a prompt, or NULL */
    size_t downloads;   /* that were under way before it */
    bool unanswered;    /* a command was given up */
} Visit;

struct Browser {
    char *const *command;
    int width, height; /* of a page; 0 leaves it to the window */
    char *folder;      /* for downloads, absolute */

    Chromium chromium;
    char *crash;  /* how Chromium ended, until a caller has been told */
    Visit *visit; /* NULL between calls */
    GPtrArray *tabs;
    Tab *current;           /* or NULL */
    int last_tab, last_ref; /* neither is ever given out twice */
    json_t *events;         /* that no caller has been told of */
    json_t *downloads;      /* those under way: their names by their ids */

    /* What an action has set off. */
    unsigned changes;
    GHashTable *requests; /* the ids of those under way */
    int64_t popup_by;     /* 0, or until when a tab that was announced is waited for */
    bool popup_loads;
};

Browser *browser_new(char *const *command);

/* Starts Chromium if it does not run, and sees to it that there is a current tab. */
bool browser_prepare(Browser *browser, GError **error);

/* After a command was given up: stops the page's loading, and its script if that hangs. A page that
 * hangs a second time ends Chromium, and so does a hang of its own. */
void browser_recover(Browser *browser);

/* Handles one message. False if `wait` has ended, or Chromium has. */
bool browser_pump(Browser *browser, Wait wait);

/* Fails if Chromium has ended, with ERROR_GUEST, or if the caller has hung up. */
bool browser_check(Browser *browser, GError **error);

/* These take over `parameters`, which may be NULL, and return the command's result. Chromium's
 * refusal is ERROR_CONFLICT, a tab that closes ERROR_NOT_FOUND, and a crash ERROR_GUEST. */
json_t *browser_ask(Browser *browser, const char *method, json_t *parameters, GError **error);
json_t *tab_ask(Tab *tab, const char *method, json_t *parameters, GError **error);

/* The same, where the result says nothing. Input that closes its tab has not failed. */
bool browser_do(Browser *browser, const char *method, json_t *parameters, GError **error);
bool tab_do(Tab *tab, const char *method, json_t *parameters, GError **error);

/* The same, without waiting. */
void tab_tell(Tab *tab, const char *method, json_t *parameters);

/* Waits for the page to be free: Chromium holds a command back while a navigation waits for its
 * server, and while a script runs. */
bool tab_ping(Tab *tab, GError **error);

/* Whether a command failed only because Chromium refused it or its tab closed. Any other `failure`
 * is moved to `error`. */
bool is_refusal(GError **failure, GError **error);

/* Adds an event for the next caller, and returns it. Only the last few are kept. */
G_GNUC_PRINTF(3, 4)
json_t *browser_note(Browser *browser, const char *type, const char *format, ...);

/* In Chromium's messages: "" or 0 if there is none. A path is keys with dots between them. */
json_t *value_at(const json_t *object, const char *path);
const char *text_at(const json_t *object, const char *path);
int number_at(const json_t *object, const char *path);
