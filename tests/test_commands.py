"""Commands: their streams, their ends, and what they start."""

import hashlib
import os
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness import eventually
from hutch import InvalidArgument, NotFound, TooLarge

# The commands of a sandbox's processes, without Hutch's own and the one that asks.
WORKLOAD = "ps -eo comm= | grep -vxE 'guest|hutch-.*|ps|grep|bash' || true"


def workload(env):
    return env.run(WORKLOAD).stdout.split()


def peak_memory(pid):
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) << 10


def test_output_is_exact_and_the_status_travels_apart(env, hutch):
    result = env.run("printf abc; printf def >&2; exit 3")
    assert (result.stdout, result.stderr, result.returncode) == ("abc", "def", 3)
    result = hutch.cli("exec", env.id, "-c", "printf abc; printf def >&2; exit 3", check=False)
    assert (result.stdout, result.stderr, result.returncode) == ("abc", "def", 3)


def test_output_streams_before_the_command_ends(env):
    process = env.exec("printf x; read line; printf y")
    assert process.stdout.read(1) == "x"
    assert process.poll() is None
    process.stdin.write("\n")
    assert process.result().stdout == "y"


def test_a_character_written_in_two_parts_is_one(env):
    command = r"printf '\344\275'; sleep 0.3; printf '\240'"
    assert env.run(command).stdout == "你"
    assert env.exec(command).result().stdout == "你"


def test_bytes_that_are_not_text(env, hutch):
    command = r"printf '\376\0z'"
    assert env.run(command, binary=True).stdout == b"\376\0z"
    assert hutch.cli("exec", env.id, "-c", command, text=False).stdout == b"\376\0z"
    assert env.run(command).stdout == "\ufffd\0z"
    assert env.run("echo next").stdout == "next\n"


def test_a_here_document_may_end_the_command(env):
    assert env.run("cat <<'END'\n$one\nEND").stdout == "$one\n"


def test_arguments_are_not_split_or_expanded(env):
    words = ["a b", "$HOME", "", "*", "'", "你好\n"]
    for login in (False, True):
        assert (
            env.run(["printf", "<%s>", *words], login=login).stdout == "<" + "><".join(words) + ">"
        )


def test_directory_environment_and_user(env):
    result = env.run('echo "$PWD $A $HOME $(id -un)"', cwd="/tmp", env={"A": "1=2"}, user="user")
    assert result.stdout == "/tmp 1=2 /tmp user\n"
    assert env.run('echo "$PWD ${A-unset} $HOME $USER"').stdout == "/workspace unset /root root\n"
    assert env.run("id -u; id -g; id -G", user="1234:99").stdout == "1234\n99\n99\n"
    assert env.run("echo reopened > /dev/stdout", user="nobody").stdout == "reopened\n"


def test_only_a_login_shell_reads_the_profile(env):
    env.files.write_text("/root/.profile", "export FROM_PROFILE=yes\n")
    assert env.run("echo $FROM_PROFILE").stdout == "\n"
    assert env.run("echo $FROM_PROFILE", login=True).stdout == "yes\n"
    assert env.run(["printenv", "FROM_PROFILE"], login=True).stdout == "yes\n"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"cwd": "/nowhere"}, "/nowhere: No such file"),
        ({"user": "stranger"}, 'no user "stranger"'),
        ({"user": "1000x"}, 'no user "1000x"'),
        ({"user": "4294967296"}, 'no user "4294967296"'),
        ({"user": ""}, "the user is empty"),
        ({"user": "-1"}, 'no user "-1"'),
        ({"user": "root:strangers"}, 'no group "strangers"'),
    ],
)
def test_a_command_that_cannot_start_is_an_error(env, options, cause):
    with pytest.raises(InvalidArgument, match=cause):
        env.run("touch /tmp/ran", **options)
    assert not env.files.exists("/tmp/ran")


def test_a_program_that_is_missing_or_not_executable(env):
    missing = env.run(["no-such-program"])
    assert (missing.returncode, missing.stderr) == (
        127,
        "hutch: no-such-program: command not found\n",
    )
    env.run("printf '#!/bin/sh\\r\\n' > script; chmod +x script")
    assert "its interpreter is missing" in env.run(["./script"]).stderr
    assert env.run(["/etc/passwd"]).returncode == 126


