"""Commands that are talked to while they run."""

import socket
import time

import pytest

from hutch.conformance.subject import AWAIT_GO, HEARTBEAT, PATIENCE, Place, eventually

pytestmark = pytest.mark.needs("shell", "streams")

COUNTER = """
import socket
with socket.create_server(("127.0.0.1", 0)) as server:
    print(server.getsockname()[1], flush=True)
    with server.accept()[0] as client:
        client.sendall(b"%d" % len(client.makefile("rb").read()))
"""


def test_output_comes_as_it_is_written(here: Place) -> None:
    with here.exec(f"printf x; {AWAIT_GO}; printf y") as process:
        assert process.stdout.read_some(timeout=PATIENCE) == "x"
        here.run(": > go")
        assert process.result(PATIENCE).stdout == "y"


def test_stdin_stays_open(here: Place) -> None:
    with here.exec('echo ready; while read word; do echo "got $word"; done; exit 5') as process:
        assert process.stdout.readline(timeout=PATIENCE) == "ready\n"
        for word in ("one", "two"):
            process.stdin.write(f"{word}\n")
            assert process.stdout.readline(timeout=PATIENCE) == f"got {word}\n"
        assert process.result(PATIENCE).returncode == 5


def test_output_that_nobody_reads_does_not_pile_up(here: Place) -> None:
    def has_stalled() -> bool:
        before = here.run("cat count").stdout
        time.sleep(0.4)
        return bool(before) and here.run("cat count").stdout == before

    script = "for n in $(seq 64); do echo $n >> count; head -c 1048576 /dev/zero; done"
    with here.exec(script):
        eventually(has_stalled, "the command is held back")
        assert len(here.run("cat count").stdout.split()) < 64


def test_hanging_up_ends_a_command(here: Place) -> None:
    with here.exec(f"echo up; ({HEARTBEAT}) > /dev/null") as process:
        process.stdout.readline(timeout=PATIENCE)
    eventually(lambda: not here.beats(), "the command has ended")


@pytest.mark.needs("signals")
def test_a_signal_arrives_as_it_was_sent(here: Place) -> None:
    with here.exec(f"trap 'exit 7' USR1; echo up; {AWAIT_GO}") as process:
        process.stdout.readline(timeout=PATIENCE)
        process.send_signal("USR1")
        assert process.wait(PATIENCE) == 7


@pytest.mark.needs("signals")
def test_a_kill_reaches_a_child_in_another_session(here: Place) -> None:
    with here.exec(f"setsid sh -c 'echo up; ({HEARTBEAT}) > /dev/null' & sleep 60") as process:
        assert process.stdout.readline(timeout=PATIENCE) == "up\n"
        process.kill()
        process.wait(PATIENCE)
    eventually(lambda: not here.beats(), "the child has ended")


@pytest.mark.needs("terminals")
def test_a_terminal_has_a_size_and_takes_keys(here: Place) -> None:
    with here.exec("stty size; read line; stty size; exec cat", pty=(30, 100)) as terminal:
        assert terminal.stdout.readline(timeout=PATIENCE) == "30 100\r\n"
        terminal.resize(33, 111)
        for typed, answer in (("one", "33 111"), ("two", "two")):
            terminal.stdin.write(f"{typed}\n")
            lines = [terminal.stdout.readline(timeout=PATIENCE) for _ in range(2)]
            assert lines == [f"{typed}\r\n", f"{answer}\r\n"]
        terminal.stdin.write("\x03")
        assert terminal.wait(PATIENCE) == 130


@pytest.mark.needs("ports", "python")
@pytest.mark.usefixtures("python")
def test_a_port_is_forwarded(here: Place) -> None:
    with here.exec(
        '"$(command -v python3 || echo python)" -c "$CODE"', env={"CODE": COUNTER}
    ) as it:
        forward = here.sandbox.forward(int(it.stdout.readline(timeout=PATIENCE)))
        with socket.create_connection(("127.0.0.1", forward.host_port), PATIENCE) as line:
            line.sendall(bytes(3_000_000))
            line.shutdown(socket.SHUT_WR)
            assert line.recv(100) == b"3000000"
        here.sandbox.unforward(forward)
