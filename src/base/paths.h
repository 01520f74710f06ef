/* Where an installation's parts and a user's state are. */
#pragma once

#include "base/error.h"

#define DAEMON_SOCKET "hutchd.sock" /* these four are in the home */
#define DAEMON_LOCK "hutchd.lock"
#define DAEMON_DATABASE "hutch.db"
#define DAEMON_LOG "logs/hutchd.log"

/* $HUTCH_HOME made absolute, or else $XDG_DATA_HOME/hutch. */
char *path_of_home(void);

/* Hutch's programs stand side by side, with their data in ../share/hutch. */
char *path_of_program(const char *name);
char *path_of_data(const char *name);

/* The file of trusted certificates that the host's distribution keeps, or NULL. A libcurl that came
 * in a wheel knows only the place of the distribution that built it. */
const char *path_of_host_authorities(void);

/* $SSL_CERT_FILE, or else the host's. */
const char *path_of_authorities(void);

/* Whether `path` is `folder` or lies below it. Both are absolute and canonical. */
bool path_is_within(const char *path, const char *folder);

/* The lines of a small file; none if it cannot be read. */
char **read_lines(const char *path);

/* The names in a folder, sorted; none if it cannot be read. */
char **list_folder(const char *path);
