"""A sandbox's files, through the API."""

import hashlib
import http.client
import io
import os
import random
import tarfile

import pytest

from harness import eventually
from hutch import Mount
from rawclient import Raw, assert_refused, chunk, count_workers, status_of, target

MIB = 1 << 20


class Box:
    """A sandbox, and its file routes."""

    def __init__(self, hutch, sandbox):
        self.hutch, self.sandbox = hutch, sandbox

    def sh(self, command, **options):
        result = self.sandbox.run(command, **options)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def url(self, route, path, **query):
        return target(self.sandbox, route, path=path, **query)

    def call(self, method, route, path, body=None, **query):
        return self.hutch.api(method, self.url(route, path, **query), body)

    def expect(self, *arguments, **query):
        status, answer = self.call(*arguments, **query)
        assert status < 300, answer
        return answer

    def read(self, path, **query):
        return self.expect("GET", "/files", path, **query)

    def write(self, path, data, **query):
        self.expect("PUT", "/files", path, data, **query)

    def stat(self, path, **query):
        return self.expect("GET", "/files/stat", path, **query)

    def names(self, path="."):
        return [entry["name"] for entry in self.expect("GET", "/files/list", path)["entries"]]

    def refuses(self, code, cause, *arguments, **query):
        status, answer = self.call(*arguments, **query)
        assert status >= 400
        assert_refused((status, answer), status, code, cause)


@pytest.fixture
def box(hutch):
    with hutch.sandbox() as sandbox:
        yield Box(hutch, sandbox)
        eventually(lambda: count_workers(sandbox) == 0)


def archive_of(**files):
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w") as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return data.getvalue()


def test_every_account_can_handle_files(anyone):
    with anyone.sandbox() as sandbox:
        box = Box(anyone, sandbox)
        box.write("a/b", b"old", mode="750")
        box.write("a/b", b"new")
        box.expect("PUT", "/archive", "copy", box.expect("GET", "/archive", "a"))
        assert box.sh("stat -c '%a %u' copy/a/b; cat copy/a/b") == "750 0\nnew"
        box.expect("DELETE", "/files", "a", recursive=1)
        assert box.names() == ["copy"]


@pytest.mark.parametrize("size", [0, 1, 128 * 1024 - 1, 128 * 1024, 128 * 1024 + 1, MIB + 7])
def test_bytes_arrive_unchanged(box, size):
    data = random.Random(size).randbytes(size)
    box.write("new/folder/file", data)
    assert box.sandbox.run("cat /workspace/new/folder/file", binary=True).stdout == data
    assert box.read("/workspace/new/folder/file") == data


def test_ranges(box):
    box.write("digits", b"0123456789")
    assert box.read("digits", offset=7) == b"789"
    assert box.read("digits", length=2) == b"01"
    assert box.read("digits", offset=8, length=100) == b"89"
    assert box.read("digits", length=0) == b""
    assert box.read("digits", offset=11) == box.read("digits", offset=2**63 - 1) == b""
    assert box.read("digits", offset=9, length=2**63 - 1) == b"9"
    box.sh("truncate -s 5G sparse; printf end >> sparse")
    assert box.read("sparse", offset=5 * 2**30 - 1) == b"\0end"


def test_a_long_range(box):
    data = random.Random(0).randbytes(MIB)
    box.write("noise", data)
    assert box.read("noise", offset=5, length=300_001) == data[5:300_006]
    assert box.read("noise", offset=5) == data[5:]


def test_a_file_that_tells_no_size_is_read_whole(box):
    assert box.read("/proc/version").decode() == box.sh("cat /proc/version")


def test_append(box):
    for part in (b"one", b"", b"two"):
        box.write("logs/log", part, append="true")
    assert box.read("logs/log") == b"onetwo"
    box.write("logs/log", b"3", append="false")
    assert box.read("logs/log") == b"3"


def test_modes_and_owners(box):
    box.write("folder/plain", b"")
    box.write("appended", b"", append=1)
    box.write("secret", b"", append=1, mode="400")
    box.write("script", b"#!/bin/sh\necho ran", mode="0755")
    assert box.sh("stat -c %a folder folder/plain appended secret") == "755\n644\n644\n400\n"
    assert box.sh("./script") == "ran\n"
    box.sh("chown 1000:65534 script; chmod 4750 script")
    box.write("script", b"new")
    assert box.sh("stat -c '%a %u:%g' script") == "4750 1000:65534\n"
    box.write("script", b"newer", mode="0")
    assert box.sh("stat -c '%a %u:%g' script") == "0 1000:65534\n"


def test_a_running_program_can_be_replaced(box):
    box.sh("cp /usr/bin/sleep busy")
    box.sandbox.exec(["./busy", "600"], background=True).close()
    box.write("busy", b"new")
    assert box.read("busy") == b"new"


