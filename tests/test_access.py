"""Tokens, the TCP listener and the audit log. Every listener is the test's own, on loopback."""

import asyncio
import contextlib
import http.client
import json
import os
import re
import select
import socket
import ssl
import subprocess
import sys
from urllib.parse import urlsplit

import pytest

import hutch as sdk
from harness import ROOT, Hutch, eventually
from hutch.client import blocking_client
from hutch.waiting import complete
from hutch.websocket import TEXT, WebSocket

CONFIG = {"sandbox": {"template": "host"}, "computer_use": {"admins": ["alice"]}}


def make_certificate(folder, name):
    pair = folder / f"{name}.pem", folder / f"{name}.key"
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    names = ["-addext", "subjectAltName=IP:127.0.0.1", "-out", pair[0], "-keyout", pair[1]]
    subprocess.run([*command.split(), *names], check=True, capture_output=True)
    return pair


class Door:
    """A daemon's listener, with an operator's token."""

    def __init__(self, hutch, secure=False, listen="0"):
        self.hutch = hutch
        self.options = ["--allow-host", "Proxy.Example"]
        self.ca_file = None
        if secure:
            self.ca_file, key = make_certificate(hutch.folder, "server")
            self.options += ["--tls-cert", self.ca_file, "--tls-key", key]
        self.url = hutch.cli("serve", "-d", "--listen", listen, *self.options).stdout.strip()
        self.address = urlsplit(self.url).hostname, urlsplit(self.url).port
        self.token = self.new_token()

    def new_token(self, *options):
        return self.hutch.cli("token", "create", *options).stdout.strip()

    def endpoint(self, token=None):
        return sdk.Endpoint(self.url, token or self.token, self.ca_file)

    def connect(self):
        if not self.ca_file:
            return http.client.HTTPConnection(*self.address, timeout=60)
        context = ssl.create_default_context(cafile=self.ca_file)
        return http.client.HTTPSConnection(*self.address, timeout=60, context=context)

    def ask(self, token, request="GET /v1/whoami", body=None, **headers):
        if token:
            headers["Authorization"] = f"Bearer {token}"
        with contextlib.closing(self.connect()) as connection:
            connection.request(*request.split(), body and json.dumps(body), headers)
            self.response = connection.getresponse()
            return self.response.status, json.loads(self.response.read() or "null")


@pytest.fixture(scope="module")
def doors(programs):
    with contextlib.ExitStack() as stack:
        homes = [
            stack.enter_context(contextlib.closing(Hutch(programs, config=CONFIG))) for _ in "ab"
        ]
        yield {"http": Door(homes[0]), "https": Door(homes[1], secure=True)}


@pytest.fixture(params=["http", "https"])
def door(doors, request):
    return doors[request.param]


@pytest.fixture
def plain(doors):
    return doors["http"]


def id_of(token):
    return token.split("_")[1]


def test_only_a_whole_token_admits(door):
    assert door.address[0] == "127.0.0.1"
    assert door.ask(door.token)[1]["role"] == "operator"
    assert door.ask(None, Authorization=f"bearer  {door.token}")[0] == 200
    wrong = door.token[:-1] + "01"[door.token[-1] == "0"]
    for token in (None, "x", wrong, door.token[:-1], door.token + "0", id_of(door.token)):
        for request in ("GET /v1", "GET /no/such/route"):
            status, answer = door.ask(token, request)
            assert (status, answer["error"]["code"]) == (401, "unauthorized")
    assert door.response.getheader("WWW-Authenticate").startswith("Bearer")
    assert door.ask(None, "POST /v1/sandboxes", {"name": "x" * (1 << 20)})[0] == 401


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:1"}, 200),
        ({"Host": "[::1]:80"}, 200),
        ({"Host": "PROXY.example", "Origin": "https://proxy.example"}, 200),
        ({"Host": "localhost:1", "Origin": "http://localhost:1"}, 200),
        ({"Host": "localhost:1", "Origin": "http://localhost:2"}, 403),
        ({"Host": "other.example", "Origin": "http://other.example"}, 403),
        ({"Host": "localhost.other.example"}, 403),
        ({"Host": "other.example@localhost"}, 403),
        ({"Host": ""}, 403),
        ({"Origin": "https://proxy.example.other.example"}, 403),
        ({"Origin": "null"}, 403),
    ],
)
def test_host_and_origin(plain, headers, status):
    assert plain.ask(plain.token, **headers)[0] == status


