"""Folders and files of the host, in a sandbox."""

import os
import socket
import tempfile
from pathlib import Path

import pytest

from hutch import InvalidArgument, Mount


@pytest.fixture
def project(anyone):
    folder = Path(tempfile.mkdtemp(dir=anyone.folder, suffix=" 项目,a:b"))
    (folder / "inner").mkdir()
    (folder / "private").write_text("mine")
    (folder / "private").chmod(0o600)
    return anyone.give(folder)


def test_a_mount_is_read_only_unless_it_is_asked_to_be_writable(anyone, project):
    mounts = [Mount(project, "/data/project"), Mount(project / "private", "/etc/one-file")]
    with anyone.sandbox(mounts=mounts) as env:
        assert env.run("cat /data/project/private /etc/one-file").stdout == "minemine"
        for command in ("touch /data/project/new", "echo > /etc/one-file"):
            assert "Read-only file system" in env.run(command).stderr
    assert sorted(os.listdir(project)) == ["inner", "private"]


def test_what_is_written_belongs_to_the_folders_owner(anyone, project):
    if anyone.uid == 0:
        for path in (project, project / "private"):
            os.chown(path, 4321, 8765)
    with anyone.sandbox(mounts=[Mount(project, "/workspace", read_only=False)]) as env:
        env.run("mkdir made && echo 1 > made/file && echo 2 >> private", check=True)
        env.files.write_text("by-call", "3")
    owner = project.stat()
    for name in ("made", "made/file", "private", "by-call"):
        written = (project / name).stat()
        assert (written.st_uid, written.st_gid) == (owner.st_uid, owner.st_gid)
    assert (project / "private").read_text() == "mine2\n"


def test_nothing_that_is_written_for_host_root_raises_privileges(hutch, tmp_path):
    if os.geteuid() != 0:
        pytest.skip("only under root can a mount belong to root")
    create = "import os; os.open('made', os.O_CREAT, 0o4755)"
    everything = bytes([1, 0, 0, 2] + [255] * 4 + [0] * 12)
    capability = f"import os; os.setxattr('sh', 'security.capability', {everything!r})"
    with hutch.sandbox(mounts=[Mount(tmp_path, "/workspace", read_only=False)]) as env:
        env.run("cp /bin/sh sh && chmod 755 sh", check=True)
        for command in (
            "chmod u+s sh",
            "chmod g+s sh",
            ["python3", "-c", create],
            ["python3", "-c", capability],
        ):
            assert "not permitted" in env.run(command).stderr
    assert [(path.stat().st_mode & 0o7777, os.listxattr(path)) for path in tmp_path.iterdir()] == [
        (0o755, [])
    ]


def test_a_read_only_mount_inside_a_writable_one(anyone, project):
    mounts = [Mount(project / "inner", "/mnt/inner"), Mount(project, "/mnt", read_only=False)]
    with anyone.sandbox(mounts=mounts) as env:
        assert env.run("touch /mnt/new").returncode == 0
        assert env.run("touch /mnt/inner/new || mv /mnt/inner /mnt/moved").returncode == 1


def test_a_source_that_has_become_a_link_is_not_followed(anyone, project):
    with anyone.sandbox(mounts=[Mount(project / "inner", "/mnt")]) as env:
        env.stop()
        (project / "inner").rmdir()
        (project / "inner").symlink_to("/etc")
        with pytest.raises(InvalidArgument, match="has become a symbolic link"):
            env.start()
        assert env.status() == "stopped"


def test_a_destination_that_a_guest_has_made_a_link_is_not_followed(anyone, project):
    with anyone.sandbox(mounts=[Mount(project, "/workspace/a/b")]) as env:
        env.run("mv a moved && ln -s /etc a", check=True)
        env.stop()
        with pytest.raises(InvalidArgument, match="has a symbolic link"):
            env.start()


def test_what_cannot_be_mounted_is_named(new_hutch):
    hutch = new_hutch().start()
    folder = hutch.folder
    with socket.socket(socket.AF_UNIX) as service:
        service.bind(str(folder / "socket"))
    for mounts, cause in [
        ([Mount(folder / "missing", "/mnt")], "missing: No such file"),
        ([Mount(folder / "socket", "/mnt")], "neither a folder nor a regular file"),
        ([Mount(hutch.home / "layers", "/mnt")], "lies in HUTCH_HOME"),
        ([Mount(folder.parent, "/mnt", read_only=False)], "could be replaced"),
        ([Mount("/proc", "/mnt")], "host's processes"),
        ([Mount(folder, "relative")], "not an absolute path"),
        ([Mount(folder, "/mnt/..")], "needs / for itself"),
        ([Mount(folder, "//.hutch/run")], "needs /.hutch/run for itself"),
        ([Mount(folder, "/etc/passwd")], "a file and a folder"),
        ([Mount(folder, "/usr/missing")], "lies in a read-only mount"),
        ([Mount(folder, "/mnt"), Mount(folder, "/mnt/")], "two mounts"),
    ]:
        with pytest.raises(InvalidArgument, match=cause):
            hutch.sandbox(mounts=mounts)
    hutch.assert_nothing_is_left()
