#!/bin/sh
# Runs as root, with the network, in a folder that holds the declared inputs.
set -eu
cp -r app /opt/app
