#!/bin/sh
set -eu

for folder in $(seq 50); do
    mkdir -p "/opt/large/$folder"
    head -c 20M /dev/urandom | split -b 20972 -a 3 - "/opt/large/$folder/"
done
