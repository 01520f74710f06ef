"""Named inputs: files that a template's setup takes from its user, or from a pinned URL."""

import contextlib
import hashlib
import http.server
import os
import secrets
import ssl
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import Hutch
from hutch import InvalidArgument, Pool, export_template, gc, prepare
from network_world import HOST, OTHER_PUBLIC, PRIVATE, PUBLIC, World

GAME = b"\xef\xbb\xbfthe game\r\n\0" * 50_000
OTHER = b"another version"
PORT = 8080
TLS_PORT = 8443
NO_PROXY = dict.fromkeys(["http_proxy", "https_proxy", "all_proxy", "no_proxy"], "")


def sha256(data):
    return hashlib.sha256(data).hexdigest()


PIN = f'sha256 = "{sha256(GAME)}"'


def template(folder, keys=PIN, script="", more=""):
    """One that no other test has built, and that installs its input as /game."""
    (folder / "s.sh").write_text(
        f"# {secrets.token_hex()}\nset -e\ncp /.hutch-inputs/game /game\n{script}\n"
    )
    path = folder / "my game.toml"
    path.write_text(f'extends = "host"\n[inputs.game]\n{keys}\n[setup]\nscript = "s.sh"\n{more}\n')
    return path


def file(folder, data, name="game (1).zip"):
    (folder / name).write_bytes(data)
    return folder / name


def vouched(path):
    return f"{path}@sha256:{sha256(path.read_bytes())}"


def installed(hutch, template, *options):
    command = "test ! -e /.hutch-inputs && sha256sum /game"
    return hutch.cli("run", "--template", template, *options, "-c", command).stdout.split()[0]


def refusal(hutch, template, *options):
    result = hutch.cli("setup", "--template", template, *options, check=False)
    assert result.returncode == 125
    return result.stderr


def stored(hutch):
    return [*hutch.home.glob("layers/*"), *hutch.home.glob("inputs/*")]


@pytest.fixture
def own(new_hutch):
    return new_hutch().start()


def test_a_file_is_named_once(anyone):
    folder = anyone.folder / secrets.token_hex(4)
    folder.mkdir()
    data = secrets.token_bytes(1000)
    made, game = template(folder, f'sha256 = "{sha256(data)}"'), file(folder, data)
    anyone.cli("setup", "--template", made, "--input", f"game={game}")
    game.unlink()
    assert installed(anyone, made) == sha256(data)


def test_it_outlasts_gc_a_restart_and_a_refresh(own, tmp_path):
    made, game = template(tmp_path), file(tmp_path, GAME)
    own.cli("setup", "--template", made, "--input", f"game={game.name}", cwd=tmp_path)
    game.unlink()
    usage = gc(0, home=own.home)
    assert (usage.inputs, usage.cached) == (len(GAME), 0)
    own.cli("shutdown")
    assert installed(own, made) == sha256(GAME)
    assert own.json("setup", "--template", made, "--refresh")["built"]

    own.cli("setup", "--template", made, "--input", "game=")
    assert gc(dry_run=True, home=own.home).freed >= len(GAME)
    assert gc(home=own.home).inputs == 0
    assert list(own.home.glob("inputs/*")) == []
    assert "needs the input" in refusal(own, made)


def test_a_missing_input_is_refused_before_anything_is_built(own, tmp_path):
    (tmp_path / "first.sh").write_text("touch /first")
    (tmp_path / "base.toml").write_text('extends = "host"\n[setup]\nscript = "first.sh"')
    made = template(tmp_path, f'{PIN}\nhelp = "the Linux zip from the shop"')
    made.write_text(made.read_text().replace('"host"', '"base"'))
    for command in (["setup"], ["create"], ["run", "-c", "true"]):
        said = own.cli(*command, "--template", made, check=False).stderr
        assert "the Linux zip from the shop" in said
        assert f"`hutch setup --template '{made}' --input game=PATH`" in said
    with pytest.raises(InvalidArgument, match='needs the input "game"'):
        own.sandbox(template=made)
    assert stored(own) == []


