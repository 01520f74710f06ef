"""`hutch config`, and what a daemon makes of a config.json that changes."""

import json

import pytest

from harness import Hutch


@pytest.fixture(scope="module")
def idle(programs):
    """A home whose daemon is never started."""
    home = Hutch(programs, config={})
    yield home
    started = (home.home / "hutch.db").exists()
    home.close()
    assert not started


@pytest.fixture
def file(idle):
    path = idle.home / "config.json"
    path.unlink(missing_ok=True)
    return path


@pytest.mark.parametrize(
    ("key", "typed", "stored"),
    [
        ("computer_use.require_admin", "false", False),
        ("computer_use.require_admin", "Yes", True),
        ("computer_use.admins", "alice, bob", ["alice", "bob"]),
        ("computer_use.admins", "0123", ["0123"]),
        ("computer_use.admins", '["a,b"]', ["a,b"]),
        ("computer_use.admins", "[]", []),
        ("sandbox.idle_timeout", "30m", "30m"),
        ("sandbox.cpu", "0.1", 0.1),
        ("sandbox.auth_token", "12345", "12345"),
        ("sandbox.network", '{"mode": "offline"}', {"mode": "offline"}),
        ("images.mirrors.docker.io", "https://a.example", ["https://a.example"]),
        ("server.listen", "[::1]:7420", "[::1]:7420"),
    ],
)
def test_values_as_people_type_them(idle, file, key, typed, stored):
    idle.cli("config", "set", key, typed)
    assert idle.json("config", "get", key) == stored
    assert file.stat().st_mode & 0o777 == 0o600
    idle.cli("config", "unset", key)
    assert json.dumps(stored) not in file.read_text()


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["set", "sandbox.spare", "1"], 'did you mean "spares"'),
        (["get", "sandbox.spare"], 'did you mean "spares"'),
        (["unset", "sandbox.spare"], 'did you mean "spares"'),
        (["set", "sandbox.spares", "99"], "at most 64"),
        (["set", "computer_use.require_admin", "maybe"], "true or false"),
        (["set", "computer_use.admins", "[alice, bob]"], "expected a list"),
        (["set", "computer_use.exchange_folders", "/a,b"], "not an absolute path"),
        (["set", "sandbox.spares"], "the usage is"),
    ],
)
def test_a_mistake_changes_nothing(idle, file, words, cause):
    file.write_text('{"sandbox": {"spares": 1}}')
    result = idle.cli("config", *words, check=False)
    assert result.returncode == 125 and cause in result.stderr
    assert file.read_text() == '{"sandbox": {"spares": 1}}'


def test_a_bad_file_is_mended_key_by_key_and_keeps_its_link_and_mode(idle, file):
    real = idle.folder / "real.json"
    real.write_text('{"sandbx": {}, "sandbox": {"spares": 99, "template": "host"}}')
    real.chmod(0o640)
    file.symlink_to(real)
    assert "sandbx" in idle.cli("config", "set", "sandbox.spares", 3).stderr
    assert idle.cli("config", "unset", "sandbx").stderr == ""
    assert json.loads(real.read_text()) == {"sandbox": {"spares": 3, "template": "host"}}
    assert file.is_symlink() and real.stat().st_mode & 0o777 == 0o640

    real.write_text('{\n"sandbox": {,}}')
    assert "line 2" in idle.cli("config", "set", "sandbox.spares", 1, check=False).stderr
    assert real.read_text() == '{\n"sandbox": {,}}'


def test_changes_at_once_all_hold(idle, file):
    keys = [f"images.mirrors.r{number}.example" for number in range(8)]
    writers = [idle.popen("config", "set", key, "https://a.example") for key in keys]
    assert [writer.wait() for writer in writers] == [0] * 8
    assert len(idle.json("config", "get", "images.mirrors")) == 8


def test_secrets_are_shown_only_by_key(idle, file):
    idle.cli("config", "set", "sandbox.auth_token", "swordfish")
    idle.cli("config", "set", "debian.mirror", "http://me:swordfish@a.example")
    listing = idle.cli("config", "get").stdout
    assert 'sandbox.idle_timeout = "30m"' in listing
    assert "swordfish" not in listing + idle.cli("config", "get", "sandbox", "--json").stdout
    assert idle.cli("config", "get", "sandbox.auth_token").stdout == "swordfish\n"


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("lines", "line"),
    [
        (['{"computer_use": {"admins": ["spares", "{"]},', '"sandbox": {', '"spares":', "99}}"], 3),
        (["\ufeff{", '"sandbox": {"spares": 1,"auth_token": "é\\"",', '"sp\\u0061re": 1}}'], 3),
        (["{", '"store": {},', '"sandbx":', '{"spares":', "1}}"], 3),
        (['{"images": {"mirrors": {', '"a": [],', "", '"b": 1}}}'], 4),
        (["{", '"sandbox": 1}'], 2),
    ],
)
def test_a_mistake_is_named_with_its_line(idle, file, lines, line, newline):
    file.write_bytes(newline.join(lines).encode())
    assert idle.cli("config", "get").stderr.endswith(f"(line {line})\n")


def test_a_running_daemon_keeps_its_last_good_settings(new_hutch):
    home = new_hutch(config={"computer_use": {"runtime": "none"}}).start()
    file = home.home / "config.json"
    for text, cause in [
        ('{"computer_use":\n{"runtime": "lokal"}}', "(line 2)"),
        ('{"sandbox": {"auth_token" "swordfish"}}', "line 1"),
        ("", "empty or missing"),
        (None, "empty or missing"),
    ]:
        file.unlink() if text is None else file.write_text(text)
        assert home.json("whoami")["runtime"] == "none"
        assert cause in home.checks()["settings"]["detail"]
        assert cause in (home.home / "logs/hutchd.log").read_text()
        assert home.api("PATCH", "/v1/config", {"sandbox": {"spares": 1}})[0] == 409
    assert "swordfish" not in (home.home / "logs/hutchd.log").read_text()
    file.write_text("{}")
    assert home.json("whoami")["runtime"] == "sandbox"
    assert "settings" not in home.checks()

    shown = home.api("PATCH", "/v1/config", {"sandbox": {"auth_token": "swordfish"}})[1]
    assert "swordfish" not in json.dumps(shown)
    assert home.api("PATCH", "/v1/config", shown) == (200, shown)
    assert home.json("config", "get", "sandbox.auth_token") == "swordfish"
    changes = [entry["changes"] for entry in home.json("audit", "--event", "settings")]
    assert changes[:2] == [{"computer_use.runtime": None}, {"sandbox.auth_token": "********"}]
