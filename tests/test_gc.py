"""What `hutch gc` reports, what it frees, and what it never touches."""

import contextlib
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from hutch import gc, snapshots

MIB = 1 << 20


def template(hutch, name, mebibytes=1, extends="host"):
    """Its one step writes that much into /NAME."""
    (hutch.folder / f"{name}.sh").write_text(f"head -c {mebibytes}M /dev/urandom >/{name}")
    path = hutch.folder / f"{name}.toml"
    path.write_text(f'extends = "{extends}"\nsetup.script = "{name}.sh"')
    return path


def build(hutch, path):
    """Whether it had to be built."""
    return hutch.json("setup", "--template", path)["built"]


def is_cached(hutch, path):
    status, answer = hutch.api("POST", "/v1/sandboxes", {"template": str(path), "prepare": False})
    if status == 201:
        hutch.cli("rm", answer["id"])
    return status == 201


def snapshot(hutch, name, mebibytes=1, **options):
    with hutch.sandbox(**options) as env:
        env.run(f"head -c {mebibytes}M /dev/urandom >data", check=True)
        return env.snapshot(name)


def report(hutch, *options):
    """In whole MiB, which leaves out the folders."""
    return {key: size // MIB for key, size in hutch.json("gc", *options).items() if size >= MIB}


def test_the_report_counts_each_layer_once(new_hutch, account):
    hutch = new_hutch(account).start()
    used = template(hutch, "used", 1)
    snapshot(hutch, "named", 2, template=used)
    snapshot(hutch, None, 4)
    build(hutch, template(hutch, "idle", 8))
    with hutch.sandbox(template=used) as env:
        env.run("head -c 16M /dev/urandom >data", check=True)
        kept = {"in_use": 1, "named": 2, "sandboxes": 16}
        assert report(hutch) == kept | {"cached": 12, "budget": 20 << 10}
        assert "cached layers" in hutch.cli("gc").stdout
        assert report(hutch, "--budget", "0") == kept | {"freed": 12}
        assert len(list(hutch.home.glob("layers/*"))) == 2
    assert report(hutch, "--budget", "0") == {"named": 3}


def test_the_least_recently_used_goes_first(new_hutch):
    hutch = new_hutch().start()
    first, second, third = (template(hutch, name, 2) for name in ("first", "second", "third"))
    build(hutch, first)
    build(hutch, second)
    unnamed = snapshot(hutch, None, 2)
    build(hutch, third)
    hutch.cli("run", "--template", first, "true")
    assert report(hutch, "--budget", "7MiB")["freed"] == 2
    assert not is_cached(hutch, second)
    assert snapshots(home=hutch.home) == [unnamed]
    assert report(hutch, "--budget", "5MiB")["freed"] == 2
    assert snapshots(home=hutch.home) == []
    assert report(hutch, "--budget", "3MiB")["freed"] == 2
    assert (is_cached(hutch, first), is_cached(hutch, third)) == (True, False)


def test_a_step_counts_as_used_when_one_above_it_was(new_hutch):
    hutch = new_hutch().start()
    base, other = template(hutch, "base", 2), template(hutch, "other", 2)
    child = template(hutch, "child", 2, extends="base.toml")
    for path in base, other, child:
        build(hutch, path)
    assert report(hutch, "--budget", "5MiB")["freed"] == 2
    assert not is_cached(hutch, other)
    assert report(hutch, "--budget", "3MiB")["freed"] == 2
    assert (is_cached(hutch, base), is_cached(hutch, child)) == (True, False)


def test_the_budget_comes_from_the_request_or_else_the_configuration(new_hutch):
    hutch = new_hutch(config={"store": {"budget": "3 MiB"}}).start()
    paths = [template(hutch, name, 2) for name in ("a", "b", "c")]
    assert all(build(hutch, path) for path in paths)
    roomy = gc("1GiB", home=hutch.home)
    assert (roomy.budget, roomy.freed, roomy.cached // MIB) == (1 << 30, 0, 6)
    assert report(hutch) == {"budget": 3, "freed": 4, "cached": 2}
    assert [is_cached(hutch, path) for path in paths] == [False, False, True]
    assert hutch.cli("gc", "--budget", "plenty", check=False).returncode == 125


def test_a_dry_run_says_what_a_real_one_does(new_hutch):
    hutch = new_hutch().start()
    snapshot(hutch, None, template=template(hutch, "base"))
    before = sorted(hutch.home.glob("layers/*")), snapshots(home=hutch.home)
    foreseen = gc(0, dry_run=True, home=hutch.home)
    assert "would free" in hutch.cli("gc", "--budget", "0", "--dry-run").stdout
    assert (sorted(hutch.home.glob("layers/*")), snapshots(home=hutch.home)) == before
    assert gc(0, home=hutch.home) == foreseen
    assert foreseen.freed // MIB == 2
    assert list(hutch.home.glob("layers/*")) == []


@pytest.mark.parametrize("restart", [False, True])
def test_what_is_in_use_or_named_stays(new_hutch, restart):
    hutch = new_hutch().start()
    for state in "running", "paused", "stopped":
        hutch.cli("create", "--template", template(hutch, state), "--name", state)
    hutch.cli("pause", "paused")
    hutch.cli("stop", "stopped")
    lower = snapshot(hutch, None, template=template(hutch, "base"))
    snapshot(hutch, "named", snapshot=lower)
    if restart:
        hutch.kill()
    assert report(hutch, "--budget", "0") == {"in_use": 3, "named": 3}
    hutch.cli("resume", "paused")
    hutch.cli("start", "stopped")
    for state in "running", "paused", "stopped":
        hutch.cli("exec", state, "test", "-s", f"/{state}")
    hutch.cli("run", "--from", "named", "test", "-s", "/base", "-a", "-s", "data")


def test_a_refreshed_step_takes_what_was_built_on_it_along(new_hutch):
    hutch = new_hutch().start()
    base = template(hutch, "base")
    child = template(hutch, "child", 4, extends="base.toml")
    build(hutch, child)
    hutch.cli("setup", "--template", base, "--refresh")
    assert report(hutch)["cached"] == 1
    assert build(hutch, child)


def test_collecting_while_sandboxes_are_made(new_hutch):
    hutch = new_hutch().start()
    template(hutch, "base")
    paths = [template(hutch, name, extends="base.toml") for name in ("a", "b")]
    done = threading.Event()

    def collect():
        freed = 0
        while not done.is_set():
            freed += gc(0, home=hutch.home).freed
        return freed + gc(0, home=hutch.home).freed

    def work(i):
        path = paths[i % 2]
        with hutch.sandbox(template=path, progress=False) as env:
            env.run(f"echo {i} >mine", check=True)
            env.snapshot(f"kept-{i}" if i == 23 else None)
            (copy,) = env.fork()
        with copy:
            return copy.run(f"cat /base /{path.stem} | wc -c; cat mine").stdout.split()

    with ThreadPoolExecutor(4) as threads:
        collector = threads.submit(collect)
        try:
            results = list(threads.map(work, range(24)))
        finally:
            done.set()
    assert results == [[str(2 * MIB), str(i)] for i in range(24)]
    assert collector.result() > 0
    assert [each.name for each in snapshots(home=hutch.home)] == ["kept-23"]
    assert hutch.cli("run", "--from", "kept-23", "cat", "mine").stdout == "23\n"
    assert "cannot" not in (hutch.home / "logs/hutchd.log").read_text()


def test_a_build_collects_what_is_old_down_to_the_budget(new_hutch):
    hutch = new_hutch(config={"store": {"budget": "1MiB"}}).start()
    old = template(hutch, "old")
    build(hutch, old)
    nameless = snapshot(hutch, None)
    with hutch.sandbox() as env:
        *_, named = [env.cache("again") for _ in range(3)]
    hutch.cli("shutdown")
    with contextlib.closing(sqlite3.connect(hutch.home / "hutch.db")) as database, database:
        aging = "json_set(record, '$.used_at', 1)"
        database.execute(f"UPDATE records SET record = {aging} WHERE kind = 'layer'")
    new = template(hutch, "new")
    build(hutch, new)
    assert (is_cached(hutch, old), is_cached(hutch, new)) == (False, True)
    assert [each.id for each in snapshots(home=hutch.home)] == [nameless.id, named.id]
