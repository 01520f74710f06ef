#!/bin/sh
set -eu

pip install --quiet --no-cache-dir --target /tmp/uv uv==0.13.15
/tmp/uv/bin/uv pip install --quiet --no-cache --no-deps --native-tls --target /opt/astrbot \
    -r requirements.txt
rm -r /tmp/uv
