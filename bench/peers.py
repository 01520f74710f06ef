"""Other ways to run `true` in a throwaway sandbox, over a copy of the same root."""

import ctypes
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from .measure import Contender, process


def export_root(hutch: Path, root: Path) -> None:
    """Copies the files of `coding` out of a sandbox."""
    root.mkdir()
    pack = ["tar", "-C", "/", "-c", "--one-file-system", "--exclude=.hutch", "."]
    with subprocess.Popen([hutch, "run", "--", *pack], stdout=subprocess.PIPE) as archive:
        subprocess.run(
            ["tar", "-C", root, "-x", "--no-same-owner"], stdin=archive.stdout, check=True
        )


def bubblewrap(root: Path) -> Contender:
    """Before 0.10 it has no overlay, and gets the root read-only, which is less work."""
    program = shutil.which("bwrap") or sys.exit("the benchmark needs bubblewrap")
    version = subprocess.check_output([program, "--version"], text=True).strip()
    if "--tmp-overlay" in subprocess.check_output([program, "--help"], text=True):
        mount = ["--overlay-src", str(root), "--tmp-overlay", "/"]
    else:
        mount = ["--ro-bind", str(root), "/"]
        version += ", read-only root"
    rest = ["--proc", "/proc", "--dev", "/dev", "/bin/true"]
    return Contender(version, process(program, "--unshare-all", *mount, *rest))


def hide_hybrid_cgroups() -> None:
    """crun refuses a v2 tree beside v1 controllers, so this process unmounts its own view of it."""
    new_mount_namespace = 0x20000
    unified = "/sys/fs/cgroup/unified"
    if os.path.ismount(unified) and ctypes.CDLL(None).unshare(new_mount_namespace) == 0:
        subprocess.run(["mount", "--make-rprivate", "/"], check=True)
        subprocess.run(["umount", unified], check=True)


def oci_runtime(name: str, root: Path) -> list[Contender]:
    """With the settings of its own `spec` command; or nothing, if it does not run on this host."""
    bundle = root.parent / name
    bundle.mkdir()
    try:
        rootless = ["--rootless"] if os.geteuid() else []
        subprocess.run([name, "spec", *rootless], cwd=bundle, check=True)
        config = json.loads((bundle / "config.json").read_text())
        config["root"]["path"] = str(root)
        config["process"] |= {"args": ["/bin/true"], "terminal": False}
        config["process"].pop("rlimits", None)
        (bundle / "config.json").write_text(json.dumps(config))
        command = [shutil.which(name) or name, "--root", str(bundle / "state"), "run"]
        command += ["--bundle", str(bundle), f"hutch-bench-{os.getpid()}"]
        subprocess.run(command, check=True, capture_output=True, stdin=subprocess.DEVNULL)
    except (OSError, subprocess.CalledProcessError) as error:
        cause = getattr(error, "stderr", None) or str(error).encode()
        print(f"{name} is left out: {cause.decode().strip()}")
        return []
    version = subprocess.check_output([name, "--version"], text=True).split()[2]
    return [Contender(f"{name} {version}", process(*command))]
