"""Sandbox.run, Sandbox.exec and Process."""

import gc
import os
import pickle
import signal
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from pathlib import PurePath

import pytest

import hutch
from harness import eventually

MIB = 1 << 20


def test_a_string_goes_to_the_shell_and_a_list_does_not(env):
    assert env.run("echo $((1 + 2))").stdout == "3\n"
    assert env.run(["echo", "$HOME", PurePath("a b")]).stdout == "$HOME a b\n"
    assert env.run(argv=("echo", "x")).stdout == "x\n"


def test_options_reach_the_command(env):
    result = env.run(
        'echo "$0 $PWD $A $(id -u)"; cat >&2; exit 3',
        shell="bash",
        cwd=PurePath("/tmp"),
        env={"A": "é"},
        input="你好",
        timeout=timedelta(minutes=1),
    )
    assert result.stdout.endswith("bash /tmp é 0\n")
    assert (result.stderr, result.returncode, result.timed_out) == ("你好", 3, False)


@pytest.mark.parametrize(
    "arguments, cause",
    [
        ({"command": "a", "argv": ["b"]}, "not both"),
        ({"command": "true", "timeuot": 1}, "timeuot"),
        ({"command": "true", "timeout": "soon"}, "soon"),
        ({"command": b"true"}, "b'true'"),
        ({"command": "x" * 5 * MIB}, "4 MiB"),
        ({"command": "true", "pty": "yes"}, "pty"),
        ({"command": "true", "max_output_bytes": -1}, "max_output_bytes"),
    ],
)
@pytest.mark.parametrize("method", ["run", "exec"])
def test_a_bad_argument_is_named(env, method, arguments, cause):
    with pytest.raises(hutch.InvalidArgument, match=cause):
        getattr(env, method)(**arguments)


def test_check_raises_with_the_result(env):
    with pytest.raises(hutch.CommandError, match=r"status 2\n\\x1b\[31mbroken") as caught:
        env.run(r"printf '\033[31mbroken' >&2; exit 2", check=True)
    assert pickle.loads(pickle.dumps(caught.value)).result.stderr == "\x1b[31mbroken"


def test_a_timeout_raises_only_with_check(env):
    result = env.run("echo early; sleep 60", timeout=0.5)
    assert (result.stdout, result.timed_out, result.returncode) == ("early\n", True, 124)
    with pytest.raises(hutch.CommandTimeout) as caught:
        env.run("sleep 60", timeout=0.1, check=True)
    assert isinstance(caught.value, TimeoutError)


@pytest.mark.parametrize("repeats", [1, 2 * MIB])
def test_input_of_any_size_and_kind(env, repeats):
    data = b"\xfe\0z" * repeats
    assert env.run("cat", input=data, binary=True).stdout == data
    assert env.run("cat", input=data).stdout == "\ufffd\0z" * repeats
    assert env.run("cat", input="é\0" * repeats).stdout == "é\0" * repeats
    assert env.run("head -c 1", input=data, binary=True).stdout == b"\xfe"


@pytest.mark.parametrize("size", [1000, 2 * MIB])
def test_output_is_cut_at_the_limit(env, size):
    result = env.run("cat", input=bytes(size), binary=True, max_output_bytes=100)
    assert (result.stdout, result.truncated, result.returncode) == (bytes(100), True, 0)


def test_a_conversation_over_the_streams(env):
    process = env.exec("while read line; do echo got $line; done; echo bye >&2")
    for word in ("one", "二"):
        print(word, file=process.stdin, flush=True)
        assert process.stdout.readline() == f"got {word}\n"
    assert process.poll() is None
    process.stdin.writelines(["three\n", b"four\n"])
    process.stdin.close()
    assert process.stdout.read(4) == "got "
    assert list(process.stdout) == ["three\n", "got four\n"]
    assert (process.wait(), process.poll(), process.stderr.read()) == (0, 0, "bye\n")


def test_a_split_character_stays_one_and_a_timeout_loses_nothing(env):
    process = env.exec(r"printf 'a\344\275'; read line; printf '\240\n\344'")
    with pytest.raises(TimeoutError):
        process.stdout.readline(timeout=0.3)
    process.stdin.write("\n")
    assert process.stdout.readlines() == ["a你\n", "\ufffd"]


def test_a_wait_that_times_out_leaves_the_command_running(env):
    process = env.exec("cat")
    with pytest.raises(TimeoutError):
        process.wait(0.05)
    process.stdin.write("still here")
    assert process.result().stdout == "still here"
    assert process.result() is process.result()


def test_writing_much_before_reading_takes_little_memory(env):
    block = os.urandom(MIB)
    process = env.exec("cat", binary=True)
    tracemalloc.start()
    try:
        for _ in range(80):
            process.stdin.write(block)
        process.stdin.close()
        assert sum(piece == block for piece in iter(lambda: process.stdout.read(MIB), b"")) == 80
        assert tracemalloc.get_traced_memory()[1] < 16 * MIB
    finally:
        tracemalloc.stop()


