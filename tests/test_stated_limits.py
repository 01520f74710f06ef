"""Each row of docs/limits.md has a test: here, in unit/limits*.c, or in limits_elsewhere.toml."""

import contextlib
import io
import json
import os
import re
import resource
import shutil
import socket
import sys
import tarfile
import time
import uuid

import pytest

from harness import ROOT, Hutch, UnixConnection, eventually
from hutch import SandboxError, pull, runners
from image_servers import Answer, Server
from mcp_support import serving, shell
from rawclient import Raw, target
from runner_support import Runner, open_port, web_server
from xbot_peers import xbot_server

KIB, MIB = 1 << 10, 1 << 20

CASES = []


def limit(row, most, words, *, is_long=False):
    """Of a function that tries an amount, and returns what was said to it."""
    skip = is_long and os.environ.get("HUTCH_LONG_TESTS") != "1"
    marks = [pytest.mark.skipif(skip, reason="it takes long; set HUTCH_LONG_TESTS=1")]

    def register(attempt):
        CASES.append(pytest.param(attempt, most, words, id=row, marks=marks))
        return attempt

    return register


@pytest.fixture(scope="module")
def daemon(programs):
    """Its sandboxes have a desktop and a browser in name only. It has the plugin `limits`."""
    with contextlib.closing(Hutch(programs)) as hutch:
        plugin = hutch.home / "plugins/limits"
        plugin.mkdir(parents=True)
        program = plugin / "python"
        program.write_text(f"#!{sys.executable}\n" + (ROOT / "tests/limits_plugin.py").read_text())
        program.chmod(0o755)
        (plugin / "metadata.yaml").write_text("command: ./python")
        template = hutch.folder / "controls.toml"
        template.write_text('extends = "host"\n[controls.desktop]\n[controls.browser]')
        hutch.url = open_port(hutch, template=str(template))
        config = json.loads((hutch.home / "config.json").read_text())
        (hutch.folder / "exchange").mkdir()
        use = {**config.pop("computer_use", {}), "exchange_folders": [f"{hutch.folder}/exchange"]}
        hutch.configure(**config, computer_use=use, controls={"python": str(program)})
        yield hutch


def said(answer):
    """Nothing for a success."""
    status, body = answer
    failed = status >= 400 or (isinstance(body, dict) and body.get("is_error"))
    return str(body) if failed else ""


def raised(function, *arguments, **options):
    try:
        function(*arguments, **options)
    except SandboxError as error:
        return str(error)
    return ""


def count_of(kept, count):
    return "" if kept == count else f"{count - kept} fewer"


# Requests and the home.


@limit("a request's headers", 127, "431")
def headers(daemon, kibibytes):
    with Raw(daemon).head("GET", "/health", {"Padding": "x" * kibibytes * KIB}) as raw:
        return str(raw.response().status).replace("200", "")


@limit("sandboxes in one question about usage", 100, "at most 100")
def usage(daemon, count):
    return said(daemon.api("GET", "/v1/usage?sandboxes=" + ",".join(["none"] * count)))


@limit("entries of the audit log in one answer", 10_000, "at most 10000")
def audit(daemon, count):
    return said(daemon.api("GET", f"/v1/audit?limit={count}"))


@contextlib.contextmanager
def another(daemon):
    with contextlib.closing(Hutch(daemon.programs)) as hutch:
        yield hutch


def hold_connections(hutch, connect, count, token=""):
    """In batches, as a turn for each takes minutes on a busy machine. None may hang."""
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    if most < count + 1000:
        pytest.skip("`ulimit -Hn` is too low")
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    request = f"GET /v1/whoami HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {token}\r\n\r\n"
    threads = f"/proc/{hutch.pid}/task"
    served = 0
    with contextlib.ExitStack() as stack, contextlib.suppress(ConnectionError):
        for start in range(0, count, 128):
            batch = [stack.enter_context(connect()) for _ in range(min(128, count - start))]
            asked = batch if token else batch[-1:]  # only strangers are closed for their silence
            for connection in asked:
                connection.settimeout(20)
                connection.sendall(request.encode())
            if all(connection.recv(KIB).startswith(b"HTTP/1.1 200") for connection in asked):
                served += len(batch)
    eventually(lambda: len(os.listdir(threads)) < 100, seconds=60)
    return count_of(served, count)


@limit("connections to the Unix socket", 16_384, "fewer", is_long=True)
def unix_connections(daemon, count):
    def connect():
        connection = UnixConnection(hutch.home)
        connection.connect()
        return connection.sock

    with another(daemon) as hutch:
        return hold_connections(hutch.start(), connect, count)