def test_stat_and_list(box):
    box.sh("printf abc > file; touch -d @1234567890.25 file; mkdir folder; mkfifo fifo")
    box.sh("ln -s file link; ln -s nowhere dangling; touch .hidden; touch -d @-1.5 Old")
    file = {"name": "file", "type": "file", "size": 3, "mode": 0o644, "uid": 0, "gid": 0}
    assert box.stat("file") == file | {"modified": 1234567890.25, "target": None}
    assert box.stat("link", follow=1) == box.stat("file") | {"name": "link"}
    assert box.stat("Old")["modified"] == -1.5
    assert (box.stat("folder/")["name"], box.stat("/")["name"]) == ("folder", "/")
    entries = box.expect("GET", "/files/list", ".")["entries"]
    assert [(entry["name"], entry["type"], entry["target"]) for entry in entries] == [
        (".hidden", "file", None),
        ("Old", "file", None),
        ("dangling", "symlink", "nowhere"),
        ("fifo", "other", None),
        ("file", "file", None),
        ("folder", "directory", None),
        ("link", "symlink", "file"),
    ]
    assert box.names("folder") == []


def test_a_long_listing(box):
    box.sh("mkdir /dev/shm/many; cd /dev/shm/many; seq -w 10000 | xargs touch")
    assert box.names("/dev/shm/many") == [f"{number:05}" for number in range(1, 10001)]


def test_make_and_remove(box):
    for _ in range(2):
        box.expect("POST", "/files/mkdir", "a/b/c/")
    box.sh("mkdir kept; touch kept/file a/b/file; ln -s /workspace/kept a/link; ln -s kept link")
    box.refuses("not_empty", "cannot remove a: ", "DELETE", "/files", "a")
    box.refuses("invalid", "a/b/..", "DELETE", "/files", "a/b/..", recursive=1)
    box.refuses("conflict", "cannot remove /", "DELETE", "/files", "/", recursive=1)
    box.expect("DELETE", "/files", "a/b/c")
    box.expect("DELETE", "/files", "a/", recursive=1)
    box.expect("DELETE", "/files", "link", recursive=1)
    assert box.sh("find . | sort") == ".\n./kept\n./kept/file\n"


def test_errors_name_the_path_and_change_nothing(box):
    box.sh("touch file; mkdir folder; ln -s loop loop")
    for code, method, route, path in [
        ("no_such_file", "GET", "/files", "missing"),
        ("no_such_file", "GET", "/files/stat", "missing"),
        ("no_such_file", "GET", "/files/list", "missing"),
        ("no_such_file", "GET", "/archive", "missing"),
        ("no_such_file", "DELETE", "/files", "missing"),
        ("is_directory", "GET", "/files", "folder"),
        ("is_directory", "PUT", "/files", "folder"),
        ("is_directory", "PUT", "/files", "new/folder/"),
        ("not_directory", "PUT", "/files", "file/below"),
        ("not_directory", "GET", "/files/list", "file"),
        ("not_directory", "PUT", "/archive", "file"),
        ("file_exists", "POST", "/files/mkdir", "file"),
        ("permission_denied", "PUT", "/files", "/usr/new"),
        ("invalid", "GET", "/files", "loop"),
        ("invalid", "PUT", "/files", "loop"),
        ("invalid", "PUT", "/files", "n" * 256),
    ]:
        box.refuses(code, f" {path}: ", method, route, path)
    assert box.names() == ["file", "folder", "loop"]


def test_other_users(box):
    box.sh("chmod 755 .")
    box.sh("mkdir -m 700 private; touch private/file; echo root > fixed; mkdir -m 777 open")
    for method, route, path in [
        ("GET", "/files", "private/file"),
        ("GET", "/files/stat", "private/file"),
        ("GET", "/files/list", "private"),
        ("GET", "/archive", "private"),
        ("PUT", "/files", "fixed"),
        ("PUT", "/files", "new"),
        ("POST", "/files/mkdir", "new"),
        ("DELETE", "/files", "fixed"),
    ]:
        box.refuses("permission_denied", path, method, route, path, user="user")
    box.write("open/a/file", b"", user="user")
    box.expect("PUT", "/archive", "open/b", archive_of(file=b""), user="2000:3000")
    owners = box.sh("stat -c %u:%g open/a open/a/file open/b/file").split()
    assert owners == ["1000:1000", "1000:1000", "2000:3000"]


def test_a_sandboxs_own_user_is_the_default(hutch):
    with hutch.sandbox(user="user", workdir="/home/made") as sandbox:
        box = Box(hutch, sandbox)
        box.write("file", b"")
        assert box.stat("/home/made/file")["uid"] == 1000


