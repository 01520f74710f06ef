"""The policy `containers`: who gets it, what still confines it, and Docker under it.

Only the last needs a build. The rest stand on `host`.
"""

import contextlib
import errno
import os
import shutil
import subprocess
import urllib.request
from pathlib import Path

import pytest

from docker_engine import busybox_root
from harness import JOIN, Hutch, eventually
from hutch import Forbidden, InvalidArgument, Mount, UnsupportedFeature
from network_world import HOST, OTHER_PUBLIC, PRIVATE, PUBLIC, RESOLVER, World
from test_capacity import FILL, can_loop
from test_isolation import attempt, number_of
from test_limits import ALLOCATE, FORK, needing
from test_network import NO_PROXY

POLICY = 'extends = "host"\n[policy]\ncontainers = true\n'
UNIFIED = Path("/sys/fs/cgroup/unified")
CLONE_NEWCGROUP, CLONE_NEWUSER = 0x02000000, 0x10000000
RUN = "docker run --pull=never"
DOCKERFILE = """
FROM base
RUN echo built > /tmp/index.html && rm /bin/vi
USER agent
CMD ["httpd", "-f", "-h", "/tmp"]
"""

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can arrange this host")


def sh(env, script):
    return env.run(script, check=True, timeout=120).stdout.strip()


def template(hutch, text=POLICY, name="wide.toml"):
    path = hutch.folder / name
    path.write_text(text)
    return str(path)


def wide(hutch, **options):
    needing(hutch, "process limit")
    return hutch.sandbox(template=template(hutch), network="offline", **options)


def show_only_cgroup_v2(hutch):
    """Before its start, on a host that has both versions."""
    if not UNIFIED.exists():
        pytest.skip("this host has one version of cgroups, which the other tests use")
    own = Path("/proc/self/cgroup").read_text().rpartition("0::/")[2].strip()
    cgroup = UNIFIED / own / hutch.folder.name
    cgroup.mkdir()
    hutch.stack.callback(eventually, lambda: subprocess.call(["rmdir", cgroup]) == 0)
    hutch.prefix += ["sh", "-c", JOIN.replace("tasks", "cgroup.procs"), "sh", cgroup, "--"]
    hutch.unshare_mounts(f"mount --bind {UNIFIED} {UNIFIED.parent}")
    return hutch


@pytest.fixture(params=["root", "user"])
def account(request):
    return request.param


@pytest.fixture
def env(anyone):
    with wide(anyone) as sandbox:
        yield sandbox


def test_the_policy_is_inherited_shown_and_can_be_taken_back(hutch):
    template(hutch)
    heir = template(hutch, 'extends = "wide"', "heir.toml")
    narrow = template(hutch, 'extends = "wide"\npolicy.containers = false', "narrow.toml")
    with wide(hutch), hutch.sandbox(template=heir) as env, hutch.sandbox(template=narrow) as other:
        assert env.info["policy"] == {"containers": True}
        assert "may run containers" in hutch.cli("info", env.id).stdout
        assert env.run("mount -t tmpfs none /home").returncode == 0
        assert other.info["policy"] == {"containers": False}
        assert "containers" not in hutch.cli("info", other.id).stdout
        assert other.run("mount -t tmpfs none /home").returncode != 0
    with pytest.raises(InvalidArgument, match=r"slip.toml:3: .*containers"):
        hutch.sandbox(
            template=template(hutch, POLICY.replace("containers", "container"), "slip.toml")
        )


def test_the_operator_can_forbid_every_boot(new_hutch):
    hutch = new_hutch().start()
    env = wide(hutch)
    env.snapshot("kept")
    env.stop()
    hutch.configure(sandbox={"containers": "nobody"})
    unbuilt = template(hutch, 'extends = "wide"\nsetup.script = "unbuilt.toml"', "unbuilt.toml")
    for boot in (
        env.start,
        env.fork,
        lambda: wide(hutch),
        lambda: hutch.sandbox(snapshot="kept"),
        lambda: hutch.sandbox(template=unbuilt),
    ):
        with pytest.raises(Forbidden, match="sandbox.containers"):
            boot()
    assert not list(hutch.home.glob("logs/builds/*"))
    hutch.sandbox().delete()


