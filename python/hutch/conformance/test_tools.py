"""The tools that a model calls, and the skills that it reads."""

import base64
import shutil
from pathlib import Path
from shlex import quote

import pytest

from hutch import Endpoint, runners
from hutch.conformance.subject import HEARTBEAT, PATIENCE, Chat, Subject, eventually, unique_name
from hutch.daemon import find_home

needs = pytest.mark.needs


def test_the_tools_follow_the_capabilities(subject: Subject) -> None:
    offered = {tool["name"] for tool in subject.session.tools()}
    for capability, names in {
        "shell": {"shell", "process"},
        "python": {"python"},
        "filesystem": {"read_file", "write_file", "edit_file", "grep"},
    }.items():
        assert offered & names == (names if capability in subject.capabilities else set())


@needs("shell")
def test_shell(chat: Chat) -> None:
    result = chat.shell("printf out; printf err >&2; exit 3")
    assert (result.text, result.is_error) == ("out\n[stderr]\nerr\n[exit code 3]", True)
    assert chat.shell("sleep 60", timeout=0.2).data["timed_out"]


@needs("shell")
def test_a_named_shell_keeps_its_folder_and_variables(chat: Chat) -> None:
    name = unique_name()
    chat.call("shell", name=name, command=f"cd {quote(chat.place.folder)}; : > mark; KEPT='a b'")
    assert chat.shell('ls; echo "$KEPT"', name=name).data["stdout"] == "mark\na b\n"
    assert chat.shell('echo "$KEPT"').data["stdout"] == "\n"


@needs("shell", "filesystem")
def test_a_long_result_is_in_a_file(chat: Chat) -> None:
    result = chat.call("shell", command="seq 30000")
    path = result.data["full_text"]
    assert path in result.text and "\n15001\n" not in result.text
    assert chat.call("read_file", path=path, offset=15000, limit=1).text.startswith("15001\n")
    chat.place.sandbox.files.remove(path)


@needs("shell", "streams")
def test_process(chat: Chat) -> None:
    script = f'cd {quote(chat.place.folder)}; read a; echo "got $a"; ({HEARTBEAT}) > /dev/null'
    id = chat.call("shell", command=script, background=True).data["id"]
    assert str(id) in chat.call("process", action="list").text
    result = chat.call("process", action="write", id=id, input="it\n", wait=PATIENCE)
    assert result.data["stdout"] == "got it\n"
    assert chat.call("process", action="poll", id=id, wait=0.01).data["running"]
    stopped = chat.session.call("process", {"action": "stop", "id": id, "wait": PATIENCE})
    assert stopped.data["running"] is False
    eventually(lambda: not chat.place.beats(), "the command has ended")


@needs("python")
@pytest.mark.usefixtures("python")
def test_python_keeps_its_variables(chat: Chat) -> None:
    chat.call("python", code="kept = 6 * 7")
    failed = chat.session.call("python", {"code": "1 / 0"})
    assert failed.is_error and "ZeroDivisionError" in failed.text
    assert "42 é" in chat.call("python", code="print(kept, 'é')").text


@needs("python", "signals")
@pytest.mark.usefixtures("python")
def test_a_timeout_interrupts_python(chat: Chat) -> None:
    chat.call("python", code="import time; kept = 1")
    assert chat.session.call("python", {"code": "time.sleep(60)", "timeout": 0.2}).data["timed_out"]
    assert chat.call("python", code="kept").data["value"] == "1"


@needs("python", "streams")
@pytest.mark.usefixtures("python")
def test_a_killed_kernel_is_reported_and_replaced(chat: Chat) -> None:
    killed = chat.session.call("python", {"code": "import os; os.kill(os.getpid(), 9)"})
    assert killed.is_error and killed.data["kernel_died"]
    result = chat.call("python", code="6 * 7")
    assert (result.data["value"], result.data["kernel_started"]) == ("42", True)


@needs("filesystem")
def test_write_edit_and_read(chat: Chat) -> None:
    path = chat.place / "new/你好.txt"
    chat.call("write_file", path=path, content="one\r\ntwo\r\n")
    chat.call("edit_file", path=path, old="two", new="二")
    assert chat.place.sandbox.files.read_text(path) == "one\r\n二\r\n"
    assert chat.call("read_file", path=path).text == "one\n二\n"
    assert "你好.txt" in chat.call("read_file", path=chat.place / "new").text
    assert chat.session.call("read_file", {"path": chat.place / "missing"}).is_error


@needs("filesystem", "shell")
def test_grep(chat: Chat) -> None:
    for name in ("a/found.py", "a/other.txt"):
        chat.place.sandbox.files.write_text(chat.place / name, "hay\nneedle é\n")
    result = chat.call("grep", pattern="ne+dle", path=chat.place.folder, glob="*.py")
    assert result.text.strip() == chat.place / "a/found.py:2:needle é"
    assert not chat.call("grep", pattern="absent", path=chat.place.folder).data["found"]


@needs("filesystem")
def test_upload_and_download(subject: Subject, chat: Chat) -> None:
    if subject.info["provider"] == "local":
        pytest.skip("not offered on the host")
    path, data = chat.place / "data.bin", bytes(range(256)) * 1000
    chat.call("upload_file", path=path, base64=base64.b64encode(data).decode())
    assert chat.place.sandbox.files.read_bytes(path) == data
    assert [file.data for file in chat.call("download_file", path=path).files] == [data]


@needs("filesystem")
def test_a_skill_arrives_changes_and_goes(subject: Subject, chat: Chat) -> None:
    if isinstance(home := find_home(None), Endpoint):
        pytest.skip("hutchd's home is out of reach")
    if any(each.name == subject.info["runner"] and not each.sync for each in runners.list()):
        pytest.skip("the runner's sync is off")
    skill = Path(home, "user-skills/+operator", unique_name())
    skill.mkdir(parents=True)
    try:
        for version in ("first", "second"):
            (skill / "SKILL.md").write_text(f"---\ndescription: The {version}\n---\n")
            [path] = [each.path for each in chat.session.skills() if each.name == skill.name]
            assert f"The {version}" in chat.call("read_file", path=path).text
    finally:
        shutil.rmtree(skill)
    assert chat.session.call("read_file", {"path": path}).is_error