@pytest.mark.parametrize("folder_mode", ["755", "777", "1777"])
def test_anothers_file_keeps_its_owner(box, folder_mode):
    box.sh(f"mkdir -m {folder_mode} shared; echo longer > shared/file; chmod 666 shared/file")
    box.write("shared/file", b"new", user="user")
    assert (
        box.sh("ls -A shared; stat -c '%a %u' shared/file; cat shared/file") == "file\n666 0\nnew"
    )


def test_a_read_only_file_is_not_replaced(box):
    box.sh("mkdir -m 777 open")
    box.write("open/file", b"old", user="user", mode="444")
    box.refuses("permission_denied", "open/file", "PUT", "/files", "open/file", b"new", user="user")


def test_links_are_followed(box):
    box.sh(
        "mkdir real; echo old > real/file; ln -s real/file link; ln -s real way; ln -s made later"
    )
    box.write("link", b"new")
    box.write("way/second", b"2")
    box.write("later", b"3")
    assert box.sh("test -L link && test -L later && cat real/file real/second made") == "new23"
    assert (box.read("link"), box.names("way")) == (b"new", ["file", "second"])


@pytest.mark.parametrize(
    "name",
    [
        "a b+c",
        "100%",
        "%2F",
        "a&b=c#d?",
        "-rf",
        "$(x) *",
        "a\\b",
        "two\nlines",
        "你好🙂",
        "n" * 255,
    ],
    ids=lambda name: repr(name[:12]),
)
def test_odd_names(box, name):
    box.write(name, b"data")
    assert box.sh(["cat", "--", name]) == "data"
    assert (box.names(), box.read(name)) == ([name], b"data")
    box.expect("DELETE", "/files", name)
    assert box.names() == []


def test_a_name_that_is_not_utf8(box):
    box.write(b"caf\xe9", b"data")
    assert box.sh(r"cat $'caf\xe9'") == "data"
    assert (box.names(), box.read(b"caf\xe9")) == (["caf\ufffd"], b"data")


def test_special_files_do_not_hang(box):
    box.sh("mkfifo fifo held; ln -s fifo link")
    box.sandbox.exec("exec 3<> held; echo; sleep 600", background=True).close()
    for path in ("fifo", "held", "link", "/dev/zero", "/dev/ptmx"):
        box.refuses("invalid", "not a regular file", "GET", "/files", path)
    for path in ("fifo", "held", "link"):
        box.refuses("invalid", "not a regular file", "PUT", "/files", path, bytes(MIB))
        box.refuses("not_directory", path, "GET", "/files/list", path)
    box.refuses("conflict", "busy", "PUT", "/files", "/dev/ptmx", b"line\n" * MIB)
    box.refuses("invalid", "/dev/zero", "GET", "/archive", "/dev/zero")
    box.write("/dev/null", bytes(MIB))
    with tarfile.open(fileobj=io.BytesIO(box.expect("GET", "/archive", "."))) as archive:
        assert archive.getmember("link").issym()


@pytest.mark.parametrize("headers", [{"Transfer-Encoding": "chunked"}, {"Content-Length": 9 * MIB}])
@pytest.mark.parametrize("route", ["/files", "/archive"])
def test_an_interrupted_upload_changes_nothing(box, route, headers):
    box.write("file", b"old")
    half = archive_of(file=bytes(8 * MIB))[: 4 * MIB]
    with Raw(box.hutch) as raw:
        raw.head("PUT", box.url(route, "file" if route == "/files" else "."), headers)
        raw.send(half if "Content-Length" in headers else chunk(half))
        eventually(lambda: len(box.names()) == 2)
        assert box.read("file") == b"old"
    eventually(lambda: box.names() == ["file"])
    assert box.read("file") == b"old"


def test_an_upload_that_hutchd_does_not_survive_changes_nothing(new_hutch):
    hutch = new_hutch().start()
    box = Box(hutch, hutch.sandbox(detached=True))
    box.write("file", b"old")
    with Raw(hutch).begin_upload(box.url("/files", "file")).send(chunk(b"new")):
        eventually(lambda: len(box.names()) == 2)
        hutch.kill()
    hutch.start()
    eventually(lambda: box.names() == ["file"])
    assert box.read("file") == b"old"


def test_transfers_fail_when_the_sandbox_goes(hutch):
    box = Box(hutch, hutch.sandbox())
    box.sh("truncate -s 1G large")
    with Raw(hutch) as down, Raw(hutch) as up:
        response = down.head("GET", box.url("/files", "large")).response()
        up.begin_upload(box.url("/files", "new")).send(chunk(b"half"))
        eventually(lambda: len(box.names()) == 2)
        assert hutch.api("DELETE", target(box.sandbox))[0] == 204
        assert_refused(up.send(chunk(b"")).answer(), 502, "guest_failed", "deleted meanwhile")
        with response, pytest.raises(http.client.IncompleteRead):
            response.read()


