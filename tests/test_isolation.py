"""What a guest must not see or do, under every account. Each probe is shown to work outside."""

import ctypes
import errno
import json
import os
import platform
import socket
import subprocess

import pytest

from hutch import Mount

# Prints the errno of each expression, or 0.
ATTEMPT = """
import ctypes, fcntl, json, os, socket, sys, termios
libc = ctypes.CDLL(None, use_errno=True)
def call(number, *arguments):
    words = [a if isinstance(a, bytes) else ctypes.c_ulong(a) for a in arguments]
    if libc.syscall(number, *words) < 0:
        raise OSError(ctypes.get_errno(), "")
results = []
for expression in sys.argv[1:]:
    try:
        eval(expression)
        results.append(0)
    except OSError as error:
        results.append(error.errno)
print(json.dumps(results))
"""


@pytest.fixture
def env(anyone):
    with anyone.sandbox(network="offline") as sandbox:
        yield sandbox


def attempt(env, *expressions, **options):
    return json.loads(
        env.run(["python3", "-c", ATTEMPT, *expressions], check=True, **options).stdout
    )


def number_of(call):
    return ctypes.CDLL("libseccomp.so.2").seccomp_syscall_resolve_name(call.encode())


def status_of(env, pid):
    lines = env.run(["cat", f"/proc/{pid}/status"]).stdout.splitlines()
    return {key: value.strip() for key, _, value in (line.partition(":") for line in lines)}


def test_the_hosts_files_are_out_of_sight(env, anyone):
    secret = anyone.folder / "secret"
    secret.write_text("for the host")
    paths = [
        secret,
        anyone.home,
        f"/proc/1/root{secret}",
        f"/../..{secret}",
        "/etc/shadow",
        "/etc/ssh",
    ]
    assert 0 not in attempt(env, *(f"os.stat({str(path)!r})" for path in paths))
    assert env.run("find /home /root /tmp /run /var /workspace -type f").stdout == ""
    assert attempt(env, "open('/usr/bin/hutch-was-here', 'w')", "os.stat('/usr/bin/python3')") == [
        errno.EROFS,
        0,
    ]


def test_a_chroot_does_not_lead_out(env, anyone):
    escape = (
        "import os; os.chroot('/tmp'); [os.chdir('..') for _ in range(50)]; print(*os.listdir())"
    )
    assert ".hutch" in env.run(["python3", "-c", escape], check=True).stdout.split()


def test_the_hosts_processes_are_out_of_sight(env):
    assert sorted(env.run(["ps", "-eo", "comm="]).stdout.split()) == ["guest", "hutch-reaper", "ps"]
    assert attempt(env, f"os.kill({os.getpid()}, 0)") == [errno.ESRCH]


def test_every_namespace_is_its_own(env, anyone):
    kinds = ["user", "mnt", "pid", "net", "ipc", "uts", "cgroup"]
    links = [f"/proc/self/ns/{kind}" for kind in kinds]
    with anyone.sandbox(network="offline") as other:
        seen = [
            *env.run(["readlink", *links]).stdout.split(),
            *other.run(["readlink", *links]).stdout.split(),
        ]
    assert len({*seen, *map(os.readlink, links)}) == 3 * len(kinds)


def test_the_hosts_loopback_and_abstract_sockets_are_out_of_reach(env):
    name = f"\0hutch-test-{os.getpid()}"
    with socket.create_server(("127.0.0.1", 0)) as tcp, socket.socket(socket.AF_UNIX) as unix:
        unix.bind(name)
        unix.listen()
        probes = [
            f"socket.create_connection({tcp.getsockname()}).close()",
            f"socket.socket(socket.AF_UNIX).connect({name!r})",
        ]
        outside = subprocess.check_output(["/usr/bin/python3", "-c", ATTEMPT, *probes])
        assert json.loads(outside) == [0, 0]
        assert attempt(env, *probes) == [errno.ECONNREFUSED] * 2


def test_another_sandbox_is_out_of_sight(env, anyone):
    with anyone.sandbox(network="offline") as other:
        other.run("echo x > /tmp/theirs; echo x > /dev/shm/theirs; ipcmk -M 4096", check=True)
        server = other.exec("python3 -u -m http.server 8000")
        server.stdout.readline()
        probes = [
            "os.stat('/tmp/theirs')",
            "os.stat('/dev/shm/theirs')",
            "socket.create_connection(('127.0.0.1', 8000))",
        ]
        assert attempt(other, *probes) == [0, 0, 0]
        assert attempt(env, *probes) == [errno.ENOENT, errno.ENOENT, errno.ECONNREFUSED]
        assert len(env.run("cat /proc/sysvipc/shm").stdout.splitlines()) == 1


