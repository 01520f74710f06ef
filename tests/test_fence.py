"""What holds a non-admin to their own folders in the local runtime."""

import contextlib
import io
import os
import subprocess
import sys
import tarfile
from pathlib import Path
from urllib.parse import urlencode

import pytest

from conftest import make
from harness import ACCOUNTS, eventually
from image_layouts import file, folder, hard_link, layer, symlink

SECRET = "classified " * 111
LOCAL = {"computer_use": {"runtime": "local"}}

# Each changes one name in its working directory for ever, between inside and outside.
SWAPS = {
    "folder": """
os.mkdir("a"); open("a/secret", "w").close(); os.symlink(outside, "b")
while True:
    for name in "ab":
        os.rename(name, "way"); os.rename("way", name)
""",
    "file": """
os.mkdir("way"); open("a", "w").close(); os.symlink(outside + "/secret", "b")
while True:
    for name in "ab":
        with suppress(OSError): os.rename(name, "way/secret"); os.rename("way/secret", name)
""",
    "hard link": """
os.mkdir("way")
while True:
    with suppress(OSError): os.link(outside + "/secret", "way/secret")
    with suppress(OSError): os.unlink("way/secret")
""",
}


class Member:
    def __init__(self, hutch, name):
        self.hutch = hutch
        self.caller = {"user": name, "session": name}
        status, sandbox = hutch.api("POST", "/v1/sessions?" + urlencode(self.caller))
        assert status == 200, sandbox
        self.id = sandbox["id"]
        self.workspace = hutch.home / "workspaces" / name
        self.outside = self.workspace.with_name(name + "-outside")
        self.outside.mkdir()
        (self.outside / "secret").write_text(SECRET)
        (self.outside / "unlisted").touch()
        hutch.give(self.outside)

    def raw(self, method, route, path, body=None, **query):
        query = urlencode({"path": path, **query})
        return self.hutch.api(method, f"/v1/sandboxes/{self.id}/{route}?{query}", body)

    def tool(self, name, **arguments):
        result = self.hutch.tool(name, arguments, **self.caller)
        return result["is_error"], result["content"][0]["text"]

    def look(self, directory, name="secret"):
        path = f"{directory}/{name}"
        return [
            self.raw("GET", "files", path),
            self.raw("GET", "files/stat", path, follow="true"),
            self.raw("GET", "files/list", f"{directory}/."),
            self.raw("GET", "archive", path),
            self.tool("grep", pattern="class", path=path),
            self.tool("grep", pattern="class", path=str(directory)),
        ]

    def change(self, directory, name="secret"):
        path = f"{directory}/{name}"
        return [
            self.raw("PUT", "files", path, b"spoilt", append="true", mode="777"),
            self.raw("PUT", "files", path, b"spoilt"),
            self.raw("POST", "files/mkdir", f"{directory}/new/deep"),
            self.raw("PUT", "archive", directory, layer(folder(".", 0o777), file(name))),
            self.tool("write_file", path=f"{directory}/fresh", content="spoilt"),
            self.raw("DELETE", "files", path, recursive="true"),
        ]

    def state_outside(self):
        return [
            (path, path.stat().st_mode, path.stat().st_mtime_ns, path.is_dir() or path.read_text())
            for path in (self.outside, *sorted(self.outside.iterdir()))
        ]


def assert_nothing_leaks(answers):
    for telling in ("classified", "unlisted", f"'size': {len(SECRET)}"):
        assert telling not in str(answers)


@pytest.fixture(scope="module", params=ACCOUNTS)
def host(request, programs):
    with contextlib.ExitStack() as stack:
        hutch = make(stack, programs, request.param, config=LOCAL)
        for skill in ("skills/shared", "plugins/maps/skills/routes"):
            (hutch.home / skill).mkdir(parents=True)
            (hutch.home / skill / "SKILL.md").write_text("how to\n")
        hutch.give(hutch.home)
        yield hutch.start()


