"""A home that an earlier release made opens whole."""

import contextlib
import os
import sqlite3

from harness import ROOT, eventually, is_alive

CONFIG = {"sandbox": {"template": "host", "spares": 1}, "store": {"budget": "5GiB"}}
SANDBOX = "sandboxes/72ac7f1dd51991bf"
FILES = {
    f"{SANDBOX}/upper/workspace/note": "of the sandbox",
    "layers/0af1fe43c24873b6/workspace/note": "of the snapshot",
}


def furnish_as_the_first_release(home):
    """`home` gives only its ids, which are the host's own."""
    guest_root = (home / "sandboxes").stat()
    for path in home.glob("hutch.db*"):
        path.unlink()
    with contextlib.closing(sqlite3.connect(home / "hutch.db")) as database:
        database.executescript((ROOT / "tests/homes/first-release.sql").read_text())
    for folder in ("run", "work"):
        (home / SANDBOX / folder).mkdir(parents=True)
    for name, text in FILES.items():
        (home / name).parent.mkdir(parents=True)
        (home / name).write_text(text)
    for path in [*home.glob("sandboxes/**/*"), *home.glob("layers/**/*")]:
        os.chown(path, guest_root.st_uid, guest_root.st_gid)


def test_the_first_releases_sandboxes_and_snapshots_are_all_there(new_hutch):
    hutch = new_hutch(config=CONFIG).start()
    pid = hutch.pid
    hutch.cli("shutdown")
    eventually(lambda: not is_alive(pid))
    furnish_as_the_first_release(hutch.home)
    hutch.cli("gc")
    (sandbox,) = hutch.json("ls")
    assert (sandbox["state"], sandbox["network"]["mode"]) == ("stopped", "offline")
    hutch.cli("start", "still")
    result = hutch.tool("read_file", {"path": "note"}, sandbox="still")
    assert result["content"][0]["text"] == "of the sandbox"
    assert hutch.cli("run", "--from", "snap", "--", "cat", "note").stdout == "of the snapshot"
