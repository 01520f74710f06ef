"""hutchd and `hutch runner`, at both ends of a link."""

import concurrent.futures
import contextlib
import json
import os
import re
import shlex
import subprocess
import urllib.error
import urllib.request
from pathlib import Path

import pytest
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

import hutch as sdk
from harness import Hutch, eventually
from hutch import Sandbox, runners
from rawclient import Raw, status_of, target
from runner_support import (
    SHARED_TOKEN,
    Relay,
    Runner,
    free_port,
    join,
    listed,
    open_port,
    tool,
    web_server,
)


@pytest.fixture(scope="module")
def server(programs):
    with contextlib.closing(Hutch(programs)) as hutch:
        hutch.url = open_port(hutch)
        yield hutch


@pytest.fixture(scope="module")
def runner(server):
    with join(server, "desk", "--env", "PLACE=desk") as runner:
        yield runner.connected()


def sandbox_on(runner, **options):
    return Sandbox(home=runner.hutch.home, runner=runner.name, **options)


@pytest.fixture
def far(runner):
    with sandbox_on(runner) as sandbox:
        yield sandbox


def test_commands_run_in_a_sandbox_with_the_workspace(runner, far):
    far.run("echo $PLACE $MORE $PWD $(hostname) > note", env={"MORE": "here"})
    assert (runner.workspace / "note").read_text() == "desk here /workspace hutch\n"
    assert far.run(["ls", runner.folder]).returncode != 0
    assert far.run(["sh", "-c", "echo $#", "sh", *["x" * 100_000] * 12]).stdout == "12\n"
    assert far.info["runner"] == "desk" and "PLACE" not in json.dumps(far.info)


def test_each_sandbox_has_a_life_of_its_own(runner, far):
    far.run("echo kept > /tmp/note; sleep 600 &")
    with sandbox_on(runner, network="offline") as other:
        assert other.run("cat /tmp/note || pgrep sleep").returncode != 0
        assert other.run("ls /sys/class/net").stdout == "lo\n"
    far.stop()
    far.start()
    assert far.run("cat /tmp/note; pgrep sleep").stdout == "kept\n"


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"image": "alpine"}, "choice of image"),
        ({"network": "example.org"}, "allow-lists"),
        ({"memory": "1g"}, "limits"),
        ({"mounts": [sdk.Mount("/usr/share", "/a")]}, "mounts"),
    ],
)
def test_what_the_runner_chooses_is_refused(runner, options, words):
    with pytest.raises(sdk.UnsupportedFeature, match=words):
        sandbox_on(runner, **options)


def test_a_slow_reader_stalls_only_itself(server, runner, far):
    pids = (server.pid, runner.process.pid)
    before = [status_of(pid, "VmRSS") for pid in pids]
    with Raw(server).upgrade(target(far, "/exec")) as idle:
        idle.say({"argv": ["yes"]}).next_message()
        for _ in range(30):
            assert far.run("echo x").stdout == "x\n"
        written = far.run("grep wchar /proc/$(pgrep yes)/io").stdout
        assert int(written.split()[1]) < 8 << 20
        for pid, size in zip(pids, before, strict=True):
            assert status_of(pid, "VmRSS") - size < 64 << 10
    eventually(lambda: far.run("pgrep yes").returncode == 1)


def test_a_cut_fails_a_command_and_never_repeats_it(server):
    with (
        Relay(server.url) as relay,
        join(server, "cut", server=relay.url) as runner,
        sandbox_on(runner.connected()) as far,
        sandbox_on(runner) as doomed,
    ):
        far.run("sleep 601 &")
        doomed.run("(while sleep 0.02; do touch beat; done) &")
        with far.exec("echo once >> count; echo started; sleep 602") as process:
            process.stdout.readline()
            relay.cut()
            with pytest.raises(sdk.SandboxEnded, match="runner cut was cut off"):
                process.wait()
        with pytest.raises(sdk.SandboxEnded, match="runner cut is not connected"):
            far.run("true")
        doomed.delete()
        relay.is_up = True
        runner.connected(2)
        assert far.run("cat count; pgrep -a sleep | grep -o '60.$'").stdout == "once\n601\n"
        eventually(lambda: far.run("rm -f beat; sleep 0.2; test -e beat").returncode)


