"""What the SDK does with answers that a sound daemon and guest never give.

A stand-in listens on the socket of a home of its own, and sends what each test tells it to.
"""

import contextlib
import io
import json
import os
import random
import socketserver
import tarfile
import threading
from http.server import BaseHTTPRequestHandler

import pytest

import hutch
from test_properties import IS_LONG, SEED


class StandIn(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        if "/files/stat?" in self.path:
            keys = dict.fromkeys(hutch.FileInfo.__annotations__, 0)
            self.send_json(keys | {"type": self.server.kind, "mode": 0o4755})
        elif "?" not in self.path:
            self.send_json({"id": "one", "name": None, "controls": {}})
        else:
            self.wfile.write(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n")
            self.wfile.write(b"%x\r\n%b\r\n" % (len(self.server.body), self.server.body))
            self.wfile.write(b"0\r\n\r\n" if self.server.whole else b"")
            self.close_connection = not self.server.whole

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.server.posts += 1
        self.close_connection = True

    def send_json(self, value):
        body = json.dumps(value).encode()
        self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%b" % (len(body), body))


@pytest.fixture
def server(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    with socketserver.ThreadingUnixStreamServer(str(home / "hutchd.sock"), StandIn) as server:
        server.daemon_threads = True
        server.handle_error = lambda *_: None  # The SDK hangs up on what it refuses.
        server.posts = 0
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        server.env = hutch.Sandbox.connect("one", home=home)
        yield server
        server.shutdown()


@pytest.fixture
def download(server, tmp_path):
    def download(body, kind="directory", whole=True):
        server.body, server.kind, server.whole = body, kind, whole
        server.env.files.download("/source", tmp_path / "out")

    return download


@pytest.fixture
def outside(tmp_path):
    folder = tmp_path / "outside"
    folder.mkdir()
    (folder / "kept").write_text("kept")
    yield folder
    assert [(each.name, each.read_text()) for each in folder.iterdir()] == [("kept", "kept")]
    assert (folder / "kept").stat().st_nlink == 1
    assert set(os.listdir(tmp_path)) <= {"out", "outside"}


def entry(name, kind=tarfile.REGTYPE, link="", data=b"", **attributes):
    header = tarfile.TarInfo(name)
    header.type, header.linkname, header.size = kind, link, len(data)
    for key, value in attributes.items():
        setattr(header, key, value)
    return header, data


def archive(*entries, format=tarfile.PAX_FORMAT):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w", format=format) as tar:
        for header, data in entries:
            tar.addfile(header, io.BytesIO(data))
    return buffer.getvalue()


@pytest.mark.parametrize(
    "entries",
    [
        lambda outside: [entry("../outside/new")],
        lambda outside: [entry("a/../../outside/kept")],
        lambda outside: [entry(f"{outside}/kept")],
        lambda outside: [entry("link", tarfile.SYMTYPE, str(outside)), entry("link/kept")],
        lambda outside: [entry("up", tarfile.SYMTYPE, ".."), entry("up/new", tarfile.DIRTYPE)],
        lambda outside: [entry("hard", tarfile.LNKTYPE, "../outside/kept")],
        lambda outside: [entry("hard", tarfile.LNKTYPE, f"{outside}/kept")],
        lambda outside: [
            entry("link", tarfile.SYMTYPE, str(outside)),
            entry("hard", tarfile.LNKTYPE, "link/kept"),
        ],
        lambda outside: [entry(".", tarfile.SYMTYPE, str(outside)), entry("kept")],
        lambda outside: [entry("a", pax_headers={"comment": "x" * (2 << 20)})],
        lambda outside: [entry("a", pax_headers={"size": "-512"})],
    ],
)
def test_an_entry_that_leads_outside_or_is_malformed_is_refused(download, outside, entries):
    with pytest.raises(hutch.UnsafeArchive):
        download(archive(*entries(outside)))


def test_no_random_archive_reaches_outside(download, outside):
    """Each is unpacked over what the last ones left. Some have bytes changed past a checksum."""
    print(f"HUTCH_TEST_SEED={SEED}")
    draw = random.Random(SEED)
    names = ["a", "b", "a", "b", ".", "..", "outside", "kept", "é" * 60, str(outside)]
    kinds = [tarfile.REGTYPE, tarfile.DIRTYPE, tarfile.SYMTYPE, tarfile.LNKTYPE, tarfile.FIFOTYPE]

    def path():
        return "/".join(draw.choices(names, k=draw.randint(1, 3)))

    unpacked = 0
    for _ in range(20_000 if IS_LONG else 300):
        entries = [entry(path(), draw.choice(kinds), path()) for _ in range(draw.randint(1, 3))]
        body = bytearray(archive(*entries))
        for _ in range(draw.choice([0, 0, 3])):
            body[draw.randrange(512, 700)] = draw.choice(b"0123456789 =-/.\0\xff")
        with contextlib.suppress(hutch.UnsafeArchive, OSError):
            download(body)
            unpacked += 1
    assert unpacked >= 10


def test_a_file_replaces_a_link_and_not_its_target(download, outside, tmp_path):
    download(archive(entry("a", tarfile.SYMTYPE, f"{outside}/kept"), entry("a", data=b"new")))
    assert not (tmp_path / "out/a").is_symlink()
    assert (tmp_path / "out/a").read_text() == "new"


def test_a_link_from_an_earlier_download_is_not_followed(download, outside):
    download(archive(entry("link", tarfile.SYMTYPE, str(outside))))
    with pytest.raises(hutch.UnsafeArchive, match="is a link"):
        download(archive(entry("link/kept")))


@pytest.mark.parametrize("kind, target", [("directory", "."), ("file", "kept")])
def test_a_destination_that_is_a_link_is_refused(download, outside, tmp_path, kind, target):
    (tmp_path / "out").symlink_to(outside / target)
    with pytest.raises(ValueError, match="is a link"):
        download(archive(entry("kept")), kind)


def test_devices_and_set_id_bits_are_left_out(download, tmp_path):
    download(
        archive(
            entry("null", tarfile.CHRTYPE),
            entry("fifo", tarfile.FIFOTYPE),
            entry("su", mode=0o6755),
        )
    )
    assert os.listdir(tmp_path / "out") == ["su"]
    assert (tmp_path / "out/su").stat().st_mode & 0o7100 == 0o100


@pytest.mark.parametrize("format", [tarfile.PAX_FORMAT, tarfile.GNU_FORMAT])
def test_long_names(download, tmp_path, format):
    name = "/".join(["名" * 60] * 3)
    download(archive(entry(name, data=b"x"), entry("link", tarfile.SYMTYPE, name), format=format))
    assert (tmp_path / "out/link").read_text() == "x"


def test_a_file_cut_short_leaves_the_older_one(download, tmp_path):
    (tmp_path / "out").write_text("older")
    with pytest.raises(hutch.OperationUnknown):
        download(b"newer", "file", whole=False)
    assert [(each.name, each.read_text()) for each in tmp_path.iterdir()] == [("out", "older")]


@pytest.mark.parametrize("whole", [True, False])
def test_an_archive_cut_short_leaves_the_older_file(download, tmp_path, whole):
    download(archive(entry("a", data=b"older")))
    with pytest.raises(hutch.UnsafeArchive if whole else hutch.OperationUnknown):
        download(archive(entry("a", data=bytes(5000)))[:2000], whole=whole)
    assert [each.read_text() for each in (tmp_path / "out").iterdir()] == ["older"]


def test_a_request_that_got_no_answer_is_not_sent_again(server):
    with pytest.raises(hutch.OperationUnknown):
        server.env.run("true")
    assert server.posts == 1
