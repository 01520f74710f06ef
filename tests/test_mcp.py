"""MCP line by line: both eras, over stdio and over HTTP."""

import base64
import contextlib
import json
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlencode

import pytest

from cli_support import HOST, refusal
from harness import UnixConnection, eventually
from mcp_support import (
    META,
    VERSION,
    VERSION_KEY,
    add_skill,
    data_of,
    message,
    serving,
    shell,
    stateless,
)

HOSTED = {"sandbox": {"template": "host"}}


@pytest.fixture
def server(hutch, env):
    with serving(hutch, "--sandbox", env.id) as stdio:
        yield stdio


def sleepers(env):
    return env.run("cat /proc/[0-9]*/comm").stdout.split().count("sleep")


def sandboxes_of(hutch, server):
    return [each for each in hutch.json("list") if each["owner_pid"] == server.process.pid]


# Stdio


def test_both_eras_in_one_process_with_no_settings_and_nothing_built(new_hutch):
    hutch = new_hutch()
    with serving(hutch) as server:
        found = server.ask(stateless("server/discover", "first"))
        assert (found["id"], found["result"]["supportedVersions"]) == ("first", [VERSION])
        assert found["result"]["_meta"]["io.modelcontextprotocol/serverInfo"]["name"] == "hutch"
        for asked, agreed in [("2024-11-05", "2024-11-05"), ("2099-01-01", "2025-11-25")]:
            result = server.ask(message("initialize", protocolVersion=asked))["result"]
            assert result["protocolVersion"] == agreed
            assert result["capabilities"] == found["result"]["capabilities"]
        server.send(message("notifications/initialized", None), b"", b" \r")
        assert server.ask(message("ping", 0)) == {"jsonrpc": "2.0", "id": 0, "result": {}}
        old = server.ask(message("tools/list"))["result"]
        new = server.ask(stateless("tools/list"))["result"]
        assert new == old | {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"}
        assert old["tools"] == hutch.json("tools")
        assert server.finish() == []
    assert hutch.json("list") == []
    assert not list(hutch.home.glob("layers/*"))


def test_a_result_has_no_structured_content_to_hide_the_rest(server):
    result = server.ask(shell("printf 'a\\0\\n你'; exit 3"))["result"]
    assert result.keys() == {"content", "isError", "_meta", "resultType"}
    assert result["isError"]
    assert "a\0\n你" in result["content"][0]["text"]
    assert result["_meta"]["hutch/data"]["exit_code"] == 3
    wrong = server.ask(stateless("tools/call", name="shell"))["result"]
    assert wrong["isError"]
    assert "command" in wrong["content"][0]["text"]


MISTAKES = [
    (b"hello", None, -32700),
    (b'{"jsonrpc":"2.0","id":7,"method":"ping","params":{', 7, -32700),
    (
        rb'{"method":"ping","params":{"id":1,"a":"\ud83d\"},"},"jsonrpc":"2.0","id":"x"}',
        "x",
        -32700,
    ),
    (b'{"jsonrpc":"2.0","id":7,"method":"ping","params":{"a":"\xff"}}', 7, -32700),
    ([message("ping")], None, -32700),
    ({"id": 7, "method": "ping"}, 7, -32600),
    (message("ping", [1]), None, -32600),
    (message("ping") | {"params": 3}, 1, -32600),
    (message("fly"), 1, -32601),
    (stateless("ping"), 1, -32601),
    (message("server/discover"), 1, -32602),
    (stateless("tools/list", _meta={VERSION_KEY: VERSION}), 1, -32602),
    (stateless("tools/list", _meta=META | {VERSION_KEY: "1999-01-01"}), 1, -32022),
    (stateless("tools/call"), 1, -32602),
    (stateless("tools/call", name="fly"), 1, -32602),
    (stateless("tools/call", name="shell", arguments="ls"), 1, -32602),
    (stateless("resources/read", uri="file:///etc/passwd"), 1, -32602),
    (stateless("resources/read", uri="skill://..%2F../SKILL.md"), 1, -32602),
    (stateless("resources/read", uri="skill://%ff/SKILL.md"), 1, -32602),
]


def test_mistakes_are_answered_by_their_id_and_end_nothing(server):
    for line, id, code in MISTAKES:
        response = server.ask(line)
        assert (response["id"], response["error"]["code"]) == (id, code), (line, response)
    assert server.ask(b"\xef\xbb\xbf" + json.dumps(message("ping")).encode() + b"\r")["id"] == 1
    assert server.run("echo well") == "well\n"


def test_large_messages_pass_both_ways_and_larger_ones_are_refused(server):
    blob = base64.b64encode(bytes(range(256)) * 20_000).decode()
    upload = stateless("tools/call", name="upload_file", arguments={"path": "a", "base64": blob})
    assert not server.ask(upload)["result"]["isError"]
    result = server.ask(stateless("tools/call", name="download_file", arguments={"path": "a"}))
    assert result["result"]["content"][-1]["resource"]["blob"] == blob
    refused = server.ask(shell("x" * (49 << 20), id=9))
    assert (refused["id"], refused["error"]["data"]["code"]) == (9, "too_large")
    assert server.run("echo well") == "well\n"


def test_calls_run_side_by_side(server):
    server.send(shell("until [ -e go ]; do sleep 0.02; done", id="slow"))
    assert server.ask(message("ping", "quick"))["id"] == "quick"
    server.send(shell("touch go", id="go"))
    assert {server.receive()["id"], server.receive()["id"]} == {"slow", "go"}


def test_a_client_may_write_everything_before_it_reads(server):
    server.send(*(message("tools/list", id, padding="x" * 1000) for id in range(300)))
    assert sorted(server.receive()["id"] for _ in range(300)) == list(range(300))


def test_a_cancelled_call_stops_and_is_never_answered(server, env):
    server.send(shell("sleep 600", id=1), shell("sleep 600", id="1"))
    eventually(lambda: sleepers(env) == 2)
    server.send(message("notifications/cancelled", None, requestId="1"))
    eventually(lambda: sleepers(env) == 1)
    server.send(*(message("notifications/cancelled", None, requestId=id) for id in (1, 99, None)))
    eventually(lambda: sleepers(env) == 0)
    assert server.finish() == []


def test_the_end_of_stdin_lets_quick_calls_finish_and_stops_the_rest(server, env):
    server.send(shell("sleep 600"))
    eventually(lambda: sleepers(env))
    server.process.stdin.write(json.dumps(message("ping", "no line's end")).encode())
    assert [each["id"] for each in server.finish()] == ["no line's end"]
    eventually(lambda: not sleepers(env))


def test_without_a_session_each_process_has_a_sandbox_that_ends_with_it(hutch):
    with serving(hutch, *HOST) as one, serving(hutch, *HOST, "-e", "A=b") as other:
        one.run("touch mine")
        assert (one.run("ls"), other.run("ls; echo $A")) == ("mine\n", "b\n")
        assert [len(sandboxes_of(hutch, each)) for each in (one, other)] == [1, 1]
        one.finish()
        other.process.kill()
        eventually(lambda: not sandboxes_of(hutch, one) + sandboxes_of(hutch, other))


def test_a_session_outlives_the_process_and_the_daemon_and_no_call_runs_twice(new_hutch):
    hutch = new_hutch(config=HOSTED)
    with serving(hutch, "--session", "chat") as server:
        server.run("true")
        (env,) = (each["id"] for each in hutch.json("sessions"))
        for end in (hutch.kill, lambda: hutch.cli("shutdown")):
            server.send(shell("echo ran >> log; touch began; sleep 600", id=5))
            eventually(lambda: not hutch.cli("exec", env, "rm", "began", check=False).returncode)
            end()
            lost = server.receive()
            assert (lost["id"], "before it had finished" in lost["error"]["message"]) == (5, True)
            server.run("true")
        hutch.kill()
        assert server.run("cat log") == "ran\n" * 2
    seen = hutch.json("tool", "shell", "--session", "chat", '{"command": "cat log"}')
    assert seen["data"]["stdout"] == "ran\n" * 2


def test_a_cancelled_first_call_leaves_the_template_building(hutch, tmp_path):
    (tmp_path / "slow.sh").write_text(f"echo {tmp_path} > /built; sleep 1")
    with serving(hutch, *HOST, "--setup", tmp_path / "slow.sh") as server:
        server.send(shell("true"), message("notifications/cancelled", None, requestId=1))
        eventually(lambda: sandboxes_of(hutch, server))
        assert server.run("cat /built") == f"{tmp_path}\n"


def test_a_user_gets_only_that_users_tools(hutch):
    with serving(hutch, *HOST, "--user", "member") as server:
        names = [tool["name"] for tool in server.ask(stateless("tools/list"))["result"]["tools"]]
        assert ("read_file" in names, "shell" in names) == (True, False)
        assert server.ask(shell("true"))["error"]["data"] == {"code": "forbidden"}


def test_wrong_options_are_named(hutch):
    assert "exclude each other" in refusal(hutch, "mcp", "--sandbox", "a", "--memory", "1g")
    with serving(hutch, "--template", "codign") as server:
        assert "coding" in server.ask(stateless("tools/list"))["error"]["message"]
    with serving(hutch, "--user", "a\tb") as server:
        server.send(message("notifications/initialized", None))
        assert "control character" in server.ask(message("initialize", 2))["error"]["message"]
        assert server.finish() == []


@pytest.mark.parametrize("runtime", ["none", "local", "sandbox"])
def test_skills_are_offered_in_every_runtime(new_hutch, runtime):
    hutch = new_hutch(config=HOSTED | {"computer_use": {"runtime": runtime}})
    file = add_skill(hutch, "问候", "Says hello")
    with serving(hutch) as server:
        for first in (message("initialize"), stateless("server/discover")):
            assert "Says hello" in server.ask(first)["result"]["instructions"]
        (skill,) = server.ask(stateless("resources/list"))["result"]["resources"]
        assert (skill["name"], skill["description"]) == ("问候", "Says hello")
        (read,) = server.ask(stateless("resources/read", uri=skill["uri"]))["result"]["contents"]
        assert read["text"] == file.read_text()
        assert bool(server.ask(stateless("tools/list"))["result"]["tools"]) == (runtime != "none")


# HTTP


def post(hutch, body, query="", **headers):
    """The status, the body and the headers. In a header's name, _ stands for -."""
    with contextlib.closing(UnixConnection(hutch.home)) as connection:
        named = {key.replace("_", "-"): value for key, value in headers.items() if value}
        connection.request("POST", f"/mcp?{query}", json.dumps(body), named)
        response = connection.getresponse()
        return response.status, json.loads(response.read() or "null"), response.headers


def test_headers_must_agree_with_the_body(hutch, env):
    right = {"MCP_Protocol_Version": VERSION, "Mcp_Method": "tools/call", "Mcp_Name": "shell"}
    call, query = shell("echo >> ran"), f"sandbox={env.id}"
    for name in right:
        for wrong in (None, "other"):
            status, response, _ = post(hutch, call, query, **right | {name: wrong})
            assert (status, response["error"]["code"]) == (400, -32020)
    assert post(hutch, call, query, **right | {"Mcp_Name": "=?base64?c2hlbGw=?="})[0] == 200
    assert env.files.read_text("ran") == "\n"
    assert post(hutch, stateless("fly"), **right | {"Mcp_Method": "fly"})[0] == 404
    assert post(hutch, message("fly"))[0] == 200
    assert post(hutch, message("tools/list"), MCP_Protocol_Version=VERSION)[0] == 400
    future = stateless("tools/call", name="shell", _meta=META | {VERSION_KEY: "2099-01-01"})
    status, response, _ = post(hutch, future, **right | {"MCP_Protocol_Version": "2099-01-01"})
    assert status == 400
    assert response["error"]["data"] == {"supported": [VERSION], "requested": "2099-01-01"}


def test_a_build_outlasts_the_call_that_began_it_but_not_hutchd(new_hutch):
    hutch = new_hutch().start()

    def hang_up_during_build(seconds):
        file = hutch.folder / f"{seconds}.sh"
        file.write_text(f"sleep {seconds}")
        before = set(hutch.home.glob("sandboxes/*"))
        options = json.dumps({"template": "host", "setup": {"script": str(file)}})
        with contextlib.closing(UnixConnection(hutch.home)) as connection:
            call = json.dumps(shell("true", make=message))
            connection.request("POST", f"/mcp?{urlencode({'options': options})}", call)
            eventually(lambda: set(hutch.home.glob("sandboxes/*")) - before)

    hang_up_during_build(1)
    eventually(lambda: hutch.json("sessions"))
    hang_up_during_build(600)
    hutch.cli("shutdown")


def test_a_model_may_name_a_sandbox_only_where_the_url_names_nothing(new_hutch):
    hutch = new_hutch(config=HOSTED | {"computer_use": {"admins": ["alice"]}}).start()

    def run(query, sandbox):
        return post(hutch, shell("ls", make=message, sandbox=sandbox), query)[1]

    with hutch.sandbox(name="dev") as env:
        env.run("touch here")
        for query in ("", "user=alice", "session=a", "sandbox=dev", "options={}"):
            for tool in post(hutch, message("tools/list"), query)[1]["result"]["tools"]:
                offered = "sandbox" in tool["inputSchema"]["properties"]
                assert offered == (query in ("", "user=alice"))
        assert data_of(run("", "dev"))["stdout"] == "here\n"
        assert data_of(run("", ""))["stdout"] == data_of(run("", None))["stdout"] == ""
        assert run("", 3)["error"]["code"] == -32602
        assert run("session=a", "dev")["result"]["isError"]
        assert run("user=alice", "dev")["error"]["data"] == {"code": "not_found"}


def test_an_old_client_cancels_only_its_own_call(hutch, env):
    query = f"sandbox={env.id}"
    mine, other = (post(hutch, message("initialize"))[2]["Mcp-Session-Id"] for _ in range(2))
    cancel = message("notifications/cancelled", None, requestId=1)
    with ThreadPoolExecutor() as pool:
        call = pool.submit(post, hutch, shell("sleep 30", make=message), query, Mcp_Session_Id=mine)
        eventually(lambda: sleepers(env))
        assert post(hutch, cancel, query, Mcp_Session_Id=other)[:2] == (202, None)
        post(hutch, cancel, "user=mallory", Mcp_Session_Id=mine)
        post(hutch, cancel, query)
        with pytest.raises(TimeoutError):
            call.result(0.2)
        post(hutch, cancel, query, Mcp_Session_Id=mine)
        assert call.result()[:2] == (202, None)
    eventually(lambda: not sleepers(env))
