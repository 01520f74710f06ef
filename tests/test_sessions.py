"""The sandboxes of sessions: made on first use, kept apart, stopped when idle, within budgets."""

import json
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlencode

import pytest

from harness import eventually
from hutch import Sandbox


def start(new_hutch, **settings):
    return new_hutch(config={"sandbox": {"template": "host", **settings}}).start()


def ask(hutch, user, session):
    return hutch.api("POST", "/v1/sessions?" + urlencode({"user": user, "session": session}))


def enter(hutch, user, session):
    status, sandbox = ask(hutch, user, session)
    assert status == 200, sandbox
    return Sandbox.connect(sandbox["id"], home=hutch.home)


def running(hutch):
    sandboxes = hutch.api("GET", "/v1/sessions")[1]["sandboxes"]
    return {(each["holder"], each["session"]) for each in sandboxes if each["state"] == "running"}


def test_a_sandbox_is_made_on_first_use_and_never_shared(new_hutch):
    hutch = start(new_hutch)
    assert hutch.api("GET", "/v1/tools?user=alice&session=chat")[1]["tools"]
    assert running(hutch) == set()
    hutch.tool("write_file", {"path": "note", "content": "mine"}, user="alice", session="chat")
    assert enter(hutch, "alice", "chat").files.read_text("note") == "mine"
    for user, session in [
        ("bob", "chat"),
        ("alice", "other"),
        ("alicechat", "x"),
        ("Alice", "chat"),
    ]:
        assert enter(hutch, user, session).run("ls").stdout == ""


def test_first_calls_at_once_make_one_sandbox(new_hutch):
    hutch = start(new_hutch)
    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(lambda _: ask(hutch, "alice", "chat"), range(8)))
    assert len({sandbox["id"] for _, sandbox in answers}) == 1


def test_an_idle_sandbox_stops_and_wakes_with_its_files(new_hutch):
    hutch = start(new_hutch, idle_timeout=0.4)
    first = enter(hutch, "alice", "chat")
    assert first.run("sleep 1; echo kept > note").returncode == 0  # a command is a use
    eventually(lambda: not running(hutch))
    again = enter(hutch, "alice", "chat")
    assert (again.id, again.files.read_text("note")) == (first.id, "kept\n")
    eventually(lambda: not running(hutch))


@pytest.mark.parametrize("end", ["kill", "shutdown"])
def test_a_session_outlives_hutchd(new_hutch, end):
    hutch = start(new_hutch)
    hutch.tool("write_file", {"path": "note", "content": "kept"}, user="alice", session="chat")
    hutch.kill() if end == "kill" else hutch.cli("shutdown")
    hutch.configure(sandbox={"template": "host", "idle_timeout": 0.3})
    hutch.start()
    eventually(lambda: not running(hutch))
    hutch.configure(sandbox={"template": "host"})
    assert enter(hutch, "alice", "chat").files.read_text("note") == "kept"
    assert enter(hutch, "bob", "chat").run("ls").stdout == ""


def test_a_deleted_sandbox_is_made_anew(new_hutch):
    hutch = start(new_hutch)
    first = enter(hutch, "alice", "chat")
    hutch.cli("rm", first.id)
    assert enter(hutch, "alice", "chat").id != first.id


def test_a_full_budget_stops_the_longest_idle(new_hutch):
    hutch = start(new_hutch, max_running_per_user=2, max_running=3)
    for user, session in [("bob", "1"), ("alice", "1"), ("alice", "2"), ("alice", "1")]:
        enter(hutch, user, session)
    enter(hutch, "alice", "3")
    assert running(hutch) == {("bob", "1"), ("alice", "1"), ("alice", "3")}
    enter(hutch, "carol", "1")
    assert running(hutch) == {("alice", "1"), ("alice", "3"), ("carol", "1")}


def test_a_busy_sandbox_is_never_stopped_for_another(new_hutch):
    hutch = start(new_hutch, max_running=1)
    process = enter(hutch, "alice", "chat").exec("cat")
    status, answer = ask(hutch, "bob", "chat")
    assert status == 503 and "sandbox.max_running " in answer["error"]["message"]
    process.stdin.close()
    assert process.wait() == 0
    eventually(lambda: ask(hutch, "bob", "chat")[0] == 200)


