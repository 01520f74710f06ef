"""`hutch` in pipelines, under signals and on terminals."""

import hashlib
import os
import re
import shlex
import signal
import subprocess
import termios
import time
from subprocess import PIPE

import pytest

from cli_support import HOST, WAITING, refusal, running, sh, started
from harness import eventually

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


def test_much_output_reaches_a_reader_that_pauses(hutch, box):
    lines = b"".join(b"%d\n" % number for number in range(1, 1_500_001))
    script = "seq 1500000 > lines; cat lines; echo between >&2; cat lines"
    with started(
        hutch, "exec", box, "-c", script, stdout=PIPE, stderr=subprocess.STDOUT
    ) as process:
        output = bytearray()
        while piece := process.stdout.read(3_000_001):
            output += piece
            time.sleep(0.05)
    assert output.replace(b"between\n", b"", 1) == 2 * lines
    assert len(output) == 2 * len(lines) + len(b"between\n")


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
