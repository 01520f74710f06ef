"""Skills: how they are listed, and how they reach a sandbox."""

import json
import shutil
from urllib.parse import urlencode

import pytest

from hutch import Sandbox

FRONT = "---\nname: report\ndescription: Writes a 报告\n---\n# Steps\n"


@pytest.fixture
def hutch(new_hutch):
    return new_hutch(config={"sandbox": {"template": "host"}}).start()


def put(hutch, path, content=FRONT):
    file = hutch.home / path
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(content if isinstance(content, bytes) else content.encode())
    return file


def listed(hutch, **caller):
    skills = hutch.api("GET", f"/v1/skills?{urlencode(caller)}")[1]["skills"]
    return {skill["name"]: skill for skill in skills}


def enter(hutch, **caller):
    sandbox = hutch.api("POST", f"/v1/sessions?{urlencode(caller)}")[1]
    return Sandbox.connect(sandbox["id"], home=hutch.home)


def copies(hutch, **caller):
    return enter(hutch, **caller).run("find skills -mindepth 1 ! -name '.*' | sort").stdout.split()


@pytest.mark.parametrize("runtime", ["none", "local", "sandbox"])
def test_skills_are_listed_in_every_runtime(hutch, runtime):
    hutch.configure(computer_use={"runtime": runtime}, sandbox={"template": "host"})
    own = put(hutch, "skills/report/SKILL.md")
    put(hutch, "plugins/maps/skills/route/SKILL.md", "---\ndescription: Finds a way\n---\n")
    put(hutch, "plugins/maps/skills/report/SKILL.md", "---\ndescription: Hidden\n---\n")
    put(hutch, "skills/no-skill/notes.md")
    skills = listed(hutch, user="bob")
    assert {name: (skill["description"], skill["source"]) for name, skill in skills.items()} == {
        "report": ("Writes a 报告", "home"),
        "route": ("Finds a way", "plugin"),
    }
    places = {"none": None, "local": str(own), "sandbox": "skills/report/SKILL.md"}
    assert skills["report"]["path"] == places[runtime]
    assert hutch.api("GET", "/v1/skills/report?user=bob")[1]["text"] == FRONT


def test_a_skill_as_people_save_it_has_its_description_or_says_why_not(hutch):
    good = {
        "crlf": FRONT.replace("\n", "\r\n"),
        "cr": FRONT.replace("\n", "\r"),
        "bom": FRONT.encode("utf-8-sig"),
        "utf16": FRONT.replace("\n", "\r\n").encode("utf-16"),
        "blank": "\n" + FRONT,
        "folded": "---\nmeta: {description: no}\ndescription: >\n  Writes\n  a 报告\n---",
        "quoted": '---\ntags: [a, [b]]\ndescription: "Writes a 报告"\n---\n',
    }
    bad = {
        "legacy": (FRONT.encode("gb18030"), "not valid UTF-8"),
        "colon": ("---\nname: x\ndescription: Use when: asked\n---\n", "line 3"),
        "bare": ("# Steps\n", "front matter"),
        "silent": ("---\nname: x\n---\n", "no description"),
        "deep": ("---\na: " + "[" * 100_000 + "\n---\n", "nested"),
        "huge": (FRONT + "x" * 300_000, "256 KiB"),
    }
    for name, content in [*good.items(), *((name, case[0]) for name, case in bad.items())]:
        put(hutch, f"skills/{name}/SKILL.md", content)
    skills = listed(hutch)
    assert {name: skills[name]["description"] for name in good} == dict.fromkeys(
        good, "Writes a 报告"
    )
    for name, (_, cause) in bad.items():
        assert cause in skills[name]["problem"]


def test_only_changes_are_sent_with_modes_and_deletions(hutch):
    put(hutch, "skills/report/SKILL.md")
    script = put(hutch, "skills/report/bin/run", "echo one")
    sandbox = enter(hutch)
    assert sandbox.run("skills/report/bin/run").returncode == 126
    stamp = "stat -c '%i %z' skills/report/SKILL.md"
    before = sandbox.run(stamp).stdout
    sandbox.files.write_text("skills/mine/SKILL.md", "the agent's own")

    script.chmod(0o755)
    assert enter(hutch).run("skills/report/bin/run").stdout == "one\n"
    script.write_text("echo two")
    assert enter(hutch).run("skills/report/bin/run").stdout == "two\n"
    shutil.rmtree(script.parent)
    put(hutch, "skills/report/bin", "now a file")
    assert enter(hutch).files.read_text("skills/report/bin") == "now a file"
    assert sandbox.run(stamp).stdout == before

    put(hutch, "plugins/maps/skills/route/SKILL.md")
    shutil.rmtree(hutch.home / "skills/report")
    hutch.kill()
    hutch.start()
    assert copies(hutch) == [
        "skills/mine",
        "skills/mine/SKILL.md",
        "skills/route",
        "skills/route/SKILL.md",
    ]


def test_a_link_carries_nothing_from_outside_its_skill(hutch):
    elsewhere = put(hutch, "../checkout/SKILL.md").parent
    put(hutch, "../checkout/.git/config", "secret")
    (elsewhere / "README.md").symlink_to("SKILL.md")
    (elsewhere / "settings").symlink_to(hutch.home / "config.json")
    (hutch.home / "skills/linked").symlink_to(elsewhere)
    assert copies(hutch) == ["skills/linked", "skills/linked/README.md", "skills/linked/SKILL.md"]


def test_a_users_own_skill_reaches_nobody_else(hutch):
    put(hutch, "user-skills/alice/diary/SKILL.md")
    assert listed(hutch, user="alice")["diary"]["source"] == "user"
    assert copies(hutch, user="alice") == ["skills/diary", "skills/diary/SKILL.md"]
    for other in ({"user": "bob"}, {}):
        assert (listed(hutch, **other), copies(hutch, **other)) == ({}, [])


def test_a_mounted_project_gets_no_skills_folder(hutch):
    put(hutch, "skills/report/SKILL.md")
    project = hutch.folder / "project"
    project.mkdir()
    mount = {"source": str(project), "destination": "/workspace", "read_only": False}
    options = json.dumps({"mounts": [mount]})
    path = listed(hutch, options=options)["report"]["path"]
    assert enter(hutch, options=options).files.read_text(path) == FRONT
    assert list(project.iterdir()) == []


def test_a_sandbox_that_takes_no_skills_still_serves(hutch):
    enter(hutch).run("touch skills")
    put(hutch, "skills/report/SKILL.md")
    assert not hutch.tool("write_file", {"path": "note", "content": "x"})["is_error"]
    assert "lacks some skills" in (hutch.home / "logs/hutchd.log").read_text()
