/* A folder of the host as a sandbox's working directory. What git on the host would obey there, its
 * settings and hooks, is shown read-only. */
#pragma once

#include "base/json.h"

typedef struct Project Project;

/* Adds the mounts and the working directory to the SandboxOptions `sandbox`. Only what exists can
 * be mounted, so this makes what is missing, with content that changes nothing for git. */
Project *project_open(const char *folder, json_t *sandbox, GError **error);
void project_free(Project *project);

/* False once the host has replaced or removed one of those files, as `git config` does. The kernel
 * then takes its mount out of every running sandbox, and only a new boot brings it back. */
bool project_is_guarded(const Project *project);

/* Whether this Sandbox of the API has it mounted. */
bool project_is_in(const Project *project, const json_t *sandbox);
