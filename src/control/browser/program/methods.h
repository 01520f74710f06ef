/* What a caller can have the browser do. docs/browser.md describes each. */
#pragma once

#include "control/browser/program/browser.h"

/* Those of every method. What a method does not take stays zero. */
typedef struct {
    char *url, *target, *text, *keys, *script, *answer;
    char **values;
    int64_t tab, count, quality, max_height;
    int button, format;
    bool outline, accept, submit, full_page;
} Arguments;

typedef struct {
    json_t *value;
    GBytes *picture; /* or NULL */
} Answer;

extern const char *const button_names[], *const format_names[];

/* `tab` is the current one. An action leaves the answer to its caller, which describes the page. */
typedef bool Action(Tab *tab, const Arguments *arguments, GError **error);
typedef bool Query(Tab *tab, const Arguments *arguments, Answer *answer, GError **error);

/* navigation.c */
Action do_navigate, do_back, do_forward, do_reload, do_wait;
Action do_open_tab, do_switch_tab, do_close_tab;

/* input.c */
Action do_click, do_hover, do_fill, do_select, do_press, do_upload;

/* queries.c */
Query get_page, get_outline, get_tabs, get_value, get_screenshot;

/* Serves one call. See control/browser/protocol.h. */
bool methods_serve(Browser *browser, json_t *request, int client, Answer *answer, GError **error);
