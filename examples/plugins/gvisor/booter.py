"""One container of runsc's."""

import asyncio
import json
import os
import secrets
from asyncio.subprocess import DEVNULL, PIPE, STDOUT, Process
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

from hutch.plugin import Booter, PluginError

CAPABILITIES = ["CAP_CHOWN", "CAP_DAC_OVERRIDE", "CAP_FOWNER", "CAP_KILL"]
PATH = "/run/bin:/usr/local/bin:/usr/bin:/usr/sbin"
ETC = {
    "passwd": "root:x:0:0:root:/workspace:/bin/sh\n",
    "group": "root:x:0:\n",
    "hosts": "127.0.0.1 localhost gvisor\n",
}


def script(name: str) -> str:
    return Path(__file__).with_name(name).read_text()


def bind(source: str | Path, destination: str, access: str) -> dict[str, Any]:
    options = ["rbind", "nosuid", "nodev", access]
    return {"type": "bind", "source": str(source), "destination": destination, "options": options}


class GvisorBooter(Booter):
    workdir = "/workspace"

    def __init__(self, folder: Path, config: dict[str, Any]) -> None:
        self.folder = folder
        self.programs = config["programs"]
        self.container: Process | None = None
        self.marks: WeakKeyDictionary[Process, str] = WeakKeyDictionary()
        self.runsc = [config["runsc"], f"--root={folder}/state", "--network=none"]
        self.runsc += ["--ignore-cgroups", *["--rootless"] * (os.geteuid() != 0)]
        if config["platform"]:
            self.runsc.append(f"--platform={config['platform']}")

    def write_bundle(self) -> None:
        root = self.folder / "rootfs"
        for folder in (root / "etc", self.folder / "workspace"):
            folder.mkdir(parents=True, exist_ok=True)
        for name in ("bin", "sbin", "lib", "lib64"):
            if not (root / name).is_symlink():
                (root / name).symlink_to(f"usr/{name}")
        for name, text in ETC.items():
            (root / "etc" / name).write_text(text)
        mounts = [
            bind(self.programs, "/usr", "ro"),
            bind(self.folder / "workspace", "/workspace", "rw"),
            {"type": "tmpfs", "source": "tmpfs", "destination": "/tmp"},
            {"type": "tmpfs", "source": "tmpfs", "destination": "/run"},
        ]
        if Path("/etc/alternatives").is_dir():
            mounts.append(bind("/etc/alternatives", "/etc/alternatives", "ro"))
        process = {
            "args": ["/bin/sh", "-c", script("init.sh")],
            "cwd": self.workdir,
            "env": [f"PATH={PATH}", "HOME=/workspace", "LANG=C.UTF-8"],
            "user": {"uid": 0, "gid": 0},
            "capabilities": dict.fromkeys(("bounding", "effective", "permitted"), CAPABILITIES),
        }
        bundle = {
            "ociVersion": "1.0.0",
            "hostname": "gvisor",
            "root": {"path": "rootfs", "readonly": True},
            "process": process,
            "mounts": mounts,
        }
        (self.folder / "config.json").write_text(json.dumps(bundle))

    async def start(self, *words: str, stdout: int = PIPE, stderr: int = PIPE) -> Process:
        return await asyncio.create_subprocess_exec(
            *self.runsc, *words, cwd=self.folder, stdin=PIPE, stdout=stdout, stderr=stderr
        )

    async def run(self, *words: str) -> None:
        """Keeps no output, since a sandbox can make that endless."""
        await (await self.start(*words, stdout=DEVNULL, stderr=DEVNULL)).wait()

    async def boot(self, session_id: str) -> None:
        self.write_bundle()
        if any(self.folder.glob("state/*.state")):
            await self.run("delete", "--force", self.folder.name)
        self.container = await self.start("run", self.folder.name, stderr=STDOUT)
        assert self.container.stdout
        if (line := await self.container.stdout.readline()) != b"ready\n":
            raise PluginError(f"runsc did not start: {line.decode(errors='replace').strip()}")

    async def available(self) -> bool:
        return self.container is not None and self.container.returncode is None

    async def shutdown(self, **options: Any) -> None:
        if container := self.container:
            self.container = None
            await self.run("kill", self.folder.name, "KILL")
            assert container.stdin
            container.stdin.close()
            await container.communicate()  # wait() never ends while its stdout is full

    async def spawn(self, argv: list[str], cwd: str | None, env: dict[str, str]) -> Process:
        if not await self.available():
            raise PluginError("its container has ended")
        mark = f"HUTCH_COMMAND={secrets.token_hex(8)}"
        variables = [f"--env={name}={value}" for name, value in env.items()]
        # Through a shell, which gives the status 127 for a program that is missing.
        command = ["/bin/sh", "-c", 'exec "$@"', "sh", *argv]
        options = [f"--cwd={cwd or self.workdir}", *variables, f"--env={mark}"]
        process = await self.start("exec", *options, self.folder.name, *command)
        self.marks[process] = mark
        return process

    async def kill(self, process: Process) -> None:
        command = ["/bin/sh", "-c", script("end.sh"), "sh", self.marks[process]]
        await self.run("exec", self.folder.name, *command)
