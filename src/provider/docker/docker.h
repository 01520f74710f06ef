/* The provider "docker": each machine is a container of Docker or Podman. */
#pragma once

#include "base/watcher.h"
#include "config/settings.h"
#include "provider/provider.h"

/* It needs no engine until a sandbox does. All that it is given must outlive it. */
Provider *docker_open(Settings *settings, const char *home, Watcher *watcher);
