/* Follows a home's config.json, which need not exist. Safe between threads. */
#pragma once

#include "config/config.h"

typedef struct Settings Settings;

/* Fails if the file has a mistake. */
Settings *settings_open(const char *home, GError **error);
void settings_close(Settings *settings);

/* A reference to what the file says now; or, while it has a mistake, to what it last said. */
Config *settings_get(Settings *settings);
