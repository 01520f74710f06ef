#pragma once

#include <glib.h>

/* Holds a GMutex to the end of the scope. */
#define HOLD(mutex)                                                                                \
    G_GNUC_UNUSED g_autoptr(GMutexLocker) G_PASTE(locker, __LINE__) = g_mutex_locker_new(mutex)
