#!/bin/sh
set -eu

# unpack INPUT FILE DESTINATION: installs the folder of the zip that holds FILE, however deep it is.
unpack() {
    if ! python3 -m zipfile --extract "/.hutch-inputs/$1" "unpacked/$1" 2> /dev/null; then
        echo "The input \"$1\" cannot be unpacked: it is no whole zip, or the disk is full." >&2
        exit 1
    fi
    found=$(find "unpacked/$1" -type f -path "*/$2" -print -quit)
    if [ -z "$found" ]; then
        echo "The input \"$1\" holds no $2. Is it the zip for Linux?" >&2
        exit 1
    fi
    mv "${found%/"$2"}" "$3"
}

unpack game GunSpinningVR /opt/gunspinning
chmod 755 /opt/gunspinning/GunSpinningVR
install gunspinning/gunspinning /usr/local/bin/gunspinning

unpack xrizer bin/linux64/vrclient.so /opt/xrizer
install -D -m 644 gunspinning/openvrpaths.vrpath /root/.config/openvr/openvrpaths.vrpath
python3 gunspinning/software-runtime.py
