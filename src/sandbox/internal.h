/* What the files of this folder share. Locks are taken in the order in which they stand here. */
#pragma once

#include "base/lock.h"
#include "sandbox/usage.h"

enum {
    FREEZE_PATIENCE_MS = 10000
};

struct Sandbox {
    Registry *registry;
    char *id;
    char *owner;
    char *holder;
    json_t *seat;
    Keeping keeping;
    int64_t created_at;
    Provider *provider;
    Blueprint *blueprint; /* only its resources change; read those under a lock */

    /* Spans a whole change, I/O included. What follows changes only under it. */
    GMutex changing;
    Machine *machine;    /* set before anyone else can find the sandbox */
    bool lacks_services; /* its last boot did not get them all ready */
    unsigned starts;     /* that are still busy with its services */
    int owner_fd;
    WatchId owner_watch, exit_watch, expiry_watch;

    /* Spans no I/O. A change of what follows holds both locks, so a reader needs either. */
    GMutex mutex;
    SandboxState state;
    char *name;
    int64_t expires_at;
    GPtrArray *forwards;

    unsigned uses; /* these three need only `mutex` */
    int64_t used_at;
    struct {
        bool is_known;
        uint64_t size;
        int64_t due_at; /* to be measured again */
    } disk;

    struct {
        WatchId watch;
        int64_t cpu;     /* what it had used when it was last measured */
        uint64_t grace;  /* what it may have although that is past its limit */
        bool was_passed; /* and so it is stopped; needs both locks to change */
    } quota;

    bool listed, is_counted; /* under the registry's lock */
};

struct Registry {
    Settings *settings;
    Store *store;
    Provider *const *providers;
    ProviderSource more;
    Watcher *watcher;
    GMutex mutex;
    unsigned running;
    GHashTable *by_id;   /* holds the references */
    GHashTable *by_name; /* each holder has names of its own; also has those being made */
};

/* registry.c. With no `id`, a new sandbox gets a fresh one. */
Sandbox *sandbox_new(Registry *registry, Provider *provider, const char *id, Blueprint *blueprint);
void registry_add(Sandbox *sandbox);
void registry_publish(Sandbox *sandbox);
void registry_remove(Sandbox *sandbox);

/* Under `changing`. Takes `name`, which may be NULL, and frees the one that the sandbox had. */
bool registry_name(Sandbox *sandbox, const char *name, GError **error);

/* record.c: under `changing`. */
bool record_save(Sandbox *sandbox, GError **error);
void record_delete(const Sandbox *sandbox);
bool records_adopt(Registry *registry, GError **error);

/* lifetime.c: under `changing`. */
bool watch_owner(Sandbox *sandbox, GError **error);
bool watch_expiry(Sandbox *sandbox, int64_t expires_at, GError **error);
bool watch_exit(Sandbox *sandbox, GError **error);
void watch_nothing(Sandbox *sandbox);
Chore sandbox_chore(Sandbox *sandbox, void (*run)(void *sandbox));

/* capacity.c. A sandbox is counted from before it boots until it stops. */
bool capacity_take(Sandbox *sandbox, bool regardless, GError **error);
void capacity_return(Sandbox *sandbox);

/* quota.c: the first two under `changing`, once the sandbox runs. The second is for a start, after
 * which it may stay above its limit to tidy up. The last, under either lock, fails if the limit is
 * why it is stopped. */
bool watch_disk(Sandbox *sandbox, GError **error);
bool watch_disk_again(Sandbox *sandbox, GError **error);
bool quota_check(const Sandbox *sandbox, GError **error);

/* sandbox.c: under `changing`. */
bool sandbox_halt(Sandbox *sandbox, bool durably, GError **error);

/* Under either lock. Fails, and says what to do, unless its state is at least as lively. */
bool sandbox_require(const Sandbox *sandbox, SandboxState state, GError **error);
