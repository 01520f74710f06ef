/* The files of named inputs that a home has, in its `inputs`, each under its checksum. Beside them
 * lie the choices: which file a template was set up with. gc takes only files that none names. */
#pragma once

#include "store/store.h"
#include "template/input.h"

/* A file on its way to the shelf. It has no name, so a failure or a crash leaves nothing. */
typedef struct {
    const Store *store;
    int fd;
    Hasher hasher;
} Arrival;

#define auto_arrival __attribute__((cleanup(arrival_close))) Arrival
#define ARRIVAL_CLOSED ((Arrival){.fd = -1})

bool arrival_open(Arrival *arrival, const Store *store, GError **error);
void arrival_close(Arrival *arrival);

/* Takes the file's bytes. */
Sink arrival_sink(Arrival *arrival);

/* Syncs the file, and shelves it under the digest that `hasher` gave. */
bool arrival_shelve(const Arrival *arrival, const Digest *digest, GError **error);

/* A descriptor, or -1 if there is no such file. */
int shelf_open(const Store *store, const Digest *digest);
bool shelf_has(const Store *store, const Digest *digest);

/* `template` names a template's file. A choice lapses when the input's pin changes. */
bool shelf_recall(const Store *store, const char *template, const Input *input, Digest *chosen);

/* Chooses the input's `digest`. Hold the store's `collecting` from before the file is known to be
 * on the shelf. */
bool shelf_choose(const Store *store, const char *template, const Input *input, GError **error);
bool shelf_forget(const Store *store, const char *template, const Input *input, GError **error);

/* Removes the files that no choice names. Adds their bytes to `*freed`, and the rest to `*kept`. */
bool shelf_collect(Store *store, bool dry_run, uint64_t *freed, uint64_t *kept, GError **error);