def test_guest_root_is_not_host_root(env, anyone):
    env.run("touch /workspace/made", check=True)
    [made] = anyone.home.glob("sandboxes/*/upper/workspace/made")
    assert made.stat().st_uid != 0 and made.stat().st_gid != 0
    assert anyone.home.stat().st_mode & 0o077 == 0


def test_capabilities_are_few_and_none_can_be_gained(env, account):
    kept = sum(1 << bit for bit in (0, 1, 3, 4, 5, 6, 7, 8, 10, 18, 31))
    for pid in ("self", 1):
        status = status_of(env, pid)
        assert [int(status[f"Cap{kind}"], 16) for kind in ("Eff", "Bnd", "Inh", "Amb")] == [
            kept,
            kept,
            0,
            0,
        ]
        assert (status["NoNewPrivs"], status["Seccomp"]) == ("1", "2")
    if account != "bare":
        env.run("cp /usr/bin/id /tmp/id && chmod 4755 /tmp/id", check=True)
        assert env.run(
            "/tmp/id -u; grep CapEff /proc/self/status", user="nobody"
        ).stdout.split() == ["65534", "CapEff:", "0" * 16]


def test_system_calls_off_the_list_do_not_exist(env):
    calls = """mount umount2 pivot_root fsopen open_tree move_mount setns clone3 keyctl add_key bpf
        perf_event_open io_uring_setup userfaultfd open_by_handle_at init_module kexec_load syslog
        settimeofday swapon reboot quotactl pidfd_getfd fanotify_init""".split()
    numbers = [*map(number_of, calls), 999]
    assert min(numbers) >= 0
    assert attempt(env, *(f"call({number}, 0, 0, 0, 0, 0)" for number in numbers)) == [
        errno.ENOSYS
    ] * len(numbers)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86-64 has these other ABIs")
def test_other_abis_are_closed(env):
    getpid_by_int_0x80 = "b8 14 00 00 00 cd 80 c3"
    program = f"""
import ctypes, mmap
page = mmap.mmap(-1, 4096, prot=7)
page.write(bytes.fromhex("{getpid_by_int_0x80}"))
print(ctypes.CFUNCTYPE(ctypes.c_int)(ctypes.addressof(ctypes.c_char.from_buffer(page)))())
"""
    result = env.run(["python3", "-c", program])
    assert result.stdout == f"{-errno.ENOSYS}\n" or result.returncode == 139  # a kernel without it


def test_no_namespace_can_be_made(env):
    new_user, new_mount = 0x10000000, 0x20000
    unshare, clone = number_of("unshare"), number_of("clone")
    probes = [
        f"call({unshare}, {new_user})",
        f"call({clone}, {new_user | 17}, 0, 0, 0, 0)",
        f"call({unshare}, {new_mount})",
    ]
    assert attempt(env, *probes) == [errno.EPERM] * 3


def test_only_the_usual_sockets_can_be_made(env):
    usual = ["1, 1", "2, 1", "2, 2", "16, 3, 0"]  # Unix, TCP, UDP, the netlink of routes
    others = ["17, 3", "38, 5", "40, 1", "2, 1, 132", "2, 5", "2, 3, 1", "16, 3, 12", "21, 5"]
    results = attempt(env, *(f"socket.socket({arguments})" for arguments in usual + others))
    assert results[: len(usual)] == [0] * len(usual) and 0 not in results[len(usual) :]
    assert attempt(env, f"call({number_of('socket')}, (1 << 32) + 40, 1, 0)") == [
        errno.EAFNOSUPPORT
    ]


def test_nothing_can_be_typed_into_a_terminal(env):
    ioctl = number_of("ioctl")
    requests = ["termios.TIOCSTI", "termios.TIOCSTI + (1 << 32)", "0x541C"]
    # Without the filter, the kernel would answer ENOTTY for a descriptor that is no terminal.
    assert (
        attempt(env, *(f"call({ioctl}, 1, {request}, b'x')" for request in requests))
        == [errno.EPERM] * 3
    )
    assert attempt(env, "open('/dev/tty')") == [errno.ENXIO]


def test_the_kernels_settings_are_read_only(env):
    mounts = [line.split() for line in env.files.read_text("/proc/self/mountinfo").splitlines()]
    read_only = {fields[4] for fields in mounts if fields[5].startswith("ro,")}
    wanted = ["/sys", "/proc/sys", "/proc/irq", "/proc/bus", "/proc/sysrq-trigger"]
    assert set(filter(os.path.exists, wanted)) <= read_only
    assert attempt(env, "open('/proc/sys/net/ipv4/ip_forward', 'w')") == [errno.EROFS]
    assert env.run("ls -A /sys/fs/cgroup; cat /proc/keys").stdout == ""
    assert {line.split(":")[2] for line in env.run("cat /proc/self/cgroup").stdout.split()} == {"/"}


