"""Ports of a sandbox, offered on the host's loopback."""

import contextlib
import hashlib
import os
import select
import socket
import struct
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness import eventually
from rawclient import assert_refused, count_threads, count_workers, status_of, target

MIB = 1 << 20
PORT = 8000

# A client's first line says what it wants.
SERVER = """
import hashlib, socket, sys, threading, time

def serve(client):
    with client, client.makefile("rb") as reader:
        wish = reader.readline().strip()
        if wish == b"echo":
            while data := reader.read1(1 << 16):
                client.sendall(data)
        elif wish == b"digest":
            time.sleep(0.3)
            client.sendall(hashlib.md5(reader.read()).digest())
        elif wish == b"listen":
            client.shutdown(socket.SHUT_WR)
            open("heard", "wb").write(reader.read())
        elif wish == b"refuse":
            client.sendall(b"no" * 5000)
        elif wish == b"ignore":
            client.sendall(b"!")
            time.sleep(600)

family = socket.AF_INET6 if ":" in sys.argv[1] else socket.AF_INET
listener = socket.create_server((sys.argv[1], int(sys.argv[2])), family=family, backlog=500)
print("listening", flush=True)
while True:
    threading.Thread(target=serve, args=(listener.accept()[0],)).start()
"""


def start_server(sandbox, address="127.0.0.1"):
    with sandbox.exec(["python3", "-c", SERVER, address, str(PORT)], background=True) as server:
        assert server.stdout.readline() == "listening\n"


def forward(hutch, sandbox, **ports):
    status, answer = hutch.api("POST", target(sandbox, "/forwards"), {"port": PORT, **ports})
    assert status == 201, answer
    return answer["host_port"]


def connect(port, wish=None):
    client = socket.create_connection(("127.0.0.1", port), timeout=30)
    if wish:
        client.sendall(wish + b"\n")
    return client


def read_all(client):
    with client.makefile("rb") as reader:
        return reader.read()


def echo(port, data=b"hello"):
    with connect(port, b"echo") as client:
        client.sendall(data)
        client.shutdown(socket.SHUT_WR)
        return read_all(client)


def is_closed_at_once(port):
    with connect(port) as client:
        return client.recv(1) == b""


def addresses_listening_on(port):
    rows = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()]
    local = [row[1].split(":") for row in rows if row[3] == "0A"]
    found = [int(address, 16) for address, number in local if int(number, 16) == port]
    return [socket.inet_ntoa(struct.pack("=I", address)) for address in found]


def count_relays(pid):
    return count_threads(pid, "forward")


@pytest.fixture
def sandbox(hutch):
    with hutch.sandbox() as sandbox:
        start_server(sandbox)
        yield sandbox
    eventually(lambda: count_relays(hutch.pid) == 0)


@pytest.fixture
def port(hutch, sandbox):
    yield forward(hutch, sandbox)
    eventually(lambda: count_workers(sandbox) == 0 and count_relays(hutch.pid) == 0)


@pytest.mark.parametrize("network", ["internet", "offline", "example.invalid"])
def test_every_network_mode(anyone, network):
    with anyone.sandbox(network=network) as sandbox:
        start_server(sandbox)
        port = forward(anyone, sandbox)
        assert echo(port) == b"hello"
        assert addresses_listening_on(port) == ["127.0.0.1"]
    assert addresses_listening_on(port) == []


def test_a_server_on_ipv6_alone(hutch):
    with hutch.sandbox() as sandbox:
        if not sandbox.run("cat /proc/net/if_inet6").stdout:
            pytest.skip("this kernel gives a sandbox no IPv6")
        start_server(sandbox, "::1")
        assert echo(forward(hutch, sandbox)) == b"hello"


def test_each_forward_reaches_its_own_sandbox(hutch, port):
    with hutch.sandbox() as other:
        assert is_closed_at_once(forward(hutch, other))
        assert echo(port) == b"hello"


def test_large_transfers_with_slow_readers(new_hutch):
    # ASan would otherwise hold on to what is freed.
    hutch = new_hutch(env={"ASAN_OPTIONS": "quarantine_size_mb=1"}).start()
    data = os.urandom(64 * MIB)
    with hutch.sandbox() as sandbox, ThreadPoolExecutor() as pool:
        start_server(sandbox)
        port = forward(hutch, sandbox)
        peak_kib = status_of(hutch.pid, "VmHWM")
        with connect(port, b"digest") as client:
            client.sendall(data)
            client.shutdown(socket.SHUT_WR)
            assert read_all(client) == hashlib.md5(data).digest()
        with connect(port, b"echo") as client:
            pool.submit(lambda: (client.sendall(data), client.shutdown(socket.SHUT_WR)))
            time.sleep(0.3)
            assert hashlib.md5(read_all(client)).digest() == hashlib.md5(data).digest()
        assert status_of(hutch.pid, "VmHWM") - peak_kib < len(data) / 1024 / 4


def test_a_server_that_has_finished_sending_still_hears(sandbox, port):
    with connect(port, b"listen") as client:
        assert client.recv(1) == b""
        client.sendall(b"afterwards")
    eventually(lambda: sandbox.run("cat heard").stdout == "afterwards")


def test_an_answer_arrives_though_the_server_closed_on_unread_input(port):
    for _ in range(20):
        with connect(port) as client, client.makefile("rb") as reader:
            with contextlib.suppress(ConnectionError):
                client.sendall(b"refuse\n" + bytes(8 * MIB))
            assert reader.read(10000) == b"no" * 5000


def test_a_reset_frees_the_connection_though_the_server_ignores_it(sandbox, port):
    with connect(port, b"ignore") as client:
        assert client.recv(1) == b"!"
        assert count_workers(sandbox) == 1
        client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    eventually(lambda: count_workers(sandbox) == 0)