def test_a_users_token_acts_only_for_that_user(plain):
    bob = plain.new_token("--user", "bob")
    who = plain.ask(bob)[1]
    assert (who["user"], who["role"], who["may_execute"]) == ("bob", "member", False)
    assert plain.ask(plain.token, "GET /v1/whoami?user=alice")[1]["role"] == "admin"
    assert "run code in a sandbox" in plain.hutch.cli("whoami", "--user", "alice").stdout
    refused = ["GET /v1/whoami?user=alice", "GET /v1/audit?user=alice", "GET /v1/tokens"]
    refused += ["POST /v1/tokens", "PATCH /v1/config", "GET /v1/config", "POST /v1/sandboxes"]
    refused += ["POST /v1/tools/write_file?user=alice", "POST /v1/tools/upload_file"]
    assert {plain.ask(bob, request)[0] for request in refused} == {403}
    assert plain.ask(plain.token, "PUT /v1/listener", {"listen": "off"})[0] == 403

    entries = plain.ask(bob, "GET /v1/audit")[1]["entries"]
    assert [entry.get("request", "tool") for entry in entries] == [
        *(request.partition("?")[0] for request in refused[:-1]),
        "tool",
    ]
    for entry in entries:
        assert (entry["user"], entry["token"], entry["outcome"]) == ("bob", id_of(bob), "refused")
        assert entry["peer"].startswith("127.0.0.1:")
    assert plain.hutch.json("audit", "--token", id_of(bob), "--since", "1h") == entries
    assert plain.hutch.json("audit", "--user", "bob", "--limit", 2) == entries[-2:]


def test_every_route_is_the_operators_or_keeps_to_the_users_own(plain):
    for_all = ("/v1/whoami", "/v1/audit", "/v1/tools", "/mcp", "/v1/skills", "/v1/sessions")
    for_all += ("/v1/runners", "/v1/routing")
    alice = plain.new_token("--user", "alice")
    sandbox = plain.ask(plain.token, "POST /v1/sessions?user=dave")[1]["id"]
    assert plain.ask(alice, "GET /v1/sandboxes")[1] == {"sandboxes": []}
    routes = plain.ask(plain.token, "GET /v1")[1]["routes"]
    routes.remove("GET /v1/sandboxes")
    routes.remove("GET /v1/providers")
    # These hold nothing of anyone's, or are tried in test_console.py.
    routes.remove("GET /v1/templates")
    console = ("/health", "/", "/console/{file}", "/v1/login", "/v1/usage")
    routes = [route for route in routes if route.split()[1] not in console]
    assert plain.ask(alice, "GET /v1/providers")[0] == 200
    for route in routes:
        request = re.sub("{.*?}", "1", route.replace("{sandbox}", sandbox))
        is_for_all = route.split()[1].startswith(for_all)
        status, answer = plain.ask(alice, request + "?user=dave" * is_for_all)
        causes = ["cannot act for"] if is_for_all else ["operator's token", "there is no sandbox"]
        assert any(cause in answer["error"]["message"] for cause in causes), route
        (entry,) = plain.ask(alice, "GET /v1/audit?limit=1")[1]["entries"]
        assert (entry["request"], entry["status"]) == (request, status)
    assert plain.ask(plain.token, "DELETE /v1/sessions/default?user=dave")[0] == 204


def test_a_huge_call_takes_little_of_the_log(plain):
    log = plain.hutch.home / "logs/audit.jsonl"
    token = plain.new_token("--user", "erin")
    before = log.stat().st_size
    name = "x" * 30_000
    for request in (f"POST /v1/tools/read_file?sandbox={name}", f"GET /v1/sandboxes/{name}"):
        assert name in plain.ask(token, request)[1]["error"]["message"]
    assert len(plain.ask(token, "GET /v1/audit")[1]["entries"]) == 2
    assert log.stat().st_size - before < 4000


def test_a_user_cannot_fill_the_listener(plain):
    token = plain.new_token("--user", "frank")

    def status_on(connection):
        connection.request("GET", "/v1/sessions", headers={"Authorization": f"Bearer {token}"})
        with connection.getresponse() as response:
            response.read()
            return response.status

    with contextlib.ExitStack() as stack:
        held = [stack.enter_context(contextlib.closing(plain.connect())) for _ in range(257)]
        assert [status_on(connection) for connection in held] == [200] * 256 + [503]
        assert status_on(held[0]) == plain.ask(plain.token)[0] == 200
        held[0].close()
        eventually(lambda: plain.ask(token)[0] == 200)


