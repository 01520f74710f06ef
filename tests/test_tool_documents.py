"""read_file on documents and images, and the template `data`."""

import base64
import json
import re

import pytest

from file_tools import Session, texts
from harness import ROOT

pytestmark = pytest.mark.coding

INSPECT = """
import io, json, sys
from PIL import Image
image = Image.open(io.BytesIO(sys.stdin.buffer.read())).convert("RGB")
print(json.dumps([image.size, image.getpixel((1, 1)), image.getpixel((1, image.height - 2))]))
"""
PLOT = """
import matplotlib.pyplot as plt, pandas, yaml
pandas.DataFrame(yaml.safe_load("{销售额: [-1, 2], 売上と값: [2, 1]}")).plot(title="每月收入")
plt.savefig("plot.png")
pandas.DataFrame([1]).to_excel("a.xlsx")
"""


@pytest.fixture(scope="module")
def studio(shared):
    """A sandbox of `data`, with the samples. The first use builds the template."""
    with shared(None).sandbox(template="data", network="offline") as sandbox:
        sandbox.run("python", input=(ROOT / "tests/document_samples.py").read_text(), check=True)
        yield sandbox


@pytest.fixture
def tools(hutch, env, studio):
    """A session whose own sandbox has the samples, and none of the libraries."""
    for name in studio.run("ls").stdout.split():
        if name != "skills":
            env.files.write_bytes(name, studio.files.read_bytes(name))
    return Session(hutch, sandbox=env.id)


def test_data_draws_cjk_labels_with_no_setup(data):
    with data.sandbox(template="data", network="offline") as fresh:
        fresh.run("ls ~/.cache/matplotlib/fontlist*", check=True)
        # matplotlib warns of each character that no font has.
        assert fresh.run(["python", "-c", PLOT], check=True).stderr == ""


def test_a_wide_table_keeps_its_columns(hutch, studio):
    code = "import pandas; pandas.DataFrame([{f'column{n}': n for n in range(30)}])"
    shown = Session(hutch, sandbox=studio.id).call("python", code=code)["data"]["value"]
    assert len(re.findall("column", shown)) == 30


def test_a_workbook(tools):
    assert tools.read("book.xlsx")[0].splitlines() == [
        "# Sheet 1 of 3: 销售",
        "Merged, with the value repeated: A1:B1, A3:A4",
        "row,A,B,C,D",
        '1,"Sales, 2024","Sales, 2024",,',
        "3,North,2024-02-01,0.3,3 [=C3*10]",
        '4,North,2024-02-01 13:30:00,12.5%,"[=SUM(C3:C4), not calculated]"',
        '5,TRUE,26:05:00,00042,"a ""b""',
        'c"',
        "# Sheet 2 of 3: Blank (hidden)",
        "[empty]",
        "# Sheet 3 of 3: Far",
        "row,XFD",
        "100000,corner",
    ]


def test_a_long_document_comes_in_pages_and_follows_its_file(env, tools):
    env.run("mkdir -p /tmp/hutch && touch /tmp/hutch/result-{1..40}", check=True)
    pages = tools.pages("long.xlsx")
    assert env.run("ls /tmp/hutch | wc -l").stdout == "32\n"
    rows = "".join(pages).splitlines()[2:]
    assert len(pages) == 3 and rows == [f"{n + 1},{n},item number {n}" for n in range(3000)]
    whole = tools.call("read_file", path="long.xlsx", limit=1)["data"]["full_text"]
    assert env.files.read_text(whole) == "".join(pages)
    env.run("cp book.xlsx long.xlsx", check=True)
    assert tools.read("long.xlsx", limit=1)[0] == "# Sheet 1 of 3: 销售\n"


def test_a_word_document_whatever_its_name(env, tools):
    env.run("mv plan.docx attachment", check=True)
    assert tools.read("attachment")[0].split("\n\n") == [
        "## Plan",
        "Before new",
        "| both | a\\|b |\n| both | 你好 |",
        "- After",
        "[footer]",
        "Confidential\n",
    ]


