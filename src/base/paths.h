/* Where an installation's parts and a user's state are. */
#pragma once

#include "base/error.h"

#define DAEMON_SOCKET "hutchd.sock" /* these three are in the home */
#define DAEMON_LOCK "hutchd.lock"
#define DAEMON_LOG "logs/hutchd.log"

/* $HUTCH_HOME made absolute, or else $XDG_DATA_HOME/hutch. */
char *path_of_home(void);

/* Hutch's programs stand side by side, with their data in ../share/hutch. */
char *path_of_program(const char *name);
char *path_of_data(const char *name);