def test_many_sessions_at_once_keep_to_the_budget_and_lose_no_call(new_hutch):
    hutch = start(new_hutch, max_running=4)

    def chat(number):
        who = {"user": f"user{number % 8}", "session": "chat"}
        result = hutch.tool("write_file", {"path": f"note{number}", "content": "x"}, **who)
        assert not result["is_error"], result
        assert len(running(hutch)) <= 5  # a listing can span one stop and one start

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(chat, range(24)))
    assert len(running(hutch)) == 4
    assert enter(hutch, "user3", "chat").run("ls").stdout.split() == ["note11", "note19", "note3"]


def test_a_user_keeps_only_so_many(new_hutch):
    hutch = start(new_hutch, max_kept_per_user=2)
    enter(hutch, "alice", "1"), enter(hutch, "alice", "2"), enter(hutch, "bob", "1")
    status, answer = ask(hutch, "alice", "3")
    assert status == 503 and "max_kept_per_user" in answer["error"]["message"]
    assert hutch.api("DELETE", "/v1/sessions/1?user=alice")[0] == 204
    enter(hutch, "alice", "3")
    assert running(hutch) == {("alice", "2"), ("alice", "3"), ("bob", "1")}


def test_settings_reach_a_new_sandbox_and_one_that_wakes(new_hutch):
    hutch = start(new_hutch, memory="256MiB", limits="best-effort")
    sandbox = ask(hutch, "alice", "chat")[1]
    assert (sandbox["limits"]["memory"]["value"], sandbox["network"]["mode"]) == (
        256 << 20,
        "internet",
    )
    hutch.configure(sandbox={"template": "host", "network": "offline"})
    hutch.cli("stop", sandbox["id"])
    assert enter(hutch, "alice", "chat").run("tail -n +2 /proc/net/route").stdout == ""
    assert hutch.json("create")["network"]["mode"] == "internet"


def test_naming_a_sandbox_does_not_keep_its_old_settings(new_hutch):
    hutch = start(new_hutch)
    configured = ask(hutch, "alice", "chat")[1]["id"]
    options = urlencode({"user": "alice", "options": json.dumps({"network": "internet"})})
    chosen = hutch.api("POST", f"/v1/sessions?{options}")[1]["id"]
    hutch.configure(sandbox={"template": "host", "network": "offline"})
    for sandbox, mode in [(configured, "offline"), (chosen, "internet")]:
        hutch.cli("stop", sandbox)
        woken = hutch.api("POST", f"/v1/sessions?user=alice&sandbox={sandbox}")[1]
        assert (woken["state"], woken["network"]["mode"]) == ("running", mode)


def test_a_paused_sandbox_that_made_room_is_paused_no_more(new_hutch):
    hutch = start(new_hutch, max_running=1)
    paused = enter(hutch, "alice", "chat").id
    hutch.cli("pause", paused)
    enter(hutch, "bob", "chat")
    hutch.cli("start", paused)
    hutch.kill()
    assert ("alice", "chat") in running(hutch.start())


def test_options_are_another_sandbox(new_hutch):
    hutch = start(new_hutch)
    ids = {
        hutch.api("POST", "/v1/sessions?" + urlencode({"options": json.dumps(options)}))[1]["id"]
        for options in [{"network": "offline"}, {"network": "internet"}, {"network": "offline"}]
    }
    assert len(ids) == 2


def test_a_named_sandbox_must_be_the_callers_own(new_hutch):
    hutch = start(new_hutch)
    operators = hutch.json("create", "--name", "dev")["id"]
    alices = enter(hutch, "alice", "chat").id
    note = {"path": "note", "content": "x"}
    assert not hutch.tool("write_file", note, sandbox="dev")["is_error"]
    hutch.cli("stop", alices)
    assert not hutch.tool("write_file", note, user="alice", sandbox=alices)["is_error"]
    for query, status in [
        (f"user=bob&sandbox={alices}", 404),
        (f"user=bob&sandbox={operators}", 404),
        ("user=bob&sandbox=dev", 404),
        (f"sandbox={alices}", 403),
    ]:
        assert hutch.api("POST", f"/v1/tools/write_file?{query}", note)[0] == status
    assert "dev" not in hutch.api("GET", "/v1/tools?user=bob&sandbox=deb")[1]["error"]["message"]


@pytest.mark.parametrize("key", ["user", "session"])
@pytest.mark.parametrize("value", ["", "a%0Ab", "%FF", "x" * 256])
def test_a_bad_id_is_refused(hutch, key, value):
    status, answer = hutch.api("GET", f"/v1/tools?{key}={value}")
    assert status == 400 and f"a {key}'s id" in answer["error"]["message"]
