"""The tool `grep`, by each way in which ripgrep comes to run."""

import contextlib
import json
import os
from urllib.parse import urlencode

import pytest

from conftest import make
from hutch import Sandbox
from image_layouts import Layout, base_layer, file, layer

# The runtime, and whether the caller is an admin.
PLACES = {
    "host": ("local", True),
    "fence": ("local", False),
    "sandbox": ("sandbox", True),
    "member's sandbox": ("sandbox", False),
}


class Place:
    def __init__(self, hutch, user):
        self.hutch = hutch
        self.caller = {"user": user, "session": os.urandom(6).hex()}
        self.id = hutch.api("POST", "/v1/sessions?" + urlencode(self.caller))[1]["id"]
        self.files = Sandbox.connect(self.id, home=hutch.home).files

    def fill(self, files, mode=0o644):
        archive = layer(*(file(name, data, mode) for name, data in files.items()))
        assert self.hutch.api("PUT", f"/v1/sandboxes/{self.id}/archive?path=.", archive)[0] == 204

    def call(self, pattern, **arguments):
        return self.hutch.tool("grep", {"pattern": pattern, **arguments}, **self.caller)

    def grep(self, pattern, is_error=False, **arguments):
        result = self.call(pattern, **arguments)
        assert result["is_error"] == is_error, result
        return result["content"][0]["text"]


@pytest.fixture(scope="module")
def hosts(programs):
    with contextlib.ExitStack() as stack:
        yield {
            runtime: make(
                stack,
                programs,
                config={
                    "computer_use": {"runtime": runtime, "admins": ["admin"]},
                    "sandbox": {"template": "host"},
                },
            ).start()
            for runtime in ("local", "sandbox")
        }


@pytest.fixture(params=PLACES)
def place(request, hosts):
    runtime, is_admin = PLACES[request.param]
    place = Place(hosts[runtime], "admin" if is_admin else "member")
    yield place
    place.hutch.api("DELETE", f"/v1/sandboxes/{place.id}")


def test_matches_come_with_their_paths_and_lines(place):
    place.fill(
        {
            "a.txt": b"one\ntwo\nthree\nfour\n",
            "src/deep/b.py": b"two = 2",
            "src/.env": b"two\n",
            ".git/config": b"two\n",
        }
    )
    assert place.grep("tw.") == "a.txt:2:two\nsrc/.env:1:two\nsrc/deep/b.py:1:two = 2\n"
    assert place.grep("(?i)TWO", glob="*.py") == "src/deep/b.py:1:two = 2\n"
    assert place.grep("two", path="src/", glob="deep/*") == "src/deep/b.py:1:two = 2\n"
    assert place.grep("two", glob="./src/*/*.py") == "src/deep/b.py:1:two = 2\n"
    workdir = place.hutch.api("GET", f"/v1/sandboxes/{place.id}")[1]["workdir"]
    assert place.grep("two", glob=f"{workdir}/*.txt") == "a.txt:2:two\n"
    assert place.grep("two", glob="!./src") == "a.txt:2:two\n"
    around = "a.txt-1-one\na.txt:2:two\na.txt-3-three\n"
    assert place.grep("two", path="a.txt", context=1) == around
    assert place.grep("five") == place.grep("two", glob="*.rs") == "No matches."


def test_mistakes_are_named(place):
    assert "unclosed group" in place.grep("(", is_error=True)
    assert "unclosed character class" in place.grep("x", glob="[", is_error=True)
    assert "absent: No such file" in place.grep("x", path="absent", is_error=True)
    assert "context" in place.grep("x", context=-1, is_error=True)
    place.fill({"book.xlsx": b"PK\3\4" + bytes(100)})
    assert "a workbook; use read_file" in place.grep("x", path="book.xlsx", is_error=True)
    assert "128 KiB" in place.grep("x" * 200_000, is_error=True)


def test_words_with_a_dash_stay_text(place):
    place.fill({"-": b"--pre=sh\n", "--files/-v": b"-x\n"})
    assert place.grep("--pre=sh") == place.grep("--pre", path="-") == "-:1:--pre=sh\n"
    assert place.grep("-x", path="--files", glob="-v") == "--files/-v:1:-x\n"


def test_files_as_people_save_them(place):
    text = "first\r\nпривет 世界\r\n"
    place.fill({code: ("\ufeff" + text).encode(code) for code in ("utf-16be", "utf-16le", "utf-8")})
    found = "".join(f"{code}:2:привет 世界\n" for code in ("utf-16be", "utf-16le", "utf-8"))
    assert place.grep("^привет 世界$") == found
    assert place.grep("^first$").count(":1:first\n") == 3


def test_a_stray_nul_hides_nothing_in_a_file_that_is_named(place):
    place.fill({"log": b"\0\nfailed\n"})
    assert place.grep("failed", path="log") == "log:2:failed\n"


def test_long_lines_and_long_results_are_cut(place):
    place.fill({"wide": b"needle" + b"x" * 3_000_000, "tall": b"straw, and more straw\n" * 500_000})
    wide = place.grep("needle")
    assert wide.startswith("wide:1:needlexxx") and len(wide) < 1000
    result = place.call("straw")
    text = result["content"][0]["text"]
    assert len(text) <= 32 << 10 and "too many matches" in text
    assert "tall:50000:straw" in place.files.read_text(result["data"]["full_text"])


def test_many_files_are_all_searched(place):
    place.fill({f"{number:04}": b"x\n" for number in range(1200)})
    assert place.grep("x") == "".join(f"{number:04}:1:x\n" for number in range(1200))


def test_nothing_that_a_member_writes_is_run(hosts):
    place = Place(hosts["sandbox"], "member")
    place.fill({"note": b"plain\n"})
    place.files.write_text("/etc/ld.so.preload", "/workspace/note\n")
    place.files.write_text("/root/.ripgreprc", "--replace=ran\n")
    assert place.grep("plain") == "note:1:plain\n"
    assert "ld.so" not in place.grep("(", is_error=True)


@pytest.mark.parametrize(("user", "image_user"), [("admin", "root"), ("member", "app")])
def test_an_image_with_no_ripgrep_is_lent_one(hosts, tmp_path, user, image_user):
    hutch = hosts["sandbox"]
    planted = [file("bin/rg", b"#!/bin/sh\necho planted\n", 0o755)] * (user == "member")
    layers = [base_layer(), layer(file("etc/motd", b"hello\n"), *planted)]
    image = Layout(tmp_path).add_image("bare", layers, User=image_user)
    options = json.dumps({"image": image})
    search = {"pattern": "^hel+o$|^MemTotal|BEGIN CERT", "path": "/"}
    result = hutch.tool("grep", search, user=user, options=options)
    assert result["content"][0]["text"] == "/etc/motd:1:hello\n"
