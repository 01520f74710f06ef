/* Objects of a page, by Chromium's ids for them, which last until the end of the call. */
#pragma once

#include "control/browser/program/browser.h"

/* The node that `target` names: a ref such as "e12", or a CSS selector. */
char *element_find(Tab *tab, const char *target, GError **error);

/* Runs an action of page.js on an object, and returns Chromium's RemoteObject for its result. Takes
 * over `argument`, which may be NULL. */
json_t *element_run(Tab *tab, const char *object, const char *action, json_t *argument,
                    GError **error);

/* The value of JavaScript, which may await. A promise is waited for, and a script that is a
 * function is called. */
json_t *page_evaluate(Tab *tab, const char *script, GError **error);

void elements_release(Tab *tab);
