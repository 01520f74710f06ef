"""`hutch cp`."""

import io
import os
import shlex
import signal
import subprocess
import tarfile

import pytest

from cli_support import refusal, sh, started, tar_of
from harness import eventually

FURNISH = "mkdir -p src/sub into; echo new > src/f; chmod 750 src/f; ln -s f src/l; echo old > old"
SURVEY = "find . -mindepth 1 -printf '%P %y %m %l\\n' | sort; grep -r . | sort"


@pytest.mark.parametrize(
    ("source", "destination"),
    [
        ("src/f", "into"),
        ("src/f", "名 &?#%"),
        ("src/f", "old"),
        ("src/l", "into/"),
        ("src", "into"),
        ("src/", "fresh"),
        ("src", "fresh/"),
        ("src/.", "into"),
        ("src/.", "fresh"),
        ("src/f", "missing/"),
        ("src", "old"),
        ("missing", "into"),
    ],
)
def test_cp_does_what_the_hosts_cp_does(hutch, box, tmp_path, source, destination):
    def on_host(name, script):
        (tmp_path / name).mkdir(exist_ok=True)
        return subprocess.run(
            script, shell=True, cwd=tmp_path / name, capture_output=True, text=True, umask=0o22
        )

    def survey(text):
        return sorted(text.splitlines())

    model = on_host("model", f"{FURNISH}; cp -rH {shlex.join([source, destination])}")
    expected = survey(on_host("model", SURVEY).stdout)
    on_host("host", FURNISH)
    sh(hutch, box, f"for side in a b; do (mkdir $side; cd $side; {FURNISH}); done")
    for start, end in [("", f"{box}:a/"), (f"{box}:b/", ""), (f"{box}:a/", f"{box}:b/")]:
        result = hutch.cli(
            "cp", start + source, end + destination, cwd=tmp_path / "host", check=False, umask=0o22
        )
        assert result.returncode == (125 if model.returncode else 0), result.stderr
    assert survey(on_host("host", SURVEY).stdout) == expected
    for side in "ab":
        assert survey(sh(hutch, box, f"cd {side}; {SURVEY}")) == expected


def test_cp_through_stdio(hutch, box):
    data = os.urandom(3 << 20)
    hutch.cli("cp", "-", f"{box}:blob", input=data, text=False)
    assert hutch.cli("cp", f"{box}:blob", "-", text=False).stdout == data
    hutch.cli("cp", "-", f"{box}:tree/", input=tar_of({"a/b": b"c"}), text=False)
    archive = hutch.cli("cp", f"{box}:tree", "-", text=False).stdout
    with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        assert tar.getnames() == ["tree", "tree/a", "tree/a/b"]


def test_a_refused_upload_says_why(hutch, box):
    message = refusal(hutch, "cp", "-u", "nobody", "-", f"{box}:/etc/x", input="x" * (8 << 20))
    assert "Permission denied" in message


def test_an_early_answer_ends_an_endless_upload(impostor):
    impostor.answers["stat"] = {"type": "file", "mode": 0o644}
    impostor.answers["files"] = {"error": {"code": "disk_full", "message": "no room"}}
    with open("/dev/zero", "rb") as endless:
        assert refusal(impostor, "cp", "-", "box:f", stdin=endless) == "hutch: no room\n"


def test_cp_writes_through_no_link_that_a_guest_left(hutch, box, tmp_path):
    outside = tmp_path / "outside"
    outside.mkdir()
    sh(hutch, box, f"mkdir first d; touch f d/x; ln -s {outside}/f first; ln -s {outside} first/d")
    hutch.cli("cp", f"{box}:first", tmp_path / "out")
    for name in "fd":
        assert "is a link" in refusal(hutch, "cp", f"{box}:{name}", tmp_path / "out")
    assert list(outside.iterdir()) == []


def chunk(data):
    return b"%x\r\n%s\r\n" % (len(data), data)


@pytest.mark.parametrize(
    ("entries", "status"),
    [({"sibling": b"x"}, 0), ({"../sibling": b"x"}, 125), ({"up": "..", "up/sibling": b"x"}, 125)],
)
def test_an_archive_stays_inside_the_destination(impostor, tmp_path, entries, status):
    impostor.answers["stat"] = {"type": "directory", "mode": 0o755}
    impostor.answers["archive"] = chunk(tar_of(entries)) + chunk(b"")
    assert impostor.cli("cp", "box:asked", tmp_path, check=False).returncode == status
    assert os.listdir(tmp_path) == ["asked"]


def test_an_unfinished_download_keeps_the_older_file(impostor, tmp_path):
    (tmp_path / "f").write_text("old")
    impostor.answers = {"stat": {"type": "file", "mode": 0o644}, "files": chunk(b"half")}
    assert "cut short" in refusal(impostor, "cp", "box:f", tmp_path)
    impostor.answers["linger"] = True
    with started(impostor, "cp", "box:f", tmp_path) as client:
        eventually(lambda: len(os.listdir(tmp_path)) == 2)
        client.send_signal(signal.SIGINT)
        assert client.wait(20) == -signal.SIGINT
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"f": "old"}
