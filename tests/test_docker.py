"""The provider `docker`, on a real dockerd of the tests' own."""

import contextlib
import json
import os
import socketserver
import subprocess
import threading

import pytest

import image_servers
from docker_engine import IMAGE, busybox_root
from harness import Hutch, eventually, is_alive
from hutch import InvalidArgument, SetupError, UnsupportedFeature
from network_world import CLONE_NEWNET, libc

SETTINGS = {"mode": "docker", "docker_image": IMAGE}
ALLOCATE = "tail /dev/zero"


def configure(hutch, **settings):
    hutch.configure(computer_use={"require_admin": False}, sandbox=SETTINGS | settings)


def shell(hutch, command, user="alice", session="default"):
    result = hutch.tool("shell", {"command": command}, user=user, session=session)
    assert not result["is_error"], result
    return result["data"]["stdout"]


def complaint(hutch, user="alice"):
    result = hutch.tool("shell", {"command": "true"}, user=user)
    assert result["is_error"], result
    return result["content"][0]["text"]


def states(hutch):
    return [each["state"] for each in hutch.api("GET", "/v1/sandboxes")[1]["sandboxes"]]


def clear(engine, hutch):
    for each in hutch.api("GET", "/v1/sandboxes")[1]["sandboxes"]:
        hutch.api("DELETE", f"/v1/sandboxes/{each['id']}")
    eventually(lambda: not list(hutch.home.glob("docker/containers/*")))
    assert engine.containers(hutch.home) == []


@pytest.fixture(scope="module")
def daemon(programs, engine):
    options = {"env": {"DOCKER_HOST": engine.host}, "config": {}, "home": "a home, 家"}
    with contextlib.closing(Hutch(programs, **options)) as hutch:
        yield hutch


@pytest.fixture
def hutch(daemon, engine):
    """The module's daemon, with no sandbox before a test and no container after it."""
    configure(daemon)
    yield daemon.start()
    clear(engine, daemon.start())
    subprocess.run(["rm", "-rf", daemon.home / "docker/workspaces"], check=True)


def container(hutch, image=IMAGE, **options):
    return hutch.sandbox(provider="docker", image=image, **options)


def test_commands_terminals_and_files_need_no_engine(hutch, engine):
    with container(hutch) as env, engine.away():
        env.files.write_text("note", "é")
        assert env.run("cat /workspace/note").stdout == "é"
        assert env.run("tty", pty=True).stdout.startswith("/dev/pts/")


def test_each_user_has_a_container_and_a_folder(hutch, engine, tmp_path):
    configure(hutch, host_work_dir=str(tmp_path / "all"))
    shell(hutch, "echo one > mine; echo two > /etc/mine")
    assert shell(hutch, "cat /workspace/mine /etc/mine", session="other") == "one\ntwo\n"
    assert shell(hutch, "ls /workspace /etc | grep mine; touch his", user="../alice") == ""
    assert (tmp_path / "all/alice/mine").read_text() == "one\n"
    assert len(list(tmp_path.glob("all/*/his"))) == 1
    assert len(engine.containers(hutch.home)) == 2


def test_unfit_work_dirs_are_refused(hutch, tmp_path):
    (tmp_path / "alice").symlink_to(tmp_path)
    for folder, user, words in [
        ("projects", "alice", "not an absolute path"),
        (tmp_path, "alice", "not a link"),
        (hutch.home, "alice", "lies in HUTCH_HOME"),
        (hutch.folder.parent, hutch.folder.name, "HUTCH_HOME lies in it"),
    ]:
        configure(hutch, host_work_dir=str(folder))
        assert words in complaint(hutch, user)


