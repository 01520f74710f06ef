#!/bin/sh
set -eu

apt-get update
apt-get install -y --no-install-recommends fonts-wqy-microhei
apt-get clean

# Debian's matplotlib brings SciPy and SymPy, and pip could not upgrade Debian's NumPy.
pip install --no-cache-dir --only-binary :all: matplotlib pandas pyyaml

# The second family draws the characters that the first lacks, even if code sets font.sans-serif.
echo 'font.family: sans-serif, WenQuanYi Micro Hei' > "$MATPLOTLIBRC"

# The first import builds the font cache.
python -c 'import matplotlib.pyplot'