def test_no_file_holds_a_secret_and_the_log_is_escaped(plain):
    home = plain.hutch
    token = plain.new_token("--user", "carol")
    plain.ask(token, "POST /v1/tools/nothing", {"text": f"my token is {token}"})
    plain.ask(token, "POST /v1/tools/%1B%5B2J")
    plain.ask(None, f"GET /v1/{token}")
    home.cli("config", "set", "sandbox.auth_token", "swordfish")
    shown = home.cli("audit").stdout
    assert "sandbox.auth_token" in shown and "[2J" in shown and "\x1b" not in shown
    assert token not in shown + home.cli("token", "list", "--json").stdout
    for path in [*home.home.glob("logs/*.*"), *home.home.glob("hutch.db*")]:
        assert token[-64:].encode() not in path.read_bytes()
        assert b"swordfish" not in path.read_bytes()


def test_the_sdk_reaches_a_listener(door):
    data = os.urandom(6 << 20)
    with sdk.Sandbox(url=door.url, token=door.token, ca_file=door.ca_file) as env:
        assert env.run("cat", input=data, binary=True).stdout == data
        env.files.write_bytes("big", data)
        assert env.files.read_bytes("big") == data
        with pytest.raises(sdk.IsADirectory):
            env.files.write_bytes("/tmp", data)
        assert [found.id for found in sdk.Sandbox.list(home=door.endpoint())] == [env.id]

        async def echo():
            same = await sdk.AsyncSandbox.connect(env.id, home=door.endpoint())
            return (await same.run("cat", input=data, binary=True)).stdout

        assert asyncio.run(echo()) == data
    with sdk.Pool(url=door.url, token=door.token, ca_file=door.ca_file) as pool:
        assert list(pool.map(lambda env, word: env.run(["echo", word]).stdout, ["a"])) == ["a\n"]
    with pytest.raises(sdk.Unauthorized):
        sdk.Sandbox.list(home=door.endpoint("wrong"))


def test_a_throwaway_sandbox_needs_no_lease(door):
    async def run():
        stream = await WebSocket.open(blocking_client(door.endpoint()), "/v1/run")
        stream.queue(TEXT, b'{"sandbox": {}, "command": {"command": "exit 7"}}')
        stream.flush()
        await stream.connection.read_until(b'"returncode":7')
        stream.connection.close()

    complete(run())


def test_the_sdk_trusts_no_unknown_certificate(doors):
    with pytest.raises(sdk.DaemonUnavailable, match="cannot trust"):
        sdk.Sandbox(url=doors["https"].url, token=doors["https"].token)


def test_a_lease_lasts_as_long_as_its_process(plain):
    script = (
        "import hutch, hutch.client, hutch.leases\n"
        "hutch.client.LEASE = hutch.leases.LEASE = 3\n"
        "print(hutch.Sandbox().id, flush=True); input()"
    )
    env = {"HUTCH_URL": plain.url, "HUTCH_TOKEN": plain.token, "PYTHONPATH": str(ROOT / "python")}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", script], env=env, **pipes) as client:
        route = f"/v1/sandboxes/{client.stdout.readline().strip()}"
        first = plain.hutch.api("GET", route)[1]["expires_at"]
        eventually(lambda: plain.hutch.api("GET", route)[1]["expires_at"] > first)
        client.kill()
    eventually(lambda: plain.hutch.api("GET", route)[0] == 404)


def test_revoking_ends_what_is_open(door):
    token = door.new_token("--name", "brief")
    with door.hutch.sandbox() as env:
        command = sdk.Sandbox.connect(env.id, home=door.endpoint(token)).exec("sleep 600")
        other = sdk.Sandbox.connect(env.id, home=door.endpoint()).exec("cat")
        door.hutch.cli("token", "revoke", "brief")
        with pytest.raises(sdk.OperationUnknown):
            command.wait(timeout=20)
        eventually(lambda: len(env.processes()) == 1)
        other.stdin.close()
        other.wait(timeout=20)
    assert door.ask(token)[0] == 401
    own = door.new_token()
    assert door.ask(own, f"DELETE /v1/tokens/{id_of(own)}")[0] == 204


def test_expiry_ends_what_is_open(plain):
    with plain.hutch.sandbox() as env:
        token = plain.new_token("--ttl", "3s")
        with pytest.raises(sdk.OperationUnknown):
            sdk.Sandbox.connect(env.id, home=plain.endpoint(token)).run("sleep 600", timeout=30)
    assert "expired" in plain.ask(token)[1]["error"]["message"]


