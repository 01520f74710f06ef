"""What a sandbox gets from an image, read here from layouts and archives."""

import json
import os
import shutil
import subprocess
import tarfile
import tempfile
from pathlib import Path

import pytest

from image_layouts import (
    Layout,
    base_layer,
    busybox,
    entry,
    file,
    folder,
    hard_link,
    layer,
    skopeo_copy,
    symlink,
)

LONG_NAME = "long/" + "n" * 200 + " 你好"

HISTORY = [
    [
        folder("usr"),
        folder("usr/lib"),
        symlink("lib", "usr/lib"),
        symlink("absolute", "/usr/lib"),
        folder("home"),
        folder("home/app", 0o750, (1000, 1001)),
        file("home/app/secret", b"mine", 0o600, (1000, 1001)),
        symlink("home/app/link", "secret", (1000, 1001)),
        file("usr/setuid", b"u", 0o4755),
        file("usr/setgid", b"g", 0o2755, (0, 42)),
        file("usr/both", b"b", 0o6711, (65534, 65534)),
        folder("shared", 0o2775, (0, 50)),
        file("sealed", b"s", 0o000),
        folder("readonly", 0o555),
        file("readonly/first"),
        file("twin", b"twins"),
        hard_link("usr/twin", "twin"),
        file("single", b"linked later"),
        entry("fifo", tarfile.FIFOTYPE, 0o640),
        folder("long"),
        file(LONG_NAME, b"long"),
        *(file(name, b"old") for name in ("deleted", "replaced", "becomes-folder", "returns")),
        *(
            made
            for name in ("removed", "opaque", "late-opaque", "becomes-file", "reborn")
            for made in (folder(name), folder(f"{name}/inner"), file(f"{name}/inner/old"))
        ),
    ],
    [
        file(".wh.deleted"),
        file(".wh.removed"),
        file(".wh.returns"),
        file(".wh.reborn"),
        file(".wh.never-existed"),
        folder("opaque", 0o711),
        file("opaque/.wh..wh..opq"),
        file("opaque/new"),
        folder("late-opaque"),
        file("late-opaque/new"),
        file("late-opaque/.wh..wh..opq"),
        file("replaced", b"new", 0o640, (7, 8)),
        folder("becomes-folder"),
        file("becomes-file", b"file"),
        file("lib/through-link", b"relative"),
        file("lib/short-lived"),
        file("absolute/through-absolute-link", b"absolute"),
        file("readonly/second"),
        hard_link("later", "single"),
    ],
    [file("returns", b"again"), folder("reborn"), file("reborn/new"), file("lib/.wh.short-lived")],
]

SUPPLIED = ["proc", "sys", "dev", ".hutch", "etc/resolv.conf", "etc/hosts", "etc/hostname"]
FIND = "find . " + " ".join(f"-path ./{name} -prune -o" for name in SUPPLIED)
SURVEY = f"""
{FIND} -exec stat -c 'entry|%n|%F|%N|%a|%u:%g|%Y|%i' {{}} +
{FIND} -type f -exec sha256sum {{}} + | sed 's/^/content|/'
"""


def parse_survey(text, one_id=False):
    """Each entry's facts, with the set of its hard links in place of its inode's number."""
    rows = [line.split("|") for line in text.splitlines()]
    entries = [row[1:] for row in rows if row[0] == "entry"]
    tree = {"contents": sorted(row[1] for row in rows if row[0] == "content")}
    for name, kind, target, mode, owner, mtime, inode in entries:
        owner = "0:0" if one_id else owner
        links = {other[0] for other in entries if other[-1] == inode}
        # Hutch makes entries of its own in these two.
        tree[name] = (kind, target, mode, owner, name in (".", "./etc") or mtime, links)
    return tree


@pytest.fixture
def place():
    """Unlike tmp_path, a folder that every account can read."""
    with tempfile.TemporaryDirectory(prefix="hutch-test-") as path:
        Path(path).chmod(0o755)
        yield Path(path)


@pytest.fixture
def layout(place):
    return Layout(place / "layout")


def output(hutch, image, *arguments):
    return hutch.cli("run", "--image", image, *arguments).stdout


def refusal(hutch, image):
    result = hutch.cli("run", "--image", image, "--", "true", check=False)
    assert result.returncode == 125, result.stderr
    return result.stderr


def references(hutch):
    return [image["reference"] for image in hutch.json("images")]