@limit("connections to the TCP listener", 4096, "fewer", is_long=True)
def tcp_connections(daemon, count):
    def connect():
        return socket.create_connection(("127.0.0.1", port), timeout=20)

    with another(daemon) as hutch:
        port = int(hutch.cli("serve", "--detach", "--listen", "0").stdout.rpartition(":")[2])
        token = hutch.cli("token", "create").stdout.strip()
        return hold_connections(hutch, connect, count, token)


@limit("a TLS certificate or key", MIB, "is not a PEM file")
def certificate(daemon, size):
    file = daemon.folder / "blank.pem"
    file.write_text(" " * size)
    settings = {"listen": "0", "tls_cert": str(file), "tls_key": str(file)}
    return said(daemon.api("PUT", "/v1/listener", settings))


@limit("the daemon's log", 4 * MIB, "hutchd.log.1")
def daemon_log(daemon, size):
    with another(daemon) as hutch:
        (hutch.home / "logs").mkdir(parents=True)
        (hutch.home / "logs/hutchd.log").write_bytes(b"\n" * size)
        return str(os.listdir(hutch.start().home / "logs"))


@limit("logs of builds", 100, "1 fewer")
def build_logs(daemon, count):
    logs = daemon.home / "logs/builds"
    shutil.rmtree(logs, ignore_errors=True)
    logs.mkdir()
    for number in range(count - 1):
        (logs / f"1999-{number}.log").touch()
    (daemon.folder / "step.sh").write_text(f"true {count}")
    daemon.sandbox(setup=daemon.folder / "step.sh").close()
    return count_of(len(os.listdir(logs)), count)


# Images.


@limit("files in an image's archive", 65_536, "more than 65536", is_long=True)
def archive_members(daemon, count):
    path = daemon.folder / "many.tar"
    with tarfile.open(path, "w") as archive:
        for number in range(count):
            archive.addfile(tarfile.TarInfo(str(number)), io.BytesIO())
    return raised(pull, f"docker-archive:{path}", home=daemon.home)


@limit("a token server's answer", 256 * KIB, "sent more than")
def token_answer(daemon, size):
    class Registry(Server):
        def answer(self, request):
            if request.path.startswith("/token"):
                return Answer(200, b'{"token": "a"}'.ljust(size))
            challenge = {"WWW-Authenticate": f'Bearer realm="{self.url}/token"'}
            return Answer(404 if request.headers["Authorization"] else 401, headers=challenge)

    with Registry() as registry:
        return raised(pull, f"{registry.host}/app", home=daemon.home)


# Tools, skills and controls.


def tool(daemon, name, **arguments):
    return said(daemon.api("POST", f"/v1/tools/{name}", arguments))


@limit("input in one call of `process`", 64 * KIB, "at most 64 KiB")
def process_input(daemon, size):
    started = daemon.tool("shell", {"command": "sleep 60", "background": True})["data"]
    return tool(daemon, "process", action="write", id=started["id"], input="x" * size)


@limit("`grep`'s `context`", 100, "at most 100")
def grep_context(daemon, lines):
    return tool(daemon, "grep", pattern="a", context=lines)


@limit("a download to the host", 4 << 30, "larger than 4 GiB", is_long=True)
def download(daemon, size):
    daemon.tool("shell", {"command": f"truncate -s {size} /tmp/large"})
    place = daemon.folder / "exchange/large"
    try:
        refusal = tool(daemon, "download_file", path="/tmp/large", host_path=str(place))
        assert [file.stat().st_size for file in place.parent.iterdir()] == [size] * (not refusal)
        return refusal
    finally:
        place.unlink(missing_ok=True)


@limit("calls side by side through `hutch mcp`", 128, "1 fewer", is_long=True)
def lanes(daemon, count):
    def started():
        return len(sandbox.files.list("/tmp/started"))

    with daemon.sandbox() as sandbox, serving(daemon, "--sandbox", sandbox.id) as server:
        sandbox.run("mkdir /tmp/started")
        server.send(*(shell(f"touch /tmp/started/{n}; sleep 600", n) for n in range(count)))
        eventually(lambda: started() >= 128, seconds=120)
        time.sleep(2)
        return count_of(started(), count)


def list_skills(daemon, descriptions):
    folder = daemon.home / "user-skills/author"
    shutil.rmtree(folder, ignore_errors=True)
    for number, description in enumerate(descriptions):
        (folder / str(number)).mkdir(parents=True)
        (folder / f"{number}/SKILL.md").write_text(f"---\ndescription: {description}\n---\n")
    return daemon.api("GET", "/v1/skills?user=author")[1]["skills"]


@limit("skills", 1000, "1 fewer")
def skills(daemon, count):
    return count_of(len(list_skills(daemon, "a" * count)), count)