def test_a_user_gets_it_only_by_the_operators_grant(new_hutch):
    hutch = new_hutch().start()
    wide(hutch).delete()
    members = {"members_execute": True}

    def create(session, **body):
        return hutch.api("POST", f"/v1/sessions/{session}?user=bob", body)

    hutch.configure(computer_use=members, sandbox={"template": "host"})
    status, refusal = create("first", template="docker")
    assert status == 403 and "sandbox.containers" in str(refusal)

    hutch.configure(computer_use=members, sandbox={"template": template(hutch)})
    status, made = create("second")
    assert (status, made["holder"], made["policy"]) == (201, "bob", {"containers": True})
    assert create("third", template="docker")[0] == 403

    hutch.cli("stop", made["id"])
    hutch.configure(computer_use=members, sandbox={"template": "host"})
    assert "sandbox.containers" in hutch.cli("start", made["id"], check=False).stderr
    hutch.configure(computer_use=members, sandbox={"template": "host", "containers": "everyone"})
    hutch.cli("start", made["id"])


@needs_root
def test_a_host_that_cannot_says_why_before_any_build(shared, new_hutch):
    with pytest.raises(UnsupportedFeature, match="subordinate ids"):
        shared("bare").sandbox(template="docker")
    hutch = new_hutch()
    hutch.unshare_mounts("mount -t tmpfs none /sys/fs/cgroup")
    with pytest.raises(UnsupportedFeature, match="need a cgroup"):
        hutch.start().sandbox(template="docker")


def test_mounts_stay_read_only_and_covers_stay_on(new_hutch, account):
    hutch = new_hutch(account).start()
    with wide(hutch, mounts=[Mount(hutch.folder, "/host", read_only=True)]) as env:
        home = f"/host/{hutch.home.name}"
        # All of it works on mounts of the guest's own.
        sh(env, "mkdir /tmp/own /tmp/view && mount --bind -o ro,nodev /home /tmp/own")
        sh(env, "mount -o remount,bind,rw /tmp/own && mount --move /tmp/own /tmp/view")
        sh(env, "mount -t overlay -o lowerdir=/var/lib/docker:/usr/share none /tmp/own")
        sh(env, "umount --lazy /tmp/view /tmp/own")
        for escape in (
            "mount -o remount,bind,rw /host",
            "mount -o remount,bind,rw /usr",
            "mount -o remount,bind,rw /.hutch",
            "mount -o remount,bind,dev,suid,ro /host",
            f"umount --lazy {home}",
            "umount --lazy /.hutch",
            "umount --lazy /.hutch/guest",
            f"mount --move {home} /tmp/view",
            "mount --bind /host /tmp/view",
            "mount --bind / /tmp/view",
            "mount -t overlay -o lowerdir=/host:/usr/share none /tmp/view",
        ):
            assert env.run(escape).returncode == 32, escape
            assert env.run(f"unshare --mount {escape}").returncode == 32, escape
        assert sh(env, f"ls -A {home}") == ""
        assert (
            attempt(env, "open('/host/new', 'w')", "os.mkdir('/.hutch/containers')")
            == [errno.EROFS] * 2
        )


