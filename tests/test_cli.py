"""`hutch` as a user runs it: in pipelines, on terminals, and with mistakes."""

import contextlib
import fcntl
import hashlib
import http.server
import io
import json
import os
import re
import select
import shlex
import signal
import socket
import socketserver
import subprocess
import tarfile
import termios
import threading
import urllib.request
from subprocess import DEVNULL, PIPE

import pytest

from harness import ROOT, eventually, is_alive

HOST = ("--template", "host", "--network", "offline")
WAITING = "echo ready; while :; do sleep 0.05; done"


@pytest.fixture
def box(hutch):
    """A sandbox's id."""
    created = hutch.cli("create", *HOST).stdout.strip()
    yield created
    hutch.cli("rm", created, check=False)


def refusal(hutch, *arguments, **options):
    result = hutch.cli(*arguments, check=False, **options)
    assert (result.returncode, result.stdout) == (125, ""), result.stderr
    return result.stderr


def sh(hutch, box, script):
    return hutch.cli("exec", box, "-c", script).stdout


def running(hutch, box):
    return [process for process in hutch.json("ps", box) if not process["exit"]]


def with_default_signals():
    """A test run in the background inherits SIGINT and SIGQUIT ignored."""
    for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)


@contextlib.contextmanager
def started(hutch, *arguments, **options):
    defaults = {"stdin": DEVNULL, "stdout": PIPE, "preexec_fn": with_default_signals}
    with hutch.popen(*arguments, **defaults | options) as client:
        try:
            yield client
        finally:
            client.kill()


class Terminal:
    """A command whose controlling terminal is a new pty."""

    def __init__(self, command, env):
        self.master, self.slave = os.openpty()
        self.resize(30, 100)
        self.settings = termios.tcgetattr(self.slave)
        self.seen = b""
        self.position = 0

        def take_terminal():
            with_default_signals()
            os.login_tty(self.slave)

        self.process = subprocess.Popen(
            command, env=env | {"TERM": "vt220"}, preexec_fn=take_terminal
        )

    def resize(self, rows, columns):
        termios.tcsetwinsize(self.master, (rows, columns))

    def type(self, keys):
        os.write(self.master, keys.encode())

    def expect(self, text):
        while (found := self.seen.find(text.encode(), self.position)) < 0:
            assert select.select([self.master], [], [], 20)[0], (text, self.seen)
            self.seen += os.read(self.master, 65536)
        self.position = found + len(text.encode())

    def finish(self):
        """The exit status, once the terminal has been found as it was at first."""
        status = self.process.wait(20)
        assert termios.tcgetattr(self.slave) == self.settings
        return status

    def close(self):
        self.process.kill()
        self.process.wait()
        os.close(self.master)
        os.close(self.slave)


@pytest.fixture
def terminal(hutch):
    with contextlib.ExitStack() as stack:

        def start(*arguments, home=hutch, command=None):
            opened = Terminal(command or home.command(*arguments), home.env)
            return stack.enter_context(contextlib.closing(opened))

        yield start


