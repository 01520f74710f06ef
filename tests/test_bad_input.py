"""What is wrong gets a quick error that names the cause. hutchd serves on, and nothing is left."""

import contextlib
import json
import os
import socket
import subprocess

import pytest

from harness import ACCOUNTS, Hutch, eventually, is_alive
from rawclient import (
    BINARY,
    CLOSE,
    HANDSHAKE,
    PING,
    PONG,
    TEXT,
    Raw,
    assert_refused,
    chunk,
    count_threads,
    frame,
    target,
)

MIB = 1 << 20
CHUNKED = {"Transfer-Encoding": "chunked"}


@pytest.fixture(scope="module")
def own_daemon(programs):
    with contextlib.closing(Hutch(programs, config={"sandbox": {"template": "host"}})) as hutch:
        yield hutch.start()


@pytest.fixture
def hutch(own_daemon):
    pid = own_daemon.pid
    with Raw(own_daemon):
        eventually(lambda: count_threads(pid, "MHD-connection") > 0)
    yield own_daemon
    assert own_daemon.pid == pid
    own_daemon.assert_nothing_is_left()
    eventually(lambda: count_threads(pid, "MHD-connection") == 0)


def create(hutch):
    """Not through the SDK, which would keep its connections."""
    return Box(hutch, hutch.api("POST", "/v1/sandboxes", {"name": "box"})[1]["id"])


class Box:
    def __init__(self, hutch, id):
        self.hutch, self.id = hutch, id

    def output(self, command):
        return self.hutch.api("POST", target(self, "/run"), {"command": command})[1]["stdout"]

    def runs(self, name):
        return name in self.output("cat /proc/[0-9]*/comm").split()


