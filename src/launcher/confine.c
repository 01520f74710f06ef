#include "launcher/confine.h"

#include <errno.h>
#include <linux/capability.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "launcher/nesting.h"

enum {
    OPEN_FILES_MAX = 65536
};

/* What package managers need. They hold only within the sandbox's user namespace. */
static const uint64_t KEPT_CAPABILITIES =
    CAPABILITY(CHOWN) | CAPABILITY(DAC_OVERRIDE) | CAPABILITY(FOWNER) | CAPABILITY(FSETID) |
    CAPABILITY(KILL) | CAPABILITY(SETGID) | CAPABILITY(SETUID) | CAPABILITY(SETPCAP) |
    CAPABILITY(NET_BIND_SERVICE) | CAPABILITY(SYS_CHROOT) | CAPABILITY(SETFCAP);

/* What Docker needs, and the rest of what it gives a container unasked. See nesting.h. */
static const uint64_t CONTAINER_CAPABILITIES = CAPABILITY(SYS_ADMIN) | CAPABILITY(NET_ADMIN) |
                                               CAPABILITY(SYS_PTRACE) | CAPABILITY(NET_RAW) |
                                               CAPABILITY(MKNOD) | CAPABILITY(AUDIT_WRITE);

/* The exec keeps no more than the bounding set. A new user namespace inherits nothing else. */
bool capabilities_bound(uint64_t kept)
{
    for (unsigned capability = 0; capability < 64; capability++)
        if (!(kept & 1ULL << capability) && prctl(PR_CAPBSET_DROP, capability) < 0)
            return errno == EINVAL && capability > CAP_CHECKPOINT_RESTORE;
    return true;
}

static bool lower_limit(int resource, rlim_t soft, rlim_t hard)
{
    struct rlimit limit;
    if (getrlimit(resource, &limit) < 0)
        return false;
    limit.rlim_max = MIN(limit.rlim_max, hard);
    limit.rlim_cur = MIN(limit.rlim_max, soft);
    return setrlimit(resource, &limit) == 0;
}

static bool set_limits(const BootOrder *order)
{
    /* A core limit of one byte also keeps a crash from the host's crash reporter. */
    return lower_limit(RLIMIT_CORE, 1, RLIM_INFINITY) &&
           lower_limit(RLIMIT_NOFILE, OPEN_FILES_MAX, OPEN_FILES_MAX) &&
           (!order->pids || lower_limit(RLIMIT_NPROC, order->pids, order->pids));
}

/* Starts at a random CPU, so that sandboxes spread out. */
static bool pin(unsigned count)
{
    cpu_set_t allowed;
    cpu_set_t chosen;
    if (sched_getaffinity(0, sizeof allowed, &allowed) < 0)
        return false;
    CPU_ZERO(&chosen);
    int skipped = g_random_int_range(0, CPU_COUNT(&allowed));
    count = MIN(count, (unsigned)CPU_COUNT(&allowed));
    for (int cpu = 0; count; cpu = (cpu + 1) % CPU_SETSIZE) {
        if (CPU_ISSET(cpu, &allowed) && skipped-- <= 0) {
            CPU_SET(cpu, &chosen);
            count--;
        }
    }
    return sched_setaffinity(0, sizeof chosen, &chosen) == 0;
}

bool confine(const Worker *worker, const BootOrder *order, bool set_id, GError **error)
{
    if (!set_limits(order) || (order->pinned_cpus && !pin(order->pinned_cpus)))
        return fail_errno(error, "cannot set the sandbox's resource limits");
    uint64_t kept = KEPT_CAPABILITIES | (order->containers ? CONTAINER_CAPABILITIES : 0);
    if (!capabilities_bound(kept & ~(set_id ? 0 : CAPABILITY(SETFCAP))) ||
        prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return fail_errno(error, "cannot drop the sandbox's privileges");
    return order->containers ? filter_apply_for_containers(nesting_is_on_v2(order), error)
                             : filters_apply(&worker->filters, set_id, error);
}
