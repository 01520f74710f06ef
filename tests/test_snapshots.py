"""Snapshots, caches and forks."""

import json
import secrets
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import eventually
from hutch import (
    CacheMiss,
    Conflict,
    InvalidArgument,
    Mount,
    NotFound,
    SetupError,
    remove_snapshot,
    snapshots,
)

# Prints all that is to be seen of a tree.
DESCRIBE = """
import hashlib, json, os, stat, sys
facts = {}
for folder, folders, files in os.walk(sys.argv[1]):
    for path in [os.path.join(folder, name) for name in folders + files]:
        s = os.lstat(path)
        facts[path] = [s.st_mode, s.st_uid, s.st_gid, s.st_mtime_ns]
        facts[path] += [{key: os.getxattr(path, key, follow_symlinks=False).hex()
                         for key in os.listxattr(path, follow_symlinks=False)}]
        if stat.S_ISLNK(s.st_mode):
            facts[path] += [os.readlink(path)]
        if stat.S_ISREG(s.st_mode):
            with open(path, "rb") as file:
                facts[path] += [s.st_size, hashlib.sha256(file.read(1 << 20)).hexdigest()]
print(json.dumps(facts))
"""

ODDITIES = r"""
set -e
mkdir -p /t/empty /t/closed; cd /t
echo plain >plain; echo linked >first; ln first closed/second; ln -s /nowhere link; mkfifo fifo
echo odd >"$(printf 'line\nbreak \377')"; echo tool >tool; echo secret >secret
echo start >sparse; truncate -s 4G sparse; echo end >>sparse
python3 -c 'import os; [os.setxattr(p, "user.note", b"\0kept") for p in ("plain", "empty")]'
chown -h 1234:5678 tool link closed
chmod 6751 tool; chmod 0 secret closed; chmod 1777 empty; touch -d 2001-02-03 plain
"""


def describe(env):
    return json.loads(env.run(["python3", "-c", DESCRIBE, "/t"], check=True).stdout)


def sh(env, command):
    return env.run(command, check=True).stdout


def layers(hutch):
    return list(hutch.home.glob("layers/*"))


@pytest.fixture
def name():
    return f"snapshot-{secrets.token_hex(4)}"


def test_the_source_runs_on_and_the_copies_are_independent(anyone, name):
    with anyone.sandbox() as source:
        sh(source, "echo saved >file")
        cat = source.exec("cat")
        source.snapshot(name)
        cat.stdin.write("still here\n")
        assert cat.stdout.readline() == "still here\n"
        sh(source, "echo source >>file")
        with anyone.sandbox(snapshot=name) as one, anyone.sandbox(snapshot=name) as two:
            sh(one, "echo one >>file")
            assert [sh(env, "cat file").split() for env in (source, one, two)] == [
                ["saved", "source"],
                ["saved", "one"],
                ["saved"],
            ]
            assert two.processes() == []
    assert anyone.cli("run", "--from", name, "cat", "file").stdout == "saved\n"


def test_all_that_files_have_survives(anyone):
    with anyone.sandbox() as source:
        sh(source, ODDITIES)
        snapshot = source.snapshot()
        with anyone.sandbox(snapshot=snapshot) as copy:
            assert describe(copy) == describe(source)
            assert sh(copy, "cd /t; test first -ef closed/second && tail -c 4 sparse") == "end\n"
            owner = "0" if anyone.account == "bare" else "1234"
            assert sh(copy, "stat -c '%a %u' /t/tool").split() == ["6751", owner]
    assert snapshot.size < 1 << 20


def test_what_was_deleted_stays_deleted(anyone):
    with anyone.sandbox() as first:
        sh(first, "mkdir -p /t/{gone,anew,to-file}; touch /t/{file,to-folder,{gone,anew}/old}")
        with anyone.sandbox(snapshot=first.snapshot()) as second:
            sh(second, "cd /t; rm -r *; mkdir anew to-folder; touch anew/new to-file")
            with anyone.sandbox(snapshot=second.snapshot()) as third:
                assert describe(third) == describe(second)
                assert sorted(describe(third)) == [
                    f"/t/{path}" for path in ("anew", "anew/new", "to-file", "to-folder")
                ]


def test_a_snapshot_of_many_files(hutch):
    with hutch.sandbox() as source:
        sh(source, "seq 3000 | xargs touch")
        with hutch.sandbox(snapshot=source.snapshot()) as copy:
            assert sh(copy, "ls | wc -l") == "3000\n"


