#!/bin/sh
set -eu
install -D gunspinning-gamepad/has-window /usr/local/libexec/hutch/has-window
