"""read_file, write_file and edit_file on text."""

import codecs
from concurrent.futures import ThreadPoolExecutor

import pytest

from file_tools import Session, texts

TEXT = "Žluťoučký kůň\n你好 🙂\n\nlast"
SAVED = {
    "plain": lambda text: text.encode(),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "utf-8 bom": lambda text: text.encode("utf-8-sig"),
    "notepad": lambda text: codecs.BOM_UTF16_LE + text.replace("\n", "\r\n").encode("utf-16-le"),
    "utf-16 be": lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
    "utf-32 le": lambda text: codecs.BOM_UTF32_LE + text.encode("utf-32-le"),
    "utf-32 be": lambda text: codecs.BOM_UTF32_BE + text.encode("utf-32-be"),
}


@pytest.fixture
def tools(hutch, env):
    return Session(hutch, sandbox=env.id)


def test_what_is_written_is_read(tools):
    tools.call("write_file", path="new/a.txt", content=TEXT)
    assert tools.read("/workspace/new/a.txt") == [TEXT]
    assert tools.read("new/a.txt", offset=1, limit=1) == [
        "你好 🙂\n",
        "[Lines 2 to 2 are shown. To go on, use offset=2.]",
    ]
    assert tools.read("new/a.txt", offset=2, limit=2) == ["\nlast"]
    assert tools.read("new/a.txt", offset=1, column=1) == ["好 🙂\n\nlast"]
    assert "the last line is at offset=3" in tools.read("new/a.txt", offset=9)[0]
    tools.call("write_file", path="empty", content="")
    assert tools.read("empty") == ["[The file is empty.]"]


@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
def test_a_file_is_read_and_edited_however_it_was_saved(env, tools, save):
    # Long enough for the guest's chunks to end inside characters and line ends.
    text = "x" + "🙂\n" * 30000 + TEXT
    env.files.write_bytes("a", save(text))
    env.run("chmod 751 a", check=True)
    assert "".join(tools.pages("a")) == text
    old = tools.read("a", offset=30000, limit=2)[0]
    tools.call("edit_file", path="a", old=old, new="one\ntwo\nthree 🐎\n")
    assert env.files.read_bytes("a") == save(text.replace(old, "one\ntwo\nthree 🐎\n"))
    assert env.run("stat -c %a a; ls -A").stdout == "751\na\n"


def test_a_huge_line_comes_in_pages(env, tools):
    text = "before\n" + "é🙂x" * 40000 + "\nafter\n"
    env.files.write_text("a", text)
    pages = tools.pages("a")
    assert "".join(pages) == text and pages[0] == "before\n" and len(pages) == 10


def test_the_end_of_a_file_larger_than_any_buffer(env, tools):
    env.run("truncate -s 1G a; printf '\\nthe end\\n' >> a", check=True)
    assert tools.read("a", offset=1) == ["the end\n"]
    assert "larger than 32 MiB" in tools.refusal("edit_file", path="a", old="end", new="x")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("ok\ncafé\n".encode("cp1252"), "line 2 is not UTF-8. It may be in a legacy encoding"),
        ("你好 ok".encode("gbk"), "line 1 is not UTF-8"),
        ("ok\n".encode("utf-16-le"), "UTF-16 with no byte order mark"),
        ("ok\n".encode("utf-16")[:-1], "starts as UTF-16LE, and is damaged"),
        (b"\x1f\x8b\x08\0ok", "a gzip archive; unpack it"),
        (b"\xd0\xcf\x11\xe0ok", "with a password, or in an old format"),
    ],
)
def test_what_is_not_text_says_why_and_is_left_alone(env, tools, content, cause):
    env.files.write_bytes("a", content)
    assert cause in tools.refusal("read_file", path="a")
    assert "not valid UTF-" in tools.refusal("edit_file", path="a", old="o", new="x")
    assert env.files.read_bytes("a") == content


def test_the_lines_around_a_bad_one_can_be_read(env, tools):
    env.files.write_bytes("log", b"one\nt\xffo\nthree\n")
    before, complaint = texts(tools.post("read_file", path="log")[1])
    assert before == "one\n" and "offset=2 skips" in complaint
    assert tools.read("log", offset=2) == ["three\n"]


def test_a_kept_result_is_shown_whatever_it_holds(env, tools):
    env.files.write_bytes("/tmp/hutch/result-1.txt", b"\xff\xfe\0z" + b"\xff" * 20000)
    assert "".join(tools.pages("/tmp/hutch/result-1.txt")) == "��\0z" + "�" * 20000


def test_a_folder_is_listed_and_a_fifo_is_refused(env, tools):
    env.run("mkdir sub; echo hi > $'a\\nb'; ln -s sub link; mkfifo sub/pipe", check=True)
    assert tools.read(".") == [
        "[This is a folder, with 3 entries.]",
        "a\\x0ab (3 bytes)\nlink -> sub\nsub/\n",
    ]
    assert "not a regular file" in tools.refusal("read_file", path="sub/pipe")
    assert "No such file" in tools.refusal("read_file", path="missing")


