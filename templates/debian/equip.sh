#!/bin/sh
# Runs download.sh, once it has its tools. A wheel brings most of them in tools/.
set -eu

if [ -d tools ]; then
    export DEBOOTSTRAP_DIR="$PWD/tools"
    PATH=$PATH:$DEBOOTSTRAP_DIR/bin
    # These go before the host's, which may be too old to know this Debian and its keys.
    debootstrap() {
        "$DEBOOTSTRAP_DIR/debootstrap" --keyring="$DEBOOTSTRAP_DIR/keyring.gpg" "$@"
    }
fi

for tool in perl tar gzip; do
    if ! command -v $tool > /dev/null; then
        echo "The host needs $tool to build Debian. The template 'host' and images do without." >&2
        exit 1
    fi
done

. ./download.sh
