"""MCP by hand, for tests that must choose every line."""

import contextlib
import json
import os
import select
from subprocess import PIPE

from cli_support import started

VERSION = "2026-07-28"
VERSION_KEY = "io.modelcontextprotocol/protocolVersion"
META = {VERSION_KEY: VERSION, "io.modelcontextprotocol/clientCapabilities": {}}


def message(method, id=1, **params):
    """A request of the handshake era, or with `id=None` a notification."""
    head = {"jsonrpc": "2.0"} | ({} if id is None else {"id": id})
    return head | {"method": method, "params": params}


def stateless(method, id=1, **params):
    return message(method, id, **{"_meta": META} | params)


def shell(command, id=1, make=stateless, **arguments):
    return make("tools/call", id, name="shell", arguments={"command": command, **arguments})


def data_of(response):
    return response["result"]["_meta"]["hutch/data"]


class Stdio:
    """One `hutch mcp`."""

    def __init__(self, process):
        self.process = process
        self.unread = b""

    def send(self, *lines):
        for line in lines:
            self.process.stdin.write(line if isinstance(line, bytes) else json.dumps(line).encode())
            self.process.stdin.write(b"\n")
        self.process.stdin.flush()

    def receive(self):
        while b"\n" not in self.unread:
            assert select.select([self.process.stdout], [], [], 60)[0], "no answer"
            data = os.read(self.process.stdout.fileno(), 1 << 20)
            assert data, "stdout has ended"
            self.unread += data
        line, self.unread = self.unread.split(b"\n", 1)
        return json.loads(line)

    def ask(self, line):
        self.send(line)
        return self.receive()

    def run(self, command):
        """The stdout of a command that succeeds."""
        response = self.ask(shell(command))
        assert not response["result"]["isError"], response
        return data_of(response)["stdout"]

    def finish(self):
        """What it still writes once stdin has ended."""
        self.process.stdin.close()
        rest = self.unread + self.process.stdout.read()
        assert self.process.wait(20) == 0
        return [json.loads(line) for line in rest.splitlines()]


@contextlib.contextmanager
def serving(hutch, *options):
    with started(hutch, "mcp", *options, stdin=PIPE) as process:
        yield Stdio(process)


def add_skill(hutch, name, description):
    file = hutch.home / "skills" / name / "SKILL.md"
    file.parent.mkdir(parents=True)
    file.write_text(f"---\ndescription: {description}\n---\nStep one.\n")
    return file