def test_mounts_that_it_could_undermine_are_refused(new_hutch):
    hutch = new_hutch().start()
    project = hutch.folder / "project"
    (project / ".git").mkdir(parents=True)
    writable = Mount(project, "/project", read_only=False)
    refusals = {
        r"could replace .*\.git": [
            writable,
            Mount(project / ".git", "/project/.git", read_only=True),
        ],
        "could replace .*home": [Mount(hutch.folder, "/all", read_only=False)],
        "holds the containers": [Mount(project, "/var/lib", read_only=True)],
    }
    if os.geteuid() == 0:
        refusals["set-user-id"] = [writable]
    for reason, mounts in refusals.items():
        with pytest.raises(InvalidArgument, match=reason):
            wide(hutch, mounts=mounts)
    if os.geteuid() == 0:
        os.chown(project, 1234, 1234)
    with wide(hutch, mounts=[writable]) as env:
        sh(env, "touch /project/made")
    assert (project / "made").stat().st_uid == project.stat().st_uid


def test_its_first_process_is_out_of_reach(env):
    other = sh(env, "setpriv --reuid 1000 sleep 100 > /dev/null 2>&1 & echo $!")
    seize = f"call({number_of('ptrace')}, 0x4206, %s, 0, 0)"
    probes = [
        seize,
        "open('/proc/%s/mem', 'rb')",
        "os.readlink('/proc/%s/fd/0')",
        "os.stat('/proc/%s/ns/user')",
    ]
    assert attempt(env, *(probe % other for probe in probes)) == [0] * len(probes)
    assert 0 not in attempt(env, *(probe % 1 for probe in probes))


def test_it_is_no_wider_than_containers_need(env):
    absent = ["bpf", "keyctl", "add_key", "perf_event_open", "io_uring_setup", "userfaultfd"]
    absent += ["open_by_handle_at", "fsopen", "open_tree", "init_module", "syslog", "clone3"]
    assert attempt(env, *(f"call({number_of(name)}, 0, 0, 0)" for name in absent)) == [
        errno.ENOSYS
    ] * len(absent)
    expected = {
        f"call({number_of('unshare')}, {CLONE_NEWUSER})": errno.EPERM,
        "socket.socket(socket.AF_PACKET, socket.SOCK_RAW)": errno.EAFNOSUPPORT,
        "socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, 6)": errno.EPROTONOSUPPORT,
        "socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, 12)": 0,
        "os.mknod('/var/lib/docker/disk', 0o60600, os.makedev(8, 0))": errno.EPERM,
        "os.open('/proc/sys/kernel/core_pattern', os.O_WRONLY)": errno.EACCES,
        "os.open('/sys/kernel/profiling', os.O_WRONLY | os.O_CREAT)": errno.EACCES,
        "os.open('/proc/sys/net/ipv4/ip_forward', os.O_WRONLY)": 0,
    }
    assert dict(zip(expected, attempt(env, *expected), strict=True)) == expected


def test_its_limits_are_above_the_cgroups_that_it_manages(anyone):
    with wide(needing(anyone, "memory limit"), memory="64MiB", pids=64) as env:
        lift = "echo max > $file || echo -1 > $file"
        limits = "-name pids.max -o -name memory.max -o -name 'memory.*limit_in_bytes'"
        env.run(f"for file in $(find /sys/fs/cgroup {limits} | sort -r); do {lift}; done")
        assert "64" not in sh(env, "find /sys/fs/cgroup -name pids.max | xargs cat")
        for kind in ("cgroup -o pids", "cgroup2"):
            assert env.run(f"mount -t {kind} none /home").returncode != 0
        if env.run("test -e /sys/fs/cgroup/cgroup.controllers").returncode:
            assert attempt(env, f"call({number_of('unshare')}, {CLONE_NEWCGROUP})") == [errno.EPERM]
            assert "freezer" not in sh(env, "ls /sys/fs/cgroup")
        result = env.run(["python3", "-c", ALLOCATE], timeout=60)
        assert (result.returncode, result.oom_killed) == (137, True)
        assert int(env.exec(["python3", "-c", FORK]).stdout.readline()) < 64


