#!/bin/sh
set -eu

# Debian's builds get its security updates. Without poppler-data, many CJK PDFs give no text.
apt-get update
apt-get install -y --no-install-recommends \
    poppler-data poppler-utils python3-docx python3-openpyxl python3-pil
apt-get clean
