"""The console's routes and their guards, without a browser; the metrics; and the systemd unit."""

import contextlib
import http.client
import json
import os
import pty
import shutil
import subprocess
from urllib.parse import quote

import pytest
from prometheus_client.parser import text_string_to_metric_families
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from console_support import CONFIG, Site, open_site
from harness import UnixConnection, eventually

ECHO = "busybox nc -ll -p 7000 -e busybox cat"


@pytest.fixture(scope="module")
def shared_site(programs):
    with open_site(programs) as site:
        yield site


@pytest.fixture
def site(shared_site):
    yield shared_site
    shared_site.clear()


def open_socket(site, path, login, origin=None):
    return connect(
        f"ws://{site.address[0]}:{site.address[1]}{path}",
        origin=origin or login["Origin"],
        additional_headers={"Cookie": login["Cookie"]},
        subprotocols=["hutch", login["Hutch-Key"]] if "Hutch-Key" in login else None,
    )


def without(login, name):
    return {key: value for key, value in login.items() if key != name}


def test_a_code_logs_the_operator_in_once(site):
    code = site.code()
    assert site.ask("GET /v1/whoami", {"Authorization": f"Bearer {code}"})[0] == 401
    login = site.log_in(code)
    assert {"HttpOnly", "SameSite=Strict"} <= set(site.headers["Set-Cookie"].split("; "))
    assert site.ask("GET /v1/whoami", login)[1]["role"] == "operator"
    assert site.ask("POST /v1/login", {"Origin": site.origin}, {"secret": code})[0] == 401
    assert site.ask("POST /v1/login/codes", login)[0] == 403
    assert site.ask("PUT /v1/listener", login, {"listen": "off"})[0] == 403
    log = "".join(path.read_text() for path in site.hutch.home.glob("logs/*"))
    assert '"login"' in log
    assert not any(secret[-40:] in log for secret in (code, login["Cookie"], login["Hutch-Key"]))


def test_the_command_keeps_the_listener_and_opens_a_browser_from_a_terminal(site, tmp_path):
    opener = tmp_path / "xdg-open"
    opener.write_text(f'#!/bin/sh\necho "$1" >> {tmp_path}/opened\n')
    opener.chmod(0o755)
    env = site.hutch.env | {"PATH": f"{tmp_path}:{os.environ['PATH']}", "DISPLAY": "none"}
    screen, terminal = pty.openpty()
    with open(screen) as printed, open(terminal, "w") as stdout:
        for options in (["--no-open"], []):
            subprocess.run(
                site.hutch.command("console", *options), env=env, stdout=stdout, check=True
            )
            link = printed.readline()
    assert link.startswith(f"{site.origin}/#code=")
    assert site.address[0] == "127.0.0.1"
    opened = tmp_path / "opened"
    assert eventually(lambda: opened.exists() and opened.read_text()) == link


def test_neither_half_of_a_login_is_enough(site):
    login, other = site.log_in(site.code()), site.log_in(site.token("alice"))
    halves = [without(login, "Cookie"), without(login, "Hutch-Key")]
    for headers in [*halves, login | {"Cookie": other["Cookie"]}, login | {"Hutch-Key": ""}]:
        assert site.ask("GET /v1/sandboxes", headers)[0] == 401
    for secret in (login["Hutch-Key"], login["Cookie"].partition("=")[2]):
        assert site.ask("GET /v1/sandboxes", {"Authorization": f"Bearer {secret}"})[0] == 401
    both = without(login, "Origin") | {"Cookie": f"a=b; {other['Cookie']}; {login['Cookie']}"}
    assert site.ask("GET /v1/tokens", both)[0] == 200


def test_other_sites_and_ports_are_refused_even_on_an_allowed_host(new_hutch):
    hutch = new_hutch(config=CONFIG | {"server": {"allowed_hosts": ["127.0.0.1"]}})
    site = Site(hutch)
    login = site.log_in(site.code())
    path = f"/v1/sandboxes/{site.sandbox()}/exec"
    for origin in ("http://127.0.0.1:1", "http://elsewhere.example", "null"):
        assert site.ask("GET /v1/sandboxes", login | {"Origin": origin})[0] == 403
        with pytest.raises(InvalidStatus, match="403"):
            open_socket(site, path, login, origin)
    for relation in ("same-site", "cross-site"):
        headers = without(login, "Origin") | {"Sec-Fetch-Site": relation}
        assert site.ask("GET /v1/sandboxes", headers)[0] == 403
    with pytest.raises(InvalidStatus, match="401"):
        open_socket(site, path, without(login, "Hutch-Key"))
    foreign = {"Origin": "http://elsewhere.example"}
    assert site.ask("POST /v1/login", foreign, {"secret": site.code()})[0] == 403