def test_a_download_that_fails_midway_is_cut_short(box):
    box.sh("mkdir folder; truncate -s 4M folder/a; touch folder/z; chmod 0 folder/z")
    with pytest.raises(http.client.IncompleteRead):
        box.call("GET", "/archive", "folder", user="user")
    assert "folder/z" in (box.hutch.home / "logs/hutchd.log").read_text()


def test_a_broken_archive(box):
    whole = archive_of(file=bytes(5000))
    for code, cause, data in [
        ("invalid", "not in tar format", b"not an archive" * 100),
        ("invalid", "cut short", whole[:3000]),
        ("permission_denied", "leads outside", archive_of(**{"../out": b""})),
    ]:
        box.refuses(code, cause, "PUT", "/archive", "folder", data)
        assert box.sh("find . -type f") == ""


def test_large_files_and_folders_are_streamed(new_hutch):
    # ASan would otherwise hold on to what is freed.
    hutch = new_hutch(env={"ASAN_OPTIONS": "quarantine_size_mb=1"}).start()
    block, count = os.urandom(MIB), 96
    with hutch.sandbox() as sandbox:
        box, sent = Box(hutch, sandbox), hashlib.md5()
        box.write("warm", block)
        peak_kib = status_of(hutch.pid, "VmHWM")
        with Raw(hutch).begin_upload(box.url("/files", "tree/large")) as raw:
            for number in range(count):
                piece = block[number:] + block[:number]
                sent.update(piece)
                raw.send(chunk(piece))
            assert raw.send(chunk(b"")).answer()[0] == 204
        box.sh(
            "cd tree; mkdir -p a/b; for i in $(seq 300); do echo $i > a/b/$i; done; ln -s a link"
        )

        with Raw(hutch) as down, Raw(hutch).begin_upload(box.url("/archive", "copy")) as up:
            with down.head(
                "GET", box.url("/archive", "tree", **{"as": "."})
            ).response() as response:
                while piece := response.read(MIB):
                    up.send(chunk(piece))
            assert up.send(chunk(b"")).answer()[0] == 204
        box.sh("diff -r --no-dereference tree copy")

        received = hashlib.md5()
        with Raw(hutch) as raw:
            response = raw.head("GET", box.url("/files", "copy/large")).response()
            assert box.sh("md5sum < tree/large").split()[0] == sent.hexdigest()
            while piece := response.read(MIB):
                received.update(piece)
        assert received.hexdigest() == sent.hexdigest()
        assert status_of(hutch.pid, "VmHWM") - peak_kib < count * 1024 / 4


def test_no_path_reaches_the_host(box, tmp_path):
    (tmp_path / "secret").write_text("host")
    box.sh(f"ln -s {tmp_path} link; ln -s ../../../../../../../../..{tmp_path} climb")
    ways = [tmp_path, f"{'../' * 12}{tmp_path}", "link", "climb", f"/proc/self/root{tmp_path}"]
    for way in ways:
        box.refuses("no_such_file", "secret", "GET", "/files", f"{way}/secret")
        box.refuses("no_such_file", "secret", "GET", "/archive", f"{way}/secret")
        box.refuses("no_such_file", "secret", "DELETE", "/files", f"{way}/secret")
    for number, way in enumerate(ways):
        box.write(f"{way}/secret", b"guest")
        box.expect("PUT", "/archive", f"{way}/{number}", archive_of(file=b""))
    assert box.names(tmp_path) == ["0", "1", "2", "3", "4", "secret"]
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("secret", "host")]


def test_mounts(hutch, tmp_path):
    for name in ("fixed", "open"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "file").write_text("old")
    (tmp_path / "single").write_text("old")
    mounts = [
        Mount(tmp_path / name, f"/mnt/{name}", read_only=name == "fixed")
        for name in ("fixed", "open", "single")
    ]
    with hutch.sandbox(mounts=mounts) as sandbox:
        box = Box(hutch, sandbox)
        box.refuses("permission_denied", "Read-only", "PUT", "/files", "/mnt/fixed/file", b"new")
        box.write("/mnt/open/file", b"new")
        box.write("/mnt/single", b"new")
        box.refuses("conflict", "busy", "DELETE", "/files", "/mnt", recursive=1)
    contents = [(tmp_path / name).read_text() for name in ("fixed/file", "open/file", "single")]
    assert contents == ["old", "new", "new"]
    assert (tmp_path / "open/file").stat().st_uid == os.geteuid()