@pytest.mark.skipif(os.geteuid() != 0, reason="only under root does umoci keep owners")
def test_the_tree_equals_what_umoci_unpacks(anyone, account, layout, place):
    image = layout.add_image("v1", [base_layer(), *(layer(*entries) for entries in HISTORY)])
    unpack = ["umoci", "raw", "unpack", "--image", image.removeprefix("oci:"), place / "root"]
    subprocess.run(unpack, check=True)
    survey = subprocess.check_output(["busybox", "sh", "-c", SURVEY], cwd=place / "root", text=True)
    expected = parse_survey(survey, one_id=account == "bare")
    assert expected["./twin"][-1] == {"./twin", "./usr/twin"}
    assert parse_survey(output(anyone, image, "-c", SURVEY)) == expected


@pytest.mark.parametrize("form", ["docker-archive", "oci-archive"])
@pytest.mark.parametrize("compressor", [None, "gzip", "zstd"])
def test_archives(new_hutch, layout, place, form, compressor):
    repeated = layer(file("name", b"saved"))
    image = layout.add_image("v1", [base_layer(), repeated, layer(file(".wh.name")), repeated])
    archive = place / "my app.tar"
    skopeo_copy(image, f"{form}:{archive}:app:v1")
    if compressor:
        archive.write_bytes(subprocess.check_output([compressor, "-c", archive]))
    hutch = new_hutch()
    for reference in ("./my app.tar", "docker-archive:my app.tar:app:v1", f"{form}:{archive}:v1"):
        assert (
            hutch.cli("run", "--image", reference, "--", "cat", "/name", cwd=place).stdout
            == "saved"
        )


def test_env_user_and_workdir(hutch, layout):
    config = {"Env": ["PATH=/opt:/bin", "A=a=b c", "B=image"], "User": "app", "WorkingDir": "/tmp"}
    tool = file("opt/tool", b'#!/bin/sh\necho "$(id -u):$(id -g) $PWD $HOME $A $B"', 0o755)
    image = layout.add_image("v1", [base_layer(), layer(tool)], Entrypoint=["false"], **config)
    assert output(hutch, image, "--", "tool") == "1000:1001 /tmp /home/app a=b c image\n"
    with hutch.sandbox(image=image, env={"B": "mine"}, user="root", workdir="/etc") as sandbox:
        assert sandbox.run(["tool"]).stdout == "0:0 /etc /root a=b c mine\n"


@pytest.mark.parametrize(
    ("user", "ids"), [("", "0:0"), ("1000", "1000:1001"), ("app:root", "1000:0"), ("7:8", "7:8")]
)
def test_forms_of_user(hutch, layout, user, ids):
    image = layout.add_image("v1", [base_layer()], User=user)
    assert output(hutch, image, "-c", "echo $(id -u):$(id -g) $PWD") == f"{ids} /\n"


def test_a_user_that_the_image_lacks_is_never_root(hutch, layout):
    assert "nobody-here" in refusal(
        hutch, layout.add_image("v1", [base_layer()], User="nobody-here")
    )


def test_a_missing_workdir_is_made(hutch, layout):
    image = layout.add_image("v1", [base_layer()], WorkingDir="/srv/app")
    assert output(hutch, image, "--", "pwd") == "/srv/app\n"


def test_an_image_with_no_shell(anyone, layout):
    image = layout.add_image("v1", [layer(busybox("cat"))])
    with anyone.sandbox(image=image) as sandbox:
        sandbox.files.write_text("/note", "no shell needed")
        assert sandbox.run(["/cat", "/note"]).stdout == "no shell needed"
    result = anyone.cli("run", "--image", image, "-c", "true", check=False)
    assert result.returncode == 127
    assert "/bin/sh" in result.stderr


@pytest.mark.parametrize("layers", [[], [b""], [layer()]], ids=["none", "no bytes", "no entries"])
def test_an_empty_image(new_hutch, layout, layers):
    with new_hutch().start().sandbox(image=layout.add_image("v1", layers)) as sandbox:
        assert not sandbox.files.exists("/bin")


def test_the_most_layers(hutch, layout):
    layers = [base_layer(), *(layer(file(f"many/{n}")) for n in range(127))]
    assert output(hutch, layout.add_image("v1", layers[:127]), "-c", "ls /many | wc -l") == "126\n"
    assert "127" in refusal(hutch, layout.add_image("v2", layers))


def write_template(place, head):
    (place / "setup.sh").write_text("cat /name > /built\n")
    (place / "web.toml").write_text(f"""{head}
        [env]
        B = "template"
        [setup]
        script = "setup.sh"
        [services.web]
        command = "cat /built > /tmp/served; exec sleep 600"
        ready = {{ exec = "test -s /tmp/served" }}
    """)
    return place / "web.toml"


@pytest.mark.parametrize("head", ['extends = "coding"', 'image = "oci:layout:other"'])
def test_an_image_swaps_a_templates_base(hutch, layout, place, head):
    images = {
        name: layout.add_image(
            name, [base_layer(), layer(file("name", name.encode()))], Env=["A=image", "B=image"]
        )
        for name in ("one", "two", "other")
    }
    template = write_template(place, head)
    for name in ("one", "two"):
        with hutch.sandbox(template=template, image=images[name]) as sandbox:
            assert sandbox.run("echo $(cat /tmp/served) $A $B").stdout == f"{name} image template\n"


