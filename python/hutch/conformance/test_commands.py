"""Commands that run to their end, and those that run in the background."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from hutch.conformance.subject import AWAIT_GO, HEARTBEAT, PATIENCE, Place, Subject, eventually

pytestmark = pytest.mark.needs("shell")


def test_output_is_exact_and_the_status_apart(here: Place) -> None:
    result = here.run("printf abc")
    assert (result.stdout, result.stderr, result.returncode) == ("abc", "", 0)
    result = here.run(r"printf ' a\r\n\n'; printf 'b\n' >&2; exit 3")
    assert (result.stdout, result.stderr, result.returncode) == (" a\r\n\n", "b\n", 3)


def test_arguments_variables_and_the_folder_arrive(here: Place) -> None:
    words = ["", "two words", "'\"$HOME`\\\n", "-n", "你好"]
    assert here.run(["printf", "%s|", *words]).stdout.split("|")[:-1] == words
    assert here.run('printf %s "$GIVEN"', env={"GIVEN": words[2]}).stdout == words[2]
    here.run("echo here > mark")
    assert here.sandbox.run(["cat", here / "mark"]).stdout == "here\n"


def test_a_missing_program_gives_127(here: Place) -> None:
    assert here.run(["hutch-has-no-such-program"]).returncode == 127


def test_a_character_in_two_parts_is_one(here: Place) -> None:
    assert here.run(r"printf '\344\275'; sleep 0.2; printf '\240'").stdout == "你"


def test_bytes_that_are_no_text(here: Place) -> None:
    assert here.run(r"printf '\376\000z'", binary=True).stdout == b"\xfe\0z"
    assert here.run(r"printf '\376\000z'").stdout == "\ufffd\0z"


def test_nothing_is_appended_to_a_here_document(here: Place) -> None:
    result = here.run("cat <<END\nlast\nEND")
    assert (result.stdout, result.returncode) == ("last\n", 0)


def test_with_no_input_a_read_ends(here: Place) -> None:
    assert here.run("read line; echo $?", timeout=PATIENCE).stdout == "1\n"


def test_input_arrives_whole(here: Place) -> None:
    data = bytes(range(256)) * 4096
    assert here.run("cat", input="é\n\n").stdout == "é\n\n"
    assert here.run("cat", input=data, binary=True).stdout == data


def test_a_timeout_keeps_the_output_and_ends_the_children(here: Place) -> None:
    script = f"echo early; ({HEARTBEAT}) > /dev/null & sleep 60; echo late"
    result = here.run(script, timeout=1)
    if not result.stdout:  # A slow provider may not have begun by then.
        result = here.run(script, timeout=10)
    assert (result.stdout, result.timed_out, result.returncode) == ("early\n", True, 124)
    assert result.duration < PATIENCE
    eventually(lambda: not here.beats(), "the command's child has ended")


def test_a_child_lives_on_and_may_write(here: Place) -> None:
    script = f"({AWAIT_GO}; echo more && echo more >&2 && : > done) & echo started"
    result = here.run(script, timeout=PATIENCE)
    assert (result.stdout, result.timed_out) == ("started\n", False)
    here.run(": > go")
    eventually(lambda: here.sandbox.files.exists(here / "done"), "the child has written")


def test_a_flood_is_cut_with_a_note(here: Place) -> None:
    result = here.run("yes | head -c 8000000; echo end", max_output_bytes=1000)
    assert result.truncated and len(result.stdout) < 2000
    assert result.stdout.startswith("y\n") and result.stdout.endswith("y\nend\n")
    assert "were cut" in result.stdout


def test_no_run_loses_its_output(subject: Subject, here: Place) -> None:
    with ThreadPoolExecutor(8) as pool:
        outputs = pool.map(lambda number: here.run(f"echo {number}").stdout, range(subject.runs))
        assert list(outputs) == [f"{number}\n" for number in range(subject.runs)]


@pytest.mark.needs("streams")
def test_a_background_command_is_listed_followed_and_killed(here: Place) -> None:
    sandbox = here.sandbox
    started = here.exec(f"echo up; {AWAIT_GO}; echo on; {HEARTBEAT}", background=True)
    started.close()
    eventually(lambda: sandbox.logs(started.id) == "up\n", "its log has its output")
    assert [each.returncode for each in sandbox.processes() if each.id == started.id] == [None]
    with sandbox.attach(started.id) as process:
        here.run(": > go")
        assert [process.stdout.readline(timeout=PATIENCE) for _ in range(2)] == ["up\n", "on\n"]
        process.kill()
        assert process.wait(PATIENCE) == 137
    eventually(lambda: not here.beats(), "it has ended")