@pytest.fixture
def box(hutch):
    box = create(hutch)
    yield box
    assert box.output("echo well") == "well\n"
    assert hutch.api("DELETE", target(box))[0] == 204


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b'{"name": "a"', "not valid JSON at line 1, column 12"),
        (b'{"name": "a"} {}', "not valid JSON"),
        (b"name=a", "not valid JSON"),
        (b'{"name": "a", "name": "b"}', "duplicate"),
        (b'{"name": "\xff"}', "0xff"),
        (b'{"name": "\\ud800"}', "invalid Unicode"),
        (b'{"name": "a"}\0', "not valid JSON"),
        (b'{"na\\u0000me": "a"}', "NUL"),
        (b'{"pids": 99999999999999999999}', "too big"),
        pytest.param(b"[" * 100_000, "depth", id="deep"),
        (b"[]", "expected a JSON object"),
        ({"memory": "lots"}, 'memory: "lots"'),
        ({"memory": -1}, "memory: expected a size"),
        ({"memory": 1}, "memory: must be at least"),
        ({"memroy": "1g"}, 'unknown key "memroy"; did you mean "memory"?'),
        ({"cpu": "two"}, "cpu: expected a number, not a string"),
        ({"cpu": 0}, "cpu: must be at least"),
        ({"pids": 1.5}, "pids: expected a whole number"),
        ({"ttl": "soon"}, 'ttl: "soon"'),
        ({"ttl": 1e300}, "ttl: expected a duration"),
        ({"detached": "yes"}, "detached: expected true or false"),
        ({"name": 5}, "name: expected a string"),
        ({"name": "a\0b"}, "name: a NUL"),
        ({"name": "a/b"}, "slash"),
        ({"env": ["A=b"]}, "env: expected a table"),
        ({"env": {"A": 1}}, "env: A: expected a string"),
        ({"env": {"A=B": "c"}}, '"A=B" cannot be the name'),
        ({"limits": "best-efort"}, 'did you mean "best-effort"?'),
        ({"network": 5}, "network: "),
        ({"mounts": [{"source": "/tmp"}]}, '"destination" is missing'),
        ({"workdir": "here"}, "not an absolute path"),
        ({"snapshot": "a", "template": "host"}, "give it alone"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_wrong_body(hutch, body, cause):
    assert_refused(hutch.api("POST", "/v1/sandboxes", body), 400, "invalid", cause)


def test_a_byte_order_mark_and_nulls_are_no_mistakes(hutch):
    assert hutch.api("POST", "/v1/gc", b'\xef\xbb\xbf{"budget": null}\r\n')[0] == 200


def test_wrong_requests_to_a_sandbox(hutch, box):
    for route, body, cause in [
        ("/run", {"command": "a", "argv": ["b"]}, "argv"),
        ("/run", {"argv": []}, "argv"),
        ("/run", {"argv": "ls -l"}, "argv: expected a list of strings"),
        ("/run", {"argv": ["a", None]}, "item 2"),
        ("/run", {"command": "a\0b"}, "NUL"),
        ("/run", {"command": "true", "timeout": 0}, "timeout: must be at least"),
        ("/run", {"command": "true", "user": "stranger"}, '"stranger"'),
        ("/run", {"command": "cat", "input": 5}, "input: expected a string"),
        ("/run", {"command": "cat", "input": "a b!", "encoding": "base64"}, "not base64"),
        ("/run", {"command": "true", "max_output_bytes": "1TiB"}, "at most 256 MiB"),
        ("/run", {"command": "true", "pty": {"rows": 1}}, '"cols" is missing'),
        ("/processes/1/signal", {"signal": "LOUD"}, '"LOUD" is not a signal'),
        ("/processes/1/signal", {"signal": 1000}, "signal: must be at most"),
        ("/processes/1/resize", {"rows": 0, "cols": 1}, "rows: must be at least 1"),
        ("/forwards", {"port": 65536}, "port: must be at most 65535"),
        ("/fork", {"count": 1001}, "count: must be at most 1000"),
        ("/stop", {"force": True}, 'unknown key "force"'),
    ]:
        assert_refused(hutch.api("POST", target(box, route), body), 400, "invalid", cause)


def test_wrong_queries(hutch, box):
    for query, cause in [
        ("", '"path" is missing'),
        ("path=", "1 to 4095 bytes"),
        ("path=" + "a" * 4096, "1 to 4095 bytes"),
        ("path=a%00b", "NUL"),
        ("path%00x=a", "NUL"),
        ("path=a&path=b", '"path" is given twice'),
        ("pth=a", 'did you mean "path"?'),
        ("%ff=a", 'unknown key "\ufffd"'),
        ("path=a&offset=-1", '"-1" is not a whole number'),
        ("path=a&length=99999999999999999999", "not a whole number"),
        ("path=a&user=%ff", 'no user "\ufffd"'),
    ]:
        assert_refused(hutch.api("GET", f"{target(box)}/files?{query}"), 400, "invalid", cause)
    url = target(box, "/files", path="a", mode="rwx")
    assert_refused(hutch.api("PUT", url, b"a"), 400, "invalid", '"rwx" is not an octal mode')
    assert_refused(hutch.api("DELETE", target(box, wait="no")), 400, "invalid", 'wait: "no"')


@pytest.mark.parametrize(
    ("method", "path", "cause"),
    [
        ("GET", "/v2", "there is no route /v2; GET /v1 lists them"),
        ("GET", "/v2/sandboxes", "no route /v2/sandboxes"),
        ("GET", "/v1/sandboxes/", "no route"),
        ("POST", "/v1/sandboxes//run", "no route"),
        ("GET", "/v1/shutdown", "does not take GET; it takes POST"),
        ("BREW", "/v1/sandboxes/a", "does not take BREW; it takes GET, PATCH, DELETE"),
        ("GET", "/v1/sandboxes/%ff%25s", "\ufffd%s"),
        ("GET", "/v1/snapshots/none", "none"),
    ],
)
def test_an_unknown_route(hutch, method, path, cause):
    assert_refused(hutch.api(method, path), 404, "not_found", cause)


def test_a_name_cannot_pass_for_another_route_or_name(hutch, box):
    assert hutch.api("GET", "/v1/sandboxes/%62ox")[1]["id"] == box.id
    assert_refused(hutch.api("DELETE", "/v1/sandboxes/box%00two"), 400, "invalid", "NUL")
    assert_refused(hutch.api("GET", "/v1/sandboxes/box%2Fprocesses"), 404, "not_found", "box/proc")


def test_a_body_of_the_largest_size_is_taken(hutch):
    assert hutch.api("POST", "/v1/gc", b"{}".ljust(4 * MIB))[0] == 200


def test_an_oversized_body_is_refused_before_it_is_sent(hutch):
    with Raw(hutch).head("POST", "/v1/sandboxes", {"Content-Length": 1 << 40}) as raw:
        assert_refused(raw.answer(), 413, "too_large", "at most 4 MiB")


def test_a_client_that_reads_only_after_sending_gets_its_refusal(hutch):
    body = b"{}".ljust(4 * MIB + 1)
    assert_refused(hutch.api("POST", "/v1/sandboxes", body), 413, "too_large", "at most 4 MiB")
    assert_refused(hutch.api("POST", "/v1/nothing", body), 404, "not_found", "no route")


def test_a_body_with_no_end_is_refused(hutch):
    with Raw(hutch).begin_upload("/v1/sandboxes", "POST") as raw:
        raw.send_for_ever(chunk(b" " * MIB))
        assert_refused(raw.answer(), 413, "too_large", "at most 4 MiB")


def test_an_upload_with_no_end_is_refused(hutch, box):
    with Raw(hutch).begin_upload(target(box, "/files", path="/usr/new")) as raw:
        raw.send_for_ever(chunk(bytes(MIB)))
        assert_refused(raw.answer(), 403, "permission_denied", "/usr/new: Read-only")


def test_oversized_arguments(hutch, box):
    for body, cause in [
        ({"argv": ["echo", "a" * 128 * 1024]}, "128 KiB"),
        ({"argv": ["echo", *["a" * 100_000] * 30]}, "2 MiB"),
        ({"command": "true", "env": {f"V{i}": "" for i in range(5000)}}, "4096 variables"),
    ]:
        assert_refused(hutch.api("POST", target(box, "/run"), body), 413, "too_large", cause)


@pytest.mark.parametrize(
    ("request_bytes", "status"),
    [
        (b"GET /v1 HTTP/1.1\r\nX: " + b"a" * MIB + b"\r\n\r\n", 431),
        (b"GET /v1 HTTP/1.1\r\n" + b"X: a\r\n" * 50_000 + b"\r\n", 431),
        (b"GET /" + b"a" * MIB + b" HTTP/1.1\r\n\r\n", 414),
        (b"GET /v1 HTTP/1.1\r\nno colon\r\n\r\n", 400),
        (b"POST /v1/gc HTTP/1.1\r\nContent-Length: some\r\n\r\n", 400),
        (b"POST /v1/gc HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\nzz\r\n", 400),
        (b"GET /\xff\xfe HTTP/1.1\r\n\r\n", 404),
    ],
    ids=["long header", "many headers", "long URL", "header", "length", "chunk", "bytes"],
)
def test_broken_http(hutch, request_bytes, status):
    with Raw(hutch) as raw:
        with contextlib.suppress(ConnectionError):
            raw.send(request_bytes)
        assert raw.answer()[0] == status


def test_a_stream_needs_a_handshake(hutch):
    assert_refused(hutch.api("GET", "/v1/run"), 400, "invalid", "is a WebSocket")
    with Raw(hutch).head("GET", "/v1/run", HANDSHAKE | {"Sec-WebSocket-Version": 8}) as raw:
        assert_refused(raw.answer(), 400, "invalid", "version 13")


BROKEN_FRAMES = {
    "oversized": (frame(BINARY, b"a", length=4 * MIB + 1), "too_large", "4 MiB", 1009),
    "vast": (frame(BINARY, b"a", length=1 << 62), "too_large", "4 MiB", 1009),
    "oversized in parts": (
        frame(BINARY, bytes(3 * MIB), final=False) + frame(0, b"a", length=2 * MIB),
        *("too_large", "4 MiB", 1009),
    ),
    "not UTF-8": (frame(TEXT, b'"\xff"'), "invalid", "not UTF-8", 1007),
    "unmasked": (frame(BINARY, b"a", masked=False), "invalid", "RFC 6455", 1002),
    "unknown opcode": (frame(5, b"a"), "invalid", "RFC 6455", 1002),
    "reserved bit": (frame(0x40 | BINARY, b"a"), "invalid", "RFC 6455", 1002),
    "stray continuation": (frame(0, b"a"), "invalid", "RFC 6455", 1002),
    "long ping": (frame(PING, bytes(200)), "invalid", "RFC 6455", 1002),
    "not JSON": (frame(TEXT, b"ls -l"), "invalid", "not valid JSON", 1000),
    "unknown type": (frame(TEXT, b'{"type": "resize"}'), "invalid", "type", 1000),
}


@pytest.mark.parametrize("running", [False, True], ids=["first", "later"])
@pytest.mark.parametrize("case", BROKEN_FRAMES)
def test_a_broken_message(hutch, case, running):
    data, code, cause, closing_code = BROKEN_FRAMES[case]
    with Raw(hutch).upgrade("/v1/run") as raw:
        if running:
            raw.say({"command": {"argv": ["cat"], "stdin": True}})
            assert raw.next_message()["type"] == "started"
        last, closed_with = raw.send(data).rest()
    assert (last["error"]["code"], closed_with) == (code, closing_code)
    assert cause in last["error"]["message"]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (frame(BINARY, b"{}"), "must be text"),
        (frame(TEXT, b'{"sandbox": {"memory": "lots"}}'), 'sandbox: memory: "lots"'),
        (frame(TEXT, b'{"sandbox": {"detached": true}}'), "ends with the stream"),
    ],
    ids=["binary", "memory", "detached"],
)
def test_a_wrong_first_message(hutch, data, cause):
    with Raw(hutch).upgrade("/v1/run") as raw:
        assert cause in raw.send(data).next_message()["error"]["message"]