@pytest.fixture
def impostor(new_hutch):
    """A home whose socket plays `answers`: the end of a path to JSON, or to a raw chunked body."""
    home = new_hutch()
    home.answers = {}
    home.home.mkdir()

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            answer = home.answers[self.path.partition("?")[0].rpartition("/")[2]]
            if isinstance(answer, bytes):
                self.wfile.write(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n" + answer)
                if home.answers.get("linger"):
                    self.rfile.read()
            else:
                status, body = 500 if "error" in answer else 200, json.dumps(answer)
                head = f"HTTP/1.1 {status} -\r\nContent-Length: {len(body)}\r\n\r\n"
                self.wfile.write((head + body).encode())

        do_PUT = do_GET

    with socketserver.UnixStreamServer(str(home.home / "hutchd.sock"), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        yield home
        server.shutdown()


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


# Streams and exit status


@pytest.mark.parametrize(
    ("arguments", "status", "stdout", "stderr"),
    [
        (["-c", r"printf '\376\0z'; printf e >&2; exit 3"], 3, b"\xfe\0z", b"e"),
        (["printf", "%s|", "--cpu", "", "--", "你 好"], 0, "--cpu||--|你 好|".encode(), b""),
        (["-c", "kill -9 $$"], 137, b"", b""),
        (["no-such-program"], 127, b"", b"no-such-program"),
        (["/etc"], 126, b"", b"/etc"),
        (["--timeout=1s", "-c", "echo early; sleep 99"], 124, b"early\n", b"timed out"),
        (["--cwd", "/tmp", "-u", "nobody", "-c", "pwd; id -un"], 0, b"/tmp\nnobody\n", b""),
        (
            ["-e", "A=b=c", "-e", "G_DEBUG", "-c", "echo $A $G_DEBUG"],
            0,
            b"b=c fatal-criticals\n",
            b"",
        ),
        (["--login", "-c", "shopt -q login_shell"], 0, b"", b""),
    ],
)
def test_status_and_output(hutch, box, arguments, status, stdout, stderr):
    for start in (["run", *HOST], ["exec", box]):
        result = hutch.cli(*start, *arguments, check=False, text=False)
        assert (result.returncode, result.stdout) == (status, stdout)
        assert stderr in result.stderr and bool(stderr) == bool(result.stderr)


def test_an_out_of_memory_kill_is_named(hutch):
    limit = ("--memory", "32m", "--limits", "best-effort")
    hog = "import time; data = b'x' * (1 << 28); time.sleep(60)"
    result = hutch.cli("run", *HOST, *limit, "python3", "-c", hog, check=False)
    assert result.returncode == 137
    assert "out of memory" in result.stderr


def test_much_data_flows_both_ways_at_once(hutch, box):
    data = os.urandom(24 << 20)
    result = hutch.cli("exec", box, "tee", "/dev/stderr", input=data, text=False)
    digests = {hashlib.sha256(each).digest() for each in (data, result.stdout, result.stderr)}
    assert len(digests) == 1


def test_a_long_command_line_arrives_whole(hutch):
    words = [str(number) for number in range(50_000)]
    assert hutch.cli("run", *HOST, "echo", *words).stdout.split() == words


def test_output_is_streamed_and_descriptors_stay_blocking(hutch, box):
    (their_input, our_input), (our_output, their_output) = os.pipe(), os.pipe()
    with started(hutch, "exec", box, "cat", stdin=their_input, stdout=their_output) as client:
        os.write(our_input, b"x")
        assert os.read(our_output, 9) == b"x"
        assert os.get_blocking(their_input) and os.get_blocking(their_output)
        os.close(our_input)
        assert client.wait(20) == 0
    for fd in (their_input, our_output, their_output):
        os.close(fd)


def test_input_still_flows_while_nobody_reads_the_output(hutch, box):
    script = "yes & cat > /tmp/got; wait"
    with started(hutch, "exec", box, "-c", script, stdin=PIPE) as client:
        client.stdin.write(bytes(8 << 20))
        client.stdin.close()
        eventually(lambda: sh(hutch, box, "wc -c < /tmp/got") == f"{8 << 20}\n")
        client.terminate()
        assert client.wait(20) == 128 + signal.SIGTERM


def test_a_closed_pipe_ends_the_command(hutch, box):
    with started(hutch, "exec", box, "yes", stderr=PIPE) as client:
        assert client.stdout.readline() == b"y\n"
        client.stdout.close()
        assert (client.wait(20), client.stderr.read()) == (141, b"")
    eventually(lambda: not running(hutch, box))


def test_closed_stdio_and_a_full_disk(hutch, box):
    def redirected(redirection, *arguments):
        line = f"{shlex.join(hutch.command(*arguments))} {redirection}"
        return subprocess.run(line, shell=True, env=hutch.env, capture_output=True, check=False)

    assert redirected("<&- >&- 2>&-", "exec", box, "-c", "cat; echo a; exit 7").returncode == 7
    for arguments in (["exec", box, "-n", "echo", "a"], ["list"]):
        result = redirected("> /dev/full", *arguments)
        assert result.returncode == 125
        assert b"No space left" in result.stderr


def test_no_stdin_leaves_it_unread(hutch, box, tmp_path):
    (tmp_path / "lines").write_text("one\n")
    with (tmp_path / "lines").open() as lines:
        assert hutch.cli("exec", box, "-n", "cat", stdin=lines).stdout == ""
        assert lines.read() == "one\n"


def test_the_daemons_death_is_hutchs_failure(new_hutch):
    home = new_hutch()
    with started(home, "run", *HOST, "-c", WAITING, stderr=PIPE) as client:
        assert client.stdout.readline() == b"ready\n"
        home.kill()
        assert client.wait(20) == 125
        assert b"hutchd.log" in client.stderr.read()


# Signals


@pytest.mark.parametrize("name", ["INT", "TERM", "HUP", "QUIT"])
def test_a_signal_is_passed_on_past_unread_input(hutch, name):
    script = f"trap 'echo caught; exit 9' {name}; {WAITING}"
    with (
        open("/dev/zero", "rb") as endless,
        started(hutch, "run", *HOST, "-c", script, stdin=endless) as client,
    ):
        assert client.stdout.readline() == b"ready\n"
        client.send_signal(signal.Signals["SIG" + name])
        assert (client.stdout.read(), client.wait(20)) == (b"caught\n", 9)


def test_a_second_interrupt_gives_up(hutch, box):
    with started(hutch, "exec", box, "-c", f"trap 'echo no' INT; {WAITING}") as client:
        for line in (b"ready\n", b"no\n"):
            assert client.stdout.readline() == line
            client.send_signal(signal.SIGINT)
        assert client.wait(20) == 130
    eventually(lambda: not running(hutch, box))


def test_nohup_is_respected(hutch, box):
    def ignore_hangup():
        signal.signal(signal.SIGHUP, signal.SIG_IGN)

    with started(hutch, "exec", box, "-c", WAITING, preexec_fn=ignore_hangup) as client:
        assert client.stdout.readline() == b"ready\n"
        client.send_signal(signal.SIGHUP)
        client.terminate()
        assert client.wait(20) == 128 + signal.SIGTERM


# Terminals


def test_a_shell_on_a_terminal(terminal, box):
    shell = terminal("shell", box)
    shell.expect("# ")
    shell.type("shopt -q login_shell && echo $TERM $(stty size)\r")
    shell.expect("vt220 30 100\r\n")
    shell.resize(40, 120)
    shell.type("until stty size | grep 4; do sleep 0.05; done\r")
    shell.expect("40 120\r\n")
    shell.type("sh -c 'echo $((6 * 7)); exec sleep 99'\r")
    shell.expect("42\r\n")
    shell.type("\x03")
    shell.expect("# ")
    shell.type("exit\r")
    assert shell.finish() == 130


@pytest.mark.parametrize("ending", ["signal", "removal"])
def test_the_terminal_is_restored_whatever_the_end(hutch, terminal, box, ending):
    session = terminal("exec", box, "-t", "-c", WAITING)
    session.expect("ready")
    assert termios.tcgetattr(session.slave) != session.settings
    if ending == "signal":
        session.process.terminate()
    else:
        hutch.cli("rm", box)
    assert session.finish() in ({143} if ending == "signal" else {125, 137})


def test_a_shell_reads_piped_commands(hutch):
    script = "shopt -q login_shell && test ! -t 0 && echo yes\nexit 4\n"
    result = hutch.cli("shell", *HOST, input=script, check=False)
    assert (result.returncode, result.stdout) == (4, "yes\n")


def test_a_background_job_leaves_the_keyboard_alone(hutch, terminal, box):
    job = shlex.join(hutch.command("exec", box, "-c", "echo ready; read line; echo got $line"))
    script = f"{job} & read first; sleep 0.5; read second; jobs; fg > /dev/null"
    session = terminal(command=["bash", "-mc", script])
    session.expect("ready")
    session.type("one\ntwo\n")
    session.expect("Running")
    session.type("three\n")
    session.expect("got three")
    assert session.finish() == 0


# Background commands


def test_background_commands(hutch, box):
    assert "no service and no background command" in refusal(hutch, "logs", box)
    first = hutch.cli("exec", box, "-d", "-c", f"{WAITING} # \x1b[2J").stdout.strip()
    second = hutch.cli("exec", "-di", box, "-c", "cat; exit 5").stdout.strip()
    eventually(lambda: hutch.cli("logs", box, first).stdout == "ready\n")
    assert hutch.cli("logs", box).stdout == f"==> {first} <==\nready\n==> {second} <==\n"
    assert f"{first}, {second}" in refusal(hutch, "logs", box, "-f")
    assert re.search(rf"^{first} .* running .*\\x1b\[2J", hutch.cli("ps", box).stdout, re.M)

    attached = hutch.cli("attach", box, second, input="typed\n", check=False)
    assert (attached.returncode, attached.stdout) == (5, "typed\n")
    with started(hutch, "attach", box) as visitor:
        assert visitor.stdout.readline() == b"ready\n"
        visitor.send_signal(signal.SIGINT)
        assert visitor.wait(20) == 130
    with started(hutch, "logs", "-f", box) as follower:
        assert follower.stdout.readline() == b"ready\n"
        hutch.cli("kill", box, first, "-s", "usr1")
        assert follower.wait(20) == 0
    assert re.search(rf"^{first} .* exited with 138", hutch.cli("ps", box).stdout, re.M)


def test_detaching_from_a_terminal(hutch, terminal, box):
    script = "echo ready; while read line; do echo got $line $(stty size); done"
    process = hutch.cli("exec", box, "-dt", "-c", script).stdout.strip()
    session = terminal("attach", box, process)
    session.expect("ready")
    session.type("a\r")
    session.expect("got a 30 100")
    session.type("\x1d")
    assert session.finish() == 0
    assert len(running(hutch, box)) == 1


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


def tar_of(entries):
    """An archive from names to bytes for a file, or to text for a link's target."""
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        for name, content in entries.items():
            entry = tarfile.TarInfo(name)
            if isinstance(content, str):
                entry.type, entry.linkname, content = tarfile.SYMTYPE, content, b""
            entry.size = len(content)
            tar.addfile(entry, io.BytesIO(content))
    return archive.getvalue()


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


# Copying

FURNISH = "mkdir -p src/sub into; echo new > src/f; chmod 750 src/f; ln -s f src/l; echo old > old"
SURVEY = "find . -mindepth 1 -printf '%P %y %m %l\\n' | sort; grep -r . | sort"


@pytest.mark.parametrize(
    ("source", "destination"),
    [
        ("src/f", "into"),
        ("src/f", "名 &?#%"),
        ("src/f", "old"),
        ("src/l", "into/"),
        ("src", "into"),
        ("src/", "fresh"),
        ("src", "fresh/"),
        ("src/.", "into"),
        ("src/.", "fresh"),
        ("src/f", "missing/"),
        ("src", "old"),
        ("missing", "into"),
    ],
)
def test_cp_does_what_the_hosts_cp_does(hutch, box, tmp_path, source, destination):
    def on_host(name, script):
        (tmp_path / name).mkdir(exist_ok=True)
        return subprocess.run(
            script, shell=True, cwd=tmp_path / name, capture_output=True, text=True, umask=0o22
        )

    def survey(text):
        return sorted(text.splitlines())

    model = on_host("model", f"{FURNISH}; cp -rH {shlex.join([source, destination])}")
    expected = survey(on_host("model", SURVEY).stdout)
    on_host("host", FURNISH)
    sh(hutch, box, f"for side in a b; do (mkdir $side; cd $side; {FURNISH}); done")
    for start, end in [("", f"{box}:a/"), (f"{box}:b/", ""), (f"{box}:a/", f"{box}:b/")]:
        result = hutch.cli(
            "cp", start + source, end + destination, cwd=tmp_path / "host", check=False, umask=0o22
        )
        assert result.returncode == (125 if model.returncode else 0), result.stderr
    assert survey(on_host("host", SURVEY).stdout) == expected
    for side in "ab":
        assert survey(sh(hutch, box, f"cd {side}; {SURVEY}")) == expected


def test_cp_through_stdio(hutch, box):
    data = os.urandom(3 << 20)
    hutch.cli("cp", "-", f"{box}:blob", input=data, text=False)
    assert hutch.cli("cp", f"{box}:blob", "-", text=False).stdout == data
    hutch.cli("cp", "-", f"{box}:tree/", input=tar_of({"a/b": b"c"}), text=False)
    archive = hutch.cli("cp", f"{box}:tree", "-", text=False).stdout
    with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        assert tar.getnames() == ["tree", "tree/a", "tree/a/b"]


def test_a_refused_upload_says_why(hutch, box):
    message = refusal(hutch, "cp", "-u", "nobody", "-", f"{box}:/etc/x", input="x" * (8 << 20))
    assert "Permission denied" in message


def test_an_early_answer_ends_an_endless_upload(impostor):
    impostor.answers["stat"] = {"type": "file", "mode": 0o644}
    impostor.answers["files"] = {"error": {"code": "disk_full", "message": "no room"}}
    with open("/dev/zero", "rb") as endless:
        assert refusal(impostor, "cp", "-", "box:f", stdin=endless) == "hutch: no room\n"


def test_cp_writes_through_no_link_that_a_guest_left(hutch, box, tmp_path):
    outside = tmp_path / "outside"
    outside.mkdir()
    sh(hutch, box, f"mkdir first d; touch f d/x; ln -s {outside}/f first; ln -s {outside} first/d")
    hutch.cli("cp", f"{box}:first", tmp_path / "out")
    for name in "fd":
        assert "is a link" in refusal(hutch, "cp", f"{box}:{name}", tmp_path / "out")
    assert list(outside.iterdir()) == []


def chunk(data):
    return b"%x\r\n%s\r\n" % (len(data), data)


@pytest.mark.parametrize(
    ("entries", "status"),
    [({"sibling": b"x"}, 0), ({"../sibling": b"x"}, 125), ({"up": "..", "up/sibling": b"x"}, 125)],
)
def test_an_archive_stays_inside_the_destination(impostor, tmp_path, entries, status):
    impostor.answers["stat"] = {"type": "directory", "mode": 0o755}
    impostor.answers["archive"] = chunk(tar_of(entries)) + chunk(b"")
    assert impostor.cli("cp", "box:asked", tmp_path, check=False).returncode == status
    assert os.listdir(tmp_path) == ["asked"]


def test_an_unfinished_download_keeps_the_older_file(impostor, tmp_path):
    (tmp_path / "f").write_text("old")
    impostor.answers = {"stat": {"type": "file", "mode": 0o644}, "files": chunk(b"half")}
    assert "cut short" in refusal(impostor, "cp", "box:f", tmp_path)
    impostor.answers["linger"] = True
    with started(impostor, "cp", "box:f", tmp_path) as client:
        eventually(lambda: len(os.listdir(tmp_path)) == 2)
        client.send_signal(signal.SIGINT)
        assert client.wait(20) == -signal.SIGINT
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"f": "old"}