def test_an_argument_past_the_kernels_limit_is_refused(env):
    assert env.run(["true", "x" * 131071]).returncode == 0
    with pytest.raises(TooLarge, match="128 KiB"):
        env.run(["true", "x" * 131072])


def test_stdin_is_at_its_end_unless_it_is_given(env):
    assert env.run("read line; echo $?", timeout=20).stdout == "1\n"
    assert env.run("read line; echo $?", timeout=20, pty=True).stdout == "1\r\n"
    assert env.run("rev", input="abc\n").stdout == "cba\n"
    assert env.run("true", input="unread" * 500_000).returncode == 0


def test_large_streams_pass_both_ways_at_once(env, hutch):
    data = os.urandom(48 << 20)
    echoed = hutch.cli("exec", env.id, "cat", input=data, text=False).stdout
    assert hashlib.sha256(echoed).digest() == hashlib.sha256(data).digest()


def test_a_reader_that_stalls_holds_the_writer_up(env, hutch):
    counting = "i=0; while head -c 1M /dev/zero; do i=$((i + 1)); echo $i > /tmp/written; done"
    with hutch.popen(
        "exec", env.id, "-c", counting, stdout=subprocess.PIPE, stdin=subprocess.DEVNULL
    ) as client:
        client.stdout.read(8 << 20)
        time.sleep(1)
        assert 7 <= int(env.files.read_text("/tmp/written")) <= 12
        client.kill()


def test_endless_output_takes_bounded_memory_and_is_cut_with_a_note(new_hutch):
    hutch = new_hutch(env={"ASAN_OPTIONS": "quarantine_size_mb=8"}).start()
    with hutch.sandbox(network="offline", memory="32MiB") as env:
        before = peak_memory(hutch.pid)
        result = env.run("echo first; yes", max_output_bytes=1 << 20)
    assert result.truncated and result.returncode == 137 and not result.oom_killed
    assert (
        result.stdout.startswith("first\ny\n") and "bytes of output were cut here" in result.stdout
    )
    assert len(result.stdout) < (1 << 20) + 100
    assert "killed after 1 GiB" in result.stderr
    assert peak_memory(hutch.pid) - before < 64 << 20


def test_a_cut_splits_no_character(env):
    for size in range(100, 104):
        result = env.run("printf '🙂%.0s' {1..1000}", max_output_bytes=size)
        assert result.truncated and "\ufffd" not in result.stdout


def test_a_timeout_keeps_the_output_and_ends_the_whole_tree(anyone):
    escapes = (
        "setsid sleep 100 & (setsid sh -c 'trap \"\" TERM HUP; sleep 100' &) & nohup sleep 100 &"
    )
    with anyone.sandbox(network="offline") as env:
        result = env.run(f"echo early; {escapes} sleep 100; echo late", timeout=1)
        assert (result.stdout, result.returncode, result.timed_out) == ("early\n", 124, True)
        assert workload(env) == []


def test_a_timeout_ends_only_its_own_tree(env):
    env.run("setsid tail -f /dev/null &")
    assert env.run("sleep 100", timeout=0.2).timed_out
    assert workload(env) == ["tail"]


@pytest.mark.parametrize("attack", ["kill -9 $PPID", "kill -STOP $PPID", "kill -TERM $PPID"])
def test_a_command_cannot_outlive_its_timeout_by_signalling_its_parent(env, attack):
    assert env.run(f"setsid sleep 100 & {attack}; sleep 100", timeout=0.5).returncode in (124, 137)
    assert workload(env) == []


def test_a_child_in_the_background_lives_on_and_may_write(env):
    child = "until [ -e /tmp/go ]; do sleep 0.05; done; head -c 1M /dev/zero && touch /tmp/wrote"
    assert env.run(f"({child}) & echo started", timeout=20).stdout == "started\n"
    env.files.write_text("/tmp/go", "")
    eventually(lambda: env.files.exists("/tmp/wrote"))


def test_nothing_carries_over_from_one_command_to_the_next(env):
    waiting = env.exec("read line; kill -STOP $(pgrep -x hutch-reaper | grep -vx $PPID)")
    env.run("umask 0; ulimit -n 20", cwd="/tmp", env={"LEFT": "1"}, user="user", pty=True)
    waiting.stdin.write("\n")
    waiting.wait()
    result = env.run("echo $PWD $LEFT $HOME $UID; umask; ls /proc/self/fd; tty", timeout=20)
    assert result.stdout.split() == "/workspace /root 0 0022 0 1 2 3 not a tty".split()
    assert env.run(["wc", "-c"], input="x", env={n: "x" * 99_999 for n in "ABC"}).stdout == "1\n"


