/* Makes a home, and becomes its one daemon. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

typedef struct {
    char *path; /* canonical */
    int folder;
    int lock;              /* -1 if another hutchd serves the home */
    mode_t starters_umask; /* for commands on the host; hutchd's own is stricter */
} Home;

/* Waits for a hutchd that is still starting or ending. */
bool home_claim(Home *home, GError **error);
void home_clear(Home *home);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Home, home_clear)

int home_listen(const Home *home, GError **error);
void home_stop_listening(const Home *home);

/* Sends stderr to the home's log, and lets go of the caller's stdio. */
bool home_take_stdio(const Home *home, GError **error);
