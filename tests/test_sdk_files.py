"""Sandbox.files."""

import csv
import errno
import os
import tracemalloc
import zipfile
from pathlib import PurePath

import pytest

import hutch

MIB = 1 << 20


def tree(root):
    def describe(path):
        if path.is_symlink():
            return os.readlink(path)
        return None if path.is_dir() else (path.read_bytes(), path.stat().st_mode & 0o100)

    return {str(path.relative_to(root)): describe(path) for path in root.rglob("*")}


@pytest.mark.parametrize("name", ["a b+c&d=e?f#g%41", "目录/é\n.txt", PurePath("/tmp/x")])
def test_names_and_contents_are_kept(env, name):
    env.files.write_text(name, "one\r\n二")
    env.files.write_bytes(name, bytearray(b"\0"), append=True)
    assert env.files.read_text(name) == env.run(["cat", name]).stdout == "one\r\n二\0"


def test_stat_list_exists_mkdir_and_remove(env):
    env.files.mkdir("top/empty")
    env.files.write_bytes("top/file", b"", mode=0o750)
    env.run("ln -s file top/link; ln -s missing top/broken", check=True)
    assert [(each.name, each.type, each.target) for each in env.files.list("top")] == [
        ("broken", "symlink", "missing"),
        ("empty", "directory", None),
        ("file", "file", None),
        ("link", "symlink", "file"),
    ]
    assert env.files.stat("top/link", follow_symlinks=True).mode == 0o750
    assert env.files.read_bytes("top/link") == b""
    assert [env.files.exists(f"top/{name}") for name in ("link", "broken", "file/x")] == [1, 0, 0]
    env.files.remove("top", recursive=True)
    assert not env.files.exists("top")


def test_errors_are_pythons_own_too(env):
    env.files.write_text("folder/file", "")
    for kind, number, call in [
        (FileNotFoundError, errno.ENOENT, lambda: env.files.read_text("missing")),
        (FileNotFoundError, errno.ENOENT, lambda: env.files.open("missing")),
        (IsADirectoryError, errno.EISDIR, lambda: env.files.read_bytes("folder")),
        (IsADirectoryError, errno.EISDIR, lambda: env.files.write_bytes("folder", bytes(8 * MIB))),
        (NotADirectoryError, errno.ENOTDIR, lambda: env.files.list("folder/file")),
        (OSError, errno.ENOTEMPTY, lambda: env.files.remove("folder")),
    ]:
        with pytest.raises(kind) as caught:
            call()
        assert isinstance(caught.value, hutch.SandboxError)
        assert caught.value.errno == number
    with pytest.raises(ValueError, match="mode"):
        env.files.open("folder/file", "r+")


def test_open_serves_the_standard_library(env):
    with env.files.open("table.csv", "w", newline="") as file:
        csv.writer(file).writerow(["é", 1])
    with env.files.open("table.csv", "a") as file:
        file.write("b,2\n")
    with env.files.open("table.csv") as file:
        assert list(csv.reader(file)) == [["é", "1"], ["b", "2"]]

    data = os.urandom(MIB)
    with env.files.open("a.zip", "wb") as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr("inner", data)
    with env.files.open("a.zip", "rb") as file, zipfile.ZipFile(file) as archive:
        assert archive.read("inner") == data


def test_a_folder_makes_the_round_trip(env, tmp_path):
    source = tmp_path / "source"
    deep = source.joinpath(*["长" * 40] * 3)
    deep.mkdir(parents=True)
    (deep / "data").write_bytes(os.urandom(MIB + 1))
    (source / "empty").mkdir()
    (source / os.fsdecode(b"latin-\xe9")).touch()
    (source / "run").touch(0o755)
    (source / "link").symlink_to("/etc")
    env.files.upload(source, "copy")
    env.run("ln -s copy alias", check=True)
    env.files.download("alias", tmp_path / "new/back")
    assert tree(tmp_path / "new/back") == tree(source)


def test_a_slash_puts_the_copy_inside(env, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "run").write_text("#!/bin/sh\necho ran")
    (tmp_path / "run").chmod(0o755)
    env.files.upload("run", "bin/")
    assert env.run("ln bin/run bin/twin && bin/run").stdout == "ran\n"
    env.files.download("bin", "out/")
    env.files.download("bin/run", "out/")
    script = (b"#!/bin/sh\necho ran", 0o100)
    assert tree(tmp_path / "out") == {
        "bin": None,
        "bin/run": script,
        "bin/twin": script,
        "run": script,
    }
    with pytest.raises(IsADirectoryError, match="end it with /"):
        env.files.download("bin/run", "out")


def test_a_missing_source_leaves_the_destination(env, tmp_path):
    (tmp_path / "older").write_text("host")
    env.files.write_text("older", "guest")
    with pytest.raises(FileNotFoundError):
        env.files.download("missing", tmp_path / "older")
    with pytest.raises(FileNotFoundError):
        env.files.upload(tmp_path / "missing", "older")
    assert ((tmp_path / "older").read_text(), env.files.read_text("older")) == ("host", "guest")


@pytest.mark.parametrize("name", ["source", "source/big"])
def test_transfers_are_streamed(env, tmp_path, name):
    (tmp_path / "source").mkdir()
    (tmp_path / "source/big").write_bytes(os.urandom(MIB) * 48)
    tracemalloc.start()
    try:
        env.files.upload(tmp_path / name, name)
        env.files.download(name, tmp_path / "back" / name)
        assert tracemalloc.get_traced_memory()[1] < 12 * MIB
    finally:
        tracemalloc.stop()
    assert tree(tmp_path / "back/source") == tree(tmp_path / "source")