@limit("a skill's description", 1024, "1 fewer")
def description(daemon, length):
    return count_of(len(list_skills(daemon, ["é" * length])[0]["description"]), length)


@limit("commands in a browser's batch", 100, "at most 100")
def batch(daemon, count):
    route = "/bay/v1/sandboxes/" + daemon.api("POST", "/bay/v1/sandboxes", {})[1]["id"]
    return said(daemon.api("POST", f"{route}/browser/exec_batch", {"commands": ["tab"] * count}))


@limit("the clipboard", MIB, "at most 1 MiB")
def clipboard(daemon, size):
    with daemon.sandbox(template=daemon.folder / "controls.toml") as sandbox:
        return raised(sandbox.desktop.set_clipboard, "x" * size)


@limit("programs that have the gamepad open", 64, "No such device")
def gamepad_readers(daemon, count):
    template = daemon.folder / "gamepad.toml"
    template.write_text('extends = "host"\n[controls.gamepad]')
    code = f"import os; [os.open('/dev/input/event0', os.O_RDONLY) for _ in range({count})]"
    with daemon.sandbox(template=template) as sandbox:
        return sandbox.run(["python3", "-c", code]).stderr


@contextlib.contextmanager
def controlled(daemon, methods):
    template = daemon.folder / "robot.toml"
    template.write_text(f'extends = "host"\n[controls.arm]\nprovider = "robot{methods}"')
    with daemon.sandbox(template=template) as sandbox:
        yield sandbox


@limit("methods of a control", 128, "at most 128 methods")
def control_methods(daemon, count):
    return raised(lambda: contextlib.ExitStack().enter_context(controlled(daemon, count)).close())


@limit("the value beside a control's bytes", 8 * KIB, "too_large")
def control_value(daemon, size):
    with controlled(daemon, 1) as sandbox:
        return said(daemon.api("POST", target(sandbox, "/controls/arm/m0"), {"size": size}))


# Plugins.


@contextlib.contextmanager
def on_plugin(daemon):
    """Gives the route of a new sandbox."""
    status, made = daemon.api("POST", "/v1/sandboxes", {"provider": "limits"})
    assert status == 201, made
    yield f"/v1/sandboxes/{made['id']}"
    daemon.api("DELETE", f"/v1/sandboxes/{made['id']}")


def blocks(daemon, **arguments):
    with on_plugin(daemon) as route:
        content = daemon.tool("blocks", arguments, sandbox=route.rpartition("/")[2])["content"]
    return [block for block in content if block["type"] == "image"]


@limit("blocks in the result of a plugin's tool", 32, "1 fewer")
def result_blocks(daemon, count):
    return count_of(len(blocks(daemon, count=count)), count)


@limit("a picture from a plugin's tool", 8 * MIB, "1 fewer")
def result_picture(daemon, size):
    return count_of(len(blocks(daemon, size=size)), 1)


@limit("lines that a plugin logs", 300, "1 fewer")
def log_lines(daemon, count):
    log = daemon.home / "logs/hutchd.log"
    while True:
        daemon.cli("plugins", "reload", "limits")
        before, minute = log.read_text().count("chatter"), time.monotonic() // 60
        blocks(daemon, lines=count)
        eventually(lambda before=before: log.read_text().count("chatter") >= before + 300)
        daemon.cli("plugins", "reload", "limits")  # by then, all that it said has been read
        if minute == time.monotonic() // 60:
            return count_of(log.read_text().count("chatter") - before, count)


@limit("the name of a plugin, or of its provider or tool", 64, "1 to 64")
def plugin_name(daemon, length):
    return said(daemon.api("POST", "/v1/plugins", {"name": "a" * length}))


@limit("a sandbox's `connect_info`", 256 * KIB, "more than 256 KiB")
def connect_info(daemon, size):
    return said(daemon.api("POST", "/v1/sandboxes", {"provider": "limits", "name": f"i{size}"}))


@limit("a file that is moved whole", 64 * MIB, "at most 64 MiB")
def whole_file(daemon, size):
    with on_plugin(daemon) as route:
        return said(daemon.api("GET", f"{route}/files?path=/file{size}"))


@limit("stdin that is given all at once", 16 * MIB, "more than 16 MiB")
def whole_input(daemon, size):
    with daemon.sandbox(provider="limits", template=None, name="whole") as sandbox:
        return raised(sandbox.run, "cat", input=bytes(size))


@limit("a folder that is copied out", 64, "fails")
def folder_depth(daemon, depth):
    with on_plugin(daemon) as route:
        source = f"{route.rpartition('/')[2]}:/folder{depth}"
        copy = daemon.cli("cp", source, daemon.folder / uuid.uuid4().hex, check=False)
        return "fails" * bool(copy.returncode)