def test_a_login_does_not_follow_the_listener_to_another_port(new_hutch):
    hutch = new_hutch(config=CONFIG)
    old = Site(hutch)
    login, code = without(old.log_in(old.code()), "Origin"), old.code()
    hutch.api("PUT", "/v1/listener", {"listen": "off"})
    new = Site(hutch)
    assert new.ask("GET /v1/whoami", login)[0] == 401
    assert new.ask("POST /v1/login", {"Origin": new.origin}, {"secret": code})[0] == 401


def test_a_logout_spares_a_connection_that_a_proxy_has_passed_on(site):
    login, other = site.log_in(site.code()), {"Authorization": f"Bearer {site.token('bob')}"}
    with contextlib.closing(http.client.HTTPConnection(*site.address)) as shared:

        def user(headers):
            shared.request("GET", "/v1/whoami", headers=headers)
            return json.load(shared.getresponse())["user"]

        assert [user(login), user(other)] == [None, "bob"]
        site.ask("DELETE /v1/login", login)
        assert user(other) == "bob"


def test_a_login_ties_no_unix_connection_to_its_token(site):
    token = site.token("alice")
    with contextlib.closing(UnixConnection(site.hutch.home)) as unix:
        unix.request("POST", "/v1/login", json.dumps({"secret": token}), {"Origin": site.origin})
        assert "key" in json.load(unix.getresponse())
        site.hutch.cli("token", "revoke", token)
        unix.request("GET", "/health")
        assert unix.getresponse().status == 200


@pytest.mark.parametrize("ending", ["logout", "revocation", "newer logins"])
def test_the_end_of_a_login_ends_its_streams(site, ending):
    token = site.token("alice")
    login = site.log_in(token)
    sandbox = site.ask("POST /v1/sessions/one", login)[1]["id"]
    with open_socket(site, f"/v1/sandboxes/{sandbox}/exec", login) as stream:
        assert stream.subprotocol == "hutch"
        stream.send('{"command": "sleep 600"}')
        assert "started" in stream.recv(20)
        if ending == "logout":
            assert site.ask("DELETE /v1/login", login)[0] == 204
            assert "Max-Age=0" in site.headers["Set-Cookie"]
        elif ending == "revocation":
            site.hutch.cli("token", "revoke", token)
        else:
            for _ in range(16):
                site.log_in(token)
        with pytest.raises(ConnectionClosed):
            stream.recv(20)
    assert site.ask("GET /v1/whoami", login)[0] == 401


def test_a_stranger_gets_the_pages_and_health_and_nothing_else(site):
    assert site.ask("GET /health") == (200, {"status": "ok"})
    assert site.ask("GET /")[0] == 200
    policy = site.headers["Content-Security-Policy"].split("; ")
    assert {"default-src 'none'", "script-src 'self'", "frame-ancestors 'none'"} <= set(policy)
    assert site.ask("GET /console/main.js")[0] == 200
    (site.hutch.programs.parent / "share/hutch/beside.js").touch()
    for name in ("../beside.js", "%2e%2e%2fbeside.js", "lib", "lib/package-lock.json"):
        assert site.ask(f"GET /console/{name}")[0] == 404
    for request in ("GET /metrics", "GET /v1", "POST /health", "POST /v1/login/codes", "GET /x"):
        assert site.ask(request)[0] == 401
    assert site.ask("GET /health", {"Host": "rebound.example"})[0] == 403
    assert site.ask("POST /v1/login", {"Origin": site.origin}, {"secret": "x" * 5000})[0] == 413


def test_a_sandboxs_file_is_never_a_page(site):
    login, sandbox = site.log_in(site.code()), site.sandbox()
    site.run(sandbox, "echo '<script>1</script>' > a.html")
    request = f"GET /v1/sandboxes/{sandbox}/files?path=a.html"
    assert site.ask(request, login)[0] == 200
    assert site.headers["Content-Type"] == "application/octet-stream"
    assert site.headers["X-Content-Type-Options"] == "nosniff"
    assert site.ask(request, {"Cookie": login["Cookie"]})[0] == 401


def test_a_user_makes_and_changes_sandboxes_within_the_settings(site):
    alice = site.log_in(site.token("alice"))
    status, made = site.ask("POST /v1/sessions/one", alice, {"template": "host", "name": "mine"})
    assert (status, made["holder"], made["name"]) == (201, "alice", "mine")
    assert made["limits"]["pids"]["value"] == 321
    assert site.ask("POST /v1/sessions?session=one", alice)[1]["id"] == made["id"]
    assert site.ask("POST /v1/sessions/one", alice)[0] == 409
    assert site.ask("POST /v1/sessions/two", alice, {"name": "mine"})[0] == 409
    assert site.ask("POST /v1/sessions/two", alice)[0] == 201
    assert "max_kept_per_user" in site.ask("POST /v1/sessions/three", alice)[1]["error"]["message"]
    assert site.ask("PATCH /v1/sandboxes/mine", alice, {"name": "new"})[1]["name"] == "new"
    assert site.ask("PATCH /v1/sandboxes/new", alice, {"ttl": 0})[0] == 403
    assert site.ask("POST /v1/sandboxes/new/snapshots", alice)[0] == 403

    bob = site.log_in(site.token("bob"))
    assert site.ask(f"PATCH /v1/sandboxes/{made['id']}", bob, {"name": "x"})[0] == 404
    assert site.ask(f"GET /v1/sandboxes/{made['id']}/ports/1", bob)[0] == 404
    assert site.ask(f"GET /v1/usage?sandboxes={made['id']}", bob)[1] == {"usage": {}}
    assert site.ask("POST /v1/sessions/x?user=alice", bob)[0] == 403
    assert site.ask("POST /v1/sessions/x", site.log_in(site.token("member")))[0] == 403


