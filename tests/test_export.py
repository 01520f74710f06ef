"""Snapshots as OCI archives."""

import contextlib
import gzip
import json
import os
import subprocess
import tarfile

import pytest

import hutch as sdk
from harness import Hutch, UnixConnection, eventually
from hutch import Mount, Network
from image_layouts import Layout, base_layer, file, folder, layer, skopeo_copy, symlink

CHANGES = """
set -e
busybox --install -s /bin
rm /gone; rm -r /emptied /was-folder /was-file
mkdir /emptied /was-file; echo new > /emptied/new; echo file > /was-folder
echo linked > /one; ln /one /two; chmod 4750 /one; chown 1000:1001 /emptied/new
mkfifo /fifo; ln -s /nowhere /dangling; echo long > /$(printf 'é%.0s' $(seq 100))
truncate -s 40M /holes; echo middle | dd of=/holes bs=1M seek=9 conv=notrunc 2> /dev/null
"""
SURVEY = """
cd /
find . -xdev ! -path './.*' ! -path './proc*' ! -path './sys*' ! -path './dev*' ! -path './etc*' \\
    ! -name . | sort | while read -r path; do
    stat -c '%N %F %a %u:%g' "$path"
    if [ -f "$path" ] && [ ! -L "$path" ]; then stat -c '%h %s %y' "$path"; md5sum < "$path"; fi
done
"""
TEMPLATE = """
image = "{image}"
workdir = "/emptied"
command_shell = "/bin/ash"
env = {{ GREETING = "grüß dich" }}
resources = {{ memory = "96MiB", pids = 77 }}
[services.greeter]
command = "echo $GREETING > /dev/shm/greeting; exec sleep 600"
ready = {{ exec = "test -s /dev/shm/greeting" }}
"""


def survey(env):
    return env.run(SURVEY, check=True).stdout


def read_archive(path):
    """Its configuration, and its layers as tar files."""
    with tarfile.open(path) as archive:
        blobs = {each.name: archive.extractfile(each).read() for each in archive}
    (saved,) = json.loads(blobs["manifest.json"])
    return json.loads(blobs[saved["Config"]]), [blobs[name] for name in saved["Layers"]]


def archive_with(tmp_path, label, layers=()):
    layout = Layout(tmp_path / "layout")
    layout.add_image("made", [base_layer(), *layers], Labels={"hutch.settings": label})
    subprocess.run(["tar", "-C", layout.path, "-cf", tmp_path / "made.tar", "."], check=True)
    return tmp_path / "made.tar"


@pytest.fixture(scope="module")
def source(programs):
    """A home with the snapshot "changed", of which it has an `archive` and what it `holds`."""
    with contextlib.closing(Hutch(programs)) as home:
        lower = [file("gone"), file("was-file"), folder("emptied"), file("emptied/old")]
        lower += [folder("was-folder"), file("was-folder/old"), symlink("bin/ash", "busybox")]
        image = Layout(home.folder / "layout").add_image("base", [base_layer(), layer(*lower)])
        home.template = home.folder / "greeter.toml"
        home.template.write_text(TEMPLATE.format(image=image))
        network = Network("allowlist", ["example.org"], ["10.1.0.0/16"])
        mounts = [Mount(home.folder / "layout", "/.mounted")]
        with home.start().sandbox(template=home.template, network=network, mounts=mounts) as env:
            env.run(CHANGES, check=True)
            home.holds = survey(env)
            env.snapshot("changed")
        home.archive = home.folder / "changed.tar"
        home.cli("export", "changed", home.archive)
        yield home


@pytest.fixture
def target(hutch):
    """The shared home, which is left with the snapshots that it had."""
    before = sdk.snapshots()
    yield hutch
    for each in set(sdk.snapshots()) - set(before):
        sdk.remove_snapshot(each)


