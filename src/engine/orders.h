/* All that hutchd can ask of the launcher.
 *
 * hutchd sends one end of a fresh SOCK_SEQPACKET pair over the launcher's control socket, and a
 * worker that the launcher forks reads one order from it. The answer is DONE or FAILED, and a
 * descriptor may travel with a packet. Paths that are not absolute start at the home. */
#pragma once

#include "base/error.h"
#include "wire/record.h"

#define GUEST_SOCKET "guest.sock" /* these three are in a sandbox's folder */
#define INIT_LINK "init"          /* its target names PID 1, as auth/owner.h names a process */
#define UPPER_FOLDER "upper"

enum {
    LAUNCHER_CONTROL_FD = 3
};

typedef enum {
    ORDER_BOOT,        /* BootOrder; may take a lock. DONE brings PID 1's pidfd, then the tap. */
    ORDER_OPEN_TAP,    /* takes a sandbox's pidfd; DONE brings its tap */
    ORDER_DROP_TAP,    /* takes a sandbox's pidfd */
    ORDER_START_NET,   /* DONE brings the control socket of a new hutch-net */
    ORDER_PROBE,       /* tries to make the namespaces of a sandbox */
    ORDER_REMOVE,      /* TreeOrder, as the rest: removes each of `from` */
    ORDER_MEASURE,     /* DONE holds the size of all of `from` */
    ORDER_COPY,        /* copies the upper `from` to the new layer `to`; DONE holds its size */
    ORDER_MERGE,       /* the same, from several layers, the lowest first */
    ORDER_MOVE,        /* writes `from` to disk and renames it `to`; DONE holds its size */
    ORDER_FORMAT_DISK, /* makes a filesystem in the image `from` */
    ORDER_MOUNT_DISK,  /* mounts that at `to`, where hutchd sees it too */
    ORDER_UNMOUNT_DISK,
    ORDER_PACK,        /* takes a pipe, and writes the layer `from` to it as an OCI layer */
    ORDER_START_LOCAL, /* LocalOrder. DONE brings hutch-guest's pidfd. */
    ORDER_DUMP,        /* MemoryOrder; takes the pidfd of a frozen sandbox, and leaves it so */
    ORDER_RESTORE,     /* the same, of one that has just booted, which it replaces; as a boot */
    /* TreeOrder: removes the subtree that a guest had below each of the cgroups `from`. */
    ORDER_REMOVE_CGROUPS,
    ORDER_COUNT,

    ANSWER_DONE,
    ANSWER_FAILED, /* an ErrorKind and a message */
} OrderType;

/* A sandbox's whole policy. */
typedef struct {
    const char *folder;
    char **layers;       /* the topmost first */
    char **system_paths; /* the host's own, shown read-only in the same place */
    char **mounts;       /* three strings each: the source, the destination, and "ro" or "rw" */
    char **covers;       /* folders inside mounts that an empty one hides */
    char **devices;      /* the host's, beside those that every sandbox has */
    char **driver_files; /* two strings each: the host's file, and where it is shown read-only */
    char **cgroups_v1;
    const char *cgroup_v2;
    uint32_t containers;
    char **delegated_cgroups; /* with those, two strings each: a folder, and its place inside */
    uint32_t tap;
    uint32_t pids;
    uint32_t pinned_cpus;
    uint64_t watched_memory;
    uint64_t shared_memory; /* the size of /dev/shm */
} BootOrder;

typedef struct {
    char **from;
    const char *to;
} TreeOrder;

/* hutch-guest as a plain process of the host. */
typedef struct {
    const char *folder; /* gets GUEST_SOCKET and INIT_LINK */
    char **argv;
    uint32_t umask;
} LocalOrder;

/* A sandbox's processes, to or from CRIU's images. */
typedef struct {
    const char *folder; /* the sandbox's */
    const char *images;
    const char *tools;    /* the root in which CRIU runs */
    const char *findings; /* a file that keeps what CRIU has learned of the kernel */
    const char *freezer;  /* the sandbox's cgroup; the rest are for a restore */
    char **cgroups_v1;
    const char *cgroup_v2;
    uint32_t tap;
} MemoryOrder;

extern const Member memory_order_members[];
extern const Member local_order_members[];
extern const Member boot_order_members[];
extern const Member tree_order_members[];

/* Makes the payload of ANSWER_FAILED an error, and returns false. */
bool fail_with_answer(Reader payload, GError **error);
