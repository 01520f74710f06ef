/* User namespaces, and their maps. */
#pragma once

#include <sys/types.h>

#include "engine/ids.h"

/* A namespace with all of `ids`. An ordinary user's range is mapped by newuidmap. */
int userns_for_range(const IdRange *ids, GError **error);

/* For an idmapped mount that shows the files of `uid` and `gid` as guest root's. Needs root. */
int userns_for_owner(const IdRange *ids, uid_t uid, gid_t gid, GError **error);

/* Maps `ids`, as the caller's own namespace numbers them, into the new namespace of `pid`. */
bool userns_map(pid_t pid, const IdRange *ids, GError **error);

/* Takes on id 0 of the namespace that the caller has entered, with no other group. */
bool userns_become_root(const IdRange *ids, GError **error);
