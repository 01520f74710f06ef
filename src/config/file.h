/* A home's config.json, as a file. A document is its JSON object. Failures name the file. */
#pragma once

#include "config/config.h"

char *config_file_path(const char *home);

/* A file that is missing or blank gives an empty string. */
GString *config_file_read(const char *path, GError **error);

/* Fails only for what is not a JSON object. */
json_t *config_file_parse(const char *path, const GString *text, GError **error);

/* The two above. */
json_t *config_file_load(const char *path, GError **error);

/* What `text` says. A mistake is named by its key and its line. */
Config *config_file_interpret(const char *path, const GString *text, GError **error);

/* Replaces the file in one step. Its mode, its owner and a link to it stay; a new one is private.
 */
bool config_file_save(const char *path, const json_t *document, GError **error);

/* Takes turns with others who change the file. Returns a descriptor for config_file_unlock(). */
int config_file_lock(const char *path, GError **error);
void config_file_unlock(int lock);

/* Under the lock. Applies `patch` as config_patch() does, and replaces the file in one step. All
 * else stays: the other keys, their mistakes, the file's mode and owner, and a link to it. */
bool config_file_change(const char *path, json_t *patch, GError **error);
