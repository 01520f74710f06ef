#!/bin/sh
set -eu

apt-get update

# Chromium draws by itself. Without a desktop, Mesa's drivers with their LLVM, and a session bus
# with its systemd, would only make the build half as long again.
if ! dpkg --status mesa-libgallium > /dev/null 2>&1; then
    version=$(apt-cache show --no-all-versions libgbm1 | sed -n 's/^Version: //p')
    mkdir -m 755 -p package package/DEBIAN
    cat > package/DEBIAN/control <<END
Package: hutch-browser-left-out
Version: 1
Architecture: all
Maintainer: Hutch
Provides: mesa-libgallium (= $version), dbus-session-bus
Description: Stands in for what a headless Chromium does not use
END
    dpkg-deb --build package left-out.deb
    dpkg --install left-out.deb
fi

apt-get install -y --no-install-recommends \
    chromium fonts-liberation fonts-noto-color-emoji fonts-wqy-microhei
apt-get clean

install -D -m 755 browser/chromium /usr/local/libexec/hutch/chromium
install -D -m 644 browser/policy.json /etc/chromium/policies/managed/hutch.json

# Chromium has a store of its own, so the host's certificate authorities reach it as a policy. That
# is written at each start, where no snapshot holds it.
ln -s /dev/shm/chromium-authorities.json /etc/chromium/policies/managed/authorities.json

# For a Chromium that is started by hand.
echo 'export CHROMIUM_FLAGS="$CHROMIUM_FLAGS --no-sandbox --no-first-run"' > /etc/chromium.d/hutch