def test_an_idle_container_is_stopped_and_reused_with_new_limits(hutch, engine):
    configure(hutch, idle_timeout=0.3)
    shell(hutch, "touch /kept")
    [first] = engine.containers(hutch.home)
    eventually(lambda: engine.docker("inspect", "-f{{.State.Status}}", first) == "exited")
    configure(hutch, network="example.org")
    assert "has no allow-lists" in complaint(hutch)
    configure(hutch, memory="3GiB", network="offline")
    assert shell(hutch, "ls /kept /sys/class/net").split()[::2] == ["/kept", "lo"]
    assert engine.containers(hutch.home) == [first]
    assert engine.docker("inspect", "-f{{.HostConfig.Memory}}", first) == str(3 << 30)


def test_an_image_with_no_shell(hutch, engine):
    with container(hutch, engine.add_image("bare", busybox_root(shell=False))) as env:
        env.files.write_text("/note", "hello")
        assert env.run(["/bin/busybox", "cat", "/note"]).stdout == "hello"
        assert env.run("true").returncode == 127


def test_an_images_settings_apply_but_nothing_of_it_runs(hutch, engine):
    instructions = ["USER agent", "WORKDIR /app", "ENV COLOUR=red", "VOLUME /data"]
    instructions += ["ENTRYPOINT false", "CMD false"]
    image = engine.add_image("fussy", busybox_root(), *instructions)
    with container(hutch, image) as env:
        assert env.run("id -un; pwd; echo $COLOUR").stdout == "agent\n/app\nred\n"
        assert env.run("id -u", user="root").stdout == "0\n"
    eventually(lambda: not engine.docker("volume", "ls", "-q"))
    configure(hutch, docker_image=image, host_work_dir=str(hutch.folder / "fussy"))
    assert shell(hutch, "touch mine && stat -c %U /workspace/mine") == "agent\n"


@contextlib.contextmanager
def beside(engine):
    """What this thread starts meanwhile is on the engine's network."""
    with open("/proc/thread-self/ns/net") as ours, open(f"/proc/{engine.pid}/ns/net") as its:
        assert libc.setns(its.fileno(), CLONE_NEWNET) == 0
        try:
            yield
        finally:
            assert libc.setns(ours.fileno(), CLONE_NEWNET) == 0


def test_a_missing_image_is_pulled_with_the_stored_login(new_hutch, engine, tmp_path):
    hutch = new_hutch(env={"DOCKER_HOST": engine.host, "DOCKER_CONFIG": str(tmp_path)}).start()
    auth = image_servers.htpasswd(tmp_path)
    with beside(engine), image_servers.Registry(tmp_path, tmp_path / "storage", auth) as registry:
        name = f"{registry.host}/team/tool"
        with pytest.raises(SetupError, match=f"cannot pull {name}: .*credentials"):
            container(hutch, name)
        logins = {"auths": {registry.host: {"auth": image_servers.BASIC}}}
        (tmp_path / "config.json").write_text(json.dumps(logins))
        engine.docker("tag", IMAGE, name)
        engine.docker("--config", tmp_path, "push", name)
        engine.docker("rmi", name)
        with container(hutch, name) as env:
            assert env.run("echo pulled").stdout == "pulled\n"
        with pytest.raises(SetupError, match=f"cannot pull {name}:none: .*not found"):
            container(hutch, f"{name}:none")


def test_limits_apply(hutch, engine):
    with container(hutch, memory="32MiB", pids=20, cpu=0.5) as env:
        result = env.run(ALLOCATE, timeout=60)
        assert (result.returncode, result.oom_killed) == (137, True)
        assert not env.run("kill -9 $$").oom_killed
        info = env.info
        assert info["usage"]["oom_kills"] == 1
        assert {limit["enforced_by"] for limit in info["limits"].values()} == {"cgroup"}
        quota = env.run("cd /sys/fs/cgroup; cat cpu.max cpu/cpu.cfs_quota_us").stdout
        assert quota.split()[0] == "50000"
        assert "can't fork" in env.run("for n in $(seq 30); do sleep 99 & done").stderr


def test_the_workload_has_few_privileges(hutch):
    with container(hutch) as env:
        status = dict(
            line.split(":\t") for line in env.run("cat /proc/$$/status").stdout.splitlines()
        )
        assert (status["NoNewPrivs"], status["Seccomp"]) == ("1", "2")
        assert int(status["CapBnd"], 16) == 0x800405FB
        assert "Read-only" in env.run("chmod 0 /.hutch/guest").stderr