def test_unusual_framing_is_no_mistake(hutch, box):
    first = json.dumps({"command": "wc -c", "stdin": True}).encode()
    with Raw(hutch).upgrade(target(box, "/exec")) as raw:
        for byte in frame(TEXT, first[:5], final=False) + frame(PING, b"there?"):
            raw.send(bytes([byte]))
        assert raw.next_frame() == (PONG, b"there?")
        raw.send(frame(0, first[5:]) + frame(BINARY) + frame(BINARY, bytes(4 * MIB)))
        assert raw.say({"type": "eof"}).rest()[1] == b"\x014194304\n"


def start_stream(raw, url, first):
    assert raw.upgrade(url).say(first).next_message()["type"] == "started"
    return raw


def fill(raw):
    """Sends input until no more is taken."""
    raw.socket.settimeout(0.3)
    with contextlib.suppress(TimeoutError):
        raw.send_for_ever(frame(BINARY, bytes(MIB)))


def post(raw, url, body):
    data = json.dumps(body).encode()
    return raw.head("POST", url, {"Content-Length": len(data)}).send(data)


def slow_script(box):
    script = box.hutch.folder / "slow.sh"
    script.write_text("echo begun; sleep 600\n")
    return {"script": str(script)}


def await_progress(raw):
    assert any(b"begun" in line for line in raw.reader)


