"""A home in which things may be killed and filled, and a count of all that it holds."""

import contextlib
import json
import os
import re
import shutil
import signal
import socket
import sqlite3
import struct
import subprocess
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from harness import Hutch, UnixConnection, eventually

# The shell stays, as the first process, to reap the orphans.
FURNISH = """
mkdir "$1/medium" "$1/home"
mount -t tmpfs medium "$1/medium"
mkfs.ext4 -q -m0 -b4096 -E "root_owner=$2:$2" "$1/medium/image" 512M > /dev/null
mount -o loop "$1/medium/image" "$1/home"
echo
cat
exit
"""


@dataclass(frozen=True)
class Process:
    pid: int
    name: str
    parent: int
    inner_pid: int | None  # in its sandbox


class FaultHome(Hutch):
    """It lies on a small ext4, and its programs have a PID namespace to themselves.

    So no other process can be listed or killed through it. Only `pid` is a number of the host's.
    """

    def __init__(self, programs, account):
        super().__init__(programs, account)
        split = self.prefix.index("setpriv") if "setpriv" in self.prefix else len(self.prefix)
        as_root, as_account = self.prefix[:split], self.prefix[split:]
        unshare = ["unshare", "--mount", "--pid", "--fork", "--mount-proc"]
        command = [*as_root, *unshare, "sh", "-euc", FURNISH, "sh", self.folder, str(self.uid)]
        holder = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self.stack.enter_context(holder).stdout.readline() == b"\n"
        self.holder = Path(f"/proc/{holder.pid}")
        enter = [f"--mount={self.holder}/ns/mnt", f"--pid={self.holder}/ns/pid_for_children"]
        self.prefix = [*as_root, "nsenter", *enter, *as_account]
        self.home = Path(f"{self.holder}/root{self.home}")
        self.proc = self.holder / "root/proc"
        self.filler = self.home / "filler"

    @property
    def pid(self):
        with contextlib.closing(UnixConnection(self.home)) as connection:
            connection.connect()
            peer = connection.sock.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
        return struct.unpack("3i", peer)[0]

    def ask(self, method, path, body=None):
        status, answer = self.api(method, f"/v1/{path}", body)
        assert status < 300, (method, path, answer)
        return answer

    def pids(self):
        return {int(name) for name in os.listdir(self.proc) if name.isdigit()}

    def processes(self, without=frozenset()):
        for pid in sorted(self.pids() - without):
            with contextlib.suppress(FileNotFoundError, ProcessLookupError):
                status = (self.proc / f"{pid}/status").read_text()
                name, parent, pids = re.findall(r"^(?:Name|PPid|NSpid):\t(.*)", status, re.M)
                inner = pids.split()[1:]
                yield Process(pid, name, int(parent), int(inner[0]) if inner else None)

    def program(self, name):
        """The oldest process of that name outside the sandboxes, or None."""
        named = (each for each in self.processes() if each.name == name and not each.inner_pid)
        return next((each.pid for each in named), None)

    def signal(self, pid, number=signal.SIGKILL):
        """Returns whether the process was still there."""
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            process = os.open(self.proc / str(pid), os.O_RDONLY)
            try:
                signal.pidfd_send_signal(process, number)
            finally:
                os.close(process)
            return True
        return False

    def await_end(self, pid):
        def has_ended():
            try:
                status = (self.proc / f"{pid}/status").read_text()
            except (FileNotFoundError, ProcessLookupError):
                return True
            return "State:\tZ" in status and "Threads:\t1\n" in status

        eventually(has_ended, 60)

    def fill(self):
        """Takes every block that is free."""
        with self.filler.open("ab") as filler:
            size = shutil.disk_usage(self.home).free
            while size >= 4096:
                try:
                    os.posix_fallocate(filler.fileno(), self.filler.stat().st_size, size)
                except OSError:
                    size //= 16

    def make_room(self):
        self.filler.unlink(missing_ok=True)

    def recorded_layers(self):
        """From a copy of the database, which hutchd keeps locked."""
        copy = self.folder / "copy.db"
        for suffix in "", "-wal":
            shutil.copyfile(f"{self.home}/hutch.db{suffix}", f"{copy}{suffix}")
        with contextlib.closing(sqlite3.connect(copy)) as database:
            return {id for (id,) in database.execute("SELECT id FROM records WHERE kind = 'layer'")}

    def _descriptors(self, process):
        for link in (self.proc / f"{process.pid}/fd").iterdir():
            target = re.sub(r":\[\d+\]|^anon_inode:|[][]", "", os.readlink(link))
            yield f"descriptor of {process.name}: {target.replace(str(self.folder), '')}"

    def _held_by_processes(self):
        for process in self.processes():
            if process.inner_pid == 1:
                yield "process: a guest"
            elif not process.inner_pid:
                yield f"process: {process.name}"
            if process.name in ("hutchd", "hutch-launcher", "hutch-net"):
                with contextlib.suppress(FileNotFoundError, ProcessLookupError):
                    yield from self._descriptors(process)

    def _held_by_kernel(self):
        own = f"{self.folder.name}/home/"
        yield from ["mount"] * (self.holder / "mountinfo").read_text().count(own)
        for backing in Path("/sys/block").glob("loop*/loop/backing_file"):
            with contextlib.suppress(OSError):
                if own in backing.read_text():
                    yield "loop device"
        for parent in self.cgroups:
            yield from (f"cgroup in {parent}" for _ in parent.glob("hutch-*"))

    def _held_in_home(self):
        for name in os.listdir(self.home):
            if name in ("sandboxes", "disks", "runtime"):
                yield from (f"entry of {name}" for _ in os.listdir(self.home / name))
            else:
                yield f"file: {name}"

    def census(self, pause=0):
        """Drops the spares, and returns all else that is there, with the sandboxes that explain it.

        hutchd must be running. Nothing but a connection of the census's own is meant to be open.
        Its request starts workers, which answer before they end: they get `pause` seconds for that.
        """
        with contextlib.closing(UnixConnection(self.home)) as connection:
            connection.request("POST", "/v1/gc", '{"dry_run": true}')
            assert b"error" not in (report := connection.getresponse().read()), report
            time.sleep(pause)
            held = [*self._held_by_processes(), *self._held_by_kernel(), *self._held_in_home()]
            connection.request("GET", "/v1/sandboxes")
            return Counter(held), json.load(connection.getresponse())["sandboxes"]

    def needs(self, sandboxes):
        """What these sandboxes add to a census."""
        needed = Counter()
        for sandbox in sandboxes:
            disk = (sandbox["limits"].get("disk") or {}).get("enforced_by")
            needed.update({"entry of sandboxes": 1, "entry of disks": disk == "filesystem"})
            if sandbox["state"] == "stopped":
                continue
            needed.update(["process: a guest", "descriptor of hutchd: pidfd"])
            needed.update(f"cgroup in {parent}" for parent in self.cgroups)
            if sandbox["network"]["mode"] != "offline":
                needed.update(["descriptor of hutch-net: /dev/net/tun"])
            if disk == "filesystem":
                needed.update(["mount", "loop device"])
            elif disk:
                needed.update(["descriptor of hutchd: timerfd"])
        return needed
