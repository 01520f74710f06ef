/* The folders of the home that sessions use. */
#pragma once

#include "base/names.h"
#include "provider/provider.h"

#define WORKSPACES_FOLDER "workspaces"
#define SKILLS_FOLDER "skills"
#define AGENTS_FOLDER "agents"
#define PLUGINS_FOLDER "plugins"
#define OWN_SKILLS_FOLDER "user-skills" /* these two have a folder for each user */
#define TEMP_FOLDER "temp"

char *folder_of_user(const char *home, const char *kind, const char *user);

/* With its parents, for its owner alone. */
bool folder_make(const char *path, GError **error);

/* The `skills` folders of the plugins, sorted. */
char **folders_of_plugin_skills(const char *home);

/* Of Mount: all that a user who is no admin may reach on the host. Each exists. */
GArray *folders_of_member(const char *home, const char *user, const char *workspace,
                          GError **error);