def test_the_cgroups_that_it_made_go_with_it_also_after_a_crash(new_hutch, account):
    hutch = new_hutch(account).start()
    env = wide(hutch, detached=True)
    make = "cd /sys/fs/cgroup; cd pids; mkdir -p a/b/c; chown -R 7:7 a; chmod -R 0 a; ls -d a/b/c"
    assert sh(env, make) == "a/b/c"
    env.stop()
    assert hutch.leftovers() == list(hutch.home.glob("sandboxes/*"))
    env.start()
    sh(env, make)
    hutch.kill()
    hutch.start().cli("rm", env.id)
    hutch.assert_nothing_is_left()


@needs_root
def test_on_cgroup_v2_it_has_a_subtree_and_cannot_freeze_itself_for_good(new_hutch):
    hutch = show_only_cgroup_v2(new_hutch()).start()
    with hutch.sandbox(template=template(hutch)) as env:
        assert sh(env, "grep ^0: /proc/self/cgroup") == "0::/init"
        sh(env, "cd /sys/fs/cgroup; mkdir -p a/b; sleep 100 >&- 2>&- & echo $! > a/b/cgroup.procs")
        sh(env, "echo 1 > /sys/fs/cgroup/a/cgroup.freeze")
        assert env.run("echo max > /sys/fs/cgroup/cgroup.max.descendants").returncode != 0
        many = env.run("cd /sys/fs/cgroup; mkdir $(seq 1000) && echo made; mkdir $(seq 1001 1025)")
        assert many.stdout == "made\n" and many.returncode != 0
    hutch.assert_nothing_is_left()


def test_the_containers_folder_lasts_counts_and_is_in_every_copy(anyone):
    env = wide(anyone)
    assert sh(env, "stat -f -c %T /var/lib/docker") != "overlayfs"
    sh(
        env,
        "cd /var/lib/docker; head -c 3M /dev/zero > large; touch 0; chown 7:8 large; chmod 710 .",
    )
    usage = anyone.api("GET", f"/v1/usage?sandboxes={env.id}")[1]["usage"]
    assert usage[env.id]["disk"] >= 3 << 20
    env.stop()
    env.start()
    # That is enough copies for their layers to be merged.
    for number in range(27):
        sh(env, f"cd /var/lib/docker; mv {number} {number + 1}")
        with env:
            (env,) = env.fork()
    with env:
        assert sh(env, "cd /var/lib/docker; stat -c '%n %u %a' . *").splitlines() == [
            ". 0 710",
            "27 0 644",
            "large 7 644",
        ]


def test_an_export_is_refused_rather_than_losing_the_containers(hutch, tmp_path):
    with wide(hutch) as env:
        refused = hutch.cli("export", env.snapshot().id, tmp_path / "out.tar", check=False)
    assert refused.returncode == 125 and "docker save" in refused.stderr


def test_its_memory_is_refused_before_criu_is_fetched(new_hutch):
    hutch = new_hutch().start()
    with wide(hutch) as env, pytest.raises(UnsupportedFeature, match="lets it run containers"):
        env.snapshot(state="memory")
    assert not list(hutch.home.glob("logs/builds/*"))


@can_loop
def test_containers_are_within_a_hard_disk_limit(hutch):
    with wide(hutch, disk="32MiB") as env:
        assert "No space left" in env.run(FILL.format("/var/lib/docker/large")).stderr
        sh(env, "truncate -s 1M /var/lib/docker/large")
        env.stop()
        with env.fork()[0] as copy:
            assert copy.files.stat("/var/lib/docker/large").size == 1 << 20


