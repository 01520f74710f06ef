/* One repository of a registry, asked for at its mirrors first. */
#pragma once

#include "image/blob.h"
#include "image/pull.h"
#include "image/reference.h"

typedef struct Repository Repository;

/* Connects to nothing yet. Borrows both arguments. */
Repository *repository_new(const Reference *reference, const Pull *pull, GError **error);
void repository_free(Repository *repository);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Repository, repository_free)

/* The index or manifest that the reference names. */
json_t *repository_root(Repository *repository, GError **error);

BlobSource repository_blobs(Repository *repository);
