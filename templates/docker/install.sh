#!/bin/sh
set -eu

apt-get update
apt-get install -y --no-install-recommends crun docker-buildx docker-cli docker.io iptables
apt-get clean

install -D docker/daemon /usr/local/libexec/hutch/dockerd
