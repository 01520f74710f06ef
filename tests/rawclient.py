"""HTTP and WebSocket by hand, for tests that must choose every byte, and what those tests share."""

import contextlib
import http.client
import json
import struct
from pathlib import Path
from urllib.parse import urlencode

from harness import UnixConnection

TEXT, BINARY, CLOSE, PING, PONG = 1, 2, 8, 9, 10
HANDSHAKE = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "dGhlIHNhbXBsZSBub25jZQ==",
}


def target(sandbox, route="", **query):
    """The URL of one of a sandbox's routes."""
    return f"/v1/sandboxes/{sandbox.id}{route}" + (f"?{urlencode(query)}" if query else "")


def chunk(data):
    return b"%x\r\n%s\r\n" % (len(data), data)


def frame(opcode, payload=b"", *, final=True, masked=True, length=None):
    """The mask is zero, which leaves the payload as it is. `length` may tell a lie."""
    length = len(payload) if length is None else length
    code, more = (
        (length, b"")
        if length < 126
        else (126, struct.pack("!H", length))
        if length < 1 << 16
        else (127, struct.pack("!Q", length))
    )
    return bytes([final << 7 | opcode, masked << 7 | code]) + more + bytes(4 * masked) + payload


def assert_refused(answer, status, code, cause):
    assert answer[0] == status, answer
    assert answer[1]["error"]["code"] == code, answer
    assert cause in answer[1]["error"]["message"], answer


def status_of(pid, field):
    """A number from /proc/PID/status."""
    return int(Path(f"/proc/{pid}/status").read_text().partition(f"\n{field}:")[2].split()[0])


def count_threads(pid, name):
    count = 0
    for task in Path(f"/proc/{pid}/task").iterdir():
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            count += (task / "comm").read_text() == f"{name}\n"
    return count


def count_workers(sandbox):
    """The guest's processes that serve a file or a forwarded connection."""
    return sandbox.run("cat /proc/[0-9]*/comm").stdout.split().count("hutch-worker")


class Raw:
    """One connection to hutchd."""

    def __init__(self, hutch):
        connection = UnixConnection(hutch.home)
        connection.connect()
        self.socket = connection.sock
        self.socket.settimeout(30)
        self.reader = self.socket.makefile("rb")

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.close()

    def close(self):
        self.reader.close()
        self.socket.close()

    def send(self, data):
        self.socket.sendall(data)
        return self

    def head(self, method, url, headers=None):
        lines = "".join(f"{name}: {value}\r\n" for name, value in (headers or {}).items())
        return self.send(f"{method} {url} HTTP/1.1\r\nHost: hutch\r\n{lines}\r\n".encode())

    def begin_upload(self, url, method="PUT"):
        return self.head(method, url, {"Transfer-Encoding": "chunked"})

    def send_for_ever(self, data):
        """Returns once the server has hung up."""
        with contextlib.suppress(ConnectionError):
            while True:
                self.send(data)
        return self

    def response(self):
        response = http.client.HTTPResponse(self.socket)
        response.begin()
        return response

    def answer(self):
        """As Hutch.api() returns it."""
        with self.response() as response:
            data = response.read()
            is_json = response.getheader("Content-Type") == "application/json"
            return response.status, json.loads(data) if is_json else data

    def upgrade(self, url):
        self.head("GET", url, HANDSHAKE)
        assert self.reader.readline().split()[1] == b"101"
        headers = http.client.parse_headers(self.reader)
        assert headers["Sec-WebSocket-Accept"] == "s3pPLMBiTxaQ9kYGzzhZRbK+xOo="  # from RFC 6455
        return self

    def say(self, message):
        return self.send(frame(TEXT, json.dumps(message).encode()))

    def next_frame(self):
        first, length = self.reader.read(2)
        assert first & 0xF0 == 0x80
        if length >= 126:
            length = int.from_bytes(self.reader.read(2 if length == 126 else 8), "big")
        return first & 0x0F, self.reader.read(length)

    def next_message(self):
        """An object, bytes, or the code of a close frame."""
        opcode, payload = self.next_frame()
        if opcode == CLOSE:
            return int.from_bytes(payload[:2], "big")
        return json.loads(payload) if opcode == TEXT else payload

    def rest(self):
        """The messages that are left, and then the closing code."""
        messages = [self.next_message()]
        while not isinstance(messages[-1], int):
            messages.append(self.next_message())
        return messages
