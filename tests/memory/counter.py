"""A web service that answers each request with its number, which it keeps in memory alone."""

import itertools
import socket

with open("/tmp/starts", "a") as starts:
    print("started", file=starts)
listener = socket.create_server(("", 80))
numbers = itertools.count(1)
while True:
    with listener.accept()[0] as client:
        if client.recv(4096):
            client.sendall(b"HTTP/1.0 200 OK\r\n\r\n%d" % next(numbers))
