"""Provider plugins: the contract, their settings, and plugins that misbehave."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness import ROOT, eventually
from hutch import DirectoryNotEmpty, NoSuchFile, NotADirectory, Sandbox
from plugin_support import install, install_example

LEDGER, POSIX = ROOT / "tests/plugins/ledger", ROOT / "tests/plugins/posix"
BYTES = bytes(range(256)) * 600


def ledger(new_hutch, settings=None, **config):
    hutch = new_hutch(config={"sandbox": {"mode": "ledger"}, **config})
    install(hutch, LEDGER)
    if settings:
        (hutch.home / "config").mkdir()
        (hutch.home / "config/ledger_config.json").write_text(json.dumps(settings))
    return hutch.start()


def notes(hutch):
    """What the ledger has noted since it was last asked."""
    path = hutch.home / "plugin-data/ledger/notes"
    lines = path.read_text().splitlines()
    path.write_text("")
    return [json.loads(line) for line in lines]


def events(hutch):
    return [note["event"] for note in notes(hutch)]


def folders(hutch, plugin="ledger"):
    return list(hutch.home.glob(f"plugin-data/{plugin}/*-*"))


def refusal(hutch, *arguments):
    result = hutch.cli(*arguments, check=False)
    assert result.returncode == 125, result
    return result.stderr


def text_of(result):
    return result["content"][0]["text"]


def plugins(hutch):
    return {each["name"]: each for each in hutch.api("GET", "/v1/plugins")[1]["plugins"]}


def providers(hutch):
    return {each["name"]: each for each in hutch.api("GET", "/v1/providers")[1]["providers"]}


def posix(hutch, name, **declared):
    folder = install(hutch, POSIX, name)
    usual = json.loads((folder / "provider.json").read_text())
    (folder / "provider.json").write_text(json.dumps(usual | declared))
    return folder


def test_a_sandbox_is_resumed_after_a_stop_a_reload_and_a_restart(new_hutch):
    hutch = ledger(new_hutch, provider_settings={"sandbox": {"ledger_ttl": 5}})
    hutch.cli("create", "--name", "first")
    assert notes(hutch)[0]["config"] == {"region": "north", "ttl": 5}
    hutch.cli("exec", "first", "-c", "echo kept > page")
    hutch.cli("rename", "first", "second")
    assert "use --force" in refusal(hutch, "plugins", "reload", "ledger")
    for interruption, heard in [
        (("stop", "second"), ["shutdown"]),
        (("plugins", "reload", "--force", "ledger"), ["shutdown", "terminate"]),
        (("shutdown",), ["shutdown", "terminate"]),
    ]:
        hutch.cli(*interruption)
        assert events(hutch) == heard
        hutch.cli("start", "second")
        probe, create = notes(hutch)
        assert probe["info"]["name"] == "second"
        assert create["config"]["resume"] is True
        assert hutch.cli("exec", "second", "cat", "page").stdout == "kept"
    hutch.cli("stop", "second")
    shutil.rmtree(*folders(hutch))
    assert "no longer has this sandbox" in refusal(hutch, "start", "second")


def test_sandboxes_wait_for_a_plugin_that_is_away(new_hutch):
    hutch = ledger(new_hutch)
    hutch.tool("write_file", {"path": "page", "content": "kept"}, session="chat")
    hutch.cli("create", "--name", "doomed")
    hutch.cli("plugins", "unload", "--force", "ledger")
    hutch.cli("shutdown")
    assert "is not loaded" in refusal(hutch, "start", "doomed")
    assert "ledger" not in providers(hutch)
    assert "is not loaded" in hutch.api("GET", "/v1/routing")[1]["problem"]
    assert "is not loaded" in text_of(hutch.tool("read_file", {"path": "page"}, session="chat"))
    assert hutch.api("POST", "/v1/tools/ledger_stamp", {"times": 1})[0] == 404
    hutch.cli("rm", "doomed")
    assert len(folders(hutch)) == 2
    hutch.cli("plugins", "load", "ledger")
    assert len(folders(hutch)) == 1
    assert "kept" in text_of(hutch.tool("read_file", {"path": "page"}, session="chat"))


def test_what_a_killed_daemon_had_no_record_of_is_destroyed(new_hutch):
    hutch = ledger(new_hutch)
    with hutch.popen("run", "-n", "-c", "touch begun; sleep 60"):
        eventually(lambda: list(hutch.home.glob("plugin-data/ledger/*/begun")))
        hutch.kill()
    hutch.start()
    eventually(lambda: not folders(hutch))


def test_a_sandbox_that_is_given_up_half_made_is_destroyed(new_hutch):
    hutch = ledger(new_hutch)
    assert plugins(hutch)["ledger"]["state"] == "loaded"
    (hold := hutch.home / "plugin-data/ledger/hold").touch()
    with hutch.popen("run", "-n", "true") as client:
        eventually(lambda: folders(hutch))
        assert "use --force" in refusal(hutch, "plugins", "reload", "ledger")
        client.kill()
    eventually(lambda: not list(hutch.home.glob("plugin-sandboxes/ledger/*")))
    hold.unlink()
    eventually(lambda: not folders(hutch))


def test_a_provider_that_cannot_reconnect_starts_afresh(new_hutch):
    hutch = ledger(new_hutch, {"test": {"persistent": False}})
    hutch.cli("create", "--name", "brief")
    hutch.cli("stop", "brief")
    hutch.cli("start", "brief")
    hutch.cli("plugins", "unload", "--force", "ledger")
    assert events(hutch) == ["create", "destroy", "create", "destroy", "terminate"]


def test_tools_are_offered_on_their_provider_to_those_who_may_execute(new_hutch):
    hutch = ledger(new_hutch, computer_use={"admins": ["alice"]})
    assert providers(hutch)["ledger"] == {
        "name": "ledger",
        "capabilities": ["filesystem", "python", "shell"],
        "tool_names": ["ledger_stamp"],
        "system_prompt": "Stamp every page.",
        "plugin": "ledger",
    }
    assert "ledger_stamp" in hutch.cli("tools", "--user", "alice").stdout
    assert "ledger_stamp" not in hutch.cli("tools", "--user", "bob").stdout
    assert "ledger_stamp" not in hutch.cli("tools", "--template", "host").stdout
    assert hutch.api("POST", "/v1/tools/ledger_stamp?user=bob", {"times": 1})[0] == 403

    def call(name, **arguments):
        return hutch.tool(name, arguments, user="alice", session="chat")

    assert call("ledger_stamp", times=3)["content"] == [
        {"type": "text", "text": "alice in chat: 4"},
        {"type": "image", "mimeType": "image/png", "data": "cGljdHVyZQ=="},
    ]
    assert call("shell", command="cat stamps")["data"]["stdout"] == "xxx"
    assert "ZeroDivisionError" in text_of(call("ledger_stamp", times=0))
    assert "required" in text_of(call("ledger_stamp"))
    assert "whole number" in text_of(call("ledger_stamp", times="3"))
    entries = hutch.api("GET", "/v1/audit?tool=ledger_stamp")[1]["entries"]
    assert [entry["outcome"] for entry in entries] == ["refused", "ok", *["failed"] * 3]

    call("python", code="pages = 41")
    assert "at most 96 MiB" in text_of(call("python", code="print('\\1' * (17 << 20))"))
    assert text_of(call("python", code="print(pages + 1)")) == "42\n"
    assert call("python", code="1 / 0")["is_error"]
    assert call("shell", command="sleep 30", timeout=0.2)["data"]["timed_out"]
    assert not call("shell", command="sleep 30", background=True)["is_error"]
    assert "what a plugin prints" in (hutch.home / "logs/hutchd.log").read_text()


def exercise_files(env, content):
    env.files.write_bytes("a b/it's\nhere", content)
    assert env.files.read_bytes("a b/it's\nhere") == content
    assert [(each.name, each.size) for each in env.files.list("a b")] == [
        ("it's\nhere", len(content))
    ]
    with pytest.raises(NoSuchFile):
        env.files.read_bytes("missing")
    with pytest.raises(NotADirectory):
        env.files.list("a b/it's\nhere")
    with pytest.raises(DirectoryNotEmpty):
        env.files.remove("a b")
    env.files.remove("a b", recursive=True)
    assert env.files.list(".") == []


@pytest.mark.parametrize("parts", [["shell", "transfers"], ["shell"], []])
def test_files_are_served_by_whatever_a_booter_has(new_hutch, parts):
    hutch = ledger(new_hutch, {"test": {"parts": parts}})
    with Sandbox(home=hutch.home) as env:
        exercise_files(env, BYTES if parts else b"text\n")
    eventually(lambda: not folders(hutch))


def test_settings_are_checked_masked_and_kept(new_hutch):
    hutch = ledger(new_hutch)
    saved = hutch.home / "config/ledger_config.json"
    assert plugins(hutch)["ledger"]["version"] == "1.2.0"
    assert json.loads(saved.read_text())["ledger_ttl"] == 60
    words = ("ledger_ttl=90", "ledger_token=hush", "test.pin=hush", "ledger_region=south")
    shown = hutch.json("plugins", "config", "ledger", *words)
    assert "hush" not in json.dumps([shown, hutch.json("audit")])
    assert hutch.api("PATCH", "/v1/plugins/ledger/config", shown["values"]) == (200, shown)
    before = saved.read_text()
    assert before.count("hush") == 2
    assert saved.stat().st_mode & 0o077 == 0
    for word, cause in [
        ("ledger_ttl=soon", "ledger_ttl: expected a whole number"),
        ("ledger_region=west", 'one of ["north","south"]'),
        ("ledger_tll=1", 'did you mean "ledger_ttl"'),
        ("test.persistent=3", "test: persistent: expected true or false"),
        ("ledger_ttl", "KEY=VALUE"),
    ]:
        assert cause in refusal(hutch, "plugins", "config", "ledger", word)
    assert saved.read_text() == before
    hutch.cli("create")
    assert notes(hutch)[-1]["config"] == {"region": "south", "ttl": 90}
    shown = hutch.json("plugins", "config", "ledger", "--rm", "ledger_ttl")
    assert (shown["values"]["ledger_ttl"], shown["needs_reload"]) == (60, True)


def test_a_declaration_that_must_not_be_is_refused(new_hutch):
    hutch = new_hutch()
    tool = {"name": "shell", "description": "Mine", "parameters": {"type": "object"}}
    cases = {
        "built-in provider": {"id": "native", "replace": True},
        "built-in tool": {"tools": [tool]},
        "no existence probe": {"supports_persistent_reconnect": True},
        "no such tool is registered": {"tool_names": ["ghost"]},
        "must have 1 to 64 letters": {"id": "../up"},
    }
    for number, declared in enumerate(cases.values()):
        posix(hutch, f"p{number}", **declared)
    (install(hutch, LEDGER, "typo") / "main.py").write_text("import no_such_module\n")
    (hutch.home / "plugins/only-skills/skills").mkdir(parents=True)
    hutch.start()
    eventually(lambda: {each["state"] for each in plugins(hutch).values()} == {"failed"})
    *refused, typo = plugins(hutch).values()
    for cause, plugin in zip(cases, refused, strict=True):
        assert cause in plugin["error"]
    assert "No module named 'no_such_module'" in typo["error"]
    assert not any(each["plugin"] for each in providers(hutch).values())


def test_replace_takes_an_id_over_until_it_is_unloaded(new_hutch):
    hutch = new_hutch().start()
    posix(hutch, "first")
    posix(hutch, "second")
    posix(hutch, "third", replace=True)
    hutch.cli("plugins", "load", "first")
    assert "plugin first offers it already" in refusal(hutch, "plugins", "load", "second")
    hutch.cli("plugins", "load", "third")
    assert providers(hutch)["posix"]["plugin"] == "third"
    hutch.cli("plugins", "unload", "third")
    assert providers(hutch)["posix"]["plugin"] == "first"


def test_a_plugin_in_sh_needs_only_exec(new_hutch):
    hutch = new_hutch(config={"provider_settings": {"sandbox": {"b": 3, "another": 4}}})
    folder = posix(hutch, "posix")
    (folder / "_conf_schema.json").write_text('{"a": {"type": "int"}, "b": {"type": "int"}}')
    (folder / "metadata.yaml").write_text("command: sh plugin.sh\n")
    hutch.cli("create", "--provider", "posix", "--name", "small")
    assert json.loads(hutch.cli("exec", "small", "cat", "config").stdout) == {"a": 0, "b": 3}
    hutch.cli("cp", "-", "small:bytes", input=BYTES, text=False)
    assert hutch.cli("exec", "small", "cat", "bytes", text=False).stdout == BYTES
    assert hutch.cli("exec", "small", "-c", "exit 3", check=False).returncode == 3
    assert hutch.json("info", "small")["network"]["mode"] == "unknown"
    assert "network policies" in refusal(hutch, "create", "--provider=posix", "--network=offline")


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("crash", "ended with status 7; its last words: out of luck"),
        ("rubbish", "printed something other than JSON-RPC on stdout: <html>"),
        ("flood", "sent a message of more than 96 MiB"),
    ],
)
def test_a_plugin_that_breaks_fails_its_own_call_and_starts_again(new_hutch, command, cause):
    hutch = new_hutch()
    (posix(hutch, "posix") / "metadata.yaml").write_text("command: sh plugin.sh\n")
    call = ("tool", "shell", "--provider", "posix")
    assert "makes no sense" in refusal(hutch, "run", "--provider=posix", "-c", "nonsense")
    result = hutch.cli(*call, json.dumps({"command": command}), check=False)
    assert cause in result.stdout + result.stderr
    assert plugins(hutch)["posix"]["state"] == "crashed"
    assert "back" in hutch.cli(*call, '{"command": "echo back"}').stdout
    assert len(folders(hutch, "posix")) == 1


def test_what_a_plugin_declares_after_a_crash_holds_at_once(new_hutch):
    hutch = new_hutch(config={"sandbox": {"mode": "posix"}})
    folder = posix(hutch, "posix")
    (folder / "metadata.yaml").write_text("command: sh plugin.sh\n")
    hutch.start().tool("shell", {"command": "crash"})
    declared = json.loads((folder / "provider.json").read_text())
    (folder / "provider.json").write_text(json.dumps(declared | {"isolated": False}))
    assert "no isolation" in text_of(hutch.tool("read_file", {"path": "config"}, user="bob"))
    assert "no isolation" in hutch.json("whoami", "--user", "bob")["problem"]


@pytest.mark.slow
def test_a_plugin_that_hangs_holds_nobody_else_up(new_hutch):
    hutch = new_hutch()
    posix(hutch, "posix")
    mute = posix(hutch, "mute")
    (mute / "metadata.yaml").write_text("command: sleep 600\n")
    hutch.cli("create", "--provider", "posix", "--name", "stuck")
    with ThreadPoolExecutor() as pool:
        hung = pool.submit(hutch.cli, "exec", "--timeout=0.1s", "stuck", "-c", "hang", check=False)
        assert hutch.cli("run", "--template", "host", "echo", "served").stdout == "served\n"
        assert plugins(hutch)["mute"]["state"] == "loading"
        assert hung.result().returncode == 124
    assert "has hung" in (hutch.home / "logs/hutchd.log").read_text()
    assert hutch.cli("run", "--provider", "posix", "echo", "back").stdout == "back\n"
    shutil.rmtree(mute)
    hutch.cli("shutdown")


def test_the_skeleton_works_at_once_and_keeps_members_off_the_host(new_hutch):
    config = {"computer_use": {"admins": ["alice"]}, "sandbox": {"mode": "my-own"}}
    hutch = new_hutch(config=config)
    folder = Path(hutch.cli("plugins", "new", "my-own").stdout.strip())
    assert hutch.cli("run", "cat", input=BYTES * 20, text=False).stdout == BYTES * 20
    hutch.tool("python", {"code": "n = open('made', 'w').write('abc')"}, user="alice")
    assert hutch.tool("python", {"code": "n"}, user="alice")["data"]["value"] == "3"
    assert text_of(hutch.tool("count_files", {}, user="alice")) == "1"
    assert "no isolation" in text_of(hutch.tool("read_file", {"path": "/etc/passwd"}, user="bob"))
    hutch.configure(sandbox=config["sandbox"])
    assert "no isolation" in text_of(hutch.tool("read_file", {"path": "made"}, user="alice"))

    source = folder / "provider.py"
    source.write_text(source.read_text().replace("Keep your files", "Hold your files"))
    hutch.cli("plugins", "reload", "--force", "my-own")
    assert providers(hutch)["my-own"]["system_prompt"].startswith("Hold")


@pytest.mark.parametrize("account", ["root", "user"])
def test_the_example_runs_on_gvisor(new_hutch, account):
    hutch = install_example(new_hutch(account))
    with Sandbox.connect(
        hutch.cli("create", "--provider", "gvisor").stdout.strip(), home=hutch.home
    ) as env:
        result = env.run(f"dmesg; ls {hutch.home}; setsid sleep 77 &")
        assert "Starting gVisor" in result.stdout
        assert "No such file" in result.stderr
        sleeper = "setsid sleep 78 & sleep 60"
        assert (
            hutch.cli("exec", "--timeout=1s", env.id, "-c", sleeper, check=False).returncode == 124
        )
        assert env.run("pgrep -af '^sleep' | cut -d' ' -f2-").stdout == "sleep 77\n"
        exercise_files(env, BYTES)
        env.run("echo kept > page")
        hutch.kill()
        hutch.cli("start", env.id)
        assert hutch.cli("cp", f"{env.id}:page", "-").stdout == "kept\n"
        hutch.cli("rm", env.id)
    assert folders(hutch, "gvisor") == []
