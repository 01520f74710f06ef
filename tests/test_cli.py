"""`hutch` as a user runs it: help, mistakes, the daemon, and the things that it keeps."""

import contextlib
import fcntl
import hashlib
import json
import os
import re
import select
import socket
import urllib.request
from subprocess import DEVNULL

import pytest

from cli_support import HOST, refusal, sh, started, tar_of
from harness import ROOT, eventually, is_alive

# Help and mistakes


def test_every_command_has_help_and_is_documented(new_hutch):
    home = new_hutch()
    names = re.findall(r"^  ([a-z]+)(?:, \w+)?  +[A-Z]", home.cli("--help").stdout, re.M)
    assert {"run", "list", "snapshots", "shutdown"} <= set(names)
    manual = (ROOT / "docs/cli.md").read_text()
    for name in names:
        text = home.cli(name, "--help").stdout
        assert f"hutch {name}" in text.partition("Examples:")[2]
        assert re.search(rf"`{name}\b", manual), name
        for flag in re.findall(r"^  (?:-\w, |    )(--[a-z-]+)", text, re.M):
            assert flag in manual, (name, flag)
    assert re.fullmatch(r"hutch \d+\.\d+\.\d+\n", home.cli("--version").stdout)
    assert not home.home.exists()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("rnu true", 'did you mean "run"?'),
        ("run --memroy 1g true", 'did you mean "--memory"?'),
        ("run --memory lots true", '--memory: "lots" is not a size'),
        ("run --timeout soon true", '"soon" is not a duration'),
        ("run --mount /no/such/folder:/a true", "No such file"),
        ("run echo \udcff", "is not UTF-8"),
        ("run", "nothing to run"),
        ("run -c echo hello", "quote it all"),
        ("shell dev --cpu 2", "--cpu describes a new sandbox"),
        ("cp a b", "ID:PATH"),
        ("forward dev 70000", "from 1 to 65535"),
        ("rm", "--all"),
        ("snapshots old", "--rm"),
        ("setup coding", "hutch setup --template coding"),
        ("info dev/processes", "slash"),
        ("info --\x1b[2J", "\\x1b[2J"),
    ],
)
def test_a_mistake_fails_before_a_daemon_starts(new_hutch, line, message):
    home = new_hutch()
    assert message in refusal(home, *line.split())
    assert not home.home.exists()


# The daemon


def test_the_daemon_starts_on_demand_in_an_awkward_home(new_hutch):
    home = new_hutch(home="家 home " * 20)
    home.cli("shutdown")
    assert not home.home.exists()
    reader, writer = os.pipe()
    with contextlib.ExitStack() as stack:
        clients = [
            stack.enter_context(started(home, "run", *HOST, "echo", n, pass_fds=[writer]))
            for n in range(4)
        ]
        os.close(writer)
        assert [client.stdout.read() for client in clients] == [b"0\n", b"1\n", b"2\n", b"3\n"]
    with open(reader, "rb") as inherited:
        assert select.select([inherited], [], [], 20)[0], "the daemon holds a client's descriptor"
    home.cli("shutdown")
    with (home.home / "hutchd.lock").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)


def test_serve_stays_in_the_foreground(new_hutch):
    home = new_hutch()
    with started(home, "serve", stderr=DEVNULL) as server:
        eventually((home.home / "hutchd.sock").exists)
        assert home.pid == server.pid
        home.cli("shutdown")
        assert server.wait(20) == 0


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can mount a /run of the test's own")
@pytest.mark.parametrize("ending", ['shift 6; exec "$@"', "echo no bus >&2; exit 1"])
def test_systemd_is_asked_for_a_scope(new_hutch, tmp_path, ending):
    stand_in = tmp_path / "systemd-run"
    stand_in.write_text(f'#!/bin/sh\necho "$*" > {tmp_path}/asked\n{ending}\n')
    stand_in.chmod(0o755)
    furnish = (
        f'mount -t tmpfs run /run; mkdir -p /run/systemd/system; PATH={tmp_path}:$PATH exec "$@"'
    )
    home = new_hutch(prefix=["unshare", "--mount", "sh", "-ec", furnish, "sh"])
    assert home.cli("list", "-q").stderr == ""
    assert (tmp_path / "asked").read_text() == (
        f"--system --scope --quiet --collect --description=Hutch -pDelegate=yes "
        f"-pTasksMax=infinity {home.programs}/hutchd --detach\n"
    )
    assert is_alive(home.pid)


