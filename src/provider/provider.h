/* Where sandboxes come from. A provider keeps machines that run hutch-guest, and connects to them;
 * names, lifetimes, commands and services are the same on all, and are not its concern.
 *
 * The caller makes one changing call on a machine at a time. `connect` may come at any moment, and
 * `count` whenever the machine is not being started or stopped. */
#pragma once

#include "engine/cgroup.h"
#include "store/layers.h"
#include "template/template.h"

#define DEFAULT_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

typedef struct {
    char *source; /* canonical */
    char *destination;
    bool read_only;
} Mount;

/* All that a machine is booted from. */
typedef struct {
    Layer *layer;
    bool host_programs; /* the host's installed programs stand beside the layers */
    Resources resources;
    bool best_effort; /* a limit with no cgroup is kept by weaker means */
    GArray *mounts;   /* of Mount, each after those that it lies in */
    bool fenced;      /* on the host: it runs no command, and reaches only its mounts' sources */
    json_t *details;  /* from its provider's plan, or NULL */
    Policy policy;
    const Layer *memory; /* for `create`: what `save_memory` made, to go on from; or NULL */
    bool lasts;          /* for `create`: it does not end with an owner or a request */
} MachineSpec;

/* What is asked of a provider that builds no layers. Each string may be NULL. */
typedef struct {
    const char *holder; /* the user whom it is for; NULL for the operator */
    const char *session;
    const char *runner;
    const char *name, *image, *workdir;
    const Resources *resources;
    const GArray *mounts; /* may be NULL */
    bool fenced;
    bool for_session; /* also where sessions share it, and `session` is NULL */
} Wish;

/* That provider's answer. What it leaves NULL has its default. */
typedef struct {
    char *image, *user, *workdir, *shell;
    char **env;
    json_t *details; /* is recorded, and comes back in the MachineSpec */
} Plan;

void plan_clear(Plan *plan);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Plan, plan_clear)

typedef int64_t LimitSet;

enum {
    LIMIT_CPU = 1 << 0,
    LIMIT_MEMORY = 1 << 1,
    LIMIT_PIDS = 1 << 2,
};

/* What keeps a limit. */
typedef enum {
    ENFORCER_NONE,
    ENFORCER_CGROUP,
    ENFORCER_RLIMIT,
    ENFORCER_WATCHDOG,
    ENFORCER_AFFINITY,
    ENFORCER_FILESYSTEM,
    ENFORCER_POLLING, /* which the provider leaves to its caller */
} Enforcer;

typedef struct {
    Enforcer cpu, memory, pids, disk;
} Enforcers;

typedef enum {
    CHECK_OK,
    CHECK_WARNING, /* sandboxes work, with less */
    CHECK_FAILED,
} CheckStatus;

typedef struct {
    const char *name;
    CheckStatus status;
    char *detail;
    char *fix; /* or NULL */
} Check;

/* An empty list of them, which frees their strings. */
GArray *checks_new(void);

/* What a machine can do beyond its provider's `capabilities`; see docs/conformance.md. Records hold
 * these numbers. */
typedef enum {
    FEATURE_STREAMS = 1 << 0,
    FEATURE_TERMINALS = 1 << 1,
    FEATURE_SIGNALS = 1 << 2,
    FEATURE_LINKS = 1 << 3,
    FEATURE_PORTS = 1 << 4,
    FEATURE_PAUSE = 1 << 5,
    FEATURE_SNAPSHOTS = 1 << 6,
    FEATURE_PERSISTENCE = 1 << 7,
    FEATURE_ISOLATION = 1 << 8,
} Feature;

typedef struct Provider Provider;

/* The start of a provider's own struct. */
typedef struct {
    Provider *provider;
    char *handle;   /* by which a later hutchd adopts it */
    char *workdir;  /* where `create` has found one of its own, for the plan's; or NULL */
    unsigned lacks; /* each Feature that its provider's calls suggest, and that it does not have */
} Machine;

/* What a provider offers at one moment. It lasts as long as the provider. */
typedef struct {
    const char *const *capabilities;
    const char *system_prompt; /* its rules, for whoever writes a model's prompt; or NULL */
    json_t *tools;             /* its own: an array of {name, description, parameters}; or NULL */
    const char *plugin;        /* or NULL */
    bool is_away;
    bool lacks_isolation;
} Profile;

/* These may be NULL: profile, admit, rename, call, capabilities, plan, diagnose, check_limits,
 * check_gpu, environment, sweep, idle, measure, freeze, go_offline, enforcers, count, gpu, written,
 * capture, check_memory, save_memory and check_reachable. */
struct Provider {
    const char *name;
    bool has_users;                  /* else every user of a machine is its root */
    bool is_host;                    /* its commands run on this machine, with no isolation */
    bool one_per_user;               /* a user's sessions share one sandbox */
    bool hides_network;              /* what its machines can reach is not known */
    const char *const *capabilities; /* by default "shell", "python" and "filesystem" */

    /* For one whose offer changes; see provider_profile(). */
    Profile (*profile)(Provider *provider, Wait wait);

    /* Fails as `create` would for this user, where that is known without trying. */
    bool (*admit)(Provider *provider, const char *holder, Wait wait, GError **error);

