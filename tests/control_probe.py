"""A provider of controls that test_control_plugins.py installs, with no client class."""

import ctypes
import gc
import os
import threading
import time
from typing import Literal

from hutch import SandboxError
from hutch.plugin.control import ControlProvider, Guest, Media, method
from hutch.plugin.rpc import Connection

kept = []


class Probe(ControlProvider):
    def __init__(self, colour: Literal["red", "blue"] = "red"):
        self.colour = colour

    @method()
    def whoami(self, guest: Guest):
        kept.append(guest)
        return {"pid": os.getpid(), "colour": self.colour, "sandbox": guest.id}

    @method()
    def shell(self, guest: Guest, command: str, input: str = ""):
        ran = guest.run(command, input=input, env={"COLOUR": self.colour})
        return [ran.returncode, ran.stdout.decode(), ran.stderr.decode()]

    @method()
    def fetch(self, guest: Guest, path: str, media_type: str = "application/octet-stream"):
        return Media(guest.read(path), media_type)

    @method()
    def converse(self, guest: Guest, port: int, lines: list[str]):
        with guest.connect(port) as link:
            heard = [link.readline()]
            for line in lines:
                link.write(f"{line}\n".encode())
                link.flush()
                heard.append(link.readline())
        return b"".join(heard).decode()

    @method()
    def stray(self, guest: Guest):
        """Tries the guest of an earlier call, and to name its sandbox in this one."""
        attempts = [
            lambda: kept[-1].write("/tmp/stray", "x"),
            lambda: guest._ask("file.write", path="/tmp/stray", data="", sandbox=kept[-1].id),
        ]
        refusals = []
        for attempt in attempts:
            try:
                attempt()
            except SandboxError as error:
                refusals.append(str(error))
        return refusals

    @method()
    def chatter(self, guest: Guest):
        print("not JSON", flush=True)
        os.system("echo nor this")
        return "fine"

    @method(timeout=1)
    def misbehave(self, guest: Guest, how: str):
        if how == "exit":
            os.write(2, b"goodbye\n")
            os._exit(3)
        if how == "rubbish":
            (connection,) = (each for each in gc.get_objects() if type(each) is Connection)
            os.write(connection._output.fileno(), b"rubbish\n")
            time.sleep(5)
        if how == "wait":
            threading.Event().wait()
        if how == "freeze":
            ctypes.PyDLL(None).sleep(60)  # with the interpreter's lock
        return {"raise": lambda: 1 / 0, "nan": lambda: float("nan"), "object": object}[how]()