def test_an_unread_stream_holds_up_neither_the_other_nor_wait(env):
    process = env.exec("head -c 8M /dev/zero >&2; echo done; head -c 8M /dev/zero", binary=True)
    assert process.stdout.readline() == b"done\n"
    assert process.wait() == 0
    assert process.stderr.read() == process.stdout.read() == bytes(8 * MIB)


def test_polling_alone_lets_a_talkative_command_end(env):
    process = env.exec("head -c 4M /dev/zero")
    eventually(lambda: process.poll() == 0)


def test_a_command_that_nobody_waits_for_is_held_back(env):
    process = env.exec("head -c 64M /dev/zero; touch /tmp/written", binary=True)
    time.sleep(0.5)
    assert not env.files.exists("/tmp/written")
    assert len(process.result().stdout) == 64 * MIB


def test_output_that_lay_unread_past_the_limit_is_reported_as_lost(env):
    process = env.exec("seq 1000000", max_output_bytes=1000)
    assert process.wait() == 0
    lines = []
    with pytest.raises(hutch.OutputLimitExceeded):
        lines.extend(process.stdout)
    assert lines == [f"{number + 1}\n" for number in range(len(lines))] != []
    assert process.result().truncated


def test_a_slow_reader_holds_back_a_writer_thread_and_loses_nothing(env):
    data = os.urandom(8 * MIB)
    process = env.exec("cat", binary=True, max_output_bytes=1000)
    process.stdin.write(b"x")
    assert process.stdout.read(1) == b"x"
    with ThreadPoolExecutor() as threads:
        threads.submit(lambda: (process.stdin.write(data), process.stdin.close()))
        status = threads.submit(process.wait)
        pieces = []
        while piece := process.stdout.read(MIB):
            pieces.append(piece)
            time.sleep(0.02)
    assert (b"".join(pieces) == data, status.result()) == (True, 0)


def test_writing_to_a_command_that_has_ended_is_a_broken_pipe(env):
    process = env.exec("true")
    process.wait()
    with pytest.raises(BrokenPipeError):
        process.stdin.write("late")


@pytest.mark.parametrize(
    "send, number",
    [
        (hutch.Process.terminate, signal.SIGTERM),
        (hutch.Process.kill, signal.SIGKILL),
        (lambda process: process.send_signal("HUP"), signal.SIGHUP),
    ],
)
def test_signals(env, send, number):
    process = env.exec(["sleep", "60"])
    send(process)
    assert (process.result().signal, process.returncode) == (number, 128 + number)


def test_a_signal_for_a_command_that_has_ended_is_no_error(env):
    process = env.exec("true")
    eventually(lambda: not env.processes())
    process.kill()
    assert process.wait() == 0


def test_a_terminal(env):
    assert env.run("stty size", pty=True).stdout == "24 80\r\n"
    process = env.exec("stty -echo; printf '> '; read line; stty size", pty=(10, 20))
    assert process.stdout.read_some() == "> "
    process.resize(30, 100)
    process.stdin.write("\n")
    assert process.result().stdout == "30 100\r\n"


def test_dropping_a_process_spares_it_and_closing_it_does_not(env):
    dropped = env.exec(["sleep", "60"]).id
    gc.collect()
    with env.exec(["sleep", "60"]) as closed:
        assert len(env.processes()) == 2
    eventually(lambda: [each.id for each in env.processes()] == [dropped])
    with pytest.raises(hutch.Cancelled):
        closed.wait()
    env.close()
    eventually(lambda: not env.processes())


def test_dropped_processes_that_have_ended_hold_no_descriptors(env):
    before = len(os.listdir("/proc/self/fd"))
    for _ in range(50):
        env.exec("echo unread")
    eventually(lambda: env.exec("true") and len(os.listdir("/proc/self/fd")) < before + 10)


def test_a_background_command_outlives_its_handle(env):
    started = env.exec("echo first; echo second >&2; read line; echo $line", background=True)
    assert started.poll() is None
    env.close()
    eventually(lambda: sorted(env.logs(started.id).split()) == ["first", "second"])
    (listed,) = env.processes()
    assert (listed.id, listed.background, listed.returncode) == (started.id, True, None)
    joined = hutch.Sandbox.connect(env.id).attach(started.id)
    joined.stdin.write("third\n")
    assert joined.result().stdout == "first\nthird\n"
    assert (started.poll(), started.result().stderr) == (0, "second\n")
    with pytest.raises(hutch.NotFound):
        env.attach(9999)


def test_a_background_command_can_be_polled_after_hanging_up(env):
    with env.exec("echo up; sleep 60", background=True) as process:
        assert process.stdout.readline(None) == "up\n"
    assert process.poll() is None
    process.kill()
    assert eventually(process.poll) == 137


def test_threads_share_a_sandbox(env):
    with ThreadPoolExecutor(16) as threads:
        answers = threads.map(lambda number: env.run(["echo", str(number)]).stdout, range(200))
        assert list(answers) == [f"{number}\n" for number in range(200)]
