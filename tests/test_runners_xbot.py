"""Each end against xbot's other end, as tests/xbot_peers.py plays it."""

import base64
import contextlib
import hashlib
import os
import time

import pytest

import hutch as sdk
from harness import Hutch, eventually, is_alive
from hutch import Sandbox
from rawclient import Raw, target
from runner_support import SHARED_TOKEN, Runner, listed, open_port, tool, web_server
from xbot_peers import StockRunner, encode, xbot_server


@pytest.fixture(scope="module")
def server(programs):
    with contextlib.closing(Hutch(programs)) as hutch:
        hutch.url = open_port(hutch)
        yield hutch


@pytest.fixture(scope="module")
def line(server):
    with (
        xbot_server() as (url, accept),
        Runner(server, "ours", "--server", f"{url}/ws/cli_user", "--token", "t") as runner,
    ):
        line = accept()
        line.workspace = runner.workspace
        yield line


def test_the_registration(line):
    wanted = {"user_id": "cli_user", "auth_token": "t", "workspace": "/workspace"}
    assert line.registration.items() >= (wanted | {"shell": "/bin/bash"}).items()
    assert line.socket.ping().wait(20)
    line.socket.send("rubbish")
    assert line.ask("fly")[1]["code"] == "EINVAL"
    assert line.ask("llm_models")[1]["code"] == "ENOTSUP"


def test_exec(line):
    argv = ["/bin/bash", "-l", "-c", "cat; echo $PWD $A >&2; exit 4"]
    asked = {"command": "", "shell": False, "dir": "/tmp", "env": ["A=b"], "stdin": "<é>"}
    assert line.ask("exec", args=argv, timeout=0, unknown=1, **asked) == (
        "exec_result",
        {"stdout": "<é>", "stderr": "/tmp b\n", "exit_code": 4, "timed_out": False},
    )
    assert len(line.sh("head -c 6M /dev/zero | tr '\\0' x")["stdout"]) == 6 << 20
    assert line.ask("exec", shell=False, timeout=1)[1]["code"] == "EINVAL"


def test_a_timeout_does_not_make_xbot_run_it_again(line):
    result = line.sh("echo early; sleep 9", timeout=1)
    assert (result["stdout"], result["exit_code"], result["timed_out"]) == ("early\n", 124, False)
    assert "timed out" in result["stderr"]


def test_files(line):
    data = os.urandom(5 << 20)
    assert line.ask("write_file", path="/workspace/a/b", data=encode(data), perm=0o750)[0] == "ok"
    assert line.ask("write_file", path="a/b", data=encode(data), perm=0o644)[0] == "ok"
    assert line.ask("write_file", path="a/b", data="not base64!")[1]["code"] == "EINVAL"
    assert (line.workspace / "a/b").read_bytes() == data
    assert base64.b64decode(line.ask("read_file", path="a/b")[1]["data"]) == data
    assert line.ask("stat", path="a/b")[1]["mode"] == 0o750
    assert line.ask("mkdir_all", path="a/c/d", perm=0o700)[0] == "ok"
    assert line.ask("stat", path="a/c/d")[1]["mode"] == 1 << 31 | 0o700
    entries = line.ask("read_dir", path="a")[1]["entries"]
    assert [(entry["name"], entry["is_dir"]) for entry in entries] == [("b", False), ("c", True)]
    assert line.ask("remove", path="a")[0] == "error"
    assert [line.ask("remove_all", path="a")[0] for _ in range(2)] == ["ok", "ok"]
    assert line.ask("stat", path="a")[1]["code"] == "ENOENT"
    assert line.ask("read_file", path=str(line.workspace.parent / "home/identity"))[0] == "error"


def test_background_tasks(line):
    def start(id, command, **more):
        return line.ask("bg_exec", task_id=id, command=command, shell=True, **more)

    def status(id):
        return line.ask("bg_status", task_id=id)[1]

    assert start("short", "cat >> count; exit 2", stdin="once") == (
        "bg_started",
        {"task_id": "short"},
    )
    assert start("short", "echo twice >> count")[1]["code"] == "EEXIST"
    start("long", "echo up; sleep 603")
    eventually(lambda: status("short")["status"] == "failed" and status("long")["stdout"] == "up\n")
    assert (status("short")["exit_code"], status("long")["status"]) == (2, "running")
    assert (line.workspace / "count").read_text() == "once"
    assert line.ask("bg_kill", task_id="long")[0] == "ok"
    assert status("long")["status"] == "killed"
    eventually(lambda: line.sh("pgrep sleep")["exit_code"] == 1)