def test_deleting_the_sandbox_frees_a_connection_that_the_client_keeps(hutch, sandbox):
    with connect(forward(hutch, sandbox), b"ignore") as client:
        assert client.recv(1) == b"!"
        assert count_relays(hutch.pid) == 1
        hutch.api("DELETE", target(sandbox))
        assert client.recv(1) == b""
        eventually(lambda: count_relays(hutch.pid) == 0)


def test_many_connections(port):
    with contextlib.ExitStack() as stack:
        clients = [stack.enter_context(connect(port, b"echo")) for _ in range(200)]
        for number, client in enumerate(clients):
            client.sendall(b"%03d" % number)
        for number, client in enumerate(clients):
            assert client.recv(3, socket.MSG_WAITALL) == b"%03d" % number


def test_connections_past_the_process_limit_are_closed(hutch):
    with hutch.sandbox(pids=32, limits="best-effort") as sandbox:
        if sandbox.info["limits"]["pids"]["enforced_by"] != "cgroup":
            pytest.skip("this host has no cgroup for processes")
        start_server(sandbox)
        port = forward(hutch, sandbox)
        with contextlib.ExitStack() as stack:
            listener = (
                "import socket; s = socket.create_server(('', 81)); print(flush=True); input()"
            )
            silent = stack.enter_context(sandbox.exec(["python3", "-c", listener], stdin=True))
            silent.stdout.readline()
            crowded = forward(hutch, sandbox, port=81)
            for _ in range(60):
                stack.enter_context(connect(crowded))
            eventually(lambda: is_closed_at_once(crowded))
        eventually(lambda: count_relays(hutch.pid) == 0)
        assert echo(port) == b"hello"


def test_a_closed_port_works_once_a_server_listens(hutch):
    with hutch.sandbox() as sandbox:
        port = forward(hutch, sandbox)
        assert is_closed_at_once(port)
        start_server(sandbox)
        assert echo(port) == b"hello"


def test_a_taken_host_port(hutch, sandbox):
    url = target(sandbox, "/forwards")
    with socket.create_server(("127.0.0.1", 0)) as holder:
        port = holder.getsockname()[1]
        answer = hutch.api("POST", url, {"port": PORT, "host_port": port})
        assert_refused(answer, 409, "conflict", f"127.0.0.1:{port}: Address already in use")
    assert sandbox.info["forwards"] == []
    assert forward(hutch, sandbox, host_port=port) == port
    assert hutch.api("POST", url, {"port": 1, "host_port": port})[0] == 409
    assert echo(port) == b"hello"


def test_removal_leaves_open_connections(hutch, sandbox, port):
    url = target(sandbox, f"/forwards/{port}")
    with connect(port, b"echo") as client:
        client.sendall(b"1")
        assert client.recv(1) == b"1"
        assert hutch.api("DELETE", url)[0] == 204
        assert (addresses_listening_on(port), sandbox.info["forwards"]) == ([], [])
        client.sendall(b"2")
        assert client.recv(1) == b"2"
    assert_refused(hutch.api("DELETE", url), 404, "not_found", f"port {port} is not forwarded")
    assert_refused(hutch.api("DELETE", url + "x"), 400, "invalid", "is not a port")


def test_the_number_of_forwards_is_bounded(hutch):
    with hutch.sandbox() as sandbox:
        ports = {forward(hutch, sandbox) for _ in range(64)}
        answer = hutch.api("POST", target(sandbox, "/forwards"), {"port": PORT})
        assert_refused(answer, 413, "too_large", "at most 64 forwards")
        assert {each["host_port"] for each in sandbox.info["forwards"]} == ports


def test_pause_and_stop(sandbox, port):
    with connect(port, b"echo") as client:
        client.sendall(b"1")
        assert client.recv(1) == b"1"
        sandbox.pause()
        assert is_closed_at_once(port)
        client.sendall(b"2")
        sandbox.resume()
        assert client.recv(1) == b"2"
        sandbox.stop()
        assert client.recv(1) == b""
    assert is_closed_at_once(port)
    sandbox.start()
    start_server(sandbox)
    assert echo(port) == b"hello"


def test_a_later_hutchd_forwards_the_ports_that_are_still_free(new_hutch):
    hutch = new_hutch().start()
    sandbox = hutch.sandbox(detached=True)
    start_server(sandbox)
    kept, taken = forward(hutch, sandbox), forward(hutch, sandbox)
    assert echo(kept) == b"hello"
    hutch.kill()
    eventually(lambda: not addresses_listening_on(taken))
    with socket.create_server(("127.0.0.1", taken)):
        hutch.start()
    assert echo(kept) == b"hello"
    assert hutch.api("GET", target(sandbox))[1]["forwards"] == [{"port": PORT, "host_port": kept}]
    assert f"127.0.0.1:{taken}" in (hutch.home / "logs/hutchd.log").read_text()

    with connect(kept, b"ignore") as client:
        assert client.recv(1) == b"!"
        hutch.cli("shutdown")
        assert client.recv(1) == b""
    hutch.start().cli("start", sandbox.id)
    start_server(sandbox)
    assert echo(kept) == b"hello"


def test_connections_leave_room_for_commands(hutch):
    server = "import socket; s = socket.create_server(('', 80), backlog=99); print(); input()"
    with hutch.sandbox(pids=32, limits="best-effort") as env, contextlib.ExitStack() as stack:
        env.exec(["python3", "-uc", server]).stdout.readline()
        address = ("127.0.0.1", env.forward(80).host_port)
        clients = [stack.enter_context(socket.create_connection(address)) for _ in range(40)]
        eventually(lambda: len(select.select(clients, [], [], 0)[0]) >= 20)
        assert env.run("echo room").stdout == "room\n"
