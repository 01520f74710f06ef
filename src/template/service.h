/* One [services.NAME]: a program that starts on every boot, and how to tell that it is ready. */
#pragma once

#include "base/fields.h"

/* A command as users give one: a string for the sandbox's shell, or a list. One of them is set. */
typedef struct {
    char *shell;
    char **argv;
} CommandLine;

typedef enum {
    RESTART_NEVER,
    RESTART_ON_FAILURE,
    RESTART_ALWAYS,
} Restart;

/* At most one of the three is set. */
typedef struct {
    CommandLine exec; /* exits with 0 */
    int64_t tcp;      /* this port on the sandbox's loopback accepts */
    struct {
        int64_t port; /* a GET on the sandbox's loopback answers 2xx or 3xx */
        char *path;
    } http;
} Probe;

typedef struct {
    char *name;
    CommandLine command;
    char *user; /* NULL for the sandbox's, and so is `cwd` */
    char *cwd;
    char **env;
    char **after;
    Restart restart;
    Probe ready;
    int64_t ready_timeout; /* milliseconds */
} Service;

void service_free(Service *service);

/* A list of services as JSON in the shape of a template's [services], and back into a GPtrArray *
 * in starting order. A sandbox's record keeps them so. */
json_t *services_to_json(const GPtrArray *services);
FieldReader read_services;

/* Checks the keys that a part of one service has, as a file that amends its parent's gives it. */
bool service_check_part(const char *name, json_t *part, GError **error);
