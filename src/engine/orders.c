#include "engine/orders.h"

const Member boot_order_members[] = {
    MEMBER(BootOrder, folder, STRING),
    MEMBER(BootOrder, layers, STRV),
    MEMBER(BootOrder, system_paths, STRV),
    MEMBER(BootOrder, mounts, STRV),
    MEMBER(BootOrder, covers, STRV),
    MEMBER(BootOrder, devices, STRV),
    MEMBER(BootOrder, driver_files, STRV),
    MEMBER(BootOrder, cgroups_v1, STRV),
    MEMBER(BootOrder, cgroup_v2, STRING),
    MEMBER(BootOrder, containers, U32),
    MEMBER(BootOrder, delegated_cgroups, STRV),
    MEMBER(BootOrder, tap, U32),
    MEMBER(BootOrder, pids, U32),
    MEMBER(BootOrder, pinned_cpus, U32),
    MEMBER(BootOrder, watched_memory, U64),
    MEMBER(BootOrder, shared_memory, U64),
    {0},
};

const Member tree_order_members[] = {
    MEMBER(TreeOrder, from, STRV),
    MEMBER(TreeOrder, to, STRING),
    {0},
};

const Member local_order_members[] = {
    MEMBER(LocalOrder, folder, STRING),
    MEMBER(LocalOrder, argv, STRV),
    MEMBER(LocalOrder, umask, U32),
    {0},
};

const Member memory_order_members[] = {
    MEMBER(MemoryOrder, folder, STRING),
    MEMBER(MemoryOrder, images, STRING),
    MEMBER(MemoryOrder, tools, STRING),
    MEMBER(MemoryOrder, findings, STRING),
    MEMBER(MemoryOrder, freezer, STRING),
    MEMBER(MemoryOrder, cgroups_v1, STRV),
    MEMBER(MemoryOrder, cgroup_v2, STRING),
    MEMBER(MemoryOrder, tap, U32),
    {0},
};

bool fail_with_answer(Reader payload, GError **error)
{
    uint32_t kind = reader_u32(&payload);
    return fail(error, kind < ERROR_KIND_COUNT ? kind : ERROR_INTERNAL, "%s",
                reader_string(&payload));
}
