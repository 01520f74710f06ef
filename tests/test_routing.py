"""Where each user's tools act."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from docker_engine import IMAGE
from harness import eventually
from hutch import Endpoint, Forbidden, NotFound, Sandbox, runners
from runner_support import Runner, free_port, open_port


def shell(hutch, user, command):
    result = hutch.tool("shell", {"command": command}, user=user)
    assert not result["is_error"], result
    return result["data"]["stdout"]


def complaint(hutch, user):
    status, answer = hutch.api("POST", f"/v1/tools/shell?user={user}", {"command": "touch ran"})
    return (answer if status != 200 else answer["data"])["error"]["message"]


def join(hutch, user, name):
    added = hutch.json("runners", "add", name, "--user", user)
    return Runner(hutch, name, "--server", added["server"], "--token", added["token"]).connected()


def place(hutch, user):
    routing = runners.routing(user=user, home=hutch.home)
    return routing.runner or routing.provider


def test_two_users_on_runners_and_a_third_on_docker_see_only_their_own(new_hutch, engine):
    hutch = new_hutch(env={"DOCKER_HOST": engine.host})
    open_port(hutch, docker_image=IMAGE)
    users = ["alice", "bob", "carol", "dave"]
    with join(hutch, "alice", "one") as one, join(hutch, "bob", "two") as two:
        hutch.cli("runners", "use", "__docker__", "--user", "carol")
        assert [place(hutch, user) for user in users] == ["one", "two", "docker", "native"]
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda user: shell(hutch, user, f"touch {user} /tmp/{user}"), users))
        for user in users:
            found = shell(hutch, user, "ls . /tmp").split()
            assert [name for name in found if name in users] == [user, user]
        assert (one.workspace / "alice").exists() and (two.workspace / "bob").exists()
        assert len(engine.containers(hutch.home)) == 1
        hutch.cli("rm", "--all")


def test_a_choice_comes_first_and_is_never_replaced(new_hutch):
    hutch = new_hutch()
    open_port(hutch)
    shell(hutch, "alice", "touch at-home")
    with join(hutch, "alice", "first"):
        assert shell(hutch, "alice", "ls") == ""
        with join(hutch, "alice", "second"):
            assert place(hutch, "alice") == "first"
            assert "runner second" in hutch.cli("runners", "use", "second", "-u", "alice").stderr
            shell(hutch, "alice", "touch on-second")
        assert "second" in complaint(hutch, "alice")
        assert "away" in hutch.cli("runners", "list", "-u", "alice").stderr
        who = hutch.json("whoami", "-u", "alice")
        assert (who["runner"], who["problem"]) == ("second", "runner second is away")
        hutch.cli("runners", "assign", "second", "bob")
        assert "given to another user" in complaint(hutch, "alice")
        hutch.cli("runners", "use", "native", "-u", "alice")
        assert shell(hutch, "alice", "ls") == "at-home\n"
        hutch.cli("runners", "use", "-", "-u", "alice")
        assert shell(hutch, "alice", "ls") == ""
    eventually(lambda: place(hutch, "alice") == "native")
    hutch.cli("runners", "use", "first", "-u", "alice")
    hutch.cli("shutdown")
    assert "first" in complaint(hutch.start(), "alice")
    assert list(hutch.folder.glob("**/ran")) == []


def test_a_user_chooses_only_what_is_theirs_or_open(new_hutch):
    hutch = new_hutch()
    open_port(hutch)
    hutch.cli("runners", "add", "laptop", "--user", "alice")
    url = hutch.cli("serve", "-d", "--listen", "0").stdout.strip()
    bob = Endpoint(url, hutch.cli("token", "create", "--user", "bob").stdout.strip())
    with pytest.raises(NotFound):
        runners.use("laptop", home=bob)
    with pytest.raises(Forbidden):
        runners.use("local", home=bob)
    with pytest.raises(Forbidden):
        runners.use("native", user="alice", home=bob)
    assert runners.use("__docker__", home=bob).provider == "docker"

    hutch.configure(
        sandbox={"template": "host", "providers": []}, computer_use={"members_execute": True}
    )
    assert "sandbox.providers" in runners.routing(home=bob).problem
    assert runners.use("native", home=bob).problem is None
    shell(hutch, "bob", "true")
    (older,) = (each["id"] for each in hutch.json("list"))
    by_tool = f"/v1/tools?user=bob&sandbox={older}"
    assert hutch.api("GET", by_tool)[0] == 200
    assert runners.use("local", user="bob", home=hutch.home).provider == "local"
    assert "needs an admin" in complaint(hutch, "bob")
    assert "has routed this user" in hutch.api("GET", by_tool)[1]["error"]["message"]
    with pytest.raises(Forbidden, match="has routed this user"):
        Sandbox.connect(older, home=bob)


def test_a_mode_that_leads_nowhere_says_so(new_hutch):
    hutch = new_hutch()
    assert 'did you mean "docker"' in hutch.cli("config", "set", "sandbox.mode", "dokcer").stderr
    doctor = hutch.cli("doctor", check=False)
    assert 'failed   provider: sandbox.mode: there is no provider "dokcer"' in doctor.stdout
    assert 'warning: sandbox.mode "dokcer"' in (hutch.home / "logs/hutchd.log").read_text()
    open_port(hutch, mode="remote")
    assert "no runner of this user is connected" in complaint(hutch, "alice")


def test_xbots_settings_for_no_isolation(new_hutch):
    hutch = new_hutch(config={"sandbox": {"mode": "none"}}).start()
    result = hutch.tool("shell", {"command": "pwd"}, session="chat")
    assert result["data"]["stdout"] == f"{hutch.home}/workspaces/chat\n"
    assert "no isolation" in (hutch.home / "logs/hutchd.log").read_text()


def test_xbots_settings_for_docker_and_for_runners(new_hutch, engine):
    hutch = new_hutch(env={"DOCKER_HOST": engine.host}, config={})
    projects = hutch.folder / "projects"
    docker = {"docker_image": IMAGE, "host_work_dir": str(projects), "idle_timeout": "30m"}
    hutch.configure(sandbox={"mode": "docker", **docker})
    hutch.start().tool("write_file", {"path": "note", "content": "x"}, user="alice")
    assert (projects / "alice/note").exists()

    port = free_port()
    url = f"ws://127.0.0.1:{port}"
    token = "your-secure-token"
    hutch.configure(
        sandbox={"mode": "docker", "auth_token": token, "ws_port": port, "public_url": url}
    )
    hutch.cli("shutdown")
    with Runner(hutch.start(), "my-runner", "--server", url, "--token", token) as runner:
        runner.connected()
        hutch.tool("write_file", {"path": "note", "content": "x"})
        assert (runner.workspace / "note").exists()
        hutch.cli("rm", "--all")