def test_doctor_shows_why_the_daemon_cannot_start(new_hutch):
    home = new_hutch(config={"no_such_setting": 1})
    result = home.cli("doctor", check=False)
    assert result.returncode == 1
    assert re.match(r"failed +hutchd: .*no_such_setting", result.stdout)
    assert "no_such_setting" in refusal(home, "list")
    (home.home / "config.json").unlink()
    assert home.json("doctor")[0]["status"] == "ok"


def test_doctor_shows_fixes_and_another_version(impostor):
    check = {"name": "cgroups", "status": "failed", "detail": "none\x1b[2J", "fix": "one\ntwo"}
    impostor.answers = {"v1": {"version": "0.0.1", "pid": 1, "home": "/"}}
    impostor.answers["doctor"] = {"checks": [check]}
    result = impostor.cli("doctor", check=False)
    assert result.returncode == 1
    assert re.match(r"warning +hutchd: version 0.0.1.*\n +fix: .*hutch shutdown", result.stdout)
    assert result.stdout.endswith("failed   cgroups: none\\x1b[2J\n    fix: one\n         two\n")


# Sandboxes, snapshots and templates


def test_a_sandboxs_life(new_hutch, tmp_path):
    home = new_hutch()
    options = ("--name", "盒子", "--ttl=2h", "--mount", ".:/data:rw", "--workdir", "/data")
    first = home.cli("create", "--template", "host", *options, cwd=tmp_path).stdout.strip()
    second = home.json("create", *HOST)["id"]
    sh(home, "盒子", "echo kept > /kept; echo shared > note")
    assert (tmp_path / "note").read_text() == "shared\n"
    title, row, _ = home.cli("ls").stdout.splitlines()
    assert re.fullmatch(rf"{first}  盒子  running +host +internet +\S+ ago +in (1h59m|2h)", row)
    assert row.index("running") + len("盒子") == title.index("STATE")
    info = home.cli("info", "盒子").stdout
    assert re.search(r"^memory +2 GiB, (not )?enforced", info, re.M)
    assert f"{tmp_path} at /data, writable" in info

    for verb, state in [("pause", "paused"), ("resume", "running"), ("stop", "stopped")]:
        home.cli(verb, first, second)
        assert [each["state"] for each in home.json("list")] == [state, state]
    assert '"absent"' in refusal(home, "start", "absent", first)
    home.cli("rename", first, "a?b#c%2F")
    home.cli("offline", "a?b#c%2F")
    assert home.json("info", first)["network"]["mode"] == "offline"

    snapshot = home.cli("snapshot", first, "--name", "base").stdout
    assert home.cli("snapshots", "-q").stdout == snapshot
    assert "base" in refusal(home, "snapshot", first, "--name", "base")
    home.cli("snapshot", first, "--name", "base", "--replace")
    assert home.cli("run", "--from", "base", "cat", "/kept").stdout == "kept\n"
    copies = home.cli("fork", first, "--count", "2").stdout.split()
    assert [sh(home, copy, "cat /kept") for copy in copies] == ["kept\n"] * 2

    home.cli("rm", "--all")
    home.cli("snapshots", "--rm", "base")
    assert "would free" in home.cli("gc", "--dry-run").stdout
    assert home.json("gc", "--budget", "0")["freed"] > 0
    assert home.json("list") == home.json("snapshots") == []