@pytest.mark.parametrize(
    ("settings", "is_offered", "refusal"),
    [
        ({"template": "host"}, False, "sandbox.containers"),
        ({"template": "builtin:docker@1"}, False, "has not been prepared"),
        ({"template": "host", "containers": "everyone"}, True, "has not been prepared"),
    ],
)
def test_what_a_user_is_offered_and_may_choose(new_hutch, settings, is_offered, refusal):
    hutch = new_hutch(config={"sandbox": settings, "computer_use": {"admins": ["alice"]}})
    needing(hutch.start(), "process limit")
    token = hutch.cli("token", "create", "--user", "alice").stdout.strip()
    url = hutch.cli("serve", "--detach", "--listen", "0").stdout.strip()

    def ask(path, *more):
        command = ["curl", "-s", "--noproxy", "*", "--oauth2-bearer", token, *more, url + path]
        return subprocess.check_output(command, text=True)

    profiles = ask("/bay/v1/profiles")
    assert '"coding"' in profiles and ('"docker"' in profiles) == is_offered
    assert refusal in ask("/v1/sessions/chat", "--json", '{"template": "docker"}')


@pytest.fixture(scope="module")
def world():
    with contextlib.closing(World()) as world:
        yield world


@pytest.fixture
def docker(coding, programs, world):
    """A hutchd in the test's own internet, not yet started, whose home has the template."""
    coding.cli("setup", "--template", "docker")
    with world.host.entered(), contextlib.closing(Hutch(programs, env=NO_PROXY)) as hutch:
        hutch.home.mkdir(mode=0o700)
        subprocess.run(["cp", "-al", coding.home / "layers", hutch.home], check=True)
        for file in (coding.home / "ids", *coding.home.glob("hutch.db*")):
            shutil.copy(file, hutch.home)
        resolvers = hutch.folder / "resolv.conf"
        resolvers.write_text(f"nameserver {RESOLVER}\n")
        hutch.unshare_mounts('mount --bind "$1" /etc/resolv.conf', resolvers)
        yield hutch


def build(env):
    env.files.write_bytes("/tmp/base.tar", busybox_root())
    env.files.write_text("/workspace/Dockerfile", DOCKERFILE)
    sh(env, "docker import /tmp/base.tar base && docker build --tag web .")


def fetched(env, hosts, network="bridge"):
    """What a container gets from each host's web server."""
    script = f"for host in {' '.join(hosts)}; do echo $(wget -qO- $host || echo refused); done"
    return sh(env, f"{RUN} --rm --network {network} base sh -c '{script}'").splitlines()


@needs_root
def test_docker_builds_runs_and_connects_containers(docker):
    with docker.start().sandbox(template="docker") as env:
        build(env)
        sh(env, "docker network create inner")
        sh(env, f"{RUN} -d --name web --network inner -p 8080:80 -m 64m --restart always web")
        assert sh(env, "docker exec web sh -c 'id -u; ls /bin/vi || echo gone'") == "1234\ngone"
        answers = fetched(env, ["web", "public.test", PRIVATE[0], HOST], "inner")
        assert answers == ["built", f"{PUBLIC}:80", "refused", "refused"]
        forwarded = env.forward(8080)
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(f"http://127.0.0.1:{forwarded.host_port}", timeout=30) as response:
            assert response.read() == b"built\n"

        sh(env, "docker exec web sh -c 'echo changed > /tmp/new.html'")
        env.snapshot("serving")
        env.stop()
        env.start()
        assert sh(env, "docker exec web cat /tmp/new.html") == "changed"
    with docker.sandbox(snapshot="serving", network=["public.test"]) as env:
        answers = fetched(env, ["web/new.html", "public.test", OTHER_PUBLIC], "inner")
        assert answers == ["changed", f"{PUBLIC}:80", "refused"]
        assert env.run("docker exec web ls /bin/vi").returncode == 1


@needs_root
def test_docker_on_cgroup_v2_and_offline(docker, world):
    with show_only_cgroup_v2(docker).start().sandbox(template="docker", network="offline") as env:
        sent = world.packets_sent()
        build(env)
        sh(env, f"{RUN} -d --name web web && docker pause web && docker unpause web")
        assert sh(env, "docker exec web cat /tmp/index.html") == "built"
        assert fetched(env, [PUBLIC]) == ["refused"]
        assert world.packets_sent() == sent
