"""Runs the installed programs, as root or as an ordinary user, in a home of the test's own."""

import contextlib
import http.client
import json
import os
import re
import select
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path
from urllib.parse import urlencode

from hutch import Sandbox

ROOT = Path(__file__).resolve().parent.parent
CONTROLLERS = {"memory", "pids", "cpu", "cpuacct", "freezer"}

# Who runs hutchd. The last has no subordinate ids and no cgroup.
ACCOUNTS = {"root": 0, "user": 61001, "bare": 61002}
SUBORDINATE_START = 1_500_000_000

# Gives the ordinary users an account and a /dev/net/tun, in a mount namespace of their own.
FURNISH = """
for file in passwd subuid subgid; do mount --bind "$1/$file" /etc/$file; done
mount -t tmpfs -o mode=755 tun /dev/net
mknod -m 666 /dev/net/tun c 10 200
"""
JOIN = 'while [ "$1" != -- ]; do echo 0 > "$1/tasks"; shift; done; shift; exec "$@"'


def eventually(condition, seconds=20):
    """Waits for a true value, and returns it."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still not true after {seconds} s"
        time.sleep(0.02)
    return value


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def own_v1_cgroups():
    folders = []
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        _, names, path = line.split(":", 2)
        folder = Path(f"/sys/fs/cgroup/{names}{path}")
        if CONTROLLERS & set(names.split(",")) and os.access(folder, os.W_OK):
            folders.append(folder)
    return folders


class UnixConnection(http.client.HTTPConnection):
    def __init__(self, home):
        super().__init__("hutch", timeout=120)
        self.home = home

    def connect(self):
        folder = os.open(self.home, os.O_PATH)
        self.sock = socket.socket(socket.AF_UNIX)
        self.sock.settimeout(self.timeout)
        try:
            self.sock.connect(f"/proc/self/fd/{folder}/hutchd.sock")
        finally:
            os.close(folder)


class Hutch:
    """One home and its daemon. `close()` removes both, and fails if anything was left behind.

    `prefix` is a command that the programs run below, such as an nsenter; `env` is added to theirs.
    `folder` is the account's own place for files. The SDK and `api()` run in the test's process.
    """

    def __init__(self, programs, account=None, *, config=None, env=None, prefix=(), home="home"):
        self.programs = programs
        self.uid = ACCOUNTS[account] if account else os.geteuid()
        self.account = account
        self.stack = contextlib.ExitStack()
        self.folder = Path(tempfile.mkdtemp(prefix="hutch-test-"))
        self.folder.chmod(0o755)
        self.home = self.folder / home
        self.env = {
            **os.environ,
            "HUTCH_HOME": str(self.home),
            "PATH": f"{programs}:{os.environ['PATH']}",
            "TMPDIR": str(self.folder),
            "G_DEBUG": "fatal-criticals",
            **(env or {}),
        }
        self.cgroups = [] if account == "bare" else self._make_cgroups()
        self.prefix = ["sh", "-c", JOIN, "sh", *self.cgroups, "--", *prefix]
        self.stack.callback(self._remove_folder)
        if self.uid != os.geteuid():
            self._switch_user()
        if config is not None:
            self.home.mkdir()
            (self.home / "config.json").write_text(json.dumps(config))
            self.give(self.home)

    def _make_cgroups(self):
        cgroups = [parent / self.folder.name for parent in own_v1_cgroups()]
        for cgroup in cgroups:
            cgroup.mkdir()
            self.stack.callback(self._remove_cgroup, cgroup)
            self.give(cgroup)
        return cgroups

    @staticmethod
    def _remove_cgroup(cgroup):
        for folder, _, _ in os.walk(cgroup, topdown=False):
            eventually(lambda folder=folder: not Path(folder, "tasks").read_text())
            os.rmdir(folder)

    def _remove_folder(self):
        # An ordinary user's layers hold files of subordinate ids.
        mapped = ["unshare", "--map-root-user", "--map-auto"] if os.geteuid() else []
        if subprocess.run([*mapped, "rm", "-rf", self.folder], check=False).returncode:
            shutil.rmtree(self.folder)

    def _switch_user(self):
        etc = self.folder / "etc"
        etc.mkdir()
        entry = f"hutch-test:x:{self.uid}:{self.uid}::{self.folder}:/bin/sh\n"
        (etc / "passwd").write_text(Path("/etc/passwd").read_text() + entry)
        ranges = f"hutch-test:{SUBORDINATE_START}:65536\n" if self.account == "user" else ""
        (etc / "subuid").write_text(ranges)
        (etc / "subgid").write_text(ranges)
        self.unshare_mounts(FURNISH, etc)
        self.prefix += ["setpriv", f"--reuid={self.uid}", f"--regid={self.uid}", "--clear-groups"]
        self.env |= {"HOME": str(self.folder), "PATH": f"{self.programs}:/usr/bin:/bin"}
        os.chown(self.folder, self.uid, self.uid)

    def unshare_mounts(self, script, *arguments):
        """Puts the programs in a mount namespace that a script sets up; returns a pid there."""
        command = [
            "unshare",
            "--mount",
            "sh",
            "-euc",
            f"{script}\necho; exec cat",
            "sh",
            *arguments,
        ]
        holder = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self.stack.enter_context(holder).stdout.readline() == b"\n"
        self.prefix += ["nsenter", f"--target={holder.pid}", "--mount", f"--wdns={self.folder}"]
        return holder.pid

    def give(self, path):
        """Makes a file or a tree the account's own, and returns it."""
        if self.uid != os.geteuid():
            subprocess.run(["chown", "-R", f"{self.uid}:{self.uid}", path], check=True)
        return path

    def command(self, *arguments):
        return [str(word) for word in (*self.prefix, self.programs / "hutch", *arguments)]

    def cli(self, *arguments, check=True, input=None, text=True, timeout=600, **options):
        """Runs `hutch` as the account, to its end."""
        options.setdefault("env", self.env)
        if input is None:
            options.setdefault("stdin", subprocess.DEVNULL)
        result = subprocess.run(
            self.command(*arguments),
            input=input,
            capture_output=True,
            text=text,
            timeout=timeout,
            check=False,
            **options,
        )
        assert not check or result.returncode == 0, (result.returncode, result.stderr[-4000:])
        return result

    def popen(self, *arguments, **options):
        return subprocess.Popen(self.command(*arguments), env=self.env, **options)

    def json(self, *arguments):
        return json.loads(self.cli(*arguments, "--json").stdout)

    def api(self, method, path, body=None):
        """Returns the status, and the body: parsed if it is JSON. Bytes are sent as they are."""
        with contextlib.closing(UnixConnection(self.home)) as connection:
            encoded = body if body is None or isinstance(body, bytes) else json.dumps(body)
            connection.request(method, path, encoded)
            response = connection.getresponse()
            data = response.read()
            is_json = response.getheader("Content-Type") == "application/json"
            return response.status, json.loads(data) if is_json else data

    def configure(self, **sections):
        """Replaces config.json, which a running daemon follows."""
        draft = self.home / "config.json.new"
        draft.write_text(json.dumps(sections))
        self.give(draft).rename(self.home / "config.json")

    def tool(self, name, arguments, **caller):
        """Calls a tool that is offered, and returns its result. `caller` is the query."""
        status, result = self.api("POST", f"/v1/tools/{name}?{urlencode(caller)}", arguments)
        assert status == 200, result
        return result

    def sandbox(self, **options):
        """From `host`, unless the options name something else."""
        if not options.keys() & {"template", "image", "snapshot", "cache"}:
            options["template"] = "host"
        return Sandbox(home=self.home, **options)

    def start(self):
        self.cli("serve", "--detach")
        return self

    @property
    def pid(self):
        return self.api("GET", "/v1")[1]["pid"]

    def kill(self):
        """`kill -9` of hutchd."""
        daemon = os.pidfd_open(self.pid)
        signal.pidfd_send_signal(daemon, signal.SIGKILL)
        select.select([daemon], [], [])
        os.close(daemon)

    def checks(self):
        return {check["name"]: check for check in self.api("GET", "/v1/doctor")[1]["checks"]}

    def leftovers(self):
        """The folders and cgroups of sandboxes. Spares go within seconds, or at `hutch gc`."""
        record = self.home / "cgroups"
        lines = record.read_text().splitlines() if record.exists() else []
        parents = {*self.cgroups, *(Path(line.split(" ", 2)[2]) for line in lines)}
        cgroups = [child for parent in parents for child in parent.glob("hutch-" + "?" * 16)]
        return cgroups + list(self.home.glob("sandboxes/*"))

    def assert_nothing_is_left(self):
        assert self.api("GET", "/v1/sandboxes") == (200, {"sandboxes": []})
        eventually(lambda: self.api("POST", "/v1/gc", {"dry_run": True}) and not self.leftovers())

    def close(self):
        with self.stack:
            if not (self.home / "hutch.db").exists():
                return
            (self.home / "config.json").unlink(missing_ok=True)
            self.start()
            for sandbox in self.api("GET", "/v1/sandboxes")[1]["sandboxes"]:
                self.api("DELETE", f"/v1/sandboxes/{sandbox['id']}")
            pid = self.pid
            self.cli("shutdown")
            eventually(lambda: not is_alive(pid))
            log = self.home / "logs/hutchd.log"
            text = log.read_text() if log.exists() else ""
            assert not re.search("Sanitizer|runtime error|assertion", text), text[-8000:]
            # A daemon that the SDK has started shares its parent cgroup with other tests' own.
            assert list(self.home.glob("sandboxes/*")) == []
            eventually(lambda: not self.leftovers())
