"""The folders in which sessions work, in the local runtime."""

import pytest

from harness import eventually, is_alive


@pytest.fixture
def host(new_hutch):
    return new_hutch(config={"computer_use": {"runtime": "local", "admins": ["alice"]}}).start()


def note(hutch, user, session):
    text = f"{user} {session}"
    return hutch.tool("write_file", {"path": "note", "content": text}, user=user, session=session)


def notes(hutch):
    """By the name of the workspace."""
    return {path.parent.name: path.read_text() for path in hutch.home.glob("workspaces/*/note")}


def test_no_two_sessions_share_one_and_each_finds_its_own_again(host):
    ids = ["群一", "群二", "..", ".", "../..", "/", "a:b", "a_b", "x" * 254 + "1", "x" * 254 + "2"]
    callers = [(user, session) for user in ("alice", "bob") for session in ids]
    for user, session in callers:
        assert not note(host, user, session)["is_error"]
    assert sorted(notes(host).values()) == sorted(map(" ".join, callers))
    assert notes(host)["a_b"] == "alice a:b"
    for user in ("alice", "bob"):
        host.cli("sessions", "--user", user, "--rm", *ids)
    host.cli("shutdown")
    host.start()
    for user, session in reversed(callers):
        result = host.tool("read_file", {"path": "note"}, user=user, session=session)
        assert result["content"][0]["text"] == f"{user} {session}"


def test_commands_start_there_also_after_it_was_removed(host):
    for _ in range(2):
        result = host.tool("shell", {"command": 'pwd; rmdir "$PWD"'}, session="qq:GroupMessage:12")
        assert result["content"][0]["text"].startswith(
            f"{host.home}/workspaces/qq_GroupMessage_12\n"
        )


def test_they_move_with_the_home(host):
    for user in ("alice", "bob"):
        note(host, user, user)
    pid = host.pid
    host.cli("shutdown")
    eventually(lambda: not is_alive(pid))
    host.home = host.home.rename(host.folder / "moved")
    host.env["HUTCH_HOME"] = str(host.home)
    host.start()
    for user in ("alice", "bob"):
        result = host.tool("read_file", {"path": "note"}, user=user, session=user)
        assert result["content"][0]["text"] == f"{user} {user}"


def test_a_session_that_is_refused_gets_none(host):
    host.configure(computer_use={"runtime": "local"}, sandbox={"max_kept_per_user": 1})
    assert [note(host, "bob", session)["is_error"] for session in "ab"] == [False, True]
    assert [path.name for path in host.home.glob("workspaces/*")] == ["a"]


def test_the_files_stay_when_the_role_changes_and_the_rights_do_not(host):
    outside = {"path": str(host.home / "config.json")}
    note(host, "alice", "chat")
    for admins in (["alice"], [], ["alice"]):
        host.configure(computer_use={"runtime": "local", "admins": admins})
        assert host.tool("read_file", outside, user="alice", session="chat")["is_error"] != bool(
            admins
        )
        assert not host.tool("read_file", {"path": "note"}, user="alice", session="chat")[
            "is_error"
        ]


def test_what_the_fence_or_the_guard_stops_is_audited_as_refused(host):
    host.tool("read_file", {"path": "../../config.json"}, user="bob")
    host.tool("read_file", {"path": "missing"}, user="bob")
    host.tool("shell", {"command": "sudo --version"}, user="alice")
    outcomes = [entry["outcome"] for entry in host.json("audit", "--event", "tool")]
    assert outcomes == ["refused", "failed", "refused"]