def stall_in_upload(raw, box):
    raw.begin_upload(target(box, "/files", path="new")).send(chunk(b"half"))
    eventually(lambda: ".hutch-" in box.output("ls -A"))


def stall_in_download(raw, box):
    box.output("truncate -s 1G /tmp/large")
    assert b"200" in raw.head("GET", target(box, "/files", path="/tmp/large")).reader.readline()


def stall_in_run(raw, box):
    post(raw, target(box, "/run"), {"command": "exec tail -f /dev/null"})
    eventually(lambda: box.runs("tail"))


# Each takes a connection as far as a stage, and leaves it there.
STAGES = {
    "silent": lambda raw, box: None,
    "request line": lambda raw, box: raw.send(b"GET /v"),
    "headers": lambda raw, box: raw.send(b"POST /v1/sandboxes HTTP/1.1\r\nHost: hu"),
    "body": lambda raw, box: raw.head("POST", "/v1/sandboxes", {"Content-Length": 9}).send(b"{}"),
    "chunk": lambda raw, box: raw.head("POST", "/v1/sandboxes", CHUNKED).send(chunk(b"{}")),
    "idle": lambda raw, box: raw.head("GET", "/v1").answer(),
    "refused": lambda raw, box: raw.head("POST", "/nothing", CHUNKED).answer(),
    "upload": stall_in_upload,
    "download": stall_in_download,
    "run": stall_in_run,
    "setup": lambda raw, box: await_progress(post(raw, target(box, "/setup"), slow_script(box))),
    "build": lambda raw, box: await_progress(
        post(raw, "/v1/templates/prepare", {"setup": slow_script(box)})
    ),
    "handshake": lambda raw, box: raw.upgrade("/v1/run"),
    "frame": lambda raw, box: raw.upgrade("/v1/run").send(frame(TEXT, b"{", length=2)),
    "throwaway": lambda raw, box: start_stream(
        raw, "/v1/run", {"command": {"command": "sleep 600"}}
    ),
    "unread output": lambda raw, box: start_stream(raw, target(box, "/exec"), {"argv": ["yes"]}),
    "unread input": lambda raw, box: fill(
        start_stream(raw, target(box, "/exec"), {"command": "sleep 600", "stdin": True})
    ),
}