@pytest.mark.parametrize(
    ("content", "separator"),
    [
        ('name,note\nAda,"a;b"\n', "commas"),
        ("Report, 2024\n\nname;price\nAda;1,5\nBo;2,5\n", "semicolons"),
        ("1,5;2,5\n3,5;4,5\n", "semicolons"),
        ("name\tprice\nAda, B.\t1\n", "tabs"),
        ("sep=|\na,b|c\n1,2\n3,4\n", "vertical bars"),
    ],
)
def test_a_table_is_its_own_text_and_names_its_separator(env, tools, content, separator):
    env.files.write_bytes("A.CSV", SAVED["notepad"](content))
    result = tools.call("read_file", path="A.CSV")
    assert (texts(result)[0], result["data"]["separator"]) == (content, separator)
    assert (separator in texts(result)[-1]) == (separator != "commas")


@pytest.mark.parametrize(
    ("before", "old", "new", "after"),
    [
        (b"a\r\nb\nc\r\nd\n", "a\nb\nc\nd", "A\nb\nc\nD", b"A\r\nb\nc\r\nD\n"),
        (b"a\r\nb\nc\r\nd\n", "b\nc\nd", "b\nd", b"a\r\nb\nd\n"),
        (b"a\r\nb\nc\r\n", "b", "b\nb2", b"a\r\nb\nb2\nc\r\n"),
        (b"a\r\nb", "b", "b\nc", b"a\r\nb\r\nc"),
        (b"a\r\nb\r\n", "\nb", "", b"a\r\n"),
        (b"a\nb\n", "a\r\nb", "x\r\ny", b"x\ny\n"),
        (b"a\r\r\nb\r\r\n", "a\r\nb", "a\r\nx\r\nb", b"a\r\r\nx\r\r\nb\r\r\n"),
        (b"a\rb\r", "a\rb", "c\rb", b"c\rb\r"),
        (b"a\\nb $1", "\\n", "\\t\\1", b"a\\t\\1b $1"),
        (b"all", "all", "", b""),
    ],
)
def test_an_edit_keeps_line_ends(env, tools, before, old, new, after):
    env.files.write_bytes("a", before)
    tools.call("edit_file", path="a", old=old, new=new)
    assert env.files.read_bytes("a") == after


def test_an_edit_needs_one_match(env, tools):
    text = "x = 1\n\tif x:\naaa\nx = 1\n"
    env.files.write_text("a", text)
    for old, cause in {
        "x = 1": "more than once, at lines 1, 4;",
        "aa": "at lines 3, 3;",
        "y": "was not found;",
        "    if x:": "line 2 differs from it only in spaces or tabs",
        "": "is empty",
        "new": "the same",
    }.items():
        assert cause in tools.refusal("edit_file", path="a", old=old, new="new")
    assert env.files.read_text("a") == text
    result = tools.call("edit_file", path="a", old="x = 1", new="x = 1 + x = 1", replace_all=True)
    assert result["data"]["replacements"] == 2
    assert env.files.read_text("a") == text.replace("x = 1", "x = 1 + x = 1")


def test_an_edit_cannot_grow_without_bound(env, tools):
    env.files.write_text("a", "x" * 100000)
    arguments = {"path": "a", "old": "x", "new": "y" * 100000, "replace_all": True}
    assert "would grow past 32 MiB" in tools.refusal("edit_file", **arguments)


def test_edits_at_once_all_last_whatever_name_they_use(env, tools):
    env.files.write_text("a", "".join(f"<{n}>\n" for n in range(32)))
    env.run("ln -s a link", check=True)

    def edit(n):
        tools.call("edit_file", path=["a", "link"][n % 2], old=f"<{n}>", new=f"[{n}]")

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(edit, range(32)))
    assert env.files.read_text("a") == "".join(f"[{n}]\n" for n in range(32))


def test_numbers_and_booleans_as_models_send_them(tools):
    tools.call("write_file", path="a", content="1\n1\n3\n")
    tools.call("edit_file", path="a", old="1", new="2", replace_all="True")
    assert tools.read("a", offset="1", limit=1.0)[0] == "2\n"
    assert tools.read("a", offset=0, limit=0, column=0) == ["2\n2\n3\n"]
    for wrong in (1.5, "one", 1e300):
        assert "offset: expected a whole number" in tools.refusal(
            "read_file", path="a", offset=wrong
        )


def test_a_tilde_makes_no_folder_of_that_name(env, tools):
    assert '"~"' in tools.refusal("write_file", path="~/notes", content="a")
    tools.call("write_file", path="~$lock.docx", content="a")
    assert env.run("ls -d ./~*").stdout == "./~$lock.docx\n"