def test_forwarding(hutch, box):
    sh(hutch, box, "echo served > page")
    hutch.cli("exec", box, "-d", "python3", "-um", "http.server", "-b", "127.0.0.1", "8000")
    eventually(lambda: "Serving" in hutch.cli("logs", box).stdout)
    address = hutch.cli("forward", box, "8000").stdout.strip()
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    assert direct.open(f"http://{address}/page").read() == b"served\n"
    assert hutch.cli("forward", box).stdout.split()[2:] == ["8000", address]
    hutch.cli("forward", box, "--rm", "8000")
    assert hutch.json("forward", box) == []
    assert "no such forward" in refusal(hutch, "forward", box, "--rm", "8000")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert str(port) in refusal(hutch, "forward", box, f"8000:{port}")
    assert hutch.cli("forward", box, f"8000:{port}").stdout == f"127.0.0.1:{port}\n"


@pytest.fixture
def recipe(tmp_path):
    """A folder with a template that no other test has built."""
    folder = tmp_path / "recipe"
    folder.mkdir()
    (folder / "data").write_text(f"{tmp_path}\n")
    (folder / "step.sh").write_text(
        "cp data /made\nprintf '\\033[31mred\\033[0m \\033]0;title\\007\\n%0200d' 0\n"
    )
    (folder / "own.toml").write_text(
        'extends = "host"\n[setup]\nscript = "step.sh"\ninputs = ["data"]\n'
    )
    return folder


def test_first_use_prepares_and_loses_no_input(hutch, recipe):
    arguments = ("run", "--template", "own.toml", "cat", "-", "/made")
    first, second = (hutch.cli(*arguments, input="typed\n", cwd=recipe) for _ in range(2))
    assert first.stdout == second.stdout == f"typed\n{recipe.parent}\n"
    assert re.fullmatch(r"==> .*step.sh\n    red \\x1b\]0;title\\x07\n    0{200}\n", first.stderr)
    assert second.stderr == ""
    rebuilt = hutch.cli("setup", "--template", recipe / "own.toml", "--refresh")
    assert rebuilt.stderr == first.stderr
    assert "host" in hutch.cli("templates", "-q").stdout.split()


def test_progress_on_a_terminal_keeps_to_one_line(terminal, recipe):
    session = terminal("setup", "--template", recipe / "own.toml")
    session.expect("is ready")
    assert session.finish() == 0
    assert session.seen.count(b"\n") == 2
    assert b"0" * 95 in session.seen and b"0" * 96 not in session.seen


def test_setup_scripts(hutch, box, recipe):
    script = ("recipe/step.sh", "--input", "recipe/data")
    hutch.cli("setup", box, *script, cwd=recipe.parent)
    cached = hutch.cli("run", *HOST, "--setup", *script, "cat", "/made", cwd=recipe.parent)
    assert sh(hutch, box, "cat /made") == cached.stdout == f"{recipe.parent}\n"
    (recipe / "step.sh").write_text("printf 'went \\033[2J wrong\\n'; exit 3\n")
    message = refusal(hutch, "create", *HOST, "--setup", recipe / "step.sh")
    assert "status 3" in message and "\x1b" not in message


def test_images(new_hutch, tmp_path):
    home = new_hutch()
    layer = tar_of({"greeting": b"hello"})
    config = {
        "os": "linux",
        "architecture": {"x86_64": "amd64", "aarch64": "arm64"}[os.uname().machine],
        "rootfs": {"type": "layers", "diff_ids": ["sha256:" + hashlib.sha256(layer).hexdigest()]},
    }
    named = hashlib.sha256(json.dumps(config).encode()).hexdigest() + ".json"
    documents = {named: config, "manifest.json": [{"Config": named, "Layers": ["layer.tar"]}]}
    entries = {name: json.dumps(value).encode() for name, value in documents.items()}
    (tmp_path / "app.tar").write_bytes(tar_of(entries | {"layer.tar": layer}))
    reference = home.cli("pull", "docker-archive:app.tar", cwd=tmp_path).stdout
    assert reference == f"docker-archive:{tmp_path}/app.tar\n" == home.cli("images", "-q").stdout
    created = home.cli("create", "--image", "./app.tar", cwd=tmp_path).stdout.strip()
    assert home.cli("cp", f"{created}:/greeting", "-").stdout == "hello"
    home.cli("images", "--rm", "docker-archive:app.tar", cwd=tmp_path)
    assert home.json("images") == []