def test_a_wrong_checksum_names_both_and_stores_nothing(own, tmp_path):
    made, other = template(tmp_path), file(tmp_path, OTHER)
    said = refusal(own, made, "--input", f"game={other}")
    assert f"SHA-256 {sha256(OTHER)}, but the template pins {sha256(GAME)}" in said
    assert f"write {vouched(other)}" in said
    said = refusal(own, made, "--input", f"game={other}@sha256:{'0' * 64}")
    assert f"but you asked for {'0' * 64}" in said
    assert stored(own) == []


def test_another_version_is_another_layer(hutch, tmp_path):
    made = template(tmp_path)
    game, other = file(tmp_path, GAME), file(tmp_path, OTHER, "v=2@beta.zip")
    hutch.cli("setup", "--template", made, "--input", f"game={game}")
    assert installed(hutch, made, "--input", f"game={vouched(other)}") == sha256(OTHER)
    assert installed(hutch, made) == sha256(GAME)
    assert not hutch.json("setup", "--template", made, "--input", f"game={vouched(other)}")["built"]
    other.unlink()
    assert installed(hutch, made) == sha256(OTHER)
    assert installed(hutch, made, "--input", "game=") == sha256(GAME)
    assert installed(hutch, made) == sha256(OTHER)


def test_a_file_that_fails_its_step_replaces_nothing(hutch, tmp_path):
    made = template(tmp_path, "", "grep -q version /game")
    hutch.cli("setup", "--template", made, "--input", f"game={file(tmp_path, OTHER)}")
    assert "status 1" in refusal(hutch, made, "--input", f"game={file(tmp_path, b'junk')}")
    assert installed(hutch, made) == sha256(OTHER)


def test_a_child_inherits_the_choice_and_leaves_its_parent_alone(hutch, tmp_path):
    parent = template(tmp_path, "")
    child = file(tmp_path, b'extends = "my game.toml"', "child.toml")
    hutch.cli("setup", "--template", parent, "--input", f"game={file(tmp_path, GAME)}")
    assert not hutch.json("setup", "--template", child)["built"]
    hutch.cli("setup", "--template", child, "--input", f"game={file(tmp_path, OTHER)}")
    assert (installed(hutch, parent), installed(hutch, child)) == (sha256(GAME), sha256(OTHER))
    child.write_text(f'extends = "my game.toml"\n[inputs.game]\nsha256 = "{sha256(b"3.0")}"')
    assert "needs the input" in refusal(hutch, child)


def test_the_sdk(hutch, tmp_path, monkeypatch):
    made = template(tmp_path, "")
    monkeypatch.chdir(tmp_path)
    with hutch.sandbox(template=made, inputs={"game": file(tmp_path, b"one").name}) as env:
        assert env.files.read_text("/game") == "one"
    inputs = {"game": file(tmp_path, b"two")}
    with Pool(template=made, inputs=inputs, refresh=True) as pool, pool.acquire() as env:
        assert env.files.read_text("/game") == "two"
    export_template(made, "game.tar", inputs={"game": file(tmp_path, OTHER, "other")})
    assert (tmp_path / "game.tar").stat().st_size
    with pytest.raises(InvalidArgument, match="needs the input"):
        hutch.sandbox(template=made)
    prepare(made, inputs=inputs)
    assert installed(hutch, made) == sha256(b"two")
    with pytest.raises(InvalidArgument, match="maps names to paths"):
        hutch.sandbox(template=made, inputs=["game.zip"])


def test_a_step_of_an_ordinary_user_reads_it(hutch, tmp_path):
    made = template(tmp_path, "", more='user = "nobody"')
    (tmp_path / "s.sh").write_text("cp /.hutch-inputs/game /workspace/game")
    game = file(tmp_path, OTHER)
    game.chmod(0o600)
    with hutch.sandbox(template=made, inputs={"game": game}) as env:
        assert env.files.read_bytes("/workspace/game") == OTHER


def test_beside_the_inputs_of_a_script(hutch, tmp_path):
    made, game = template(tmp_path), file(tmp_path, GAME)
    script = file(tmp_path, b"cat a=b >> /game", "more.sh")
    file(tmp_path, b"!", "a=b")
    options = ("--setup", script, "--input", "a=b", "--input", f"game={game}")
    assert installed(hutch, made, *options) == sha256(GAME + b"!")


