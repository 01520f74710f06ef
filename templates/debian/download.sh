#!/bin/sh
# Runs among the host's programs. Downloads Debian's base, checks its signatures, and unpacks it
# into $TREE. $MIRROR may be empty.
set -eu

if ! command -v debootstrap > /dev/null; then
    echo "The host needs debootstrap and debian-archive-keyring to build Debian." >&2
    echo "The template 'host' and images do without." >&2
    exit 1
fi

case $(uname -m) in
    x86_64) architecture=amd64 ;;
    aarch64) architecture=arm64 ;;
    *) architecture=$(uname -m) ;;
esac

# Told that it is in a container, debootstrap makes no device files.
container=lxc debootstrap --foreign --variant=minbase --force-check-gpg --arch="$architecture" \
    trixie "$TREE" ${MIRROR:+"$MIRROR"}
