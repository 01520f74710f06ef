"""A session, as the tests of shell, process and python use it."""

import contextlib
import json
import uuid
from urllib.parse import urlencode

import pytest

from harness import Hutch, UnixConnection

CONFIG = {"sandbox": {"template": "host"}}


class Chat:
    """Each call returns the result's `data`, with its "text", "images" and "is_error" added."""

    def __init__(self, hutch, **query):
        self.hutch = hutch
        self.id = uuid.uuid4().hex
        self.query = urlencode({"session": self.id, **query})

    def request(self, tool, **arguments):
        return "POST", f"/v1/tools/{tool}?{self.query}", json.dumps(arguments).encode()

    def call(self, tool, **arguments):
        status, result = self.hutch.api(*self.request(tool, **arguments))
        assert status == 200, result
        blocks = result["content"]
        return result["data"] | {
            "text": "\n".join(block["text"] for block in blocks if block["type"] == "text"),
            "images": [block["data"] for block in blocks if block["type"] == "image"],
            "is_error": result["is_error"],
        }

    def shell(self, command, **arguments):
        return self.call("shell", command=command, **arguments)

    def python(self, code, **arguments):
        return self.call("python", code=code, **arguments)

    def process(self, action, id=None, **arguments):
        return self.call("process", action=action, id=id, **arguments)

    def succeeds(self, command):
        return self.shell(command)["exit_code"] == 0

    @contextlib.contextmanager
    def hanging_up(self, tool, **arguments):
        """Makes a call, and hangs up at the end of the block."""
        with contextlib.closing(UnixConnection(self.hutch.home)) as connection:
            connection.request(*self.request(tool, **arguments))
            yield


@pytest.fixture(scope="module")
def daemon(programs):
    with contextlib.closing(Hutch(programs, config=CONFIG)) as hutch:
        yield hutch.start()


@pytest.fixture
def chat(daemon):
    chat = Chat(daemon)
    yield chat
    daemon.api("DELETE", f"/v1/sessions/{chat.id}")
