/* The hard limit on what a sandbox writes: a filesystem of that size, mounted over the sandbox's
 * folder while it is in use. For a sandbox without one, these do nothing. */
#pragma once

#include "provider/native/state.h"

/* Where the host cannot give it one, the sandbox is left without, and the log says why.
 * One that lasts takes all its room at once, or fails. */
bool disk_create(const Native *native, const char *handle, const MachineSpec *spec, GError **error);

bool disk_exists(const Native *native, const char *handle);

/* Whether a sandbox may be running on it, though this hutchd may not see it mounted. */
bool disk_is_in_use(const Native *native, const char *handle);

bool disk_mount(const Native *native, const char *handle, GError **error);

/* With `durably`, its files are then in the image. */
bool disk_unmount(const Native *native, const char *handle, bool durably, GError **error);

/* The bytes that a walk of its folder, or of all sandboxes' folders, would miss. */
uint64_t disk_size_unmounted(const Native *native, const char *handle);
uint64_t disks_size_unmounted(const Native *native);

void disk_remove(const Native *native, const char *handle);
