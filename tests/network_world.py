"""A small internet for tests: two network namespaces, joined by a cable and to nothing else.

The servers are threads of the test's process, whose sockets were made inside the namespaces.
"""

import contextlib
import ctypes
import hashlib
import os
import random
import socket
import struct
import subprocess
import threading
import time
from collections.abc import Callable, Iterator

CLONE_NEWNET = 0x40000000

HOST = "203.0.113.1"
PUBLIC = "203.0.113.10"
OTHER_PUBLIC = "203.0.113.11"
STAND_IN = "198.18.0.10"
RESOLVER = "192.168.77.53"
SILENT_RESOLVER = "192.168.77.54"
PRIVATE = ["10.77.0.10", "172.31.77.10", "192.168.77.10", "100.64.77.10", "169.254.77.10"]
GATEWAY = "10.0.2.2"

WEB_PORT = 80
PROXY_PORT = 3128
ECHO_PORT = 7
SINK_PORT = 9
SOURCE_PORT = 19
DEAF_PORT = 20  # connections wait in its backlog
RUDE_PORT = 21
STREAM_SIZE = 16 << 20

# A name has either an alias or a list of addresses.
ZONE: dict[str, str | list[str]] = {
    "public.test": [PUBLIC],
    "a.public.test": [PUBLIC],
    "other.test": [OTHER_PUBLIC],
    "notpublic.test": [OTHER_PUBLIC],
    "alias.test": "middle.test",
    "middle.test": "public.test",
    "private.test": [PRIVATE[0]],
    "host.test": [HOST],
    "large.test": [f"198.51.100.{n}" for n in range(1, 200)] + [PUBLIC],
}

libc = ctypes.CDLL(None, use_errno=True)


def _check(result: int) -> None:
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


@contextlib.contextmanager
def _returning() -> Iterator[None]:
    with open("/proc/thread-self/ns/net") as home:
        try:
            yield
        finally:
            _check(libc.setns(home.fileno(), CLONE_NEWNET))


class Namespace:
    """A new network namespace, which lasts as long as something is open in it."""

    def __init__(self) -> None:
        with _returning():
            _check(libc.unshare(CLONE_NEWNET))
            self.fd = os.open("/proc/thread-self/ns/net", os.O_RDONLY)
        self.path = f"/proc/{os.getpid()}/fd/{self.fd}"
        self.ip("link set lo up")

    @contextlib.contextmanager
    def entered(self) -> Iterator[None]:
        """Sockets and processes that this thread makes meanwhile belong to the namespace."""
        with _returning():
            _check(libc.setns(self.fd, CLONE_NEWNET))
            yield

    def ip(self, *commands: str) -> None:
        with self.entered():
            subprocess.run(["ip", "-batch", "-"], input="\n".join(commands), text=True, check=True)

    def close(self) -> None:
        os.close(self.fd)


def stream_data() -> bytes:
    return random.Random(1).randbytes(STREAM_SIZE)


def _encode_name(name: str) -> bytes:
    return b"".join(bytes([len(label)]) + label.encode() for label in name.split(".")) + b"\0"


def _record(name: str, kind: int, data: bytes) -> bytes:
    return _encode_name(name) + struct.pack("!HHIH", kind, 1, 60, len(data)) + data


def _records(name: str) -> list[bytes]:
    entry = ZONE.get(name, [])
    if isinstance(entry, str):
        return [_record(name, 5, _encode_name(entry)), *_records(entry)]
    return [_record(name, 1, socket.inet_aton(address)) for address in entry]


