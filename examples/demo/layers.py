"""Reads a tree of C, and prints its folders in an order in which each needs only those above it."""

import graphlib
import platform
import re
import socket
import sys
from pathlib import Path

INCLUDE = re.compile(r'^#include "(\w+)/', re.MULTILINE)


def main(root: Path) -> None:
    sources = {
        folder.name: "".join(file.read_text() for file in folder.rglob("*.[ch]"))
        for folder in sorted(root.iterdir())
    }
    needs = {name: sorted(set(INCLUDE.findall(text)) - {name}) for name, text in sources.items()}

    system = platform.freedesktop_os_release()["PRETTY_NAME"]
    print(
        f"Python {platform.python_version()} on {system}, in the sandbox {socket.gethostname()}\n"
    )
    print(f"{'folder':10} {'lines':>6}  includes")
    for name in graphlib.TopologicalSorter(needs).static_order():
        print(f"{name:10} {len(sources[name].splitlines()):6}  {' '.join(needs[name])}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
