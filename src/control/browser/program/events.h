/* What Chromium says unasked, and waiting for it to say that an action is over. */
#pragma once

#include "control/browser/program/browser.h"

void events_handle(Browser *browser, const json_t *message);

/* At the start of a call: forgets older requests, and answers the dialogs that have waited. */
void events_begin(Browser *browser);

/* Handles events for `ms`. */
bool events_pause(Browser *browser, int64_t ms, GError **error);

/* Waits for what an action has set off: a navigation, requests, a pop-up and downloads. Those that
 * take too long are no error, except a page that has not begun to arrive. */
bool events_settle(Browser *browser, GError **error);
