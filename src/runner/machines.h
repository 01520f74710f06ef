/* The runner's sandboxes: one for each that its server has here. All are made alike, and share the
 * workspace. They keep their other files until the server deletes them, or the options change. */
#pragma once

#include "prepare/options.h"
#include "provider/remote/streams.h"

typedef struct {
    Preparer *preparer;
    json_t *options; /* SandboxOptions */
    char *prefix;    /* of the names of the sandboxes that have those options */

    /* What a server is told of them. */
    char *provider, *workdir, *shell, *user;
} Machines;

/* Builds the template if need be, and tries it. `workspace` is a folder on this machine. */
Machines *machines_open(Preparer *preparer, json_t *options, const char *workspace, Wait wait,
                        GError **error);
void machines_free(Machines *machines);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Machines, machines_free)

/* Brings one into a state, by an order {name, state, offline}. One call at a time. */
bool machines_obey(const Machines *machines, json_t *order, Wait wait, GError **error);

/* Obeys a list of orders, and deletes every sandbox that is not in it. */
void machines_settle(const Machines *machines, json_t *orders, Wait wait);

/* One that is to be running. It is started again if it has stopped by itself. */
Sandbox *machines_find(const Machines *machines, const char *name, Wait wait, GError **error);

Acceptor machines_acceptor(Machines *machines);
