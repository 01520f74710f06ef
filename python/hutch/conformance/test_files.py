"""Files and folders."""

import os
from pathlib import Path

import pytest

import hutch
from hutch.conformance.subject import Place

pytestmark = pytest.mark.needs("filesystem")


@pytest.mark.parametrize("size", [0, 1, 3 << 20])
def test_bytes_come_back(here: Place, size: int) -> None:
    files, data = here.sandbox.files, os.urandom(size)
    files.write_bytes(here / "file", data)
    assert files.stat(here / "file").size == size
    assert files.read_bytes(here / "file") == data


def test_replacing_appending_and_seeking(here: Place) -> None:
    files, path = here.sandbox.files, here / "file"
    files.write_text(path, "a longer text")
    files.write_text(path, " one\r\n")
    files.write_text(path, "two\n\n", append=True)
    assert files.read_text(path) == " one\r\ntwo\n\n"
    with files.open(path, "rb") as file:
        file.seek(6)
        assert file.read() == b"two\n\n"


def test_modes_are_set_and_kept(here: Place) -> None:
    files, path = here.sandbox.files, here / "script"
    files.write_text(path, "first", mode=0o750)
    files.write_text(path, "second")
    assert files.stat(path).mode == 0o750
    files.write_text(path, "third", mode=0o600)
    assert files.stat(path).mode == 0o600


def test_names_are_only_names(here: Place) -> None:
    files = here.sandbox.files
    names = sorted(["Žluťoučký 你好 🙂", "-rf", ".hidden", "two\nlines", "'\"$(x) *\\ "])
    for name in names:
        files.write_text(here / name, name)
    assert [entry.name for entry in files.list(here.folder)] == names
    assert [files.read_text(here / name) for name in names] == names


def test_folders(here: Place) -> None:
    files = here.sandbox.files
    files.write_text(here / "a/b/file", "abc")
    for _ in range(2):
        files.mkdir(here / "a/b/empty/too")
    entries = files.list(here / "a/b")
    assert [(each.name, each.type) for each in entries] == [
        ("empty", "directory"),
        ("file", "file"),
    ]
    assert files.list(here / "a/b/empty/too") == []
    files.remove(here / "a/b/empty/too")
    files.remove(here / "a/b/file")
    assert [each.name for each in files.list(here / "a/b")] == ["empty"]
    files.remove(here / "a", recursive=True)
    assert not files.exists(here / "a")


@pytest.mark.needs("shell")
def test_commands_see_the_same_files_from_the_same_folder(here: Place) -> None:
    sandbox, path = here.sandbox, f"{os.path.basename(here.folder)}/file"
    sandbox.files.write_text(path, "written")
    assert sandbox.run(f"cat {path}; echo changed > {path}").stdout == "written"
    assert sandbox.files.read_text(here / "file") == "changed\n"


def tree_of(top: Path) -> dict[Path, tuple[bytes, int] | None]:
    return {
        path.relative_to(top): None if path.is_dir() else (path.read_bytes(), path.stat().st_mode)
        for path in top.rglob("*")
    }


def test_a_folder_goes_in_and_comes_back(here: Place, tmp_path: Path) -> None:
    sent, received = tmp_path / "sent", tmp_path / "received"
    (sent / "深/empty").mkdir(parents=True)
    (sent / "深/data").write_bytes(os.urandom(100_000))
    (sent / "run").touch()
    (sent / "run").chmod(0o700)
    here.sandbox.files.upload(sent, here / "copy")
    assert here.sandbox.files.stat(here / "copy/深/data").size == 100_000
    here.sandbox.files.download(here / "copy", received)
    assert tree_of(received) == tree_of(sent)


@pytest.mark.needs("links")
def test_links_stay_links(here: Place, tmp_path: Path) -> None:
    files = here.sandbox.files
    (tmp_path / "sent").mkdir()
    (tmp_path / "sent/link").symlink_to("nothing")
    files.upload(tmp_path / "sent", here / "copy")
    assert files.stat(here / "copy/link").target == "nothing"
    files.download(here / "copy", tmp_path / "received")
    assert os.readlink(tmp_path / "received/link") == "nothing"


def test_errors_have_kinds_and_lose_nothing(here: Place) -> None:
    files = here.sandbox.files
    files.write_text(here / "folder/file", "kept")
    for action in (files.read_bytes, files.stat, files.list, files.remove):
        with pytest.raises(hutch.NoSuchFile):
            action(here / "missing")
    with pytest.raises(hutch.IsADirectory):
        files.read_bytes(here / "folder")
    with pytest.raises(hutch.IsADirectory):
        files.write_text(here / "folder", "")
    with pytest.raises(hutch.NotADirectory):
        files.list(here / "folder/file")
    with pytest.raises((hutch.FileExists, hutch.NotADirectory)):
        files.mkdir(here / "folder/file")
    with pytest.raises(hutch.DirectoryNotEmpty):
        files.remove(here / "folder")
    assert files.read_text(here / "folder/file") == "kept"