def test_a_pdf(tools):
    assert re.sub(" +", " ", tools.read("paper.pdf")[0]).splitlines() == [
        "# Page 1 of 2",
        "Results 结果",
        "# Page 2 of 2",
        "[This page has no text; it may be a scan.]",
    ]


@pytest.mark.parametrize(
    ("name", "caption", "size", "top", "bottom"),
    [
        ("photo.jpg", "2000x4000 pixels, shown at 784x1568.", [784, 1568], 255, 0),
        ("turned.png", "20x40 pixels.", [20, 40], 255, 0),
        ("turned.webp", "20x40 pixels.", [20, 40], 255, 0),
        ("turned.tiff", "20x40 pixels.", [20, 40], 255, 0),
        ("moving.gif", "the first of its frames", [40, 20], 255, 255),
        ("deep.png", "8x8 pixels.", [8, 8], 128, 128),
    ],
)
def test_an_image_is_upright_and_scaled(tools, studio, name, caption, size, top, bottom):
    result = tools.call("read_file", path=name)
    picture = result["content"][0]
    assert picture["mimeType"] == ("image/jpeg" if name == "photo.jpg" else "image/png")
    seen = studio.run(["python", "-c", INSPECT], input=base64.b64decode(picture["data"]))
    actual, *corners = json.loads(seen.stdout)
    assert caption in texts(result)[0] and actual == size
    assert [red for red, _, _ in corners] == pytest.approx([top, bottom], abs=10)


def test_what_cannot_be_read_says_why(hutch, env, tools):
    env.run("cp scan.pdf huge.pdf; truncate -s 65M huge.pdf", check=True)
    listed = hutch.api("GET", "/v1/sandboxes")
    for name, cause in {
        "scan.pdf": "it has no text, so it is probably a scan",
        "locked.pdf": "it needs a password",
        "cut.pdf": "damaged or cut short",
        "cut.xlsx": "damaged or cut short",
        "huge.pdf": "larger than 64 MiB",
        "bomb.docx": "unpacks to more than 256 MiB",
        "dense.docx": "more than 900 MiB of memory",
        "bomb.png": "more than 64 million pixels",
        "slides.pptx": "no xlsx or docx",
    }.items():
        assert cause in tools.refusal("read_file", path=name)
    assert len(hutch.api("GET", "/v1/sandboxes")[1]["sandboxes"]) == len(listed[1]["sandboxes"])


def test_the_parser_is_confined_and_not_believed(programs, tools):
    script = programs.parent / "share/hutch/templates/reader/parse.py"
    original = script.read_bytes()
    try:
        script.write_text(
            "import os, socket; print(socket.if_nameindex(), os.listdir()); open('left', 'w')"
        )
        assert tools.read("paper.pdf") == tools.read("paper.pdf") == ["[(1, 'lo')] []\n"]
        script.write_text("print('An image'); print('<svg/>')")
        assert "makes no sense" in tools.refusal("read_file", path="deep.png")
        script.write_text("print('x' * (33 << 20))")
        assert "too much memory" in tools.refusal("read_file", path="paper.pdf")
    finally:
        script.write_bytes(original)


def test_a_member_on_the_host_reads_documents_within_the_fence(data, studio):
    outside = data.folder / "outside.docx"
    outside.write_bytes(studio.files.read_bytes("plan.docx"))
    data.configure(computer_use={"runtime": "local"})
    member = Session(data, user="bob", session="documents")
    try:
        member.call("write_file", path="note", content="a")
        member.call("edit_file", path="note", old="a", new="b")
        workspace = data.home / "workspaces/documents"
        assert (workspace / "note").read_text() == "b"
        (workspace / "long.xlsx").write_bytes(studio.files.read_bytes("long.xlsx"))
        whole = member.call("read_file", path="long.xlsx")["data"]["full_text"]
        assert member.read(whole, offset=3001) == ["3000,2999,item number 2999\n"]
        assert "outside this user's folders" in member.refusal("read_file", path=str(outside))
    finally:
        data.api("DELETE", "/v1/sessions/documents?user=bob")
        data.configure()