def test_offline_from_the_start_or_for_good(hutch):
    with container(hutch, network="offline") as env:
        assert env.run("ls /sys/class/net").stdout == "lo\n"
    with container(hutch) as env:
        assert env.run("ls /sys/class/net").stdout == "eth0\nlo\n"
        env.go_offline()
        assert env.run("ls /sys/class/net").stdout == "lo\n"
        env.stop()
        env.start()
        assert env.run("ls /sys/class/net").stdout == "lo\n"


def test_a_network_that_cannot_be_left_is_not_said_to_be(hutch):
    configure(hutch, docker_network="host")
    with container(hutch) as env, pytest.raises(UnsupportedFeature, match="cannot leave"):
        env.go_offline()


def test_a_network_of_the_operators_keeps_users_apart(hutch, engine):
    def reaches(server, client):
        address = shell(hutch, "echo hello > page; httpd; hostname -i", server).strip()
        return shell(hutch, f"timeout 1 wget -qO- {address}/page; true", client) == "hello\n"

    assert reaches("alice", "bob")
    engine.docker("network", "create", "-o", "com.docker.network.bridge.enable_icc=false", "apart")
    configure(hutch, docker_network="apart")
    assert not reaches("carol", "dave")


@pytest.mark.parametrize(
    ("options", "kind", "words"),
    [
        ({"network": "internet"}, UnsupportedFeature, "private addresses"),
        ({"network": ["example.org"]}, UnsupportedFeature, "no allow-lists"),
        ({"template": "gnome"}, UnsupportedFeature, "no templates"),
        ({"image": "oci:/nowhere"}, UnsupportedFeature, "docker load"),
        ({"image": "a/../../info?"}, InvalidArgument, "not an image's reference"),
    ],
)
def test_what_docker_cannot_keep_is_refused(hutch, options, kind, words):
    with pytest.raises(kind, match=words):
        container(hutch, **options)


def test_snapshots_and_desktops_are_refused(hutch):
    with container(hutch, network="offline") as env:
        with pytest.raises(UnsupportedFeature):
            env.snapshot()
        assert 'no control "desktop"' in hutch.cli("desktop", env.id, "windows", check=False).stderr


def test_the_doctor_asks_an_engine_that_is_wanted(hutch, engine):
    assert hutch.checks()["docker"]["detail"].endswith(f"at {engine.socket}")
    with engine.hanging():
        assert hutch.checks()["docker"]["status"] == "failed"
    configure(hutch, mode="native", docker_host=str(hutch.folder / "absent.sock"))
    assert hutch.checks()["docker"]["status"] == "warning"
    configure(hutch, mode="native")
    assert "docker" not in hutch.checks()


def test_mounts(hutch, tmp_path):
    (tmp_path / "given").write_text("given")
    mounts = [f"--mount={tmp_path}:/in", f"--mount={tmp_path}:/out:rw"]
    result = hutch.cli("run", *mounts, "--", "sh", "-c", "touch /in/no; cp /in/given /out/made")
    assert "Read-only" in result.stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == ["given", "made"]
    refused = hutch.cli("run", f"--mount={hutch.folder}:/in", "--", "true", check=False)
    assert "HUTCH_HOME lies in it" in refused.stderr


def test_containers_outlive_hutchd_which_adopts_them_with_no_engine(hutch, engine):
    shell(hutch, "sleep 1234 > /dev/null 2>&1 &")
    paused = container(hutch, detached=True, network="offline")
    paused.pause()
    assert (
        engine.docker("inspect", "-f{{.State.Status}}", engine.containers(hutch.home)[0])
        == "paused"
    )
    hutch.kill()
    with engine.hanging():
        hutch.cli("serve", "--detach", timeout=30)
        assert states(hutch) == ["running", "paused"]
        assert "sleep 1234" in shell(hutch, "ps")
    paused.resume()
    assert paused.run("echo awake").stdout == "awake\n"
    paused.pause()
    paused.stop()
    paused.start()
    assert paused.run("echo again").stdout == "again\n"
    paused.pause()  # and so it is deleted


