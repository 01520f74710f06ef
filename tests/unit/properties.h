/* Properties that hold for any input, each against a plain model of what the docs promise. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Tries one random case. Its files go in "top", which is removed after it. */
typedef void Property(GRand *dice);

Property clean_names, folders_hold_paths, links_resolve_in_the_root, the_fence_holds,
    users_get_folders_of_their_own, templates_merge;

/* Up to `most` of the NULL-terminated `parts`, with `separator` between them. */
char *random_join(GRand *dice, const char *const *parts, int most, const char *separator);
