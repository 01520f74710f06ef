#!/bin/sh
set -eu
apt-get update
apt-get install -y jq