def test_streams(line):
    assert line.ask("stdio_start", stream_id="s", command="tr", args=["a", "b"])[0] == "ok"
    for number in range(200):
        line.tell("stdio_write", stream_id="s", data=encode(b"a%d\n" % number))
    assert line.ask("stdio_close", stream_id="s")[0] == "ok"
    assert line.stream("s") == (b"".join(b"b%d\n" % number for number in range(200)), 0)
    assert line.ask("stdio_close", stream_id="s")[1]["code"] == "ENOENT"

    assert line.ask("pty_create", stream_id="p", command="/bin/sh", cols=0, rows=0)[0] == "ok"
    line.tell("pty_stdin", stream_id="p", data=encode(b"stty size\n"))
    line.stream("p", until=b"24 80")
    line.tell("pty_resize", stream_id="p", cols=120, rows=40)
    line.tell("pty_stdin", stream_id="p", data=encode(b"stty size\n"))
    line.stream("p", until=b"40 120")
    assert line.ask("pty_close", stream_id="p")[0] == "ok"
    assert line.stream("p")[1] == 129


def test_a_flood_of_requests_is_refused_and_not_kept(server):
    with xbot_server() as (url, accept), Runner(server, "busy", "--server", url, "--token", "t"):
        line = accept()
        line.ask("stdio_start", stream_id="s", command="sleep", args=["60"])
        for _ in range(4200):
            line.tell("stdio_close", stream_id="s")
        assert "too many requests" in line.ask("stat", path=".")[1]["message"]


def test_downloads_and_the_end_of_a_link(server):
    with xbot_server() as (url, accept), web_server({"/file": (200, "text")}) as (site, _):
        flags = ["--server", url, "--token", "t", "--user-id", "web-7", "--provider", "local"]
        with Runner(server, "bare", *flags, env={"no_proxy": "127.0.0.1"}) as runner:
            line = accept()
            assert (line.path, line.registration["user_id"]) == ("/ws/web-7", "web-7")
            got = line.ask("download_file", url=f"{site}/file", output_path="new/file")
            assert got == ("ok", {"size": 6})
            assert (runner.workspace / "new/file").read_text() == '"text"'
            failed = line.ask("download_file", url=f"{site}/none", output_path="none")
            assert "404" in failed[1]["message"]
            line.ask("bg_exec", task_id="t", command="echo $$; exec sleep 604", shell=True)
            pid = int(eventually(lambda: line.ask("bg_status", task_id="t")[1]["stdout"]))
            line.socket.close()
            assert accept().sh("echo again")["stdout"] == "again\n"
            eventually(lambda: not is_alive(pid))


@pytest.fixture
def stock(server, tmp_path):
    with StockRunner(server.url, SHARED_TOKEN, "theirs", tmp_path) as runner:
        assert runner.welcome == {"type": "register_ok", "body": {"status": "ok"}}
        yield runner
    server.cli("runners", "rm", "theirs")


@pytest.fixture
def far(server, stock):
    with Sandbox(home=server.home, runner="theirs") as sandbox:
        yield sandbox


def test_commands_on_xbots_runner(server, far, tmp_path):
    assert listed(server, "theirs")["program"] == "xbot"
    result = far.run("echo $PWD $A $PATH; echo no >&2; exit 3", env={"A": "b c"})
    assert result.stdout == f"{tmp_path} b c {os.environ['PATH']}\n"
    assert (result.stderr, result.returncode) == ("no\n", 3)
    assert far.run("echo here", cwd="missing").stdout == ""
    assert far.run("printf '\\376\\0\\377' | tee /dev/stderr", binary=True).stderr == b"\xfe\0\xff"
    with pytest.raises(sdk.InvalidArgument, match="cannot act as another user"):
        far.run("id", user="nobody")
    with pytest.raises(sdk.UnsupportedFeature, match="cannot pause"):
        far.pause()