def test_there_are_only_harmless_devices(env):
    devices = env.run(
        "find /dev -path /dev/pts -prune -o -exec test -c {} -o -b {} ';' -print"
    ).stdout
    assert {*map(os.path.basename, devices.split())} <= {
        "null",
        "zero",
        "full",
        "random",
        "urandom",
        "tty",
        "ptmx",
        "stdin",
    }
    assert attempt(env, "os.mknod('/tmp/disk', 0o60600, os.makedev(8, 0))") == [errno.EPERM]


def test_a_command_inherits_no_descriptor_and_no_variable_of_the_host(env):
    assert env.run(["ls", "/proc/self/fd"]).stdout.split() == ["0", "1", "2", "3"]  # 3 is its own
    names = {line.partition("=")[0] for line in env.run(["env"]).stdout.splitlines()}
    assert "HOME" in names and not names & {"HUTCH_HOME", "G_DEBUG", "PYTEST_CURRENT_TEST"}


def test_a_callers_variables_reach_only_the_command(anyone):
    with anyone.sandbox(network="offline", env={"LD_PRELOAD": "/tmp/missing.so"}) as env:
        assert env.run(["true"]).stderr.count("missing.so") == 1


def test_pid_1_cannot_be_traced_replaced_or_ended(env):
    probes = [
        f"call({number_of('ptrace')}, 16, 1, 0, 0)",
        "open('/proc/1/mem', 'rb')",
        "open('/proc/1/exe', 'rb')",
        "os.readlink('/proc/1/fd/3')",
        "open(f'/proc/{os.getppid()}/mem', 'rb')",
        "open('/.hutch/guest', 'w')",
        "os.rename('/.hutch', '/.moved')",
    ]
    assert 0 not in attempt(env, *probes)
    env.run("for signal in $(seq 64); do kill -$signal 1; done; kill -9 -1")
    assert env.run("echo alive").stdout == "alive\n"


def test_a_workload_cannot_use_or_take_over_the_control_socket(env, anyone):
    talk = """
import socket
guest = socket.socket(socket.AF_UNIX)
guest.connect("/.hutch/run/guest.sock")
try:
    guest.send(bytes([0, 0, 0, 0, 99, 0, 0, 0]))
    print(guest.recv(100))
except ConnectionError:
    print(b"")
"""
    assert env.run(["python3", "-c", talk], check=True).stdout == "b''\n"
    env.run("chown -R user /.hutch/run", check=True)
    env.run(["ln", "-sf", anyone.home / "hutchd.sock", "/.hutch/run/guest.sock"], check=True)
    assert env.run("echo still ours").stdout == "still ours\n"


def test_links_that_a_guest_left_are_not_followed_at_its_next_start_or_its_removal(env, anyone):
    bait = anyone.folder / "bait"
    bait.mkdir(exist_ok=True)
    (bait / "file").write_text("kept")
    anyone.give(bait)
    env.run(
        f"cd /.hutch/run; rm guest.sock; ln -s {bait}/file guest.sock; ln -s {bait} folder",
        check=True,
    )
    env.run(
        f"ln -s {bait} /workspace/link; mkdir -m 0 /workspace/closed; mkfifo /workspace/fifo",
        check=True,
    )
    env.stop()
    env.start()
    env.snapshot()
    env.delete()
    assert [(path.name, path.read_text()) for path in bait.iterdir()] == [("file", "kept")]


def test_a_mount_above_the_home_does_not_show_it(anyone):
    (anyone.folder / "beside").write_text("seen")
    with anyone.sandbox(network="offline", mounts=[Mount(anyone.folder, "/mnt")]) as env:
        assert env.run("cat /mnt/beside; ls -A /mnt/home").stdout == "seen"


def test_a_mount_that_the_host_makes_later_does_not_appear(new_hutch):
    if os.geteuid() != 0:
        pytest.skip("only root can mount")
    hutch = new_hutch()
    shared = hutch.folder / "shared"
    (shared / "later").mkdir(parents=True)
    hutch.unshare_mounts('mount --bind --make-shared "$1" "$1"', shared)
    with hutch.start().sandbox(network="offline", mounts=[Mount(shared, "/mnt")]) as env:
        later = f"mount -t tmpfs later {shared}/later && touch {shared}/later/file"
        subprocess.run([*hutch.prefix, "sh", "-c", later], check=True)
        assert env.run("ls -A /mnt/later").stdout == ""
