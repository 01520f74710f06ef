/* hutchd's side of the launcher, which alone forks, clones and mounts. Safe between threads.
 *
 * An order is never abandoned halfway, so none takes a Wait. A launcher that has died is started
 * again by the next order, and one that is safe to repeat is repeated if its worker is killed. */
#pragma once

#include "engine/ids.h"
#include "engine/orders.h"
#include "wire/wait.h"

typedef struct Launcher Launcher;

/* Returns once no worker of an earlier launcher is left in this home. */
Launcher *launcher_new(const char *home, const IdRange *ids, GError **error);
void launcher_free(Launcher *launcher);

const IdRange *launcher_ids(const Launcher *launcher);

/* Opens a folder of the home in which workers make and remove trees, making it if need be. */
int launcher_open_folder(const Launcher *launcher, const char *name, GError **error);

/* Returns PID 1's pidfd. PID 1 keeps `lock` open, unless that is -1. `*tap` is set if the order
 * asks for one. */
int launcher_boot(Launcher *launcher, const BootOrder *order, int lock, int *tap, GError **error);

/* ORDER_RESTORE answers as a boot does, and ORDER_DUMP with 0. -1 on failure. */
int launcher_memory(Launcher *launcher, OrderType type, const MemoryOrder *order, int init,
                    int *tap, GError **error);

/* Returns hutch-guest's pidfd. */
int launcher_start_local(Launcher *launcher, const LocalOrder *order, GError **error);

/* The pidfd that one of those two gave for `folder`, even if its answer never came; -1 if that
 * process has ended. */
int launcher_find_init(const Launcher *launcher, const char *folder);

/* Whether an order failed for want of an answer. Any part of it may have been carried out. */
bool launcher_was_cut_off(const GError *error);

/* For the orders that take and bring at most a descriptor. `brought` may be NULL. */
bool launcher_order(Launcher *launcher, OrderType type, int taken, int *brought, GError **error);

/* For the orders about trees. `size` may be NULL. */
bool launcher_tree(Launcher *launcher, OrderType type, const TreeOrder *order, uint64_t *size,
                   GError **error);

bool launcher_remove(Launcher *launcher, const char *path, GError **error);

/* A layer's folder as a tar stream. This order alone may be abandoned, by freeing it. */
typedef struct PackedTree PackedTree;

PackedTree *launcher_pack(Launcher *launcher, const char *folder, GError **error);
void packed_tree_free(PackedTree *tree);

/* As read(2). The end is reported only if the stream was whole. */
ssize_t packed_tree_read(PackedTree *tree, void *data, size_t size, Wait wait, GError **error);