def test_a_call_to_an_engine_that_hangs_ends_with_its_client(hutch, engine):
    pid = hutch.pid
    with engine.hanging():
        with pytest.raises(subprocess.TimeoutExpired):
            hutch.cli("run", "--", "true", timeout=0.5)
        hutch.cli("shutdown", timeout=30)
        eventually(lambda: not is_alive(pid))


def test_an_engine_that_is_down_loses_nothing(hutch, engine):
    shell(hutch, "echo kept > /note")
    hutch.kill()
    engine.stop()
    try:
        assert states(hutch.start()) == ["stopped"]
        assert f"cannot reach the container engine at {engine.socket}" in complaint(hutch)
        assert "cannot reach the container engine" in complaint(hutch, "bob")
    finally:
        engine.start()
    assert shell(hutch, "cat /note") == "kept\n"


def test_a_removed_container_is_replaced_and_its_namesake_left_alone(hutch, engine):
    shell(hutch, "echo kept > note")
    [first] = engine.containers(hutch.home)
    name = engine.docker("inspect", "-f{{.Name}}", first)
    engine.docker("commit", first, "with-our-labels")
    engine.docker("rm", "-f", first)
    eventually(lambda: states(hutch) == ["stopped"])
    sleep = ["--network=none", "--entrypoint=sleep"]
    strangers = [
        engine.docker("run", "-d", f"--name={name}", *sleep, "with-our-labels", 999),
        engine.docker("run", "-d", f"--name={first}", *sleep, IMAGE, 999),
    ]
    assert shell(hutch, "cat note") == "kept\n"
    hutch.cli("rm", hutch.api("GET", "/v1/sandboxes")[1]["sandboxes"][0]["id"])
    hutch.cli("shutdown")
    hutch.start().cli("gc")
    assert engine.docker("inspect", "-f{{.State.Running}}", *strangers).split() == ["true"] * 2
    engine.docker("rm", "-f", *strangers)
    assert shell(hutch, "cat note") == "kept\n"


def test_the_sockets_folder_is_not_trusted(hutch):
    shell(hutch, f"cd /.hutch/run; rm guest.sock; ln -s '{hutch.home}/hutchd.sock' guest.sock")
    assert shell(hutch, "echo served") == "served\n"
    hutch.kill()
    assert states(hutch.start()) == ["stopped"]
    assert shell(hutch, "stat -c %F /.hutch/run/guest.sock") == "socket\n"


def test_a_failed_start_leaves_nothing(hutch, engine, tmp_path):
    result = hutch.cli("run", f"--mount={tmp_path}:/bin/busybox", "--", "true", check=False)
    assert result.returncode == 125 and "the container engine says" in result.stderr
    assert engine.containers(hutch.home) == []


@pytest.mark.parametrize("victim", ["starting client", "client", "daemon"])
def test_a_kill_leaves_nothing(hutch, engine, victim):
    with hutch.popen("run", "--", "sh", "-c", "echo; sleep 99", stdout=subprocess.PIPE) as client:
        eventually(lambda: list(hutch.home.glob("docker/containers/*/container.json")))
        if victim != "starting client":
            client.stdout.readline()
        if victim == "daemon":
            hutch.kill()
            hutch.start()
        client.kill()
    eventually(lambda: not list(hutch.home.glob("docker/containers/*")))
    assert engine.containers(hutch.home) == []


def test_a_deletion_waits_for_the_engine_to_come_back(hutch, engine):
    env = container(hutch)
    with engine.away():
        env.delete()
    assert len(engine.containers(hutch.home)) == 1
    hutch.cli("gc")
    eventually(lambda: not engine.containers(hutch.home))