class World:
    """`host` is where hutchd runs. `outside` has every other address, and no route onward."""

    def __init__(self) -> None:
        self.host = Namespace()
        self.outside = Namespace()
        self.names_asked: list[str] = []
        self._sockets: list[socket.socket] = []
        self._lay_cable()
        self._start_servers()

    def close(self) -> None:
        for server in self._sockets:
            with contextlib.suppress(OSError):
                server.shutdown(socket.SHUT_RDWR)
            server.close()
        self.host.close()
        self.outside.close()

    def packets_sent(self) -> int:
        """How many IP packets the host has sent, to anywhere."""
        with self.host.entered(), open("/proc/thread-self/net/snmp") as counters:
            names, values = (line.split() for line in counters.readlines()[:2])
        return int(values[names.index("OutRequests")])

    def _lay_cable(self) -> None:
        self.host.ip(
            f"link add cable type veth peer name cable netns {self.outside.path}",
            f"address add {HOST}/24 dev cable",
            "link set cable up",
            f"route add default via {PUBLIC}",
        )
        others = [OTHER_PUBLIC, STAND_IN, RESOLVER, SILENT_RESOLVER, *PRIVATE]
        self.outside.ip(
            f"address add {PUBLIC}/24 dev cable",
            *(f"address add {address}/32 dev cable" for address in others),
            "link set cable up",
        )
        with self.host.entered(), open("/proc/sys/net/ipv4/ping_group_range", "w") as groups:
            groups.write("0 65535")

    def _start_servers(self) -> None:
        for namespace in (self.host, self.outside):
            self._serve_tcp(namespace, "0.0.0.0", WEB_PORT, self._web)
        self._serve_tcp(self.host, "127.0.0.1", PROXY_PORT, self._web)
        self._serve_tcp(self.outside, PUBLIC, RUDE_PORT, self._rude)
        self._bind(self.outside, PUBLIC, DEAF_PORT, socket.SOCK_STREAM).listen(socket.SOMAXCONN)
        self._serve_tcp(self.outside, PUBLIC, SINK_PORT, self._sink)
        self._serve_tcp(self.outside, PUBLIC, SOURCE_PORT, self._source)
        for address in (HOST, "127.0.0.1"):
            self._serve_udp(self.host, address, ECHO_PORT, lambda data: data)
        for address in (PUBLIC, OTHER_PUBLIC, STAND_IN, *PRIVATE):
            self._serve_udp(self.outside, address, ECHO_PORT, lambda data: data)
        for namespace, address in (
            (self.outside, RESOLVER),
            (self.host, "127.0.0.53"),
            (self.host, "::1"),
        ):
            self._serve_udp(namespace, address, 53, lambda query: self._resolve(query, 512))
            self._serve_tcp(namespace, address, 53, self._resolve_stream)
        self._bind(self.outside, SILENT_RESOLVER, 53, socket.SOCK_DGRAM)

    def _bind(self, namespace: Namespace, address: str, port: int, kind: int) -> socket.socket:
        with namespace.entered():
            server = socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET, kind)
        self._sockets.append(server)
        server.bind((address, port))
        return server

    def _serve_tcp(
        self, namespace: Namespace, address: str, port: int, serve: Callable[[socket.socket], None]
    ) -> None:
        server = self._bind(namespace, address, port, socket.SOCK_STREAM)
        server.listen(socket.SOMAXCONN)

        def converse(connection: socket.socket) -> None:
            with connection:
                serve(connection)

        def accept() -> None:
            while True:
                _in_background(converse, server.accept()[0])

        _in_background(accept)

    def _serve_udp(
        self, namespace: Namespace, address: str, port: int, answer: Callable[[bytes], bytes]
    ) -> None:
        server = self._bind(namespace, address, port, socket.SOCK_DGRAM)

        def receive() -> None:
            while (datagram := server.recvfrom(65535))[1]:
                server.sendto(answer(datagram[0]), datagram[1])

        _in_background(receive)

    @staticmethod
    def _web(connection: socket.socket) -> None:
        """Answers any request with the address and port that it came to."""
        connection.recv(65535)
        address, port = connection.getsockname()
        connection.sendall(f"HTTP/1.0 200 OK\r\n\r\n{address}:{port}".encode())

    @staticmethod
    def _rude(connection: socket.socket) -> None:
        """Ends its own side, lets the sender's buffers fill, and resets the connection."""
        connection.shutdown(socket.SHUT_WR)
        time.sleep(0.5)

    @staticmethod
    def _sink(connection: socket.socket) -> None:
        """Reads with pauses, and answers with the checksum of what it got."""
        digest = hashlib.sha256()
        with connection.makefile("rb") as stream:
            while data := stream.read(1 << 20):
                digest.update(data)
                time.sleep(0.03)
        connection.sendall(digest.hexdigest().encode())

    @staticmethod
    def _source(connection: socket.socket) -> None:
        connection.sendall(stream_data())

    def _resolve(self, query: bytes, size_max: int) -> bytes:
        labels, at = [], 12
        while query[at]:
            labels.append(query[at + 1 : at + 1 + query[at]].decode("latin-1").lower())
            at += 1 + query[at]
        name, question = ".".join(labels), query[12 : at + 5]
        self.names_asked.append(name)
        records = _records(name)
        flags = 0x8180 if records else 0x8183
        if 12 + len(question) + sum(map(len, records)) > size_max:
            flags, records = flags | 0x200, []
        header = query[:2] + struct.pack("!5H", flags, 1, len(records), 0, 0)
        return header + question + b"".join(records)

    def _resolve_stream(self, connection: socket.socket) -> None:
        while length := connection.recv(2, socket.MSG_WAITALL):
            query = connection.recv(int.from_bytes(length, "big"), socket.MSG_WAITALL)
            answer = self._resolve(query, 65535)
            connection.sendall(len(answer).to_bytes(2, "big") + answer)


def _in_background(function: Callable[..., None], *arguments: object) -> None:
    def run() -> None:
        with contextlib.suppress(OSError):  # the peer or the server's socket has gone
            function(*arguments)

    threading.Thread(target=run, daemon=True).start()
