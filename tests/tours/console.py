import contextlib
import json

from harness import UnixConnection, eventually
from rawclient import Raw

SERVER = "busybox nc -ll -p 7000 -e busybox echo hello"


def log_in(call, hutch):
    """The caller sends no Origin, as a browser would."""
    body = {"secret": call("POST /v1/login/codes")["code"]}
    call.fails("invalid", "POST /v1/login", body)
    with contextlib.closing(UnixConnection(hutch.home)) as connection:
        connection.request("POST", "/v1/login", json.dumps(body), {"Origin": "http://hutch"})
        assert json.load(connection.getresponse()).keys() == {"key"}
    call.succeeded.add("POST /v1/login")


def read_port(call, hutch, sandbox):
    name = "GET /v1/sandboxes/{sandbox}/ports/{port}"
    call("POST /v1/sandboxes/{sandbox}/processes", {"command": SERVER}, sandbox=sandbox)
    url = call.url(name, {"sandbox": sandbox, "port": 7000})
    eventually(lambda: "WebSocket" in hutch.api("GET", url)[1]["error"]["message"])
    with Raw(hutch).upgrade(url) as raw:
        assert raw.next_message() == b"hello\n"
    call.succeeded.add(name)


def tour(call, hutch):
    assert call("GET /health") == {"status": "ok"}
    assert b"hutch_build_info" in call("GET /metrics")
    assert b"<title>Hutch" in call("GET /")
    assert call("GET /console/{file}", file="main.js")
    log_in(call, hutch)
    call("DELETE /v1/login")
    sandbox = call("POST /v1/sessions/{session}", {"template": "host"}, session="made")["id"]
    assert call("GET /v1/usage", sandboxes=sandbox)["usage"][sandbox]["state"] == "running"
    read_port(call, hutch, sandbox)
    call("DELETE /v1/sessions/{session}", session="made")