    /* Takes the place of a template. It refuses what it cannot honour, such as a network policy. */
    bool (*plan)(Provider *provider, const Wish *wish, Plan *plan, Wait wait, GError **error);

    /* Of Check: what the provider needs of this host. */
    GArray *(*diagnose)(Provider *provider);

    /* Fails if one of these limits could be kept only by best effort. */
    bool (*check_limits)(Provider *provider, LimitSet limits, GError **error);

    /* Fails unless the host has such a GPU, free or not. */
    bool (*check_gpu)(Provider *provider, const GpuWish *wish, GError **error);

    /* Fails if its machines cannot run containers on this host; NULL if they never can. */
    bool (*check_containers)(Provider *provider, GError **error);

    /* Variables that every command needs, such as the host's proxy. Borrowed. */
    char *const *(*environment)(Provider *provider, NetworkMode network);

    /* A running machine. */
    Machine *(*create)(Provider *provider, const MachineSpec *spec, Wait wait, GError **error);

    /* An earlier hutchd's machine, running or stopped; NULL if nothing is left of it. */
    Machine *(*adopt)(Provider *provider, const char *handle, const MachineSpec *spec);

    /* After the adoptions, destroys every machine whose handle is not in `kept`. */
    void (*sweep)(Provider *provider, GHashTable *kept);

    /* Lets go of what is held only to make the next `create` quicker. */
    void (*idle)(Provider *provider);

    /* Bytes that its machines have written. */
    bool (*measure)(Provider *provider, uint64_t *size, GError **error);

    void (*close)(Provider *provider);

    bool (*start)(Machine *machine, const MachineSpec *spec, GError **error);
    bool (*freeze)(Machine *machine, bool frozen, Wait wait, GError **error);
    bool (*go_offline)(Machine *machine, GError **error);

    bool (*rename)(Machine *machine, const char *name, GError **error);

    /* Asks its plugin about it, at any moment. Takes over `params`. */
    json_t *(*call)(Machine *machine, const char *method, json_t *params, Wait wait,
                    GError **error);

    /* Dooms its processes, and does not wait for them. */
    void (*kill)(Machine *machine);

    /* Ends its processes. With `durably`, its files are then on disk. */
    bool (*stop)(Machine *machine, bool durably, GError **error);

    /* Ends its processes and deletes its files: with `promptly` now, and else soon. */
    void (*destroy)(Machine *machine, bool promptly);

    /* Frees the struct, and does nothing to the machine. */
    void (*release)(Machine *machine);

    /* A non-blocking connection to its hutch-guest, or -1 with errno set. */
    int (*connect)(Machine *machine, Wait wait);

    /* Says why a connection could not be made, or has ended, where the way to the machine is the
     * cause. */
    bool (*check_reachable)(Machine *machine, bool was_connected, GError **error);

    /* Readable once its processes have ended, and open until `stop`; -1 while it is stopped. */
    int (*exit_fd)(Machine *machine);

    /* What keeps its limits if it `runs`, or else what would after a start. */
    Enforcers (*enforcers)(Machine *machine, bool runs, const MachineSpec *spec);

    /* -1 for what is not counted. */
    int64_t (*count)(Machine *machine, Counter counter);

    /* The GPU that it was started with, for people to read; or NULL. */
    char *(*gpu)(Machine *machine);

    /* Bytes that it has written. It may be slow, and is called under no lock. */
    bool (*written)(Machine *machine, uint64_t *size, GError **error);

    /* Puts what it has written into `draft`. It is frozen or stopped; with `last`, it is stopped,
     * and will not start again. */
    bool (*capture)(Machine *machine, Draft *draft, bool last, GError **error);

    /* Says why no memory can be saved or restored for such a machine, if that is known. */
    bool (*check_memory)(Provider *provider, const MachineSpec *spec, GError **error);

    /* Puts a frozen machine's processes into `draft`, which is to lie on `tools`. A connection that
     * is open to its guest is ERROR_CONFLICT. */
    bool (*save_memory)(Machine *machine, const Layer *tools, Draft *draft, GError **error);
};

/* Providers that appear while hutchd runs. None is ever freed before the registry. */
typedef struct {
    Provider *(*find)(void *context, const char *name); /* or NULL */
    GPtrArray *(*list)(void *context);
    void *context;
} ProviderSource;

/* `wait` is for a plugin that is still loading. */
Profile provider_profile(Provider *provider, Wait wait);

/* Fills in the calls that a provider leaves out, where doing nothing or refusing will do. */
void provider_complete(Provider *provider);

bool machine_has(const Machine *machine, Feature feature);

/* The names of its provider's capabilities, and of its features. */
json_t *machine_capabilities(const Machine *machine);

/* Fails with "the provider NAME has no WHAT". */
bool provider_lacks(const Provider *provider, const char *what, GError **error);

/* Refuses a user that a caller names, where it is empty or where that user would be root in all but
 * name. */
bool provider_check_user(const Provider *provider, const char *user, GError **error);

/* Passes where none is wanted. */
bool provider_check_gpu(Provider *provider, const GpuWish *wish, GError **error);

/* For a plan. Refuses every limit and network policy. */
bool provider_check_unconfined(const Provider *provider, const Resources *resources,
                               GError **error);
