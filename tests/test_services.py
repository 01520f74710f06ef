"""A template's services: when they start, how they are waited for, and what they leave."""

import subprocess

import pytest

from harness import eventually
from hutch import Conflict, SetupError

# Listens late, and is unwell at first. The pauses only give a probe the chance to be wrong.
SERVER = """
import http.server, os, time
class Handler(http.server.BaseHTTPRequestHandler):
    answers = [503, 500, 204]
    def do_GET(self):
        status = self.answers.pop(0) if self.path == "/health" else 404
        open("/tmp/answers", "a").write(f"{status} ")
        self.send_response(status)
        self.end_headers()
time.sleep(0.2)
http.server.HTTPServer(("127.0.0.1", 8000), Handler).serve_forever()
"""
WEB = f"[services.web]\ncommand = ['python3', '-c', '''{SERVER}''']\n"

COUNTER = """
[services.counter]
command = "sleep 0.1; echo boot >>/boots; echo counted; touch /dev/shm/up; exec sleep 600"
ready = { exec = "test -e /dev/shm/up" }
"""


@pytest.fixture
def template(tmp_path):
    def write(text):
        path = tmp_path / "services.toml"
        path.write_text(f'extends = "host"\n{text}')
        return path

    return write


def service(env, name):
    return next(process for process in env.processes() if process.service == name)


def test_services_start_on_every_boot_and_restore(anyone):
    path = anyone.folder / "counter.toml"
    path.write_text(f'extends = "host"\n{COUNTER}')

    def boots(env):
        return len(env.files.read_text("/boots").split())

    with anyone.sandbox(template=path) as env:
        assert boots(env) == 1
        env.pause()
        env.resume()
        env.start()
        assert boots(env) == 1
        env.stop()
        env.start()
        assert boots(env) == 2
        path.unlink()
        with anyone.sandbox(snapshot=env.snapshot()) as restored, env.fork()[0] as copy:
            assert (boots(env), boots(restored), boots(copy)) == (2, 3, 3)


def test_a_throwaway_sandbox_has_its_services(hutch, template):
    assert hutch.cli("run", "--template", template(COUNTER), "cat", "/boots").stdout == "boot\n"


def test_a_tcp_probe_waits_for_the_port(hutch, template):
    with hutch.sandbox(template=template(WEB + "ready = { tcp = 8000 }"), network="offline") as env:
        assert ":1F40 00000000:0000 0A" in env.run("cat /proc/net/tcp").stdout


def test_an_http_probe_waits_for_a_good_answer(hutch, template):
    path = template(WEB + 'ready = { http = "http://localhost:8000/health" }')
    with hutch.sandbox(template=path) as env:
        assert env.files.read_text("/tmp/answers").split() == ["503", "500", "204"]


def test_a_probe_that_hangs_is_tried_again_with_more_time(hutch, template):
    text = """
        [services.slow]
        command = "sleep 600"
        ready = { exec = "echo try >>/tries; sleep 5.2" }
    """
    with hutch.sandbox(template=template(text)) as env:
        assert env.files.read_text("/tries") == "try\ntry\n"


def test_a_service_may_do_its_work_and_end(hutch, template):
    text = """
        [services.migrate]
        command = "until test -e /probed; do sleep 0.01; done; touch /migrated"
        ready = { exec = "test -e /migrated || { touch /probed; sleep 0.3; false; }" }
    """
    with hutch.sandbox(template=template(text)) as env:
        assert env.files.exists("/migrated")


def test_after_waits_until_the_other_is_ready(hutch, template):
    text = """
        [services.app]
        command = "echo app >>/order; exec sleep 600"
        ready = { exec = ["grep", "app", "/order"] }
        after = "database"
        [services.database]
        command = "sleep 0.2; echo database >>/order; exec sleep 600"
        ready = { exec = "grep database /order" }
    """
    with hutch.sandbox(template=template(text)) as env:
        assert env.files.read_text("/order") == "database\napp\n"


def test_a_service_and_its_probe_have_their_user_folder_and_variables(hutch, template):
    text = """
        env = { A = "template", B = "template", C = "template" }
        [services.who]
        command = "echo $(id -un) $PWD $A $B $C; touch up; exec sleep 600"
        user = "nobody"
        cwd = "/tmp"
        env = { C = "service" }
        ready = { exec = "test -O up -a $C = service" }
    """
    with hutch.sandbox(template=template(text), env={"B": "caller"}) as env:
        assert env.logs("who") == "nobody /tmp template caller service\n"


def test_restart_policies(hutch, template):
    restarted = {
        ("never", 1): False,
        ("on-failure", 0): False,
        ("on-failure", 1): True,
        ("always", 0): True,
        ("always", 1): True,
    }
    text = "".join(
        f'[services.{policy}{status}]\ncommand = "echo ran; exit {status}"\nrestart = "{policy}"\n'
        for policy, status in restarted
    )
    with hutch.sandbox(template=template(text)) as env:
        for (policy, status), expected in reversed(restarted.items()):
            name = f"{policy}{status}"
            if expected:
                eventually(lambda name=name: env.logs(name).count("ran") > 2)
                assert service(env, name).restarts >= 2
            else:
                assert (env.logs(name), service(env, name).returncode) == ("ran\n", status)


