/* Follows a home's config.json, which need not exist. Safe between threads. */
#pragma once

#include "config/config.h"

typedef struct Settings Settings;

/* Fails if the file has a mistake. */
Settings *settings_open(const char *home, GError **error);
void settings_close(Settings *settings);

/* A reference to what the file says now; or, while it has a mistake, to what it last said. A file
 * that has become empty or has gone counts as a mistake, since editors do both while they save. */
Config *settings_get(Settings *settings);

/* Whether the file holds; if not, the error is its mistake. */
bool settings_check(Settings *settings, GError **error);

/* What holds, with the defaults, and with secrets masked. */
json_t *settings_describe(Settings *settings);

/* Changes the file as config_patch() does. Returns the changes, as config_compare() gives them. */
json_t *settings_change(Settings *settings, json_t *patch, GError **error);

/* Is lent the changes that were made in the file by others, and must not call back. */
typedef void SettingsObserver(void *context, json_t *changes);

/* Before other threads have `settings`. */
void settings_observe(Settings *settings, SettingsObserver *observer, void *context);