def test_a_chain_far_longer_than_a_run_of_layers(new_hutch, account):
    hutch = new_hutch(account).start()
    script = hutch.folder / "base.sh"
    script.write_text("mkdir -p /t/base /t/anew; touch /t/anew/base $(seq -f /t/base/%g 80)")
    env = hutch.sandbox(setup=script)
    sh(env, ODDITIES)
    for i in range(1, 81):
        sh(env, f"cd /t; echo {i} >>log; rm -f base/{i} only-*; touch only-{i}")
        if i % 30 == 0:
            sh(env, f"rm -r /t/anew; mkdir /t/anew; touch /t/anew/{i}")
        expected = describe(env) if i % 25 == 0 or i == 80 else None
        with env:
            (env,) = env.fork()
        assert not expected or describe(env) == expected
    with env:
        assert sh(env, "cat /t/log").split() == [*map(str, range(1, 81))]
        assert sh(env, "cd /t; echo only-* anew/*; ls -A base") == "only-80 anew/60\n"
        sh(env, "test /t/first -ef /t/closed/second")
        hutch.cli("gc")
        assert len(layers(hutch)) <= 25


@pytest.mark.parametrize(("action", "state"), [("pause", "paused"), ("stop", "stopped")])
def test_a_sandbox_that_is_not_running_stays_so(anyone, action, state):
    with anyone.sandbox() as source:
        sh(source, "echo kept >file")
        anyone.cli(action, source.id)
        with anyone.sandbox(snapshot=source.snapshot()) as restored, source.fork()[0] as copy:
            assert sh(restored, "cat file") == sh(copy, "cat file") == "kept\n"
        assert source.status() == state


def test_a_snapshot_is_of_one_moment(anyone):
    with anyone.sandbox() as source:
        sh(source, "head -c 5M /dev/urandom >m")
        source.exec("for ((i = 0; ; i++)); do echo $i >>a; echo $i >>z; done")
        eventually(lambda: source.files.exists("z"))
        for _ in range(3):
            with source.fork()[0] as copy:
                assert int(sh(copy, "wc -l <a")) - int(sh(copy, "wc -l <z")) in (0, 1)


def test_settings_are_kept_and_mounts_only_by_forks(hutch):
    folder = hutch.folder / secrets.token_hex(4)
    folder.mkdir()
    (folder / "file").touch()
    settings = {"env": {"WORD": "kept"}, "workdir": "/tmp", "pids": 77, "network": "offline"}
    with hutch.sandbox(mounts=[Mount(folder, "/mnt/data")], **settings) as source:
        snapshot = source.snapshot()
        with hutch.sandbox(snapshot=snapshot) as restored, source.fork()[0] as copy:
            assert (sh(restored, "ls /mnt/data"), sh(copy, "ls /mnt/data")) == ("", "file\n")
            for env in restored, copy:
                assert sh(env, "echo $WORD $PWD") == "kept /tmp\n"
                assert env.info["limits"]["pids"]["value"] == 77
                assert env.info["network"]["mode"] == "offline"
            assert restored.info["snapshot"] == snapshot.id
    with hutch.sandbox(snapshot=snapshot, pids=88, env={"WORD": "new"}) as env:
        assert (sh(env, "echo $WORD"), env.info["limits"]["pids"]["value"]) == ("new\n", 88)


def test_a_cache_takes_the_name_and_a_snapshot_does_not(hutch, name):
    with pytest.raises(CacheMiss):
        hutch.sandbox(cache=name)
    with hutch.sandbox() as source:
        sh(source, "echo old >file")
        old = source.cache(name)
        sh(source, "echo new >file")
        with pytest.raises(Conflict, match="already named"):
            source.snapshot(name)
        with pytest.raises(InvalidArgument):
            source.snapshot("../a name")
        new = source.cache(name)
    assert [(each.id, each.name) for each in snapshots()[-2:]] == [(old.id, None), (new.id, name)]
    with hutch.sandbox(cache=name) as latest, hutch.sandbox(snapshot=old) as earlier:
        assert (sh(latest, "cat file"), sh(earlier, "cat file")) == ("new\n", "old\n")


def test_one_of_many_gets_a_name(hutch, name):
    with hutch.sandbox() as source, ThreadPoolExecutor(8) as threads:
        attempts = [threads.submit(source.snapshot, name) for _ in range(8)]
        failures = [attempt.exception() for attempt in attempts]
        assert sorted(type(each).__name__ for each in failures) == ["Conflict"] * 7 + ["NoneType"]
        assert sh(source, "echo thawed") == "thawed\n"