def test_a_service_that_restarts_may_get_ready_later(hutch, template):
    text = """
        [services.flaky]
        command = "mkdir /failed && exit 1; touch /up; exec sleep 600"
        ready = { exec = "test -e /up" }
        restart = "on-failure"
    """
    with hutch.sandbox(template=template(text)) as env:
        assert service(env, "flaky").restarts == 1


def test_logs(hutch, template):
    talker = """
        [services.talker]
        command = "echo early; touch /said; until test -e /more; do sleep 0.02; done; echo late"
        ready = { exec = "test -e /said" }
    """
    with hutch.sandbox(template=template(COUNTER + talker)) as env:
        assert hutch.cli("logs", env.id, "counter").stdout == "counted\n"
        assert hutch.cli("logs", env.id).stdout == (
            "==> counter <==\ncounted\n==> talker <==\nearly\n"
        )
        assert "talkr" in hutch.cli("logs", env.id, "talkr", check=False).stderr
        with hutch.popen("logs", env.id, "talker", "-f", stdout=subprocess.PIPE) as follower:
            assert follower.stdout.readline() == b"early\n"
            env.files.write_text("/more", "")
            assert follower.stdout.read() == b"late\n"


SPEAKS = "seq 10000; echo last words >&2"


@pytest.mark.parametrize(
    ("command", "probe", "cause"),
    [
        (f"{SPEAKS}; sleep 600", 'exec = "echo not yet; exit 4"', "status 4: not yet"),
        (f"{SPEAKS}; sleep 600", 'exec = "sleep 600"', "not ready within 1s"),
        (f"{SPEAKS}; sleep 600", 'exec = ["no-such-probe"]', "no-such-probe"),
        (f"{SPEAKS}; sleep 600", "tcp = 81", "port 81"),
        (f"{SPEAKS}; sleep 600", 'http = "http://localhost:81/"', "port 81"),
        (f"{SPEAKS}; exit 3", "tcp = 81", "exited with status 3 before it was ready"),
        (SPEAKS, "tcp = 81", "exited with status 0 before it was ready"),
    ],
)
def test_a_service_that_never_gets_ready_fails_creation(new_hutch, template, command, probe, cause):
    hutch = new_hutch().start()
    path = template(
        f'{COUNTER}[services.sick]\ncommand = "{command}"\nready = {{ {probe} }}\nready_timeout = 1'
    )
    result = hutch.cli("create", "--template", path, "--name", "patient", check=False)
    assert result.returncode == 125
    assert 'service "sick"' in result.stderr
    assert cause in result.stderr
    assert "last words" in result.stderr
    assert len(result.stderr) < 10_000
    assert hutch.leftovers() == []
    hutch.cli("create", "--template", "host", "--name", "patient")


def test_a_missing_program_fails_creation_only_with_a_probe(hutch, template):
    text = '[services.lost]\ncommand = ["no-such-program"]\n'
    with pytest.raises(SetupError, match=r'service "lost".*\n.*no-such-program: command not found'):
        hutch.sandbox(template=template(text + "ready = { tcp = 81 }"))
    with hutch.sandbox(template=template(text)) as env:
        eventually(lambda: service(env, "lost").returncode == 127)
        assert env.info["services"][0]["exit"]["returncode"] == 127


def test_a_failed_start_says_why_and_keeps_the_sandbox(hutch, template):
    text = """
        [services.once]
        command = "mkdir /used || exit 1; touch /dev/shm/up; exec sleep 600"
        ready = { exec = "test -e /dev/shm/up" }
    """
    with hutch.sandbox(template=template(text)) as env:
        env.stop()
        with pytest.raises(SetupError, match="File exists"):
            env.start()
        saved = env.snapshot()
        env.run("rmdir /used", check=True)
        with pytest.raises(Conflict, match="without all its services"):
            env.start()
        env.stop()
        env.start()
    with pytest.raises(SetupError, match="--no-services"):
        hutch.sandbox(snapshot=saved)
    assert hutch.cli("run", "--from", saved.id, "--no-services", "ls", "-d", "/used").stdout
    with hutch.sandbox(snapshot=saved, services=False) as env:
        assert env.processes() == []


def test_a_caller_that_hangs_up_while_waiting_leaves_nothing(new_hutch, template):
    hutch = new_hutch().start()
    path = template('[services.never]\ncommand = "touch /up; sleep 600"\nready = { tcp = 81 }')
    with hutch.popen("create", "--template", path) as client:
        eventually(lambda: list(hutch.home.glob("sandboxes/*/upper/up")))
        client.kill()
    hutch.assert_nothing_is_left()


def test_services_outlive_a_killed_daemon(new_hutch, template):
    hutch = new_hutch().start()
    path = template(COUNTER + 'restart = "always"')
    with hutch.sandbox(template=path, detached=True) as env:
        before = service(env, "counter")
        hutch.kill()
        hutch.start()
        assert service(env, "counter") == before
        assert hutch.cli("logs", env.id, "counter").stdout == "counted\n"
        env.run(["kill", str(before.pid)], check=True)
        eventually(lambda: env.files.read_text("/boots") == "boot\n" * 2)
        hutch.cli("shutdown")
        hutch.cli("start", env.id)
        assert env.files.read_text("/boots") == "boot\n" * 3
