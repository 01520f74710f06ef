"""`hutch doctor` on hosts that lack something, which tests arrange in namespaces of their own."""

import contextlib
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from harness import SUBORDINATE_START

LIMITS = ["memory limit", "cpu limit", "process limit"]
APPARMOR_SWITCH = "apparmor_restrict_unprivileged_userns"
RUN = ["run", "--template", "host"]

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can arrange this host")
needs_systemd = pytest.mark.skipif(
    not (Path("/run/systemd/system").exists() and Path("/sys/fs/cgroup/cgroup.procs").exists()),
    reason="this host does not have systemd with cgroup v2",
)

# Each user namespace has its own /proc/sys/user.
SWITCH_OFF = """
echo 0 > /proc/sys/user/max_user_namespaces &&
exec setpriv --inh-caps=-all --ambient-caps=-all "$@"
"""

# As under Ubuntu's AppArmor, namespaces can be made, but what needs a capability in them fails.
DENY_CAPABILITIES = """
import ctypes, errno, os, sys
ALLOW, FAIL, NO_NEW_PRIVS = 0x7FFF0000, 0x50000, 3
seccomp = ctypes.CDLL("libseccomp.so.2")
seccomp.seccomp_init.restype = ctypes.c_void_p
rules = ctypes.c_void_p(seccomp.seccomp_init(ALLOW))
assert seccomp.seccomp_attr_set(rules, NO_NEW_PRIVS, 0) == 0
for name in (b"sethostname", b"fsopen"):
    call = seccomp.seccomp_syscall_resolve_name(name)
    assert seccomp.seccomp_rule_add(rules, FAIL | errno.EPERM, call, 0) == 0
assert seccomp.seccomp_load(rules) == 0
os.execvp(sys.argv[1], sys.argv[1:])
"""


@contextlib.contextmanager
def below(hutch, as_root=(), as_account=()):
    """Runs Hutch below more commands, and shuts down the daemon that started there."""
    usual, first = hutch.prefix, while_root(hutch.prefix)
    hutch.prefix = [*first, *as_root, *usual[len(first) :], *as_account]
    try:
        yield
    finally:
        hutch.cli("shutdown")
        hutch.prefix = usual


def while_root(prefix):
    return prefix[: prefix.index("setpriv")] if "setpriv" in prefix else prefix


@contextlib.contextmanager
def mounted(hutch, script):
    """Runs Hutch in a mount namespace that `script` has changed, from the account's folder."""
    command = ["unshare", "--mount", "sh", "-ec", f'cd "$0"; {script}; echo ready; exec cat']
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([*while_root(hutch.prefix), *command, hutch.folder], **pipes) as holder:
        assert holder.stdout.readline() == b"ready\n"
        with below(hutch, as_root=["nsenter", f"--target={holder.pid}", "--mount"]):
            yield


def without_capabilities(hutch):
    return below(hutch, as_root=[sys.executable, "-c", DENY_CAPABILITIES])


def with_sysctl(hutch, name, value):
    """Shows Hutch a plain file in place of a sysctl that this kernel may not have."""
    return mounted(
        hutch,
        "mkdir kernel kernel/random; cat /proc/sys/kernel/random/boot_id > kernel/random/boot_id; "
        f"echo {value} > kernel/{name}; mount --bind kernel /proc/sys/kernel",
    )


def examine(hutch):
    result = hutch.cli("doctor", "--json", check=False)
    checks = {check["name"]: check for check in json.loads(result.stdout)}
    assert result.returncode == any(check["status"] == "failed" for check in checks.values())
    assert all(bool(check["fix"]) == (check["status"] != "ok") for check in checks.values())
    return checks


def statuses(checks, names):
    return {checks[name]["status"] for name in names}


def cause_of_failure(hutch, name):
    """The check that fails first, which a failed `hutch run` must repeat with its fix."""
    checks = examine(hutch)
    failed = [check for check in checks.values() if check["status"] == "failed"]
    assert [check["name"] for check in failed] == [name, "sandbox"]
    result = hutch.cli(*RUN, "--network", "offline", "--", "true", check=False)
    assert result.returncode == 125
    assert f"{name}: {failed[0]['detail']}\nfix: {failed[0]['fix']}" in result.stderr
    return failed[0]


def test_every_account_can_start_a_sandbox(new_hutch, account):
    hutch = new_hutch(account)
    needed = ["hutchd", "kernel", "namespaces", "seccomp", "home", "network", "sandbox"]
    assert statuses(examine(hutch), needed) == {"ok"}
    hutch.assert_nothing_is_left()


def test_the_verdict_on_ids_is_what_a_sandbox_gets(anyone, account):
    check = examine(anyone)["user ids"]
    extents = anyone.cli(*RUN, "--", "cat", "/proc/self/uid_map").stdout.splitlines()
    assert (check["status"], len(extents)) == (("warning", 1) if account == "bare" else ("ok", 2))
    if account == "bare":
        assert "usermod --add-subuids" in check["fix"]
        assert check["fix"].endswith(" hutch-test")
    if account == "user":
        assert check["detail"].endswith(f"start at {SUBORDINATE_START}")


@pytest.mark.parametrize(("name", "option"), [(LIMITS[0], "--memory=1GiB"), (LIMITS[1], "--cpu=1")])
def test_the_verdict_on_a_limit_is_what_a_sandbox_gets(anyone, account, name, option):
    kept = examine(anyone)[name]["status"] == "ok"
    result = anyone.cli(*RUN, option, "--", "true", check=False)
    assert result.returncode == (0 if kept else 125)
    assert ("hutch doctor" in result.stderr) != kept
    if anyone.cgroups or account == "bare":
        assert kept == (account != "bare")


