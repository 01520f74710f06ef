"""The memory of 200 chats of AstrBot's, which have each run a command and some Python."""

import http.client
import json
import statistics
import subprocess
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

import hutch

from .measure import unavailable_mib

CHATS = 200
TARGET_MIB = 2048


class Bay:
    def __init__(self, program: Path) -> None:
        def cli(*arguments: str) -> str:
            return subprocess.check_output([program, *arguments], text=True).strip()

        self.address = cli("serve", "--listen", "0").removeprefix("http://")
        self.headers = {"Authorization": f"Bearer {cli('token', 'create', '--ttl', '1h')}"}

    def post(self, path: str, **body: object) -> Any:
        with closing(http.client.HTTPConnection(self.address)) as connection:
            connection.request("POST", f"/bay/v1/sandboxes{path}", json.dumps(body), self.headers)
            answer = json.load(connection.getresponse())
        if answer.get("error"):
            raise RuntimeError(answer["error"])
        return answer

    def chat(self) -> float:
        """Returns the milliseconds from the creation to the first command's result."""
        start = time.perf_counter()
        sandbox = self.post("", ttl=3600)["id"]
        self.post(f"/{sandbox}/shell/exec", command="echo hello > note.txt")
        took = (time.perf_counter() - start) * 1000
        self.post(f"/{sandbox}/python/exec", code="import json; note = open('note.txt').read()")
        return took


def measure(program: Path, configure: Callable[[dict[str, object]], None]) -> None:
    print(f"\n{CHATS} chats through Bay's routes, each with a command and a Python kernel\n")
    print("| bay.max_running | running | MiB in all | target | first result, median ms |")
    print("|---|--:|--:|--:|--:|")
    for name, settings in {"the default": {}, str(CHATS): {"max_running": CHATS}}.items():
        configure({"bay": settings})
        bay = Bay(program)
        before = unavailable_mib()
        median = statistics.median(bay.chat() for _ in range(CHATS))
        used = unavailable_mib() - before
        sandboxes = hutch.Sandbox.list()
        running = sum(sandbox.status() == "running" for sandbox in sandboxes)
        print(f"| {name} | {running} | {used:.0f} | {TARGET_MIB} | {median:.0f} |")
        for sandbox in sandboxes:
            sandbox.delete()
