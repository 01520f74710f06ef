"""Fixtures and helpers for the tests of `hutch` itself."""

import contextlib
import http.server
import io
import json
import os
import select
import signal
import socketserver
import subprocess
import tarfile
import termios
import threading
from subprocess import DEVNULL, PIPE

import pytest

HOST = ("--template", "host", "--network", "offline")
WAITING = "echo ready; while :; do sleep 0.05; done"


@pytest.fixture
def box(hutch):
    """A sandbox's id."""
    created = hutch.cli("create", *HOST).stdout.strip()
    yield created
    hutch.cli("rm", created, check=False)


def refusal(hutch, *arguments, **options):
    result = hutch.cli(*arguments, check=False, **options)
    assert (result.returncode, result.stdout) == (125, ""), result.stderr
    return result.stderr


def sh(hutch, box, script):
    return hutch.cli("exec", box, "-c", script).stdout


def running(hutch, box):
    return [process for process in hutch.json("ps", box) if not process["exit"]]


def with_default_signals():
    """A test run in the background inherits SIGINT and SIGQUIT ignored."""
    for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)


@contextlib.contextmanager
def started(hutch, *arguments, **options):
    defaults = {"stdin": DEVNULL, "stdout": PIPE, "preexec_fn": with_default_signals}
    with hutch.popen(*arguments, **defaults | options) as client:
        try:
            yield client
        finally:
            client.kill()


class Terminal:
    """A command whose controlling terminal is a new pty."""

    def __init__(self, command, env):
        self.master, self.slave = os.openpty()
        self.resize(30, 100)
        self.settings = termios.tcgetattr(self.slave)
        self.seen = b""
        self.position = 0

        def take_terminal():
            with_default_signals()
            os.login_tty(self.slave)

        self.process = subprocess.Popen(
            command, env=env | {"TERM": "vt220"}, preexec_fn=take_terminal
        )

    def resize(self, rows, columns):
        termios.tcsetwinsize(self.master, (rows, columns))

    def type(self, keys):
        os.write(self.master, keys.encode())

    def expect(self, text):
        while (found := self.seen.find(text.encode(), self.position)) < 0:
            assert select.select([self.master], [], [], 20)[0], (text, self.seen)
            self.seen += os.read(self.master, 65536)
        self.position = found + len(text.encode())

    def finish(self):
        """The exit status, once the terminal has been found as it was at first."""
        status = self.process.wait(20)
        assert termios.tcgetattr(self.slave) == self.settings
        return status

    def close(self):
        self.process.kill()
        self.process.wait()
        os.close(self.master)
        os.close(self.slave)


@pytest.fixture
def terminal(hutch):
    with contextlib.ExitStack() as stack:

        def start(*arguments, home=hutch, command=None):
            opened = Terminal(command or home.command(*arguments), home.env)
            return stack.enter_context(contextlib.closing(opened))

        yield start


@pytest.fixture
def impostor(new_hutch):
    """A home whose socket plays `answers`: the end of a path to JSON, or to a raw chunked body."""
    home = new_hutch()
    home.answers = {}
    home.home.mkdir()

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            answer = home.answers[self.path.partition("?")[0].rpartition("/")[2]]
            if isinstance(answer, bytes):
                self.wfile.write(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n" + answer)
                if home.answers.get("linger"):
                    self.rfile.read()
            else:
                status, body = 500 if "error" in answer else 200, json.dumps(answer)
                head = f"HTTP/1.1 {status} -\r\nContent-Length: {len(body)}\r\n\r\n"
                self.wfile.write((head + body).encode())

        do_PUT = do_GET

    with socketserver.UnixStreamServer(str(home.home / "hutchd.sock"), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        yield home
        server.shutdown()


def tar_of(entries):
    """An archive from names to bytes for a file, or to text for a link's target."""
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        for name, content in entries.items():
            entry = tarfile.TarInfo(name)
            if isinstance(content, str):
                entry.type, entry.linkname, content = tarfile.SYMTYPE, content, b""
            entry.size = len(content)
            tar.addfile(entry, io.BytesIO(content))
    return archive.getvalue()
