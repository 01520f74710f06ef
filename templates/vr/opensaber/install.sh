#!/bin/sh
set -eu

# The one file is the Godot engine, with the game packed into it.
install -D /.hutch-inputs/game /opt/opensaber/OpenSaber.x86_64
install opensaber/opensaber /usr/local/bin/opensaber