def test_the_usual_sockets_as_an_ordinary_user(new_hutch, engine):
    variables = {"DOCKER_HOST": "", "XDG_RUNTIME_DIR": "/run/own"}
    hutch = new_hutch("user", env=variables, config={})
    prefix = hutch.prefix
    hutch.prefix = prefix[: prefix.index("setpriv")]
    pid = hutch.unshare_mounts("mount -t tmpfs private /run; mkdir -p /run/own/podman")
    hutch.prefix += prefix[prefix.index("setpriv") :]
    configure(hutch.start())
    assert "no container engine answers at /run/docker.sock, /run/own/" in complaint(hutch)
    os.symlink(engine.socket, f"/proc/{pid}/root/run/own/podman/podman.sock")
    assert "podman.sock (which hutchd's user may not use)" in complaint(hutch)
    os.chown(engine.socket, hutch.uid, -1)
    try:
        assert shell(hutch, "echo found") == "found\n"
        clear(engine, hutch)
    finally:
        os.chown(engine.socket, 0, -1)


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        (b"rubbish\n", "gave no usable answer"),
        (b"HTTP/1.1 200 OK\r\n\r\n<html>", "does not answer as a container engine does"),
        (b"HTTP/1.1 200 OK\r\n\r\n" + b" " * (2 << 20), "larger than 1 MiB"),
        (b'HTTP/1.1 200 OK\r\n\r\n{"Config": {"Env": 1}}', "Env: expected"),
        (b'HTTP/1.1 200 OK\r\n\r\n{"Id": "../x"}', "has lost the new container"),
    ],
    ids=range(5),
)
def test_an_engine_that_talks_nonsense(hutch, answer, words):
    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            with contextlib.suppress(OSError):
                self.request.recv(1 << 16)
                self.request.sendall(answer)

    path = hutch.folder / "mock.sock"
    path.unlink(missing_ok=True)
    configure(hutch, docker_host=str(path))
    with socketserver.UnixStreamServer(str(path), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            assert words in complaint(hutch)
        finally:
            server.shutdown()


def test_an_engine_on_another_machine_is_refused(hutch):
    configure(hutch, docker_host="tcp://engine.invalid:2375")
    assert "sandbox.docker_host is not of the form unix:///PATH" in complaint(hutch)


def test_paths_are_translated_when_hutchd_is_in_a_container(programs, engine, tmp_path):
    """Its home is a volume, and its libraries are the host's."""
    mounts = {programs.parent: "/hutch:ro", engine.socket: "/run/docker.sock", tmp_path: "/work"}
    mounts |= {path: f"{path}:ro" for path in ("/usr", "/lib", "/lib64") if os.path.exists(path)}
    options = [f"--volume={source}:{target}" for source, target in mounts.items()]
    options += ["--volume=/state", "--env=HUTCH_HOME=/state/home", "--network=none"]
    outer = engine.docker("run", "-d", *options, IMAGE, "sleep", 999)

    def inside(script, input=""):
        return engine.docker("exec", "-i", outer, "/bin/sh", "-c", script, input=input.encode())

    def tool(user, work_dir):
        settings = {"computer_use": {"admins": [user]}}
        settings["sandbox"] = SETTINGS | {"host_work_dir": work_dir}
        write = "mkdir -p $HUTCH_HOME; cat > $HUTCH_HOME/config.json"
        inside(f"{write}; /hutch/bin/hutch serve --detach", json.dumps(settings))
        call = f"--unix-socket $HUTCH_HOME/hutchd.sock http://hutch/v1/tools/shell?user={user}"
        return inside(f"curl -s -d@- {call}", json.dumps({"command": "touch made"}))

    try:
        said = tool("alice", "/work/users") + tool("bob", f"{tmp_path}/users")
        assert sorted(path.parent.name for path in tmp_path.glob("*/*/made")) == [
            "alice",
            "bob",
        ], said
        assert "/private/carol exists only there" in tool("carol", "/private")
    finally:
        engine.docker("rm", "-fv", outer, *engine.containers("/state/home"))
