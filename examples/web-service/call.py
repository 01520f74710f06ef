"""Starts the web service in a sandbox that has no network, and calls it from the host."""

from http.client import HTTPConnection
from pathlib import Path

from hutch import Sandbox

with Sandbox(template=Path(__file__).with_name("template.toml"), network="offline") as env:
    forward = env.forward(8000)
    print(f"The service is at {forward.url}")

    connection = HTTPConnection("127.0.0.1", forward.host_port)
    connection.request("POST", "/", "the cat saw the dog and the dog saw the cat run")
    print("It answers", connection.getresponse().read().decode())

    print("Its log:", env.logs("web"), sep="\n", end="")