def test_mistakes_of_the_caller(hutch, tmp_path):
    made, game = template(tmp_path), file(tmp_path, GAME)
    os.mkfifo(tmp_path / "pipe")
    with open(tmp_path / "huge", "wb") as huge:
        huge.truncate(17 << 30)
    for given, said in {
        f"gaem={game}": 'no input named "gaem"; it has game',
        f"game={tmp_path}": "is a folder; name a file",
        f"game={tmp_path}/pipe": "is a FIFO",
        f"game={tmp_path}/huge": "larger than the limit of 16",
        f"game={tmp_path}/game.zip": "does not exist",
        f"game={game}@sha256:abc": "is not a SHA-256",
        str(game): "NAME=PATH",
    }.items():
        assert said in refusal(hutch, made, "--input", given)
    assert "twice" in refusal(hutch, made, *["--input", f"game={game}"] * 2)
    for body, said in [
        ({"template": str(made), "inputs": {"game": "game.zip"}}, "not an absolute path"),
        ({"snapshot": "any", "inputs": {"game": str(game)}}, "give it alone"),
    ]:
        status, answer = hutch.api("POST", "/v1/sandboxes", body)
        assert status == 400
        assert said in answer["error"]["message"]


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        (
            'url = "https://games.test/a.zip"',
            ":3: inputs: game: url: a download needs its checksum",
        ),
        (f'url = "file:///a.zip"\n{PIN}', "no http:// or https:// URL"),
        (f'url = "https://me:secret@games.test/"\n{PIN}', "a URL that holds a login"),
        ('sha256 = "d41d8cd98f00b204e9800998ecf8427e"', "is not a SHA-256"),
        ('sha265 = ""', 'did you mean "sha256"'),
        ('[inputs."../up"]', "a name is"),
    ],
)
def test_mistakes_in_the_template(hutch, tmp_path, keys, said):
    assert said in refusal(hutch, template(tmp_path, keys))


def test_an_input_needs_a_script(hutch, tmp_path):
    made = file(tmp_path, b'extends = "host"\n[inputs.game]', "t.toml")
    assert ":2: inputs: game: no script would get it" in refusal(hutch, made)


def test_a_checksum_as_other_tools_print_it(hutch, tmp_path):
    game = file(tmp_path, GAME)
    for spelling in (sha256(GAME).upper(), f"sha256:{sha256(GAME)} "):
        made = template(tmp_path, f'sha256 = "{spelling}"')
        assert installed(hutch, made, "--input", f"game={game}") == sha256(GAME)


