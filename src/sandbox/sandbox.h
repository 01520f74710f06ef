/* A sandbox's life. A call that finds it already as it asks succeeds. */
#pragma once

#include "sandbox/registry.h"

typedef enum {
    SANDBOX_RUNNING,
    SANDBOX_PAUSED,
    SANDBOX_STOPPED,
    SANDBOX_DELETED,
} SandboxState;

extern const char *const sandbox_state_names[];

typedef enum {
    KEPT_RECORDED, /* a later hutchd adopts it */
    KEPT_LISTED,   /* for one request, which deletes it */
    KEPT_HIDDEN,   /* the same, and no other request can find it */
} Keeping;

typedef struct {
    const char *name;  /* or NULL */
    const char *owner; /* see auth/owner.h; NULL if it is detached */
    int64_t ttl;       /* milliseconds; 0 for none */
    Keeping keeping;
    bool skips_services; /* on its first boot, so that one that fails can be mended */
    const char *holder;  /* the user whose it is; NULL for the operator */
    json_t *seat;        /* what a session finds it by, or NULL; see session/seats.h */
    const Layer *memory; /* saved processes that it starts with, in place of services; or NULL */
} Lifetime;

/* Takes over the blueprint, and returns once the services are ready. A failure leaves nothing. */
Sandbox *sandbox_create(Registry *registry, Provider *provider, Blueprint *blueprint,
                        Lifetime lifetime, Wait wait, GError **error);

/* Its processes are doomed and its name is free at once. Without `wait`, the rest follows. */
void sandbox_delete(Sandbox *sandbox, bool wait);

/* A sandbox that is deleted, without waiting, at the end of the scope. */
typedef Sandbox Throwaway;
void throwaway_end(Throwaway *sandbox);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Throwaway, throwaway_end)

typedef bool Transition(Sandbox *sandbox, Wait wait, GError **error);
Transition sandbox_pause, sandbox_resume, sandbox_stop, sandbox_start;

bool sandbox_rename(Sandbox *sandbox, const char *name, GError **error);

/* From now; 0 for none. */
bool sandbox_set_ttl(Sandbox *sandbox, int64_t ttl, GError **error);

bool sandbox_go_offline(Sandbox *sandbox, GError **error);

/* For its next start, if it is stopped. Takes what is set; one that is offline stays so. */
bool sandbox_set_resources(Sandbox *sandbox, const Resources *resources, GError **error);

const char *sandbox_id(const Sandbox *sandbox);
SandboxState sandbox_state(Sandbox *sandbox);
Provider *sandbox_provider(const Sandbox *sandbox);
Machine *sandbox_machine(const Sandbox *sandbox);
const char *sandbox_holder(const Sandbox *sandbox);
const json_t *sandbox_seat(const Sandbox *sandbox);

/* Its resources and its layer may change at any moment; the rest may be read. */
const Blueprint *sandbox_blueprint(const Sandbox *sandbox);

/* As its blueprint has them, or NULL. Borrowed, and never changed. */
json_t *sandbox_controls(const Sandbox *sandbox);

/* As the API shows it. `detailed` adds its usage, and asks it about its services. */
json_t *sandbox_describe(Sandbox *sandbox, bool detailed, Wait wait);