@pytest.mark.parametrize(
    ("account", "files", "advice"),
    [
        ("bare", "", "systemd.unified_cgroup_hierarchy=1"),
        ("root", "", "--privileged"),
        ("root", "cgroup.controllers", "echo $$ > /sys/fs/cgroup/cgroup.procs"),
        ("root", "cgroup.controllers cgroup.type", "hutchd-leaf/cgroup.procs"),
        ("root", "cgroup.controllers /run/systemd/system", "Delegate=yes"),
        ("bare", "cgroup.controllers /run/systemd/system", "loginctl enable-linger"),
    ],
)
@needs_root
def test_the_way_to_a_cgroup_suits_the_host(new_hutch, account, files, advice):
    hutch = new_hutch(account)
    script = (
        "mount -t tmpfs -o mode=755 run /run; mkdir /run/systemd; "
        "mount -t tmpfs -o mode=755 cgroup /sys/fs/cgroup; cd /sys/fs/cgroup; "
        f"touch . {files}; mount -o remount,ro /sys/fs/cgroup"
    )
    with mounted(hutch, script):
        checks = examine(hutch)
    assert statuses(checks, LIMITS) == {"warning"}
    assert advice in checks["memory limit"]["fix"]
    assert checks["sandbox"]["status"] == "ok"


@needs_root
@needs_systemd
def test_systemd_gives_the_daemon_every_controller(new_hutch):
    assert statuses(examine(new_hutch()), LIMITS) == {"ok"}


@needs_root
@needs_systemd
def test_no_limit_is_promised_that_systemd_would_take_back(new_hutch):
    hutch = new_hutch()
    command = ["systemd-run", "--scope", "--quiet", "--collect", hutch.programs / "hutchd"]
    subprocess.run([*command, "--detach"], env=hutch.env, check=True)
    checks = examine(hutch)
    assert statuses(checks, LIMITS) == {"warning"}
    assert "Delegate=yes" in checks["memory limit"]["fix"]


def test_user_namespaces_are_switched_off(new_hutch):
    hutch = new_hutch("bare")
    nested = ["unshare", "--map-current-user", "--keep-caps", "sh", "-c", SWITCH_OFF, "sh"]
    with below(hutch, as_account=nested):
        check = cause_of_failure(hutch, "namespaces")
    assert check["detail"] == "user.max_user_namespaces is 0"
    assert check["fix"].startswith("sudo sysctl user.max_user_namespaces=")


@pytest.mark.parametrize(
    ("account", "name", "value", "advice"),
    [
        ("user", APPARMOR_SWITCH, 1, "apparmor_parser -r"),
        ("bare", APPARMOR_SWITCH, 1, "apparmor_parser -r"),
        ("bare", APPARMOR_SWITCH, 0, "seccomp=unconfined"),
        ("root", APPARMOR_SWITCH, 1, "seccomp=unconfined"),
        ("bare", "unprivileged_userns_clone", 0, "sysctl kernel.unprivileged_userns_clone=1"),
        ("root", "unprivileged_userns_clone", 0, "seccomp=unconfined"),
    ],
)
@needs_root
def test_a_sysctl_is_blamed_only_where_it_applies(new_hutch, account, name, value, advice):
    hutch = new_hutch(account)
    with with_sysctl(hutch, name, value), without_capabilities(hutch):
        assert advice in cause_of_failure(hutch, "namespaces")["fix"]


@needs_root
def test_the_command_for_apparmor_writes_a_profile_for_this_launcher(new_hutch):
    hutch = new_hutch("bare")
    stage = shutil.copytree(hutch.programs.parent, hutch.folder / "it's [new]")
    hutch.programs = stage / "bin"
    with with_sysctl(hutch, APPARMOR_SWITCH, 1), without_capabilities(hutch):
        fix = examine(hutch)["namespaces"]["fix"]
    command, found, _ = fix.splitlines()[1].partition(" | sudo tee /etc/apparmor.d/hutch")
    assert found
    assert subprocess.check_output(["sh", "-c", command], text=True) == (
        f'@{{hutch_launcher}}="{hutch.folder}/it\'s \\[new\\]/bin/hutch-launcher"\n'
        + (stage / "share/hutch/apparmor/hutch").read_text()
    )


@needs_root
def test_without_tun_only_offline_works(new_hutch, account):
    hutch = new_hutch(account)
    with mounted(hutch, "mount -t tmpfs -o mode=755 net /dev/net"):
        checks = examine(hutch)
        online = hutch.cli(*RUN, "--", "true", check=False)
        hutch.cli(*RUN, "--network", "offline", "--", "true")
    assert (checks["network"]["status"], checks["sandbox"]["status"]) == ("warning", "ok")
    assert "/dev/net/tun: No such file" in checks["network"]["detail"]
    assert "modprobe tun" in checks["network"]["fix"]
    assert online.returncode == 125
    assert all(word in online.stderr for word in ("/dev/net/tun", "offline", "hutch doctor"))


@needs_root
def test_a_home_on_an_overlay(new_hutch, account):
    hutch = new_hutch(account)
    script = (
        f"mkdir lower upper work home; chown {hutch.uid}:{hutch.uid} upper; "
        "mount -t overlay -o lowerdir=lower,upperdir=upper,workdir=work overlay home"
    )
    with mounted(hutch, script):
        check = cause_of_failure(hutch, "home")
    assert check["detail"].startswith(f"{hutch.home} is on an overlay")
    assert "HUTCH_HOME" in check["fix"]
