/* One sandbox's container, and its folder in the home. The folder is made first and removed last,
 * and notes where the container is: by it, a later hutchd finds all the rest.
 *
 * A container is acted on only by its id, once its labels have shown that it is this one's. */
#pragma once

#include "engine/cgroup.h"
#include "provider/docker/engine.h"

#define CONTAINERS_FOLDER "docker/containers" /* in the home */
#define CONTAINER_PROGRAM "guest"             /* these two are in a container's folder */
#define CONTAINER_RUN_FOLDER "run"

typedef struct {
    const char *home;
    const char *handle;
    char *folder;

    /* These are in the note. */
    char *socket;    /* another engine would know nothing of it, and that would look like a loss */
    char *reference; /* its name until its id is known; NULL before there is either */
    Limits limits;   /* those that the engine keeps */
    bool is_paused;
    bool is_cut_off; /* from every network, since its last start */
} Container;

/* Reads the note, if there is one. It borrows both strings, and asks the engine nothing. */
void container_open(Container *container, const char *home, const char *handle);
void container_clear(Container *container);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Container, container_clear)

/* Its engine, for calls that nobody may cancel: the engine would go on, and leave us guessing. */
Engine container_engine(const Container *container);

/* The engine's description; JSON's null if it has no such container. */
json_t *container_inspect(Container *container, GError **error);

/* From the Engine API's `settings`, to which it adds the limits and the labels. `hint` goes into
 * the name. */
bool container_create(Container *container, json_t *settings, Limits limits, const char *hint,
                      GError **error);

/* These two follow a container_inspect() that found it, or a container_create(). */
bool container_set_limits(Container *container, Limits limits, GError **error);
bool container_start(Container *container, GError **error);

bool container_pause(Container *container, bool paused, GError **error);

/* For these, a container that is gone is no failure. */
bool container_disconnect(Container *container, GError **error);
bool container_stop(Container *container, GError **error);
bool container_remove(Container *container, GError **error); /* and its folder */
