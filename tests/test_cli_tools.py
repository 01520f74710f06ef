"""`hutch tool`, `tools`, `skills` and `sessions`."""

import base64
import json

from cli_support import refusal
from mcp_support import add_skill

PIXEL = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNgAAAAAgABSK+kcQAAAABJRU5ErkJggg=="
)


def call(env, name, **arguments):
    return ("tool", name, "--sandbox", env.id, json.dumps(arguments))


def test_the_exit_status_tells_what_happened(hutch, env):
    assert hutch.cli(*call(env, "shell", command="echo hi")).stdout.startswith("hi\n")
    for status, line in [
        (3, call(env, "shell", command="exit 3")),
        (124, call(env, "shell", command="sleep 9", timeout=0.1)),
        (1, call(env, "read_file", path="missing")),
        (1, call(env, "shell", comand="ls")),
    ]:
        assert hutch.cli(*line, check=False).returncode == status
        result = hutch.cli(*line, "--json", check=False)
        assert (result.returncode, json.loads(result.stdout)["is_error"]) == (status, True)
    assert 'did you mean "shell"' in refusal(hutch, *call(env, "shel"))
    assert "needs an admin" in refusal(hutch, "tool", "shell", "--user", "member", "{}")
    assert "not valid JSON at line 1" in refusal(hutch, "tool", "shell", "{command: ls}")


def test_arguments_come_from_stdin_however_they_were_saved(hutch, env):
    for encoding in ("utf-8", "utf-8-sig", "utf-16"):
        text = '{\r\n"command": "echo 你好"\r\n}\r\n'.encode(encoding)
        result = hutch.cli("tool", "shell", "--sandbox", env.id, input=text, text=False)
        assert result.stdout.decode().startswith("你好\n")


def test_downloads_become_new_files(hutch, env, tmp_path):
    env.files.write_bytes("dir/a b.png", PIXEL)
    (tmp_path / "a b.png").write_text("mine")
    download = call(env, "download_file", path="dir/a b.png")
    assert "a b-2.png" in hutch.cli(*download, cwd=tmp_path).stdout
    saved = {file.name: file.read_bytes() for file in tmp_path.iterdir()}
    assert saved == {"a b.png": b"mine", "a b-2.png": PIXEL}
    assert "not a folder" in refusal(hutch, *download, "--output", tmp_path / "missing")


def test_images_become_files(data, env, tmp_path):
    env.files.write_bytes("dot.png", PIXEL)
    data.cli(*call(env, "read_file", path="dot.png"), "--output", tmp_path)
    assert (tmp_path / "image.png").read_bytes().startswith(PIXEL[:24])


def test_a_guests_text_is_escaped_only_on_a_terminal(hutch, env, terminal):
    line = call(env, "shell", command=r"printf 'a\033]0;title\007\0end'")
    assert hutch.cli(*line).stdout.startswith("a\033]0;title\007\0end\n")
    screen = terminal(*line)
    screen.expect("end")
    assert screen.finish() == 0
    assert not {*b"\033\007\0"} & {*screen.seen}


def test_tools_are_listed_in_each_form(hutch):
    names = hutch.cli("tools", "-q").stdout.split()
    assert "shell" in set(names) - set(hutch.cli("tools", "-q", "--user", "member").stdout.split())
    assert len(hutch.cli("tools").stdout.splitlines()) == len(names) + 1
    assert [each["function"]["name"] for each in hutch.json("tools", "--format=openai")] == names
    listed = hutch.cli("tools", "--session", "a", "--format", "anthropic").stdout
    assert all("input_schema" in each for each in json.loads(listed))
    assert "openai" in refusal(hutch, "tools", "--format", "gpt")


def test_skills_and_sessions(new_hutch):
    hutch = new_hutch(config={"sandbox": {"template": "host"}})
    file = add_skill(hutch, "greet", "Says hello. At length.")
    assert hutch.cli("skills").stdout.splitlines()[1].endswith("Says hello.")
    assert hutch.cli("skills", "greet").stdout == file.read_text()
    assert hutch.json("skills", "greet")["description"] == "Says hello. At length."
    assert "no skill" in refusal(hutch, "skills", "wave")

    name = "qq:群/1 %s&"
    for user in ("alice", "bob"):
        note = '{"path": "a", "content": "b"}'
        hutch.cli("tool", "write_file", "--user", user, "--session", name, note)
    assert hutch.cli("sessions", "-q", "--user", "bob").stdout == f"{name}\n"
    assert "has no sandbox" in refusal(hutch, "sessions", "--rm", name)
    hutch.cli("sessions", "--user", "bob", "--rm", name)
    assert [each["holder"] for each in hutch.json("sessions")] == ["alice"]