def test_strangers_are_few_and_keep_nobody_out(door):
    with contextlib.ExitStack() as stack:
        kept = stack.enter_context(contextlib.closing(door.connect()))

        def ask_again():
            kept.request("GET", "/v1", headers={"Authorization": f"Bearer {door.token}"})
            return json.load(kept.getresponse())["pid"]

        pid = ask_again()
        poller = select.poll()
        for _ in range(400):
            poller.register(stack.enter_context(socket.create_connection(door.address)))
        eventually(lambda: sum(bool(mask & select.POLLIN) for _, mask in poller.poll(0)) >= 144)
        eventually(lambda: len(os.listdir(f"/proc/{pid}/task")) < 300, seconds=5)
        assert door.ask(door.token)[0] == 200
        assert ask_again() == door.hutch.pid


def test_full_logs_are_set_aside_and_strangers_push_out_nothing(new_hutch):
    home = new_hutch(config={})
    logs = home.home / "logs"
    logs.mkdir()
    old = json.dumps({"time": "2001", "user": "old", "event": "tool", "pad": "x" * 16000}) + "\n"
    (logs / "audit.jsonl").write_text(old * 1046 + '{"torn')
    (logs / "audit-anonymous.jsonl").write_text(old * 66)
    for age in range(1, 8):
        (logs / f"audit.jsonl.{age}").write_text(json.dumps({"user": f"age {age}"}) + "\n")
    door = Door(home)
    door.ask(None)
    assert len(list(logs.glob("audit*"))) == 10
    assert all(
        (logs / name).stat().st_size < 2000 for name in ("audit.jsonl", "audit-anonymous.jsonl")
    )
    assert "(nobody)" in home.cli("audit", "-n", 1).stdout
    assert "whoami" not in (logs / "audit.jsonl").read_text()
    events = [entry["event"] for entry in home.json("audit", "-n", 4)]
    assert events == ["tool", "listener", "token", "request"]
    assert home.json("audit", "--user", "age 6") and not home.json("audit", "--user", "age 7")


def test_a_change_that_fails_leaves_the_listener(doors):
    door = doors["https"]
    home = door.hutch
    _, other_key = make_certificate(home.folder, "other")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for options, cause in [
            (["--listen", taken.getsockname()[1]], "already in use"),
            (["--listen", "70000"], "is not [HOST:]PORT"),
            (["--listen", "::1:80"], "is not [HOST:]PORT"),
            (["--listen", 0, "--tls-cert", door.ca_file], "needs both"),
            (["--listen", 0, "--tls-cert", door.ca_file, "--tls-key", other_key], "do not match"),
            (["--allow-host", "a.example"], "give --listen"),
        ]:
            assert cause in home.cli("serve", *options, check=False).stderr
    assert home.cli("serve", "--listen", 0, *door.options).stdout.strip() == door.url
    assert home.cli("serve", "--listen", door.address[1], *door.options).stdout.strip() == door.url
    assert door.ask(door.token)[0] == 200


def test_the_listener_and_tokens_survive_a_restart(new_hutch):
    home = new_hutch(config=CONFIG)
    door = Door(home)
    revoked = door.new_token()
    home.cli("token", "revoke", revoked)
    home.cli("config", "set", "server.listen", door.address[1])
    home.cli("shutdown")
    home.start()
    assert (door.ask(door.token)[0], door.ask(revoked)[0]) == (200, 401)
    home.cli("shutdown")
    with socket.create_server(door.address):
        assert "already in use" in home.cli("serve", check=False).stderr
        assert home.start().checks()["listener"]["status"] == "failed"


def test_serve_in_the_foreground_on_ipv6(new_hutch):
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("this host has no IPv6 loopback")
    home = new_hutch(config=CONFIG)
    with home.popen("serve", "--listen", "[::1]:0", stderr=subprocess.PIPE, text=True) as daemon:
        try:
            url = daemon.stderr.readline().split()[-1]
            assert url.startswith("http://[::1]:") and "serves" in daemon.stderr.readline()
            token = home.cli("token", "create").stdout
            assert sdk.Sandbox.list(home=sdk.Endpoint(url, token)) == []
        finally:
            daemon.terminate()


def test_plain_http_beyond_loopback_is_warned_of(new_hutch):
    if os.geteuid():
        pytest.skip("only root can give the daemon a network namespace of its own")
    home = new_hutch(config=CONFIG, prefix=["unshare", "--net"])
    assert "plain HTTP" in home.cli("serve", "-d", "--listen", "0.0.0.0:0").stderr
    assert home.checks()["listener"]["status"] == "warning"
