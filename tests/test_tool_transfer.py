"""upload_file and download_file."""

import base64
import contextlib
import json
import os
import shutil
import threading

import pytest

from file_tools import Session
from harness import Hutch

BYTES = bytes(range(256)) * 1000 + b"\xfb"


@pytest.fixture(scope="module")
def daemon(programs):
    with contextlib.closing(Hutch(programs, config={})) as hutch:
        folders = [f"{hutch.folder}/files/exchange/", f"{hutch.folder}/files/second"]
        use = {"admins": ["alice"], "members_execute": True, "exchange_folders": folders}
        config = {"computer_use": use, "sandbox": {"template": "host"}}
        (hutch.home / "config.json").write_text(json.dumps(config))
        yield hutch.start()


@pytest.fixture
def files(daemon):
    """Holds the two exchange folders, and `outside`, which no transfer may read or change."""
    files = daemon.folder / "files"
    for name in ("exchange", "second", "outside"):
        (files / name).mkdir(parents=True)
    (files / "outside/secret").write_text("secret")
    yield files
    assert {path.name: path.read_text() for path in files.glob("outside/*")} == {"secret": "secret"}
    assert not list(files.glob("*/.hutch-*"))
    shutil.rmtree(files)


@pytest.fixture(scope="module")
def admin(daemon):
    session = Session(daemon, user="alice")
    session.call("write_file", path="mine", content="mine")
    return session


def test_bytes_go_in_and_come_out(admin):
    for encoded in (base64.encodebytes(BYTES), base64.urlsafe_b64encode(BYTES).rstrip(b"=")):
        result = admin.call("upload_file", path="in/a b.bin", base64=encoded.decode())
        assert result["data"]["size"] == len(BYTES) and admin.download("in/a b.bin") == BYTES
    resource = admin.call("download_file", path="in/a b.bin")["content"][1]["resource"]
    assert resource["uri"].endswith("/workspace/in/a%20b.bin")
    assert resource["mimeType"] == "application/octet-stream"
    admin.call("upload_file", path="empty", base64="")
    assert admin.download("empty") == b""


def test_a_wrong_upload_loses_nothing(admin):
    for wrong in ("hello, world", "QUJD=QUJD", "QUJDR"):
        assert "not valid base64" in admin.refusal("upload_file", path="mine", base64=wrong)
    assert "either" in admin.refusal("upload_file", path="mine")
    assert "either" in admin.refusal("upload_file", path="mine", base64="QUJD", host_path="a")
    assert admin.download("mine") == b"mine"


def test_a_blank_argument_counts_as_none(admin, files):
    admin.call("upload_file", path="typed", base64="QUJD", host_path="")
    assert admin.call("download_file", path="typed", host_path="")["content"][1]["resource"]
    (files / "exchange/named").write_text("kept")
    admin.call("upload_file", path="", base64="", host_path="named")
    assert admin.download("named") == b"kept"


def test_a_file_too_large_to_attach_goes_through_a_folder(admin, files):
    content = BYTES * 140
    (files / "second/large").write_bytes(content)
    admin.call("upload_file", host_path=f"{files}/second/large")
    assert "larger than 32 MiB" in admin.refusal("download_file", path="large")
    result = admin.call("download_file", path="large", host_path="new/copy")
    assert result["data"]["host_path"] == f"{files}/exchange/new/copy"
    assert (files / "exchange/new/copy").read_bytes() == content
    assert (files / "exchange/new").stat().st_mode == (files / "exchange").stat().st_mode


def test_a_download_is_never_executable_and_a_failed_one_changes_nothing(admin, files):
    target = files / "exchange/program"
    target.write_text("old")
    target.chmod(0o6750)
    admin.refusal("download_file", path="missing", host_path="program")
    assert target.read_text() == "old"
    admin.call("download_file", path="/bin/true", host_path="program")
    admin.call("download_file", path="/bin/true", host_path="other")
    assert target.stat().st_mode & 0o7777 == 0o640
    assert (files / "exchange/other").stat().st_mode & 0o7777 == 0o644


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("{}/outside/secret", "in an exchange folder: {0}/exchange, {0}/second"),
        ("{}/exchange-2/secret", "in an exchange folder"),
        ("../outside/secret", "in an exchange folder"),
        ("sub/../plain", 'no ".."'),
        ("{}/exchange", "must name a file"),
        ("sub", "a folder"),
        ("link", "a symbolic link"),
        ("folder-link/secret", "a symbolic link"),
        ("hard", "a hard link"),
        ("fifo", "a FIFO"),
    ],
)
def test_no_other_path_is_reached_even_by_an_admin(admin, files, path, cause):
    exchange = files / "exchange"
    (exchange / "sub").mkdir()
    (exchange / "link").symlink_to(files / "outside/secret")
    (exchange / "folder-link").symlink_to("../outside")
    os.link(files / "outside/secret", exchange / "hard")
    os.mkfifo(exchange / "fifo")
    for tool in ("upload_file", "download_file"):
        assert cause.format(files) in admin.refusal(tool, path="mine", host_path=path.format(files))
    assert admin.download("mine") == b"mine"


def test_a_link_swapped_in_meanwhile_leads_nowhere(admin, files):
    folder, parked, link = (files / "exchange" / name for name in ("sub", "parked", "link"))
    folder.mkdir()
    link.symlink_to(files / "outside")
    done = threading.Event()

    def swap():
        while not done.wait(0.0005):
            with contextlib.suppress(OSError):  # a download may have made the folder anew
                folder.rename(parked)
                link.rename(folder)
                done.wait(0.0005)
                folder.rename(link)
            with contextlib.suppress(OSError):
                if not folder.is_symlink():
                    shutil.rmtree(folder, ignore_errors=True)
                parked.rename(folder)

    swapper = threading.Thread(target=swap)
    swapper.start()
    outcomes = set()
    try:
        for _ in range(200):
            result = admin.post("download_file", path="mine", host_path="sub/secret")[1]
            outcomes.add(result["is_error"])
            if not admin.post("upload_file", path="got", host_path="sub/secret")[1]["is_error"]:
                assert admin.download("got") == b"mine"
    finally:
        done.set()
        swapper.join()
    assert outcomes == {True, False}


def test_a_member_has_a_subfolder(daemon, files):
    (files / "exchange/shared").write_text("for admins")
    bob = Session(daemon, user="bob")
    bob.call("write_file", path="a", content="bob's")
    bob.call("download_file", path="a", host_path="a")
    assert (files / "exchange/bob/a").read_text() == "bob's"
    for other in ("bobby", "..", "."):
        member = Session(daemon, user=other)
        for path in (f"{files}/exchange/bob/a", f"{files}/exchange/shared", "../bob/a"):
            assert "in an exchange folder" in member.refusal("upload_file", host_path=path)
    (files / "second/bob").symlink_to(files / "outside")
    assert "symbolic link" in bob.refusal("upload_file", host_path=f"{files}/second/bob/secret")


def test_by_default_no_host_path_is_reached_and_members_transfer_nothing(hutch, env):
    operator = Session(hutch, sandbox=env.id)
    path = hutch.folder / "a"
    assert "exchange_folders is empty" in operator.refusal("upload_file", host_path=str(path))
    for tool in ("upload_file", "download_file"):
        assert Session(hutch, user="bob").post(tool, path="a")[0] == 403