def test_a_silent_line_is_given_up(server):
    with (
        Relay(server.url) as relay,
        join(server, "mute", "--heartbeat", "500ms", server=relay.url) as runner,
        sandbox_on(runner.connected()) as far,
    ):
        relay.mute()
        with pytest.raises(sdk.SandboxEnded, match="cut off"):
            far.run("true")
        runner.connected(2)
        assert far.run("echo back").stdout == "back\n"


def test_sandboxes_outlast_both_programs(new_hutch):
    server = new_hutch("user", config={})
    open_port(server)
    with join(server, "box") as runner:
        runner.connected()
        server.cli("create", "--runner", "box", "--name", "kept")
        server.cli("exec", "kept", "-c", "echo here > /tmp/note")
        runner.stop()
        server.cli("shutdown")
        runner.start().says("cannot reach")
        server.start()
        runner.connected()
        server.cli("start", "kept")
        assert server.cli("exec", "kept", "cat", "/tmp/note").stdout == "here\n"
        server.cli("rm", "kept")
        eventually(lambda: runner.sandboxes() == 0)


def test_wss(new_hutch, tmp_path):
    files = ["-out", tmp_path / "certificate", "-keyout", tmp_path / "key"]
    request = "req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=test"
    name = ["-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run(["openssl", *request.split(), *name, *files], check=True, capture_output=True)
    server, port = new_hutch(), free_port()
    tls = {"tls_cert": str(files[1]), "tls_key": str(files[3])}
    open_port(server, tls, ws_port=port, public_url=f"wss://127.0.0.1:{port}")
    with join(server, "safe") as runner:
        runner.says("certificate is not trusted").stop()
        runner.env["SSL_CERT_FILE"] = str(tmp_path / "certificate")
        with sandbox_on(runner.start().connected()) as far:
            data = os.urandom(3 << 20)
            far.files.write_bytes("/tmp/large", data)
            assert far.files.read_bytes("/tmp/large") == data


def test_local_is_the_machine_and_sees_no_secret(server, tmp_path):
    added = runners.add("bare", home=server.home)
    secrets = {"HUTCH_RUNNER_TOKEN": added.token, "COLOUR": "green"}
    model = ["--llm-provider", "openai", "--llm-api-key", "sk-secret"]
    place = ["--provider", "local", "--workspace", tmp_path / "new"]
    with Runner(server, "bare", "--server", added.server, *model, *place, env=secrets) as runner:
        with sandbox_on(runner.connected()) as far:
            assert far.run("echo $PWD $COLOUR").stdout == f"{tmp_path}/new green\n"
            seen = far.run(f"env; cd /proc/{runner.process.pid}; cat cmdline environ").stdout
            assert "hutch-runner" in seen
            assert not {"isolation", "pause"} & {*far.info["capabilities"]}
            long = far.call("shell", {"command": "seq 30000"})
            assert long.data["full_text"].startswith(f"{tmp_path}/new/.hutch/")
            assert added.token not in seen and "sk-secret" not in seen
        with pytest.raises(sdk.UnsupportedFeature, match="on runner bare"):
            sandbox_on(runner, network="offline")


def test_a_runner_that_is_set_up_anew_gets_new_sandboxes(server, tmp_path):
    with (
        join(server, "moved", "--provider", "local") as runner,
        sandbox_on(runner.connected()) as old,
    ):
        tool(server, "", "moved", "write_file", path="first", content="")
        runner.stop()
        runner.command += ["--workspace", tmp_path]
        runner.start().connected()
        eventually(lambda: old.info["state"] == "stopped")
        with pytest.raises(sdk.Conflict, match="make a new sandbox"):
            old.start()
        tool(server, "", "moved", "write_file", path="second", content="")
        assert (os.listdir(runner.workspace), os.listdir(tmp_path)) == (["first"], ["second"])


def test_the_join_line_and_a_revoked_token(server):
    words = shlex.split(server.cli("runners", "add", "it's").stdout)
    assert words[:3] + words[-2:] == ["hutch", "runner", "--server", "--name", "it's"]
    for file in server.home.glob("hutch.db*"):
        assert words[5].encode() not in file.read_bytes()
    with Runner(server, "other", *words[2:6]) as misnamed:
        assert misnamed.is_refused("this token is for the runner named it's")
    with Runner(server, "it's", *words[2:6]) as runner, sandbox_on(runner.connected()) as far:
        with Runner(server, "it's", *words[2:6], machine="second") as twin:
            assert twin.is_refused("is connected already")
        assert far.run("echo still").stdout == "still\n"
        server.cli("runners", "rm", "it's")
        assert runner.is_refused("has been revoked")
        changes = server.json("audit", "--event", "runner")[-2:]
        assert [change["action"] for change in changes] == ["add", "remove"]
        eventually(lambda: far.info["state"] == "stopped")


def test_the_shared_token_displaces_nobody(server, runner):
    shared = ["--server", server.url, "--token", SHARED_TOKEN]
    with Runner(server, "desk", *shared, machine="second") as impostor:
        assert impostor.is_refused("is another runner's")
    with Runner(server, "spare", *shared) as spare, sandbox_on(spare.connected()) as far:
        assert listed(server, "spare")["user"] is None
        assert server.json("runners", "--user", "carol") == []
        server.cli("runners", "assign", "spare", "carol")
        assert server.json("runners", "--user", "carol")[0]["connected"]
        with pytest.raises(sdk.SandboxError):
            far.run("true")
    with Runner(server, "spare", *shared, machine="second") as impostor:
        assert impostor.is_refused("is another runner's")
    with spare.start():
        assert listed(server, spare.connected().name)["user"] == "carol"


def test_a_shared_token_is_revoked_by_the_settings(server):
    with Runner(server, "old", "--server", server.url, "--token", SHARED_TOKEN) as runner:
        runner.connected()
        server.cli("config", "set", "sandbox.auth_token", "another")
        try:
            assert not listed(server, "old")["connected"]
            assert runner.is_refused("has been revoked")
        finally:
            server.cli("config", "set", "sandbox.auth_token", SHARED_TOKEN)


def test_users_keep_to_their_own(server):
    for name in ("skills/greet/SKILL.md", "agents/critic.md"):
        (server.home / name).parent.mkdir(exist_ok=True)
        (server.home / name).write_text("---\ndescription: Synced\n---\n")
    with join(server, "hers", user="alice") as hers, join(server, "his", user="bob") as his:
        hers.connected()
        his.connected()
        server.cli("runners", "sync", "hers", "on", "--user", "alice")
        for user, name in (("alice", "hers"), ("bob", "his")):
            assert tool(server, user, name, "write_file", path=user, content="")[0] == 200
        assert sorted(os.listdir(hers.workspace)) == ["agents", "alice", "skills"]
        assert "Synced" in (hers.workspace / "agents/critic.md").read_text()
        assert "Synced" in (hers.workspace / "skills/greet/SKILL.md").read_text()
        assert os.listdir(his.workspace) == ["bob"]

        answer = tool(server, "bob", "hers", "write_file", path="bob", content="")
        assert "bob has no runner named hers" in json.dumps(answer)
        assert [each.name for each in runners.list(user="bob", home=server.home)] == ["his"]
        for line in ("rm hers", "sync hers off", "assign his alice"):
            assert server.cli("runners", *line.split(), "--user", "bob", check=False).returncode
        assert (listed(server, "hers")["sync"], listed(server, "his")["user"]) == (True, "bob")


def test_a_public_url_opens_the_port_to_other_machines(new_hutch):
    server = new_hutch(
        prefix=["unshare", "--net"] if os.geteuid() == 0 else pytest.skip("not root")
    )
    open_port(server, ws_port=8080, public_url="ws://bot.example:8080")
    assert "--server ws://bot.example:8080 " in server.cli("runners", "add", "far").stdout
    tables = "".join(path.read_text() for path in Path(f"/proc/{server.pid}/net").glob("tcp*"))
    assert re.search(r" 0+:1F90 0+:0000 0A", tables)


def test_the_port_serves_nothing_else(server):
    with pytest.raises(urllib.error.HTTPError, match="404"):
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        opener.open(server.url.replace("ws", "http") + "/v1/sandboxes")
    port = int(server.url.rpartition(":")[2])
    assert f" 0100007F:{port:04X} 00000000:0000 0A" in Path("/proc/net/tcp").read_text()


@pytest.mark.parametrize(
    ("first", "code"),
    [
        ('{"type": "register", "body": {"user_id": "x", "auth_token": "wrong"}}', "AUTH_FAILED"),
        ('{"type": "register", "body": {"user_id": "x", "auth_token": ""}}', "AUTH_FAILED"),
        ('{"type": "register", "body": {"auth_token": 7}}', "EINVAL"),
        ('{"type": "exec"}', "EINVAL"),
        ("rubbish", "EINVAL"),
        ('"' + "x" * 20_000 + '"', "EIO"),
    ],
    ids=lambda value: value[:60],
)
def test_a_bad_registration_is_told_so(server, first, code):
    with connect(server.url + "/ws/x") as line:
        line.send(first)
        assert json.loads(line.recv(20))["body"]["code"] == code
        with pytest.raises(ConnectionClosed):
            line.recv(20)


def test_a_runner_that_ignores_the_window_loses_only_that_stream(server, far):
    body = {"user_id": "flood", "auth_token": SHARED_TOKEN, "hutch": {"version": 1}}
    with (
        connect(server.url, compression=None) as line,
        concurrent.futures.ThreadPoolExecutor() as pool,
    ):
        line.send(json.dumps({"type": "register", "body": body}))
        line.recv(20)
        creation = pool.submit(server.cli, "create", "--runner", "flood", "--name", "flooded")
        line.send(json.dumps({"id": json.loads(line.recv(20))["id"], "type": "ok"}))
        creation.result()
        with Raw(server).head("GET", "/v1/sandboxes/flooded/files?path=x"):
            number = line.recv(20)[1:5]
            for rubbish in (b"", b"\2", b"\1" + bytes(9), b"\77" + number, "[", '{"type": "ok"}'):
                line.send(rubbish)
            line.send(b"\2" + number + bytes([0, 0, 0, 0, 100, 0, 0, 0]))
            piece = (1 << 16).to_bytes(4, "little") + bytes([102, 0, 0, 0]) + bytes(1 << 16)
            for _ in range(200):
                line.send(b"\2" + number + piece)
            while line.recv(20) != b"\5" + number:
                continue
        assert listed(server, "flood")["connected"]
    assert far.run("echo fine").stdout == "fine\n"


TERMS = {"type": "array", "description": "", "items": {"type": "number"}}
TOOLS = [{"name": "add", "parameters": [TERMS | {"name": "terms", "required": True}]}]
SCHEMA = {"type": "object", "properties": {"terms": TERMS}, "required": ["terms"]}
CALLS = [{"id": id, "name": "add", "arguments": '{"terms":[1,2]}'} for id in "ab"]
MESSAGES = [
    {"role": "system", "content": "Be brief"},
    {"role": "user", "content": "Sum up"},
    {"role": "assistant", "content": "", "tool_calls": CALLS},
    *({"role": "tool", "content": "3", "tool_call_id": id, "tool_name": "add"} for id in "ab"),
]


@contextlib.contextmanager
def model(server, api, answers):
    with web_server(answers) as (url, requests):
        flags = ["--llm-provider", api, "--llm-base-url", url, "--llm-model", "small"]
        with join(server, api, *flags, env={"HUTCH_LLM_API_KEY": "sk-secret"}) as runner:
            runner.connected()
            yield lambda: runners.generate(api, MESSAGES, tools=TOOLS, home=server.home), requests


def test_an_openai_model(server):
    function = {"name": "add", "arguments": CALLS[0]["arguments"]}
    call = {"id": "a", "type": "function", "function": function}
    choice = {"message": {"content": None, "tool_calls": [call]}, "finish_reason": "tool_calls"}
    usage = {"prompt_tokens": 7, "completion_tokens": 2}
    answers = {
        "/chat/completions": (200, {"choices": [choice], "usage": usage}),
        "/models": (200, {"data": [{"id": "large"}, {"id": "small"}]}),
    }
    with model(server, "openai", answers) as (generate, requests):
        answer = generate()
        assert (answer["tool_calls"], answer["finish_reason"]) == (CALLS[:1], "tool_calls")
        assert answer["usage"]["total_tokens"] == 9
        headers, sent = requests[0]
        assert (headers["Authorization"], sent["model"]) == ("Bearer sk-secret", "small")
        assert sent["tools"][0]["function"]["parameters"] == SCHEMA
        assert sent["messages"][2]["tool_calls"][0] == call
        assert sent["messages"][3] == {"role": "tool", "content": "3", "tool_call_id": "a"}
        assert server.api("GET", "/v1/runners/openai/models")[1] == {"models": ["small", "large"]}
        answers["/chat/completions"] = (401, {"error": {"message": "sk-secret is wrong"}})
        with pytest.raises(sdk.SandboxError, match=r"status 401: \[the key\] is wrong"):
            generate()


def test_an_anthropic_model(server, runner):
    use = {"type": "tool_use", "id": "a", "name": "add", "input": {"terms": [1, 2]}}
    usage = {"input_tokens": 3, "output_tokens": 2, "cache_read_input_tokens": 4}
    message = {"content": [{"type": "text", "text": "So"}, use], "stop_reason": "tool_use"}
    answers = {"/v1/messages": (200, message | {"usage": usage})}
    with model(server, "anthropic", answers) as (generate, requests):
        answer = generate()
    assert (answer["content"], answer["tool_calls"]) == ("So", CALLS[:1])
    assert (answer["finish_reason"], answer["usage"]["prompt_tokens"]) == ("tool_calls", 7)
    headers, sent = requests[0]
    assert (headers["x-api-key"], sent["system"][0]["text"]) == ("sk-secret", "Be brief")
    assert sent["tools"][0]["input_schema"] == SCHEMA
    assert [len(turn["content"]) for turn in sent["messages"]] == [1, 2, 2]
    assert sent["messages"][1]["content"][0] == use
    with pytest.raises(sdk.UnsupportedFeature, match="has no model"):
        runners.generate(runner.name, MESSAGES, home=server.home)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("runner --token t", "needs --server and --token"),
        ("runner --server ftp://127.0.0.1 --token t", "is not ws://"),
        ("runner --server 127.0.0.1:1 --token t --name ../up", "has a space, slash"),
        ("runner --server 127.0.0.1:1 --token t --llm-provider gemini", "openai"),
        ("runner --server 127.0.0.1:1 --token t --name desk", "runs on this machine already"),
        ("runners ad x", 'did you mean "add"?'),
        ("runners add desk", "named desk already"),
        ("runners sync desk maybe", "on or off"),
        ("run --runner nowhere true", "no runner named nowhere"),
    ],
)
def test_mistakes(server, runner, line, words):
    env = runner.env if line.startswith("runner ") else server.env
    result = server.cli(*line.split(), check=False, env=env, timeout=20)
    assert result.returncode == 125 and words in result.stderr, result.stderr
