"""A real dockerd of the tests' own, which needs root.

It has its own socket, data and cgroups, and lives in PID, mount and network namespaces with no
route out. All in them ends when this process does. The benchmark uses it too.
"""

import contextlib
import io
import json
import os
import shutil
import signal
import subprocess
import tarfile
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

IMAGE = "hutch-test:busybox"
SEARCH_PATH = f"{os.environ['PATH']}:/usr/sbin"

# dockerd and containerd write to these folders whatever they are told. As PID 1, the shell reaps.
HOLD = """
for folder in /run /opt /etc/docker; do [ ! -d $folder ] || mount -t tmpfs private $folder; done
ip link set lo up
echo; cat; :
"""


def obstacle() -> str | None:
    """Why no engine can be started here."""
    if os.geteuid() != 0:
        return "only root can start a dockerd"
    return None if shutil.which("dockerd", path=SEARCH_PATH) else "dockerd is not installed"


def _add(archive: tarfile.TarFile, name: str, data: bytes = b"", **properties: object) -> None:
    entry = tarfile.TarInfo(name)
    for key, value in {"size": len(data), "mode": 0o755, **properties}.items():
        setattr(entry, key, value)
    archive.addfile(entry, io.BytesIO(data))


def busybox_root(*, shell: bool = True) -> bytes:
    """A tar with the users root and `agent`; or, with no `shell`, with /bin/busybox alone."""
    program = Path("/bin/busybox")
    applets = subprocess.check_output([program, "--list"], text=True).split()
    users = b"root:x:0:0::/root:/bin/sh\nagent:x:1234:1234::/tmp:/bin/sh\n"
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w") as archive:
        _add(archive, "bin/busybox", program.read_bytes())
        if shell:
            for applet in set(applets) - {"busybox"}:
                _add(archive, f"bin/{applet}", type=tarfile.SYMTYPE, linkname="busybox")
            _add(archive, "etc/passwd", users)
            _add(archive, "root", type=tarfile.DIRTYPE)
            _add(archive, "tmp", type=tarfile.DIRTYPE, mode=0o1777)
    return data.getvalue()


def _child_of(pid: int) -> int:
    return int(Path(f"/proc/{pid}/task/{pid}/children").read_text().split()[0])


class DockerEngine:
    """A context manager. The engine has IMAGE, and `host` is what DOCKER_HOST takes.

    `prefix` is a command that runs another in its namespaces.
    """

    def __enter__(self) -> "DockerEngine":
        with contextlib.ExitStack() as stack:
            self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="hutch-")))
            self.folder.chmod(0o711)
            self.socket = self.folder / "docker.sock"
            self.host = f"unix://{self.socket}"
            self.env = {"PATH": SEARCH_PATH, "DOCKER_CONFIG": str(self.folder / "client")}
            stack.callback(self._remove_cgroups)
            self._enter_namespaces(stack)
            self.start()
            stack.callback(self.stop)
            self.add_image(IMAGE, busybox_root())
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        self._stack.close()

    def _enter_namespaces(self, stack: contextlib.ExitStack) -> None:
        command = ["unshare", "--net", "--pid", "--fork", "--mount-proc", "sh", "-euc", HOLD]
        pipe = subprocess.PIPE
        holder = stack.enter_context(
            subprocess.Popen(command, stdin=pipe, stdout=pipe, env=self.env)
        )
        assert holder.stdout and holder.stdout.readline() == b"\n"
        self.prefix = ["nsenter", f"--target={_child_of(holder.pid)}", "--net", "--pid", "--mount"]

    def _remove_cgroups(self) -> None:
        """A relative parent lies below our own cgroup on v1, and beside it on v2."""
        for line in Path("/proc/self/cgroup").read_text().splitlines():
            _, names, path = line.split(":", 2)
            for tree in [names.removeprefix("name=")] if names else ["", "unified"]:
                own = Path(f"/sys/fs/cgroup/{tree}{path}")
                for parent in (own, own.parent):
                    for folder, _, _ in os.walk(parent / self.folder.name, topdown=False):
                        os.rmdir(folder)

    def start(self) -> None:
        settings = {
            "hosts": [self.host],
            "data-root": str(self.folder / "data"),
            "cgroup-parent": self.folder.name,
            "exec-opts": ["native.cgroupdriver=cgroupfs"],
        }
        file = self.folder / "daemon.json"
        file.write_text(json.dumps(settings))
        log = self.folder / "log"
        with log.open("w") as output:
            command = [*self.prefix, "dockerd", "--config-file", str(file)]
            self._daemon = subprocess.Popen(command, stdout=output, stderr=output, env=self.env)
        deadline = time.monotonic() + 120
        while "API listen on" not in log.read_text():
            assert self._daemon.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.02)
        self.pid = _child_of(self._daemon.pid)
        self.socket.chmod(0o660)

    def stop(self) -> None:
        """Its containers stop too."""
        if self._daemon.poll() is None:
            os.kill(self.pid, signal.SIGTERM)
            self._daemon.wait(60)

    @contextlib.contextmanager
    def away(self) -> Iterator[None]:
        """Nothing is at its socket, and its containers run on."""
        hidden = self.socket.rename(self.folder / "hidden")
        try:
            yield
        finally:
            hidden.replace(self.socket)

    @contextlib.contextmanager
    def hanging(self) -> Iterator[None]:
        """It takes connections, and does not answer."""
        os.kill(self.pid, signal.SIGSTOP)
        os.waitid(os.P_PID, self._daemon.pid, os.WSTOPPED)  # nsenter stops when its child has
        try:
            yield
        finally:
            os.kill(self._daemon.pid, signal.SIGCONT)  # and passes this on

    def command(self, *arguments: object) -> list[str]:
        return [shutil.which("docker") or "docker", "-H", self.host, *map(str, arguments)]

    def docker(self, *arguments: object, input: bytes = b"") -> str:
        """What Docker's own client prints."""
        result = subprocess.run(
            self.command(*arguments), input=input, capture_output=True, env=self.env, check=False
        )
        assert result.returncode == 0, result.stderr.decode()
        return result.stdout.decode().strip()

    def add_image(self, name: str, root: bytes, *instructions: str) -> str:
        """From a tar, and lines of a Dockerfile such as "USER agent"."""
        self.docker("import", *(f"--change={line}" for line in instructions), "-", name, input=root)
        return name

    def containers(self, home: Path) -> list[str]:
        """The ids of a home's containers, the newest first."""
        return self.docker("ps", "-aq", "--no-trunc", f"--filter=label=hutch.home={home}").split()