@pytest.mark.slow
def test_no_run_loses_its_output(env):
    with ThreadPoolExecutor(4) as threads:
        outputs = threads.map(lambda _: env.run(["echo", "x"]).stdout, range(10_000))
        assert set(outputs) == {"x\n"}
    assert env.processes() == []


@pytest.mark.skipif(
    not os.environ.get("HUTCH_LONG_TESTS"), reason="takes 400 s; set HUTCH_LONG_TESTS=1"
)
def test_there_is_no_hidden_time_limit(env, hutch):
    with hutch.popen("exec", "--timeout", "500", env.id, "sleep", "400") as client:
        assert env.run("sleep 400; echo done", timeout=500).stdout == "done\n"
    assert client.returncode == 0


def test_signals(env):
    process = env.exec(
        "trap 'echo caught; exit 5' USR1; echo ready; while sleep 0.05; do :; done 2>&-; sleep 9"
    )
    assert process.stdout.readline() == "ready\n"
    process.send_signal(signal.SIGUSR1)
    assert (process.result().stdout, process.returncode) == ("caught\n", 5)

    process = env.exec("setsid sleep 100 & echo ready; sleep 100")
    process.stdout.readline()
    process.kill()
    assert (process.wait(), process.result().oom_killed) == (137, False)
    assert workload(env) == []


def test_a_command_starts_with_no_signal_blocked_or_ignored(env):
    masks = env.run(["grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status"]).stdout.split()
    assert masks[1::2] == ["0" * 16] * 2


def test_a_terminal_and_its_size(env):
    process = env.exec("tty; stty size; read line; stty size", pty=(30, 100))
    assert process.stdout.readline() == "/dev/pts/0\r\n"
    assert process.stdout.readline() == "30 100\r\n"
    process.resize(50, 132)
    process.stdin.write("typed\n")
    assert process.result().stdout == "typed\r\n50 132\r\n"

    process = env.exec("echo ready; exec sleep 100", pty=True)
    process.stdout.readline()
    process.stdin.write("\x03")
    assert process.wait() == 128 + signal.SIGINT


def test_a_terminal_loses_none_of_the_last_output(env):
    for _ in range(50):
        assert env.run("seq 20000", pty=True).stdout.endswith("\r\n19999\r\n20000\r\n")


def test_hanging_up_ends_a_foreground_command(env):
    process = env.exec("setsid sleep 100 & echo ready; sleep 100")
    process.stdout.readline()
    process.close()
    eventually(lambda: workload(env) == [])


def test_a_background_command_is_listed_and_attached_to_again(env):
    first = env.exec("echo one; read line; echo $line; exit 4", background=True)
    assert first.stdout.readline() == "one\n"
    first.close()
    [listed] = env.processes()
    assert (listed.id, listed.background, listed.returncode) == (first.id, True, None)

    again = env.attach(first.id)
    again.stdin.write("two\n")
    assert (again.result().stdout, again.returncode) == ("one\ntwo\n", 4)
    assert env.attach(first.id).result().stdout == "one\ntwo\n"
    assert env.processes()[0].returncode == 4


def test_a_background_command_keeps_its_last_output_and_never_waits_for_a_reader(env):
    process = env.exec("seq 3000000", background=True)
    process.close()
    eventually(lambda: env.processes()[0].returncode == 0)
    kept = env.attach(process.id).result().stdout
    assert kept.endswith("\n2999999\n3000000\n") and 1_000_000 < len(kept) < 1_500_000


def test_only_the_last_background_commands_that_ended_are_kept(env):
    ids = [
        process.id for _ in range(40) if (process := env.exec("true", background=True)).wait() == 0
    ]
    assert [process.id for process in env.processes()] == ids[-32:]
    with pytest.raises(NotFound):
        env.attach(ids[0])


def test_kept_output_does_not_use_up_the_sandboxs_memory(hutch):
    with hutch.sandbox(memory="32MiB", limits="best-effort") as env:
        for _ in range(40):
            assert env.exec("head -c 1250000 /dev/zero", background=True).wait() == 0
        assert 1 <= len(env.processes()) <= 4
