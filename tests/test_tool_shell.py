"""The tools shell and process."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from command_tools import CONFIG, Chat
from harness import eventually

either_shell = pytest.mark.parametrize("name", [None, "main"])


@either_shell
@pytest.mark.parametrize(
    ("command", "stdout"),
    [
        ("printf abc", "abc"),
        (r"printf '\344\275'; sleep 0.1; printf '\240'", "你"),
        (r"printf '\376\0z'", "\ufffd\0z"),
        ("cat <<EOF\nlast\nEOF", "last\n"),
        ("echo a # and a comment", "a\n"),
        ("read line; echo $? $#", "1 0\n"),
        ("sleep 600 & echo started", "started\n"),
    ],
)
def test_output_is_exact(chat, name, command, stdout):
    result = chat.shell(command, name=name)
    assert (result["stdout"], result["stderr"], result["is_error"]) == (stdout, "", False)


@either_shell
def test_a_model_reads_both_streams_and_the_status(chat, name):
    result = chat.shell("printf out; printf err >&2; exit 3", name=name)
    assert result["text"] == "out\n[stderr]\nerr\n[exit code 3]"
    assert (result["exit_code"], result["timed_out"], result["is_error"]) == (3, False, True)
    assert "line 2: nonesuch: command not found" in chat.shell("\nnonesuch", name=name)["stderr"]


@either_shell
def test_a_timeout_keeps_the_output_and_ends_the_tree(chat, name):
    result = chat.shell("echo early; setsid sleep 601 & sleep 9; echo late", timeout=0.5, name=name)
    assert (result["stdout"], result["timed_out"]) == ("early\n", True)
    assert "timed out" in result["text"]
    assert not chat.succeeds("pgrep -x sleep")


def test_a_hang_up_ends_the_tree(chat):
    with chat.hanging_up("shell", command="setsid sleep 600 & wait"):
        eventually(lambda: chat.succeeds("pgrep -x sleep"))
    eventually(lambda: not chat.succeeds("pgrep -x sleep"))


def test_long_output_is_in_a_file(chat):
    result = chat.shell("seq 100000")
    assert result["stdout"] == "".join(f"{number + 1}\n" for number in range(100000))
    assert len(result["text"]) < 33000
    assert result["full_text"] in result["text"]
    assert (
        "50001" in chat.call("read_file", path=result["full_text"], offset=50000, limit=2)["text"]
    )


def test_endless_output_is_bounded(chat):
    result = chat.shell("yes", timeout=1)
    assert result["truncated"]
    assert "were cut here" in result["stdout"]
    assert len(result["stdout"]) < 9 << 20


def test_old_results_are_removed(chat):
    paths = [chat.shell("seq 10000")["full_text"] for _ in range(40)]
    kept = chat.shell("ls /tmp/hutch/result-*")["stdout"].split()
    assert len(kept) == 32
    assert set(paths[-20:]) < set(kept)


@pytest.fixture(params=["/bin/bash", "/bin/dash"])
def named(request, daemon, tmp_path):
    template = tmp_path / "template.toml"
    template.write_text(f'extends = "host"\ncommand_shell = "{request.param}"\n')
    with daemon.sandbox(template=str(template)) as sandbox:
        chat = Chat(daemon, sandbox=sandbox.id)
        yield lambda command, **options: chat.shell(command, **{"name": "main", **options})


def test_a_named_shell_keeps_its_state(named):
    named("mkdir 'a b'; cd 'a b'; export A='x\n\"y'; B=2; unset LOGNAME; umask 027; exit 1")
    show = 'basename "$PWD"; printenv A B LOGNAME; echo "$B"; umask'
    expected = 'a b\nx\n"y\n2\n0027\n'
    assert named(show)["stdout"] == expected
    for accident in ["sleep 9", "if (", "set -eux; false", "exec true"]:
        named(accident, timeout=0.3)
        result = named(show)
        assert (result["stdout"], result["stderr"]) == (expected, ""), accident
    assert named("trap 'echo bye' EXIT; B=3; false")["text"] == "bye\n[exit code 1]"
    assert named("echo $B; cd /", background=True)["stdout"] == "3\n"
    assert named("cd -")["stdout"] == "/workspace\n"
    assert named("echo $B", name="other")["stdout"] == named("echo $B", name=None)["stdout"] == "\n"


def test_a_named_shell_runs_nothing_in_the_wrong_directory(named):
    named("mkdir gone; cd gone; rmdir ../gone")
    result = named("echo ran")
    assert (result["stdout"], result["is_error"]) == ("", True)
    assert "/workspace/gone is gone" in result["stderr"]
    assert named("pwd")["stdout"] == "/workspace\n"


def test_a_named_shell_forgets_what_is_unset(named):
    named("export zz=$(seq 1000)")
    named("unset zz")
    assert named("echo ${zz-unset}")["text"] == "unset\n[exit code 0]"


def test_bash_keeps_functions_and_arrays(chat):
    chat.shell('list=(a "b c"); show() { echo "${list[1]}"; }', name="main")
    assert chat.shell("show", name="main")["stdout"] == "b c\n"


def test_calls_to_one_shell_take_turns(chat):
    with ThreadPoolExecutor(8) as pool:
        results = pool.map(lambda _: chat.shell("echo $((n += 1))", name="main"), range(24))
    assert sorted(int(result["stdout"]) for result in results) == list(range(1, 25))


def test_a_background_command_is_polled_and_written_to(chat):
    started = chat.shell("echo ready; while read x; do echo got $x; done; exit 4", background=True)
    id = started["id"]
    assert started["running"]
    assert started["stdout"] + chat.process("poll", id, wait=0.3)["stdout"] == "ready\n"
    assert chat.process("write", int(id), input="a\n", wait=20)["stdout"] == "got a\n"
    assert chat.process("poll", id, wait=0)["stdout"] == ""
    ended = chat.process("write", id, close_input=True, wait=20)
    assert (ended["running"], ended["exit_code"], ended["stdout"]) == (False, 4, "")
    assert chat.process("poll", id, wait=600)["exit_code"] == 4
    assert chat.process("write", id, input="b\n")["error"]["code"] == "conflict"
    assert chat.process("list")["text"].startswith(f"{id} (exit code 4): echo ready; while")


def test_a_background_command_is_interrupted_and_stopped(chat):
    script = "trap 'echo caught' INT; trap '' TERM; setsid sleep 600 & while :; do wait; done"
    id = chat.shell(script, background=True)["id"]
    eventually(lambda: chat.succeeds("pgrep -x sleep"))
    assert chat.process("interrupt", id, wait=20)["stdout"] == "caught\n"
    stopped = chat.process("stop", id, wait=0.1)
    assert (stopped["running"], stopped["is_error"]) == (False, False)
    assert not chat.succeeds("pgrep -x sleep")


def test_a_poll_says_that_output_was_dropped(chat):
    id = chat.shell("read go; yes", background=True)["id"]
    chat.process("write", id, input="\n", wait=0)
    eventually(lambda: "dropped" in chat.process("poll", id, wait=600)["stderr"])


@pytest.mark.parametrize(
    ("arguments", "words"),
    [({"action": "poll"}, "needs one"), ({"action": "stop", "id": "1"}, 'no process "1"')],
)
def test_mistakes_are_explained(chat, arguments, words):
    assert words in chat.call("process", **arguments)["error"]["message"]


def test_sessions_in_one_sandbox_are_apart(daemon):
    with daemon.sandbox() as sandbox:
        first, second = Chat(daemon, sandbox=sandbox.id), Chat(daemon, sandbox=sandbox.id)
        first.shell("x=1", name="main")
        first.python("x = 1")
        id = first.shell("sleep 600", background=True)["id"]
        assert second.shell("echo $x", name="main")["stdout"] == "\n"
        assert second.process("list")["processes"] == []
        assert second.process("stop", id)["error"]["code"] == "not_found"
        assert "NameError" in second.python("x")["traceback"]


def test_all_outlives_hutchd(new_hutch):
    hutch = new_hutch(config=CONFIG).start()
    chat = Chat(hutch)
    chat.shell("cd /usr", name="main")
    id = chat.shell("cat", background=True)["id"]
    chat.process("write", id, input="old\n", wait=20)
    with chat.hanging_up("python", code="x = 1; open('busy', 'w')\nimport time; time.sleep(600)"):
        eventually(lambda: chat.succeeds("test -e busy"))
        hutch.kill()
    hutch.start()
    assert chat.shell("pwd", name="main")["stdout"] == "/usr\n"
    assert chat.process("write", id, input="new\n", wait=20)["stdout"] == "new\n"
    assert chat.python("x")["text"] == "1"


def test_what_runs_in_the_background_lets_a_sandbox_stop(new_hutch):
    hutch = new_hutch(config={"sandbox": {"template": "host", "idle_timeout": "1s"}}).start()
    chat = Chat(hutch)
    chat.python("x = 1")
    chat.shell("sleep 600", background=True)
    eventually(lambda: hutch.api("GET", "/v1/sandboxes")[1]["sandboxes"][0]["state"] == "stopped")
    assert "no earlier variables" in chat.python("x")["text"]


def test_the_guard_holds_on_the_host_alone(new_hutch):
    settings = {"blocked_commands": ["touch -c"], "python": "nonesuch"}
    hutch = new_hutch(config={"computer_use": {"runtime": "local", **settings}}).start()
    chat = Chat(hutch)
    refused = chat.shell("echo > ran; env X=1 /usr/bin/touch -mc x")
    assert refused["error"]["code"] == "forbidden"
    assert '"touch -c"' in refused["text"]
    assert chat.shell("touch x; ls", name="main")["stdout"] == "x\n"
    id = chat.shell("sh", background=True)["id"]
    assert chat.process("write", id, input="touch -c x\n")["error"]["code"] == "forbidden"
    assert "computer_use.python" in chat.python("1")["error"]["message"]

    (hutch.home / "config.json").write_text(json.dumps({"computer_use": settings, **CONFIG}))
    eventually(lambda: not chat.shell("touch -c x")["is_error"])


@pytest.mark.parametrize("name", [None, "main"])
def test_what_python_prints_in_the_background_is_seen_at_once(chat, name):
    chat.shell("true", name=name)
    started = chat.shell("python3 -c 'print(1); open(0).read()'", background=True, name=name)
    assert (started["stdout"] or chat.process("poll", started["id"], wait=20)["stdout"])[:1] == "1"
    assert chat.shell("echo $PYTHONUNBUFFERED", name=name)["stdout"] == "\n"