def test_streams_on_xbots_runner(server, far):
    with far.exec("echo aside >&2; while read line; do echo got $line; done; exit 5") as process:
        for word in ("one", "two"):
            time.sleep(0.15)
            process.stdin.write(f"{word}\n")
            assert process.stdout.readline() == f"got {word}\n"
        process.stdin.close()
        result = process.result()
        assert (result.returncode, result.stderr) == (5, "aside\n")
    with far.exec("md5sum", binary=True) as process:
        time.sleep(0.15)
        process.stdin.write(data := os.urandom(1 << 20))
        assert process.result().stdout[:32].decode() == hashlib.md5(data).hexdigest()
    with Raw(server).upgrade(target(far, "/exec")) as idle:
        idle.say({"command": "echo $$ > pid; exec yes"}).next_message()
        pid = int(eventually(lambda: far.run("cat pid").stdout))
        eventually(lambda: not is_alive(pid))
        assert "ahead of its reader" in idle.rest()[-2]["error"]["message"]
    with far.exec("read line; test -t 0 && echo got $line", pty=True) as terminal:
        terminal.resize(30, 100)
        terminal.stdin.write("it\n")
        assert "got it" in terminal.result().stdout

    id = server.cli("exec", far.id, "-d", "-c", "echo $$; sleep 605").stdout.strip()
    pid = int(eventually(lambda: server.cli("logs", far.id, id).stdout))
    assert [each["exit"] for each in server.json("ps", far.id)] == [None]
    far.stop()
    eventually(lambda: not is_alive(pid))


def test_files_on_xbots_runner(far):
    with pytest.raises(sdk.NoSuchFile):
        far.files.remove("none", recursive=True)
    far.run("truncate -s 65M huge")
    with pytest.raises(sdk.TooLarge):
        far.files.read_bytes("huge")


def test_tools_and_the_sync_on_xbots_runner(server, stock, tmp_path):
    def call(name, **arguments):
        status, answer = tool(server, "", "theirs", name, **arguments)
        assert status == 200 and not answer["is_error"], answer
        return answer["content"][0]["text"]

    (server.home / "agents/critic.md").write_text("Be blunt\n")
    server.cli("runners", "sync", "theirs", "on")
    call("edit_file", path="agents/critic.md", old="blunt", new="kind")
    assert "Be kind" in call("read_file", path="agents/critic.md")
    assert "Be kind" in call("shell", command="cat agents/*")
    assert (tmp_path / "agents/critic.md").read_text() == "Be kind\n"


def test_xbots_runner_is_cut_off_and_comes_back(server, stock, far, tmp_path):
    with StockRunner(server.url, SHARED_TOKEN, "theirs", tmp_path) as twin:
        assert "connected already" in twin.welcome["body"]["message"]
    with far.exec("echo once >> count; echo started; sleep 606") as process:
        process.stdin.close()
        process.stdout.readline()
        stock.socket.close()
        with pytest.raises(sdk.SandboxEnded, match="runner theirs was cut off"):
            process.wait()
    with pytest.raises(sdk.SandboxEnded, match="is not connected"):
        far.run("true")
    with StockRunner(server.url, SHARED_TOKEN, "theirs", tmp_path):
        assert far.run("cat count").stdout == "once\n"


def test_a_runner_on_windows_gets_no_unix_shell(server, tmp_path):
    with StockRunner(server.url, SHARED_TOKEN, "pc", tmp_path, shell="powershell.exe") as stock:
        with Sandbox(home=server.home, runner="pc") as far:
            assert far.run(["printenv", "A"], env={"A": "b"}).stdout == "b\n"
            asked = {"args": ["printenv", "A"], "dir": str(tmp_path)}
            assert stock.requests[0]["body"].items() >= asked.items()
            script = "printf '\\344\\275'; sleep 0.1; printf '\\240'; exit 2"
            id = server.cli("exec", far.id, "-d", "sh", "-c", script).stdout.strip()
            assert server.cli("logs", "-f", far.id, id, check=False).stdout == "你"
            with far.exec(["cat"]) as process:
                time.sleep(0.15)
                process.stdin.write("echoed\n")
                assert process.stdout.readline() == "echoed\n"
        assert "/bin/sh" not in str(stock.requests)
