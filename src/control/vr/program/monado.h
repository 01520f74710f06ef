/* Monado's service. It polls even when it has no client, so it is started only for the first. */
#pragma once

#include <sys/types.h>

#include "control/vr/protocol.h"

typedef struct {
    char **argv;
    int clients; /* the socket that OpenXR programs connect to */

    /* While it runs. Otherwise the descriptors are -1. */
    pid_t pid;
    int metrics; /* a pipe, which ends when Monado does */
    int remote;  /* to its remote driver */
} Monado;

/* Listens for programs, or ends this one. */
Monado monado_new(char **argv);

/* If this fails, Monado has still to be stopped. */
bool monado_start(Monado *monado);

/* Ends it if it has not ended. */
void monado_stop(Monado *monado);

/* Hangs up on the programs that are waiting for it. */
void monado_turn_away(const Monado *monado);

/* Returns once programs get this rig when they ask. */
bool monado_send(Monado *monado, const Rig *rig);