def test_a_snapshot_is_the_same_in_a_home_of_other_ids(source, anyone, account):
    archive = source.archive.read_bytes()
    snapshot = anyone.cli("import", "-", input=archive, text=False).stdout.decode().strip()
    with anyone.sandbox(snapshot=snapshot) as env:
        holds = source.holds.replace("1000:1001", "0:0") if account == "bare" else source.holds
        assert survey(env) == holds
        assert int(env.run("stat -c %b /holes").stdout) < 100
        assert env.run("echo $0 $PWD; cat /dev/shm/greeting").stdout.split() == [
            *("/bin/ash", "/emptied", "grüß", "dich")
        ]
        info = env.info
    sdk.remove_snapshot(snapshot, home=anyone.home)
    assert [info["limits"][key]["value"] for key in ("memory", "pids")] == [96 << 20, 77]
    assert (info["mounts"], info["network"]["allow_cidrs"]) == ([], [])
    assert info["network"]["allowed_hosts"] == ["example.org"]


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can unpack files of other owners")
def test_skopeo_and_umoci_find_the_same_files(source, tmp_path):
    skopeo_copy(f"oci-archive:{source.archive}", f"oci:{tmp_path}/layout:copy")
    skopeo_copy(f"docker-archive:{source.archive}", f"dir:{tmp_path}/saved")
    unpack = ["umoci", "unpack", "--image", f"{tmp_path}/layout:copy", tmp_path / "bundle"]
    subprocess.run(unpack, check=True)
    command = ["chroot", tmp_path / "bundle/rootfs", "/bin/sh", "-c", SURVEY]
    assert subprocess.check_output(command, env={"PATH": "/usr/sbin:/bin"}).decode() == source.holds


@pytest.mark.slow
def test_docker_loads_and_runs_it(source, engine):
    image = engine.docker("load", "--quiet", input=source.archive.read_bytes()).split()[-1]
    script = "echo $GREETING $PWD; " + SURVEY
    output = engine.docker("run", "--rm", "--network=none", image, "/bin/sh", "-c", script)
    engine.docker("rmi", image)
    assert output == "grüß dich /emptied\n" + source.holds.strip()


def test_shared_layers_have_the_same_digests_and_are_unpacked_once(source, target, tmp_path):
    withheld = sdk.export_snapshot("changed", tmp_path / "again.tar", home=source.home)
    assert withheld["network"]["allow_cidrs"] == ["10.1.0.0/16"]
    assert (tmp_path / "again.tar").read_bytes() == source.archive.read_bytes()
    assert source.archive.stat().st_mode & 0o777 == 0o600
    assert b"10.1.0.0" not in source.archive.read_bytes()
    source.cli("export", "--template", source.template, tmp_path / "template.tar")
    assert read_archive(tmp_path / "template.tar")[1] == read_archive(source.archive)[1][:2]
    first = sdk.import_snapshot(source.archive, "imported")
    layers = set(target.home.glob("layers/*"))
    (tmp_path / "packed").write_bytes(gzip.compress((tmp_path / "template.tar").read_bytes(), 1))
    with pytest.raises(sdk.Conflict, match="already named"):
        sdk.import_snapshot(tmp_path / "packed", "imported")
    assert sdk.import_snapshot(tmp_path / "packed", "imported", replace=True).id != first.id
    assert set(target.home.glob("layers/*")) <= layers


def test_a_snapshot_on_the_host_needs_leave_and_keeps_xattrs(source, target, tmp_path):
    prepare = """if True:
        import os, socket
        os.setxattr("/workspace", "user.b", b"\\0\\n=")
        os.setxattr("/workspace", "user.a", b"")
        os.remove("/etc/profile")
        socket.socket(socket.AF_UNIX).bind("/etc/profile")
    """
    with source.sandbox() as env:
        env.run(["python3", "-c", prepare], check=True)
        sdk.export_snapshot(env.snapshot(), tmp_path / "host.tar", home=source.home)
    refused = target.cli("import", tmp_path / "host.tar", check=False)
    assert (refused.returncode, "--host-programs" in refused.stderr) == (125, True)
    snapshot = target.json("import", tmp_path / "host.tar", "--host-programs")
    assert snapshot["template"] == "host"
    with target.sandbox(snapshot=snapshot["id"]) as env:
        show = "import os; print({n: os.getxattr('.', n) for n in sorted(os.listxattr('.'))})"
        assert (
            env.run(["python3", "-c", show]).stdout == "{'user.a': b'', 'user.b': b'\\x00\\n='}\n"
        )
        assert not env.files.exists("/etc/profile")


