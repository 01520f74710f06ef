/* A runner's folder, runners/NAME in the machine's HUTCH_HOME. It has a home of its own there, so
 * it needs no hutchd, and several can run side by side. */
#pragma once

#include "daemon/home.h"
#include "runner/options.h"

typedef struct {
    Home home;
    char *workspace; /* canonical */
    char *identity;
} Quarters;

#define NO_QUARTERS ((Quarters){.home = {.folder = -1, .lock = -1}})

/* Sets HUTCH_HOME, so no other thread may run yet. Fails if that runner runs already. */
bool quarters_claim(Quarters *quarters, const RunnerOptions *options, GError **error);
void quarters_clear(Quarters *quarters);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Quarters, quarters_clear)
