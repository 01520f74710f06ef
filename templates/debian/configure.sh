#!/bin/sh
# Runs in the tree that download.sh made, as its root.
set -eu

# A sandbox's files are synced when it stops, and nobody reads manuals there.
mkdir -p /etc/dpkg/dpkg.cfg.d
cat > /etc/dpkg/dpkg.cfg.d/hutch <<END
force-unsafe-io
path-exclude=/usr/share/doc/*
path-include=/usr/share/doc/*/copyright
path-exclude=/usr/share/locale/*
END

container=lxc /debootstrap/debootstrap --second-stage

# There is no init to start what a package brings; a template's services do that.
printf '#!/bin/sh\nexit 101\n' > /usr/sbin/policy-rc.d
chmod 755 /usr/sbin/policy-rc.d
echo 'debconf debconf/frontend select Noninteractive' | debconf-set-selections
echo 'Acquire::Languages "none";' > /etc/apt/apt.conf.d/hutch

# Debian's own mirror has the security updates beside it.
if [ -z "$MIRROR" ]; then
    read -r _ mirror _ < /etc/apt/sources.list
    echo "deb $mirror-security trixie-security main" >> /etc/apt/sources.list
fi
apt-get clean