def test_a_file_that_no_image_can_hold_is_named_and_an_older_archive_stays(source, tmp_path):
    (tmp_path / "out.tar").write_text("older")
    with source.sandbox() as env:
        env.files.write_text(".wh.mine", "")
        failed = source.cli("export", env.snapshot().id, tmp_path / "out.tar", check=False)
    assert "/workspace/.wh.mine" in failed.stderr
    assert [each.read_text() for each in tmp_path.iterdir()] == ["older"]


def test_an_export_that_is_given_up_lets_go_of_its_layers(source):
    with source.sandbox() as env:
        env.run("head -c 16M /dev/zero > big")
        snapshot = env.snapshot()
    with contextlib.closing(UnixConnection(source.home)) as connection:
        connection.request("POST", "/v1/export", json.dumps({"snapshot": snapshot.id}))
        with connection.getresponse() as response:
            response.read(65536)
            sdk.remove_snapshot(snapshot, home=source.home)
            assert sdk.gc(home=source.home).in_use >= 16 << 20
    eventually(lambda: sdk.gc(home=source.home).in_use == 0)


def test_an_archive_grants_itself_nothing(target, tmp_path):
    wishes = {
        "mounts": [{"source": str(tmp_path), "destination": "/mnt"}],
        "network": {"mode": "allowlist", "allow_cidrs": ["10.0.0.0/8"]},
        "gpu": True,
        "policy": {"containers": True},
        "fenced": True,
        "layer": "0123456789abcdef",
    }
    snapshot = sdk.import_snapshot(archive_with(tmp_path, json.dumps(wishes)))
    with target.sandbox(snapshot=snapshot) as env:
        assert (env.info["mounts"], env.info["network"]["allow_cidrs"]) == ([], [])
        assert not env.info["gpu"]
    sdk.export_snapshot(snapshot, tmp_path / "again.tar")  # which one with the policy refuses


def test_a_plugins_control_needs_leave(target, tmp_path):
    archive = archive_with(tmp_path, '{"controls": {"arm": {"provider": "robot", "log": "/x"}}}')
    with pytest.raises(sdk.SandboxError, match=r'"arm" comes from a plugin.*--host-programs'):
        sdk.import_snapshot(archive)
    with target.sandbox(snapshot=sdk.import_snapshot(archive, host_programs=True)) as env:
        assert "arm" in target.cli("control", env.id).stdout


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"template": "a" * 4097}, "template: .* 4096 bytes"),
        ({"unknown": [{}] * 70_000}, "65536 values"),
        ({"controls": {f"c{n}": {"provider": "gamepad"} for n in range(65)}}, "limit is 64"),
    ],
)
def test_settings_are_bounded(target, tmp_path, settings, reason):
    with pytest.raises(sdk.TooLarge, match=reason):
        sdk.import_snapshot(archive_with(tmp_path, json.dumps(settings)))


@pytest.mark.parametrize(
    ("label", "reason"),
    [
        ("{", "hutch.settings"),
        ('{"memory": 1}', "memory"),
        ('{"services": {"a": {"after": ["a"], "command": "true"}}}', "services"),
        ('{"controls": {"desktop": 1}}', "names no provider"),
        ('{"controls": {"a/b": {"provider": "gamepad"}}}', "a name is"),
        ('{"controls": {"desktop": {"provider": "desktop", "resolution": "wide"}}}', "resolution"),
    ],
)
def test_wrong_settings_are_refused(target, tmp_path, label, reason):
    with pytest.raises(sdk.InvalidArgument, match=reason):
        sdk.import_snapshot(archive_with(tmp_path, label))


def test_a_damaged_archive_makes_no_snapshot(source, target, tmp_path):
    whole, before = source.archive.read_bytes(), sdk.snapshots()
    outside = archive_with(tmp_path, "{}", [layer(file("../outside"))]).read_bytes()
    for data in b"", b"no archive", whole[: len(whole) // 2], outside:
        (tmp_path / "bad.tar").write_bytes(data)
        with pytest.raises(sdk.SandboxError, match="cannot import"):
            sdk.import_snapshot(tmp_path / "bad.tar")
    (tmp_path / "bad.tar").write_bytes(whole.replace(b"linked\n", b"forged\n"))
    with pytest.raises(sdk.InvalidArgument, match="corrupt"):
        sdk.import_snapshot(tmp_path / "bad.tar", home=source.home)
    assert sdk.snapshots() == before