def test_a_templates_own_image(hutch, layout, place):
    layout.add_image("v1", [base_layer(), layer(file("name", b"own"))], User="app")
    with hutch.sandbox(template=write_template(place, 'image = "./layout"')) as sandbox:
        assert sandbox.run("echo $(cat /tmp/served) $(id -u)").stdout == "own 1000\n"


def test_an_image_alone_runs_no_setup(new_hutch, layout, place):
    default = write_template(place, 'installation = "host"')
    hutch = new_hutch(config={"sandbox": {"template": str(default)}})
    image = layout.add_image("v1", [base_layer(), layer(file("name", b"alone"))])
    assert output(hutch, image, "-c", "ls / /tmp | grep -e built -e served -e name") == "name\n"


@pytest.mark.parametrize(
    "escape",
    [
        file("../escaped"),
        file("etc/../../escaped"),
        hard_link("escaped", "../../etc/passwd"),
        file("../.wh.escaped"),
    ],
    ids=["file", "detour", "hard link", "whiteout"],
)
def test_an_entry_outside_the_root_is_refused(new_hutch, layout, escape):
    hutch = new_hutch()
    image = layout.add_image("v1", [base_layer(), layer(file("before"), escape)])
    for _ in range(2):
        assert "outside" in refusal(hutch, image)
    assert references(hutch) == []
    assert not [*hutch.folder.rglob("escaped"), *hutch.folder.rglob("before")]
    hutch.assert_nothing_is_left()


def test_links_lead_nowhere_but_into_the_image(hutch, layout, place):
    (place / "kept").write_text("host")
    links = layer(folder(str(place)), symlink("out", str(place)), symlink("up", "../" * 20))
    writes = layer(file("out/written", b"a"), file(f"up{place}/too", b"b"), file("out/.wh.kept"))
    image = layout.add_image("v1", [base_layer(), links, writes])
    assert output(hutch, image, "--", "cat", place / "written", place / "too") == "ab"
    assert sorted(path.name for path in place.iterdir()) == ["kept", "layout"]


def test_an_image_cannot_replace_what_hutch_supplies(hutch, layout, place):
    (place / "kept").write_text("host")
    traps = [symlink(name, str(place / "kept" if "/" in name else place)) for name in SUPPLIED]
    image = layout.add_image("v1", [base_layer(), layer(*traps)])
    script = "test -c /dev/null && test -d /proc/self && cat /etc/resolv.conf /etc/hosts"
    assert "localhost" in output(hutch, image, "-c", script)
    assert (place / "kept").read_text() == "host"
    assert sorted(path.name for path in place.iterdir()) == ["kept", "layout"]


def test_a_layer_cannot_pose_as_another(new_hutch, layout):
    """The false layer is a sound tar, so all of it is unpacked before its diff id can fail."""
    hutch = new_hutch()
    honest = layout.add_manifest([base_layer(), layer(file("name", b"honest"))])
    false = layout.add_manifest([base_layer(), layer(file("name", b"false"))])
    fields = json.loads(layout.blob_path(false).read_text())
    fields["config"] = json.loads(layout.blob_path(honest).read_text())["config"]
    assert "diff id" in refusal(
        hutch, layout.tag("false", layout.add_document("manifest", **fields))
    )
    assert output(hutch, layout.tag("honest", honest), "--", "cat", "/name") == "honest"


def test_a_changed_layout_is_read_again(hutch, layout):
    for text in ("first", "second"):
        image = layout.add_image("v1", [base_layer(), layer(file("name", text.encode()))])
        assert output(hutch, image, "--", "cat", "/name") == text


def test_listing_and_removing(new_hutch, layout):
    hutch = new_hutch()
    manifest = layout.add_manifest([base_layer()])
    image = layout.tag("v1", manifest)
    assert hutch.cli("pull", image).stdout == f"{image}\n"
    [listed] = hutch.json("images")
    assert (
        listed["digest"] == json.loads(layout.blob_path(manifest).read_text())["config"]["digest"]
    )
    assert listed["size"] >= Path(shutil.which("busybox")).stat().st_size
    assert image in hutch.cli("images").stdout
    with hutch.sandbox(image=image) as sandbox:
        shutil.rmtree(layout.path)
        hutch.cli("images", "--rm", image)
        hutch.cli("gc")
        assert sandbox.run("echo alive").stdout == "alive\n"
    assert references(hutch) == []
    assert "No such file" in refusal(hutch, image)
    hutch.cli("gc")
    assert not list(hutch.home.rglob("busybox"))
