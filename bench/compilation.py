"""A compile job in a sandbox, against the same compiler and sources on the host."""

import shutil
import subprocess
from functools import partial
from pathlib import Path

from hutch import Sandbox

from .measure import Contender, compare

SOURCES = Path(__file__).parent.parent / "src"
JOB = """
ls wire/*.c tree/*.c tar/*.c guest/*.c | xargs -P "$(nproc)" -I {} \
    /usr/bin/gcc -O2 -D_GNU_SOURCE -I. -c {} -o {}.o &&
/usr/bin/gcc -o hutch-guest */*.o
"""


def measure(scratch: Path) -> None:
    copy = shutil.copytree(SOURCES, scratch / "src")
    with Sandbox(template="host", network="offline") as env:
        env.files.upload(copy, "/workspace/src")
        contenders = [
            Contender(
                "the host", partial(subprocess.run, ["bash", "-c", JOB], cwd=copy, check=True)
            ),
            Contender("a sandbox", partial(env.run, JOB, cwd="/workspace/src", check=True), 1.05),
        ]
        compare("Compile and link hutch-guest on all cores", contenders, 2)
