#include "tar/places.h"

#include <errno.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "tar/names.h"
#include "wire/fd.h"

enum {
    PLACES_BYTES_MAX = 256 << 20
};

typedef struct {
    int root;
    const Place *failed;
    int number;
} Finishing;

/* Descending, which puts a folder after everything in it. */
static int compare_places(const void *a, const void *b)
{
    return strcmp(((const Place *)b)->path, ((const Place *)a)->path);
}

void places_clear(Places *places)
{
    tdestroy(places->tree, free);
    *places = (Places){0};
}

Place *places_find(const Places *places, const char *path)
{
    Place **found = tfind(&(Place){path}, &places->tree, compare_places);
    return found ? *found : NULL;
}

Place *places_get(Places *places, const char *path, TarFailure *failure)
{
    Place *place = places_find(places, path);
    if (place)
        return place;
    size_t size = sizeof *place + strlen(path) + 1;
    places->bytes += size;
    if (places->bytes > PLACES_BYTES_MAX) {
        tar_refuse(failure, E2BIG, "the archive has over 256 MiB of names; split it");
        return NULL;
    }
    place = malloc(size);
    if (!place)
        return NULL;
    *place = (Place){strcpy((char *)(place + 1), path)};
    if (tsearch(place, &places->tree, compare_places))
        return place;
    free(place);
    return NULL;
}

/* A later entry may have removed the folder, and one that was there may be another user's. */
static bool finish_folder(int root, const Place *place)
{
    auto_fd path = name_open_folder(root, place->path, false);
    auto_fd fd = path < 0 ? -1 : name_open_own_folder(path, ".");
    if (fd >= 0 && (!place->has_mode || fchmod(fd, place->mode) == 0) &&
        futimens(fd, (struct timespec[]){place->mtime, place->mtime}) == 0)
        return true;
    return errno == ENOENT || errno == ENOTDIR || errno == EPERM;
}

static void finish_node(const void *node, VISIT visit, void *context)
{
    Finishing *finishing = context;
    const Place *place = *(Place *const *)node;
    bool in_order = visit == postorder || visit == leaf;
    if (in_order && place->has_mtime && !finish_folder(finishing->root, place) &&
        !finishing->failed)
        *finishing = (Finishing){finishing->root, place, errno};
}

const Place *places_finish_folders(const Places *places, int root)
{
    Finishing finishing = {root, NULL, errno};
    twalk_r(places->tree, finish_node, &finishing);
    errno = finishing.number;
    return finishing.failed;
}