class Shop(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append((self.connection.getsockname()[0], self.path))
        _, page, *rest = self.path.split("/")
        self.send_response({"to": 302, "gone": 404}.get(page, 200))
        if page == "to":
            self.send_header("Location", f"http://{rest[0]}:{PORT}/game")
        if page == "cut":
            self.send_header("Content-Length", str(len(GAME)))
        self.end_headers()
        with contextlib.suppress(OSError):
            self.wfile.write(GAME if page == "game" else OTHER)
            while page == "endless":
                self.wfile.write(GAME)

    def log_message(self, *arguments):
        pass


def certify(folder):
    """Returns a server's settings, and the certificate that vouches for it."""
    key, certificate = folder / "key.pem", folder / "certificate.pem"
    request = f"req -x509 -newkey ed25519 -nodes -subj /CN=shop -addext subjectAltName=IP:{PUBLIC}"
    command = ["openssl", *request.split(), "-keyout", key, "-out", certificate]
    subprocess.run(command, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    return tls, certificate


@pytest.fixture(scope="module")
def site(programs, tmp_path_factory):
    """A daemon in a network with no way out, and a shop at every address of that network."""
    if os.geteuid() != 0:
        pytest.skip("only root can make the test's network")
    with contextlib.ExitStack() as stack:
        world = stack.enter_context(contextlib.closing(World()))
        asked = []
        tls, certificate = certify(tmp_path_factory.mktemp("tls"))
        places = [(world.host, PORT), (world.outside, PORT), (world.outside, TLS_PORT)]
        for namespace, port in places:
            with namespace.entered():
                server = http.server.ThreadingHTTPServer(("0.0.0.0", port), Shop, False)
            if port == TLS_PORT:
                server.socket = tls.wrap_socket(server.socket, server_side=True)
            stack.enter_context(server).asked = asked
            server.socket.bind(server.server_address)
            server.server_activate()
            threading.Thread(target=server.serve_forever, args=[0.05]).start()
            stack.callback(server.shutdown)
        prefix = ["nsenter", f"--net={world.host.path}"]
        hutch = Hutch(programs, env=NO_PROXY | {"SSL_CERT_FILE": str(certificate)}, prefix=prefix)
        yield stack.enter_context(contextlib.closing(hutch)).start(), asked


@pytest.fixture
def shop(site):
    hutch, asked = site
    gc(0, home=hutch.home)
    asked.clear()
    return site


def from_shop(folder, page, host=PUBLIC, keys="", more=""):
    return template(folder, f'url = "http://{host}:{PORT}/{page}"\n{PIN}\n{keys}', more=more)


def test_a_download_is_made_once(shop, tmp_path):
    hutch, asked = shop
    made = from_shop(tmp_path, f"to/{PUBLIC}")
    with ThreadPoolExecutor() as threads:
        assert set(threads.map(installed, [hutch] * 3, [made] * 3)) == {sha256(GAME)}
    assert hutch.json("setup", "--template", made, "--refresh")["built"]
    assert gc(home=hutch.home).freed >= len(GAME)
    assert installed(hutch, made) == sha256(GAME)
    assert [path for _, path in asked] == [f"/to/{PUBLIC}", "/game"]


def test_https_with_the_hosts_certificates(shop, tmp_path):
    hutch, _ = shop
    unknown = template(tmp_path, f'url = "https://{OTHER_PUBLIC}:{TLS_PORT}/game"\n{PIN}')
    assert "certificate" in refusal(hutch, unknown).partition("curl:")[2]
    known = template(tmp_path, f'url = "https://{PUBLIC}:{TLS_PORT}/to/{PUBLIC}"\n{PIN}')
    assert installed(hutch, known) == sha256(GAME)


def test_a_file_takes_the_place_of_a_download(shop, tmp_path):
    hutch, asked = shop
    made = from_shop(tmp_path, "game")
    assert installed(hutch, made, "--input", f"game={file(tmp_path, GAME)}") == sha256(GAME)
    assert not hutch.json("setup", "--template", made)["built"]
    assert asked == []


@pytest.mark.parametrize(
    ("page", "said"),
    [
        ("other", f"has the SHA-256 {sha256(OTHER)}, but the template pins {sha256(GAME)}"),
        ("gone", "404"),
        ("cut", "curl cannot download"),
        ("endless", "larger than its max_size of 2"),
    ],
)
def test_a_bad_download_stores_nothing(shop, tmp_path, page, said):
    hutch, _ = shop
    message = refusal(hutch, from_shop(tmp_path, page, keys='max_size = "2MiB"'))
    assert said in message
    assert "--input game=PATH" in message
    assert stored(hutch) == []


@pytest.mark.parametrize("address", [PRIVATE[0], HOST, "127.0.0.1"])
def test_a_download_reaches_no_denied_address(shop, tmp_path, address):
    hutch, asked = shop
    assert "curl cannot download" in refusal(hutch, from_shop(tmp_path, "game", address))
    assert "curl cannot download" in refusal(hutch, from_shop(tmp_path, f"to/{address}"))
    assert asked == [(PUBLIC, f"/to/{address}")]


def test_the_template_opens_a_private_mirror(shop, tmp_path):
    hutch, _ = shop
    opened = f'[resources.network]\nallow_cidrs = ["{PRIVATE[0]}"]'
    assert installed(hutch, from_shop(tmp_path, "game", PRIVATE[0], more=opened)) == sha256(GAME)