def test_a_user_gets_no_host_path_and_starts_no_build(site):
    site.hutch.configure(**CONFIG | {"sandbox": {}})
    alice = site.log_in(site.token("alice"))
    path = str(site.hutch.programs.parent / "share/hutch/templates/host.toml")
    for code, body in [
        ("forbidden", {"template": "host"}),
        ("not_found", {"template": "builtin:host"}),
        ("not_found", {"template": path}),
        ("not_prepared", {"template": "gnome"}),
        ("invalid", {"mounts": [{"source": "/tmp", "destination": "/x"}]}),
    ]:
        assert site.ask("POST /v1/sessions/one", alice, body)[1]["error"]["code"] == code


def test_a_port_carries_much_both_ways(site):
    login, sandbox = site.log_in(site.code()), site.sandbox()
    path = f"/v1/sandboxes/{sandbox}"
    assert "refused" in site.ask(f"GET {path}/ports/7000", login)[1]["error"]["message"]
    site.hutch.api("POST", f"{path}/processes", {"command": ECHO})
    eventually(
        lambda: "WebSocket" in site.ask(f"GET {path}/ports/7000", login)[1]["error"]["message"]
    )
    sent, received = os.urandom(3 << 20), b""
    with open_socket(site, f"{path}/ports/7000", login) as port:
        port.send(b"")
        port.send(sent)
        while len(received) < len(sent):
            received += port.recv(20)
        assert received == sent
        site.hutch.api("POST", f"{path}/stop")
        with pytest.raises(ConnectionClosed):
            port.recv(20)


def test_usage_counts_the_disk_but_does_not_walk_it_each_time(site):
    sandbox = site.sandbox()

    def usage():
        return site.hutch.api("GET", f"/v1/usage?sandboxes=gone,{sandbox}")[1]["usage"][sandbox]

    site.run(sandbox, "head -c 3M /dev/urandom > one")
    first = usage()
    site.run(sandbox, "head -c 3M /dev/urandom > two")
    assert 3 << 20 <= first["disk"] == usage()["disk"] < 4 << 20
    site.hutch.api("POST", f"/v1/sandboxes/{sandbox}/stop")
    assert (usage()["state"], usage()["memory"]) == ("stopped", None)
    assert site.hutch.api("GET", "/v1/usage?sandboxes=" + "x," * 101)[0] == 400


def test_metrics_are_the_operators_and_prometheus_reads_them(site):
    user = 'a "quoted\\" 用户'
    sandbox = site.hutch.api("POST", f"/v1/sessions?user={quote(user)}")[1]["id"]
    site.hutch.api("POST", f"/v1/sandboxes/{site.sandbox()}/stop")
    assert site.ask("GET /metrics", {"Authorization": f"Bearer {site.token('alice')}"})[0] == 403
    text = site.ask("GET /metrics", {"Authorization": f"Bearer {site.token()}"})[1].decode()
    samples = {family.name: family.samples for family in text_string_to_metric_families(text)}
    states = {sample.labels["state"]: sample.value for sample in samples["hutch_sandboxes"]}
    assert states == {"running": 1, "paused": 0, "stopped": 1}
    if site.hutch.api("GET", f"/v1/sandboxes/{sandbox}")[1]["usage"]["memory"] is None:
        pytest.skip("this host counts no sandbox's memory")
    [memory] = samples["hutch_sandbox_memory_bytes"]
    assert memory.labels == {"sandbox": sandbox, "provider": "native", "user": user}
    assert memory.value > 0


def test_systemd_accepts_the_unit(programs, tmp_path):
    if not shutil.which("systemd-analyze"):
        pytest.skip("systemd-analyze is not installed")
    text = (programs.parent / "share/hutch/systemd/hutch.service").read_text()
    unit = tmp_path / "hutch.service"
    unit.write_text(text.replace("/usr/local/bin", str(programs)))
    result = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True)
    complaints = [line for line in result.stderr.splitlines() if "hutch.service" in line]
    assert result.returncode == 0, result.stderr
    assert all("DelegateSubgroup" in line for line in complaints)  # unknown before systemd 254
