/* Turns a wish into a plan, from the settings and the image. */
#pragma once

#include "config/config.h"
#include "provider/provider.h"

#define WORKSPACE "/workspace"

/* What a plan leaves for every start. The strings are borrowed from the spec. */
typedef struct {
    const char *socket, *image;
    const char *network;   /* NULL for the engine's default */
    const char *workspace; /* a user's folder, by hutchd's path; or NULL */
    const char *holder;    /* or NULL */
    bool is_open;          /* accounts other than root must be able to write to that folder */
} Details;

Details details_of(const MachineSpec *spec);

/* Pulls the image if the engine does not have it. */
bool docker_plan(const Config *config, const char *home, const Wish *wish, Plan *plan, Wait wait,
                 GError **error);

/* Refuses a policy that a container would not keep. `internet` passes where it is the default. */
bool docker_check_network(const NetworkPolicy *network, bool is_asked_for, GError **error);