def assert_at_rest(box):
    eventually(lambda: not any(map(box.runs, ["sleep", "tail", "yes", "hutch-worker"])))
    assert box.output("ls -A") == ""


@pytest.mark.parametrize("stage", STAGES)
def test_a_client_that_stalls_and_then_hangs_up(hutch, box, stage):
    with Raw(hutch) as raw:
        STAGES[stage](raw, box)
        assert box.output("echo served") == "served\n"
    assert_at_rest(box)


def test_a_close_frame_ends_the_command(hutch, box):
    with start_stream(Raw(hutch), target(box, "/exec"), {"command": "sleep 600"}) as raw:
        assert raw.send(frame(CLOSE, (1000).to_bytes(2, "big"))).rest()[-1] == 1000
        assert_at_rest(box)


@pytest.mark.parametrize("half_open", [False, True], ids=["open", "half-open"])
def test_shutdown_with_clients_at_every_stage(new_hutch, half_open):
    hutch = new_hutch(config={"sandbox": {"template": "host"}}).start()
    pid, box = hutch.pid, create(hutch)
    with contextlib.ExitStack() as stack:
        clients = [stack.enter_context(Raw(hutch)) for _ in STAGES]
        for raw, advance in zip(clients, STAGES.values(), strict=True):
            advance(raw, box)
        for raw in clients if half_open else []:
            raw.socket.shutdown(socket.SHUT_WR)
        assert hutch.api("POST", "/v1/shutdown")[0] == 204
        eventually(lambda: not is_alive(pid))
    assert hutch.leftovers() == []
    hutch.start().assert_nothing_is_left()


ASK_FOR_SHUTDOWN = """
import socket
client = socket.socket(socket.AF_UNIX)
client.connect("hutchd.sock")
client.sendall(b"POST /v1/shutdown HTTP/1.1\\r\\n\\r\\n")
print(client.makefile().read())
"""


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as another user")
def test_another_user_is_refused_even_where_the_modes_let_them_in(new_hutch):
    hutch = new_hutch().start()
    uid = ACCOUNTS["user"]

    def ask():
        command = ["/usr/bin/python3", "-c", ASK_FOR_SHUTDOWN]
        return subprocess.run(
            command, cwd=hutch.home, user=uid, capture_output=True, text=True, check=False
        )

    assert "Permission denied" in ask().stderr
    hutch.home.chmod(0o711)
    (hutch.home / "hutchd.sock").chmod(0o666)
    answer = ask().stdout
    assert "403" in answer and f"serves user 0, not user {uid}" in answer
    hutch.assert_nothing_is_left()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"store": {"budget": "1g"},\n}', "not valid JSON at line 2"),
        ('{"sandbx": {}}', 'unknown key "sandbx"; did you mean "sandbox"?'),
        ('{"sandbox": {"spares": 65}}', "sandbox: spares: must be at most 64"),
        ('{"sandbox": {"template": "./my.toml"}}', 'sandbox: template: "./my.toml" is neither'),
        ('{"store": {"budget": "lots"}}', 'store: budget: "lots"'),
        ('{"images": {"mirrors": {"a": "b"}}}', "images: mirrors: a: expected a list"),
        ('{"debian": {"mirror": "a.invalid"}}', 'debian: mirror: "a.invalid" does not start'),
    ],
)
def test_a_wrong_configuration_keeps_hutchd_from_starting(new_hutch, text, cause):
    hutch = new_hutch(config={})
    (hutch.home / "config.json").write_text(text)
    result = hutch.cli("list", check=False)
    assert result.returncode != 0
    assert f"{hutch.home}/config.json: {cause}" in result.stderr
    assert not (hutch.home / "hutchd.sock").exists()


@pytest.mark.parametrize(
    ("data", "budget"),
    [
        (b'\xef\xbb\xbf{\r\n"store": {"budget": "2 GB"}\r\n}\r\n', 2 * 10**9),
        (b'{"store": {"budget": null}}', 20 << 30),
        (b"\n", 20 << 30),
    ],
    ids=["Windows", "null", "empty"],
)
def test_a_configuration_as_people_save_it(new_hutch, data, budget):
    hutch = new_hutch(config={})
    (hutch.home / "config.json").write_bytes(data)
    assert hutch.json("gc")["budget"] == budget