@pytest.fixture
def member(host):
    member = Member(host, "m" + os.urandom(6).hex())
    before = member.state_outside()
    yield member
    host.api("DELETE", f"/v1/sandboxes/{member.id}")
    assert member.state_outside() == before


def test_everything_works_inside(member):
    assert not member.tool("write_file", path="a/b/note", content="one\n")[0]
    (member.workspace / "a/link").symlink_to("../a/b/note")
    assert member.raw("PUT", "files", "a/link", b"two\n", append="true")[0] == 204
    assert member.raw("GET", "files", "x/../a/link") == (200, b"one\ntwo\n")
    assert member.raw("PUT", "files", "a/link", b"three\n", mode="4750")[0] == 204
    assert member.raw("GET", "files/stat", "a/link")[1]["target"] == "../a/b/note"
    status = member.raw("GET", "files/stat", "a/link", follow="true")[1]
    assert (status["name"], status["size"], status["mode"]) == ("link", 6, 0o750)
    assert member.raw("POST", "files/mkdir", "a/c/d")[0] == 204
    assert (member.workspace / "a/c/d").is_dir()
    assert member.raw("PUT", "files", "a/c/old (deleted)", b"kept")[0] == 204
    assert member.raw("GET", "files", "a/c/old (deleted)") == (200, b"kept")
    listing = member.raw("GET", "files/list", member.workspace / "a")[1]["entries"]
    assert [entry["name"] for entry in listing] == ["b", "c", "link"]
    archive = member.raw("GET", "archive", "a/b")[1]
    with tarfile.open(fileobj=io.BytesIO(archive)) as packed:
        assert packed.getnames() == ["b", "b/note"]
    assert member.raw("PUT", "archive", "copy/here", archive)[0] == 204
    assert member.raw("DELETE", "files", "a", recursive="true")[0] == 204
    assert member.tool("grep", pattern="thr") == (False, "copy/here/b/note:1:three\n")


def test_no_path_leads_outside(member):
    outside, workspace = member.outside, member.workspace
    (workspace / "absolute").symlink_to(outside)
    (workspace / "relative").symlink_to(f"../{outside.name}")
    (workspace / "up").symlink_to("..")
    (workspace / "magic").symlink_to(os.path.relpath("/proc/self/root", workspace))
    ways = [outside, f"../{outside.name}", "absolute", "relative", f"up/{outside.name}"]
    ways += [f"/proc/self/root{outside}", f"/proc/self/cwd/../{outside.name}", f"magic{outside}"]
    for way in ways:
        answers = member.look(way) + member.change(way)
        assert [status for status, _ in answers if status not in (403, True)] == [], way
        assert all(f"folders, which are {workspace}, " in str(answer) for answer in answers)
    assert member.tool("grep", pattern="class") == (False, "No matches.")
    assert_nothing_leaks(member.raw("GET", "archive", "."))


def test_a_link_in_the_last_place_leads_nowhere_and_tells_nothing(member):
    answers = []
    for target in ("secret", "absent"):
        link = member.workspace / "link"
        link.symlink_to(f"../{member.outside.name}/{target}")
        detour = f"{member.outside}/{target}/../../{member.workspace.name}"
        answers.append(
            [
                member.raw("GET", "files", "link"),
                member.raw("GET", "files/stat", "link", follow="true"),
                member.raw("PUT", "files", "link", b"spoilt"),
                member.raw("POST", "files/mkdir", "link"),
                member.raw("DELETE", "files", "link"),
                member.tool("grep", pattern="x", path=detour),
            ]
        )
    assert answers[0] == answers[1]
    assert [status for status, _ in answers[0]] == [403, 403, 403, 403, 204, False]


def test_a_file_with_several_names_is_closed(member):
    (member.workspace / "secret").hardlink_to(member.outside / "secret")
    answers = member.look(".")
    assert_nothing_leaks([*answers, member.raw("GET", "archive", ".")])
    assert "several hard links" in str(answers[0])
    assert [entry["name"] for entry in answers[2][1]["entries"]] == ["secret"]
    assert [status for status, _ in member.change(".")[:2]] == [403, 403]


