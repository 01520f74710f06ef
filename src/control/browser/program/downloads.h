/* Chromium saves a download under its id. Once it is whole, it gets a name that no file has. */
#pragma once

#include "control/browser/program/browser.h"

void download_begin(Browser *browser, const json_t *event);
void download_advance(Browser *browser, const json_t *event);

/* Tells the caller of those that are still under way. */
void downloads_note(Browser *browser);
