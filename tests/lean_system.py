"""A /usr with Python, a shell and little else: no compiler, and none of Hutch's libraries."""

import re
import shutil
import subprocess
from pathlib import Path

PROGRAMS = ["/bin/bash", "/usr/bin/perl", "/usr/bin/python3", "/usr/bin/setpriv"]
MANYLINUX = ["libresolv.so.2", "libstdc++.so.6"]  # what those programs do not bring anyway
UNUSED = shutil.ignore_patterns("config-*", "test", "idlelib", "tkinter")


def output_of(*command):
    return subprocess.check_output(command, text=True)


def libraries_of(*files):
    return {Path(path) for path in re.findall(r"(/\S+) \(0x", output_of("ldd", *files))}


def make(usr: Path):
    def place_of(path):
        place = usr / str(path).removeprefix("/usr").lstrip("/")
        place.parent.mkdir(parents=True, exist_ok=True)
        return place

    libraries = libraries_of(*PROGRAMS)
    libc = next(path for path in libraries if path.name == "libc.so.6")
    baseline = [libc.with_name(name) for name in MANYLINUX]
    for path in {*PROGRAMS, "/bin/busybox", *libraries, *baseline, *libraries_of(*baseline)}:
        shutil.copy(path, place_of(path))
    standard = output_of("/usr/bin/python3", "-c", "import os; print(os.__file__)")
    for folder in Path(standard).parent, "/usr/share/python-wheels":
        shutil.copytree(folder, place_of(folder), ignore=UNUSED, symlinks=True)
    (usr / "bin/python").symlink_to("python3")
    (usr / "bin/sh").symlink_to("bash")  # BusyBox's would prefer its own programs to any other
    for name in set(output_of("/bin/busybox", "--list").split()) - {"wget", "dpkg", "dpkg-deb"}:
        if not (usr / "bin" / name).exists():
            (usr / "bin" / name).symlink_to("busybox")
    return usr