def test_an_archive_plants_no_link(member):
    for entry in (
        symlink("link", str(member.outside)),
        hard_link("link", f"../{member.outside.name}/secret"),
        file(f"../{member.outside.name}/secret"),
    ):
        assert member.raw("PUT", "archive", ".", layer(entry))[0] == 403
    assert list(member.workspace.iterdir()) == []


@pytest.mark.parametrize("swap", SWAPS)
def test_a_link_that_is_swapped_during_a_call_leads_nowhere(member, swap):
    script = f"import os, sys\nfrom contextlib import suppress\noutside = sys.argv[1]{SWAPS[swap]}"
    command = ["/usr/bin/python3", "-c", script, member.outside]
    owner = member.hutch.uid if os.geteuid() == 0 else None
    with subprocess.Popen(command, cwd=member.workspace, user=owner) as swapper:
        try:
            eventually(lambda: any(member.workspace.iterdir()))
            for _ in range(2):
                assert_nothing_leaks(member.look("way"))
            for _ in range(60):
                assert_nothing_leaks(member.raw("GET", "files", "way/secret"))
                if swap != "folder":
                    member.raw("PUT", "files", "way/secret", b"x", append="true", mode="777")
            assert swapper.poll() is None
        finally:
            swapper.kill()


def test_skills_are_read_only_and_a_members_own_stay_theirs(member):
    home = member.hutch.home
    for skill in (home / "skills/shared", home / "plugins/maps/skills/routes"):
        assert (
            member.tool("grep", pattern="how", path=str(skill))[1] == f"{skill}/SKILL.md:1:how to\n"
        )
        for answer in member.change(skill, "SKILL.md"):
            assert f"read-only; this user may write in {member.workspace}, " in str(answer)
    assert not member.tool("write_file", path=f"{home}/skills/mine/SKILL.md", content="own")[0]
    assert not (home / "skills/mine").exists()
    assert "own" in member.tool("grep", pattern="own", path=f"{home}/skills/mine")[1]
    own = home / "user-skills" / member.caller["user"] / "mine/SKILL.md"
    assert own.read_text() == "own"
    for user, names in [(member.caller["user"], {"mine"}), ("other", set())]:
        skills = member.hutch.api("GET", f"/v1/skills?user={user}")[1]["skills"]
        assert {skill["name"] for skill in skills} == {"shared", "routes", *names}
    for path in (own, home / "skills/mine/SKILL.md"):
        assert member.hutch.tool("read_file", {"path": str(path)}, user="other")["is_error"]


def test_it_runs_nothing_and_lends_out_nothing(member):
    status, answer = member.hutch.api("POST", f"/v1/sandboxes/{member.id}/run", {"command": "id"})
    assert (status, "runs no command" in str(answer)) == (403, True)
    for path in ("/usr/bin/rg", "/etc/ld.so.cache", member.hutch.home / "hutch.db"):
        assert member.raw("GET", "files", path)[0] == 403
    assert member.raw("DELETE", "files", ".", recursive="true")[0] >= 400
    assert member.workspace.is_dir()


def test_without_landlock_a_member_gets_nothing(new_hutch, programs):
    deny = [sys.executable, Path(__file__).with_name("without_landlock.py")]
    hutch = new_hutch(config=LOCAL, prefix=deny).start()
    result = hutch.tool("write_file", {"path": "note", "content": ""}, user="alice")
    assert (result["is_error"], "need Landlock" in result["content"][0]["text"]) == (True, True)
    assert hutch.checks()["landlock"]["status"] == "warning"
    guest = [*deny, programs / "hutch-guest", "--listen=socket", f"--fence-read={hutch.folder}"]
    ended = subprocess.run(guest, cwd=hutch.folder, capture_output=True, check=False, timeout=20)
    assert b"needs Landlock" in ended.stderr
