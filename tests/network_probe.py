"""Runs in a sandbox: `network_probe.py ACTION HOST PORT` prints what came of one attempt."""

import errno
import hashlib
import socket
import struct
import sys
import time

socket.setdefaulttimeout(20)


def tcp(peer):
    with socket.create_connection(peer) as connection:
        connection.sendall(b"GET / HTTP/1.0\r\n\r\n")
        return connection.makefile().readlines()[-1]


def udp(peer, size=100):
    with socket.socket(type=socket.SOCK_DGRAM) as connection:
        connection.connect(peer)
        connection.send(bytes(size))
        return f"{len(connection.recv(65535))} bytes"


def largest_udp(peer):
    return udp(peer, 65492)


def ping(peer):
    with socket.socket(type=socket.SOCK_DGRAM, proto=socket.IPPROTO_ICMP) as connection:
        connection.connect(peer)
        connection.send(struct.pack("!BBHHH", 8, 0, 0, 0, 1) + b"pong")
        return connection.recv(100)[8:].decode()


def resolve(peer):
    return " ".join(found[4][0] for found in socket.getaddrinfo(*peer, type=socket.SOCK_STREAM))


def download(peer):
    """Reads with pauses, so that every buffer on the way fills."""
    digest = hashlib.sha256()
    with socket.create_connection(peer) as connection, connection.makefile("rb") as stream:
        while data := stream.read(1 << 20):
            digest.update(data)
            time.sleep(0.03)
    return digest.hexdigest()


def upload(peer):
    with socket.create_connection(peer) as connection:
        connection.sendall(sys.stdin.buffer.read())
        connection.shutdown(socket.SHUT_WR)
        return connection.makefile().read()


def listen(peer):
    """Waits for data that never comes."""
    with socket.create_connection(peer) as connection:
        print("connected", flush=True)
        return connection.recv(1)


def hoard(peer):
    """Connects until it is refused, and holds the connections to the end of its input."""
    held = []
    try:
        while True:
            held.append(socket.create_connection(peer))
    finally:
        print(len(held), flush=True)
        sys.stdin.read()


def churn(peer):
    return sum(bool(tcp(peer)) and bool(udp((peer[0], 7))) for _ in range(1500))


if __name__ == "__main__":
    try:
        print(globals()[sys.argv[1]]((sys.argv[2], int(sys.argv[3]))))
    except socket.gaierror as error:
        print("no such name" if error.errno == socket.EAI_NONAME else error)
    except OSError as error:
        print(errno.errorcode.get(error.errno, error))