def test_the_command_line(new_hutch):
    hutch = new_hutch().start()
    hutch.cli("create", "--template", "host", "--name", "dev")
    hutch.cli("exec", "dev", "-c", "echo one >file")
    first = hutch.cli("snapshot", "dev", "--name", "ready").stdout.strip()
    assert hutch.cli("snapshots").stdout.splitlines()[1].split()[:3] == [first, "ready", "host"]
    hutch.cli("exec", "dev", "-c", "echo two >file")
    assert hutch.cli("snapshot", "dev", "--name", "ready", check=False).returncode == 125
    hutch.cli("snapshot", "dev", "--name", "ready", "--replace")
    copies = hutch.cli("fork", "dev", "--count", "3").stdout.split()
    copies += hutch.cli("create", "--from", "ready").stdout.split()
    assert len(set(copies)) == 4
    hutch.cli("snapshots", "--rm", "ready", first)
    assert {hutch.cli("exec", copy, "cat", "file").stdout for copy in copies} == {"two\n"}
    missing = hutch.cli("run", "--from", "ready", "true", check=False)
    assert (missing.returncode, "hutch snapshots" in missing.stderr) == (125, True)
    hutch.cli("rm", "--all")
    hutch.cli("gc")
    assert layers(hutch) == []


def test_a_snapshot_outlives_its_source_and_the_daemon(new_hutch, account):
    hutch = new_hutch(account).start()
    with hutch.sandbox() as source:
        sh(source, ODDITIES)
        expected = describe(source)
        snapshot = source.snapshot("ready")
        (copy,) = source.fork(detached=True)
    for end in hutch.kill, lambda: hutch.cli("shutdown"):
        end()
        hutch.start()
        copy.start()
        assert snapshots(home=hutch.home) == [snapshot]
        with hutch.sandbox(snapshot="ready") as restored:
            assert describe(restored) == describe(copy) == expected


def test_a_daemon_killed_during_a_snapshot_leaves_the_source_running(new_hutch):
    hutch = new_hutch().start()
    with hutch.sandbox(detached=True) as source:
        sh(source, "seq 20000 | xargs touch")
        with hutch.popen("snapshot", source.id, "--name", "half") as client:
            eventually(lambda: layers(hutch))
            hutch.kill()
        hutch.start()
        assert sh(source, "ls | wc -l") == "20000\n"
        assert len(layers(hutch)) == len(snapshots(home=hutch.home)) == (client.returncode == 0)


def test_removing_a_snapshot_frees_it_once_nothing_stands_on_it(new_hutch):
    hutch = new_hutch().start()
    with hutch.sandbox() as source:
        source.snapshot("lower")
    with hutch.sandbox(snapshot="lower") as middle:
        sh(middle, "echo kept >file")
        middle.snapshot("upper")
    remove_snapshot("lower", home=hutch.home)
    with pytest.raises(NotFound):
        remove_snapshot("lower", home=hutch.home)
    assert hutch.cli("run", "--from", "upper", "cat", "file").stdout == "kept\n"
    remove_snapshot("upper", home=hutch.home)
    eventually(lambda: not layers(hutch))


def test_a_forks_layer_is_freed_with_its_last_copy(new_hutch):
    hutch = new_hutch().start()
    with hutch.sandbox() as source:
        sh(source, "echo shared >file")
        *others, last = source.fork(3)
        for copy in others:
            sh(copy, "echo changed >file")
            copy.delete()
        assert (sh(last, "cat file"), len(layers(hutch))) == ("shared\n", 1)
        last.delete()
        eventually(lambda: layers(hutch) == snapshots(home=hutch.home) == [])


def test_a_fork_that_fails_leaves_no_copy(new_hutch):
    hutch = new_hutch(config={"sandbox": {"spares": 0}}).start()
    turns = hutch.folder / "turns"
    turns.mkdir()
    template = hutch.folder / "three.toml"
    template.write_text("""
        extends = "host"
        [services.three]
        command = "echo >>/mnt/n; test $(wc -l </mnt/n) -le 3 && touch /dev/shm/up && sleep 600"
        ready = { exec = "test -e /dev/shm/up" }
    """)
    with hutch.sandbox(template=template, mounts=[Mount(turns, "/mnt", False)]) as source:
        with pytest.raises(SetupError):
            source.fork(5)
        assert (turns / "n").read_text() == "\n" * 4
        assert hutch.cli("list", "-q").stdout.split() == [source.id]
        assert layers(hutch) == []


def test_a_forks_layer_is_kept_while_sandboxes_are_being_adopted(new_hutch):
    hutch = new_hutch().start()
    with hutch.sandbox() as source:
        sh(source, "echo kept >file")
        expiring = source.fork(8, detached=True)
        for _ in range(60):
            hutch.sandbox()
        (copy,) = source.fork(detached=True)
        copy.stop()
    for each in expiring:
        each.set_ttl(1)
    hutch.kill()
    time.sleep(1)
    hutch.start()
    copy.start()
    assert (sh(copy, "cat file"), len(layers(hutch))) == ("kept\n", 1)
