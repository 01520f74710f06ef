#!/bin/sh
set -eu
install -D counter.py /opt/counter.py
