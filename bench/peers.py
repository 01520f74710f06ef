"""Other ways to run `true` in a throwaway sandbox, over a copy of the same root."""

import contextlib
import ctypes
import functools
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from docker_engine import DockerEngine, obstacle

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


def kernel_floor(root: Path) -> list[Contender]:
    if os.geteuid() != 0:
        print("The kernel floor is left out: it needs root")
        return []
    program, source = root.parent / "floor", Path(__file__).with_name("floor.c")
    subprocess.run(["cc", "-O2", "-D_GNU_SOURCE", "-static", "-o", program, source], check=True)
    return [
        Contender("the kernel floor", process(program, root, tempfile.mkdtemp(dir=root.parent)))
    ]


def oci_runtime(name: str, root: Path, *flags: str, share: float = 1) -> list[Contender]:
    """With the settings of its own `spec` command; or nothing, if it does not run on this host."""
    bundle = Path(tempfile.mkdtemp(dir=root.parent))
    command = [shutil.which(name) or name, "--root", str(bundle / "state"), *flags, "run"]
    command += ["--bundle", str(bundle)]
    try:
        rootless = ["--rootless"] if os.geteuid() else []
        subprocess.run([name, "spec", *rootless], cwd=bundle, check=True)
        config = json.loads((bundle / "config.json").read_text())
        config["root"]["path"] = str(root)
        config["process"] |= {"args": ["/bin/true"], "terminal": False}
        config["process"].pop("rlimits", None)
        (bundle / "config.json").write_text(json.dumps(config))
        trial = [*command, f"hutch-bench-{os.getpid()}"]
        subprocess.run(trial, check=True, capture_output=True, stdin=subprocess.DEVNULL)
    except (OSError, subprocess.CalledProcessError) as error:
        cause = getattr(error, "stderr", None) or str(error).encode()
        print(f"{name} is left out: {cause.decode().strip()}")
        return []
    version = subprocess.check_output([name, "--version"], text=True).split()[2]
    # Clients run side by side, and each container needs a name of its own.
    named = functools.cache(lambda pid: process(*command, f"hutch-bench-{pid}"))
    title = f"{'gVisor' if name == 'runsc' else name} {version}"
    return [Contender(title, lambda: named(os.getpid())(), share=share)]


def docker(root: Path, stack: contextlib.ExitStack) -> list[Contender]:
    """On a dockerd that lasts as long as `stack`."""
    if reason := obstacle():
        print(f"Docker is left out: {reason}")
        return []
    engine = stack.enter_context(DockerEngine())
    image = engine.add_image("coding", subprocess.check_output(["tar", "-C", root, "-c", "."]))
    version = engine.docker("version", "--format={{.Server.Version}}")
    command = engine.command("run", "--rm", "--network=none", image, "/bin/true")
    return [Contender(f"Docker {version}", process(*command), share=0.04)]
