/* The list of tabs. As in any browser, a new one comes to the front. */
#pragma once

#include "control/browser/program/browser.h"

/* For Chromium's word that a tab has come or gone. */
Tab *tab_add(Browser *browser, const json_t *attachment);
void tab_remove(Tab *tab);

/* Asks for its events. A page that crashes before it has answered must be asked again. */
void tab_set_up(Tab *tab);

/* Frees those that have closed. */
void tabs_sweep(Browser *browser);

/* An open one, or NULL. */
Tab *tab_of_session(const Browser *browser, const char *session);

/* 0 stands for the current one. */
Tab *tab_numbered(const Browser *browser, int64_t number, GError **error);

/* Opens a blank one. */
bool tab_open(Browser *browser, GError **error);
bool tab_close(Tab *tab, GError **error);
void tab_show(Tab *tab);

/* {tab, url, title}, which Chromium knows even if the page hangs. */
json_t *tab_describe(Tab *tab, GError **error);
