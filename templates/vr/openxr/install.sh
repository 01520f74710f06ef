#!/bin/sh
set -eu

# No sandbox has the cards of Mesa's other drivers.
cat > /etc/dpkg/dpkg.cfg.d/hutch-vr <<END
path-exclude=/usr/lib/*/libvulkan_*.so
path-include=/usr/lib/*/libvulkan_lvp.so
path-exclude=/usr/share/vulkan/icd.d/*
path-include=/usr/share/vulkan/icd.d/lvp_icd*
END

apt-get update
apt-get install -y --no-install-recommends \
    libegl1 libopenxr-utils libopenxr1-monado mesa-vulkan-drivers monado-service xvfb
apt-get clean

install -D openxr/xvfb /usr/local/libexec/hutch/xvfb
install -d -m 1777 /tmp/.X11-unix