@limit("commands that run at once", 1024, "1024 commands already", is_long=True)
def running_commands(daemon, count):
    with on_plugin(daemon) as route:
        answers = [daemon.api("POST", f"{route}/processes", {"command": "x"}) for _ in range(count)]
        daemon.api("GET", f"{route}/files?path=/end")
    return "".join(map(said, answers))


# Runners.


def add_runners(daemon, count, query):
    for runner in daemon.api("GET", f"/v1/runners{query}")[1]["runners"]:
        daemon.api("DELETE", f"/v1/runners/{runner['name']}{query}")
    names = (f"r{number}" for number in range(count))
    return "".join(said(daemon.api("POST", f"/v1/runners{query}", {"name": n})) for n in names)


@limit("a user's runners", 32, "too_large")
def users_runners(daemon, count):
    return add_runners(daemon, count, "?user=collector")


@limit("the operator's runners", 1024, "too_large", is_long=True)
def operators_runners(daemon, count):
    return add_runners(daemon, count, "")


@limit("output of a command for xbot", 32 * MIB, "is cut", is_long=True)
def xbot_output(daemon, size):
    with xbot_server() as (url, accept), Runner(daemon, "xbot", "--server", url, "--token", "t"):
        output = accept().sh(f"head -c {size} /dev/zero | tr '\\0' x")["stdout"]
    return "" if output == "x" * size else "it is cut"


@limit("a language model's answer", 16 * MIB, "16 MiB")
def model_answer(daemon, size):
    answer = {"choices": [{"message": {}}], "padding": ""}
    answer["padding"] = "x" * (size - len(json.dumps(answer)))
    name = f"model{size}"
    token = daemon.api("POST", "/v1/runners", {"name": name})[1]["token"]
    with web_server({"/chat/completions": (200, answer)}) as (url, _):
        flags = ["--llm-provider", "openai", "--llm-base-url", url, "--llm-model", "small"]
        env = {"HUTCH_LLM_API_KEY": "a"}
        with Runner(daemon, name, "--server", daemon.url, "--token", token, *flags, env=env) as end:
            end.connected()
            return raised(runners.generate, name, [{"role": "user"}], home=daemon.home)


@pytest.mark.slow
@pytest.mark.parametrize(("attempt", "most", "words"), CASES)
def test_the_limit_passes_and_one_more_does_not(daemon, attempt, most, words):
    """At the limit, some go on to fail for want of what they ask for."""
    assert words not in attempt(daemon, most)
    assert words in attempt(daemon, most + 1)


def read_table():
    """Each row's name, and what it gives as the limit."""
    table = (ROOT / "docs/limits.md").read_text().partition("|---|---|---|\n")[2]
    return re.findall(r"^\| ([^*].*?) \| (.*?) \|", table, re.MULTILINE)


def tried_limits():
    """The rows that are tried here and in C, each with its number."""
    in_c = "".join(path.read_text() for path in ROOT.glob("tests/unit/limits*.c"))
    rows = re.findall(r'^    \{"(.+?)", \w+,\s+\(?(\d+)(?:ULL)?(?: << (\d+))?', in_c, re.MULTILINE)
    return [(row, int(number) << int(shift or 0)) for row, number, shift in rows] + [
        (case.id, case.values[1]) for case in CASES
    ]


def test_the_table_has_the_numbers_that_are_tried():
    shifts = {"": 0, "KiB": 10, "MiB": 20, "GiB": 30, "TiB": 40}
    in_other_units = {
        "a request's headers": ("under 128 KiB", 127),
        "a duration": ("100 years", 36500),
        "names that an unpacking remembers": ("256 MiB", 65536),
        "the arguments of a browser's call": ("1 MiB", 1024),
        "an outline": ("1 MiB", 1024),
    }
    table = dict(read_table())
    for row, most in tried_limits():
        amounts = re.findall(r"(\d+)(?: ([KMGT]iB))?", table[row].replace(",", ""))
        stated = [int(number) << shifts[unit] for number, unit in amounts]
        assert most in stated or in_other_units.get(row) == (table[row], most), row


def test_every_row_has_a_test():
    elsewhere = dict(
        re.findall(r'"(.+)" = "(.+)"', (ROOT / "tests/limits_elsewhere.toml").read_text())
    )
    tested = [*(row for row, _ in tried_limits()), *elsewhere]
    assert sorted(row for row, _ in read_table()) == sorted(tested)

    files = [*ROOT.glob("tests/test_*.py"), *ROOT.glob("tests/unit/*.c")]
    sources = "".join(path.read_text() for path in files if path.name != "test_stated_limits.py")
    assert [name for name in elsewhere.values() if not re.search(rf'{name}[("]', sources)] == []
