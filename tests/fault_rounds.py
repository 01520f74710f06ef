"""Rounds of one operation and one fault each, and a model of what must be there after them."""

import functools
import hashlib
import os
import random
import select
import statistics
import subprocess
import time
from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path

from harness import eventually

PART_SIZE = 16 << 10
PARTS = 16
MOST_KEPT = 4  # sandboxes, snapshots, and tokens in each
STATES = ("running", "paused", "stopped")
LAUNCHER = "hutch-launcher"
LONG = 120  # seconds, for a loaded machine

# The client waits here, so that the time to get into the namespaces is not the operation's.
GATE = 'echo $$; read _; exec "$@"'


def content(token):
    return (f"{token}\n" * (PART_SIZE * PARTS // len(token))).encode()[: PART_SIZE * PARTS]


def writing(token):
    """A command that puts the token's content in /data, in parts."""
    parts = f"split -b {PART_SIZE} - /data/{token}."
    return f"mkdir -p /data && yes {token} | head -c {PART_SIZE * PARTS} | {parts}"


@functools.lru_cache(64)
def checksum(tokens):
    return hashlib.sha256(b"".join(map(content, sorted(tokens)))).hexdigest()


@dataclass
class Kept:
    """A sandbox that is known to exist."""

    tokens: tuple
    state: str = "running"
    has_disk: bool = False


@dataclass
class Plan:
    """A command line, and what it changes if it goes through."""

    arguments: list
    subject: str | None = None
    state: str | None = None  # the subject's next one, which may be "gone"
    born: int = 0  # sandboxes, each like `offspring`
    offspring: Kept | None = None
    saves: str | None = None  # a snapshot, like `offspring` too
    exports: Path | None = None  # an archive, likewise
    forgets: str | None = None
    source: dict = field(default_factory=dict)  # options for a sandbox that must have `tokens`
    tokens: tuple = ()


@dataclass
class Outcome:
    struck: bool  # the fault came while the client ran
    acknowledged: bool
    output: str
    victim: int | None


class Model:
    """What hutchd has acknowledged. Its own requests meet no fault, so each must succeed."""

    def __init__(self, home, image=None, image_tokens=()):
        self.home, self.image, self.image_tokens = home, image, image_tokens
        self.random = random.Random()
        self.sandboxes: dict[str, Kept] = {}
        self.snapshots: dict[str, Kept] = {}

    def token(self):
        return f"t{self.random.getrandbits(48):012x}"

    def run(self, id, command):
        result = self.home.ask("POST", f"sandboxes/{id}/run", {"command": command})
        assert result["returncode"] == 0, (id, command, result)
        return result["stdout"]

    def create(self, **options):
        return self.home.ask("POST", "sandboxes", options | {"detached": True})["id"]

    def remove(self, id):
        self.home.ask("DELETE", f"sandboxes/{id}")
        self.sandboxes.pop(id, None)

    def forget(self, name):
        self.home.ask("DELETE", f"snapshots/{name}")
        del self.snapshots[name]

    def put(self, id, state):
        kept = self.sandboxes[id]
        if kept.state not in (state, "running"):
            self.home.ask(
                "POST", f"sandboxes/{id}/{'resume' if kept.state == 'paused' else 'start'}"
            )
        if state not in (kept.state, "running"):
            self.home.ask("POST", f"sandboxes/{id}/{'pause' if state == 'paused' else 'stop'}")
        kept.state = state

    def check_files(self, id, tokens):
        found = self.run(id, "cat /data/* | sha256sum").split()[0]
        assert found == checksum(tokens), f"sandbox {id} is not whole"

    def check_sandbox(self, id):
        state = self.sandboxes[id].state
        self.put(id, "running")
        self.check_files(id, self.sandboxes[id].tokens)
        self.put(id, state)

    def check_source(self, tokens, **options):
        id = self.create(**options, network="offline")
        self.check_files(id, tokens)
        self.remove(id)

    def check_snapshot(self, name):
        self.check_source(self.snapshots[name].tokens, snapshot=name)

    def check_archive(self, path, kept):
        name = self.token()
        self.home.cli("import", path, "--name", name, "--host-programs")
        self.snapshots[name] = kept
        self.check_snapshot(name)
        self.forget(name)

    def check_all(self):
        for id in self.sandboxes:
            self.check_sandbox(id)
        for name in self.snapshots:
            self.check_snapshot(name)

    def trim(self):
        while len(self.sandboxes) > MOST_KEPT:
            self.remove(self.random.choice([*self.sandboxes]))
        while len(self.snapshots) > MOST_KEPT:
            self.forget(self.random.choice([*self.snapshots]))

    def subject(self, *states):
        """A sandbox in one of these states, with files that are new."""
        if not self.sandboxes:
            self.sandboxes[self.create(template="host")] = Kept(())
        id = self.random.choice([*self.sandboxes])
        kept, token = self.sandboxes[id], self.token()
        self.put(id, "running")
        old, kept.tokens = kept.tokens[: 1 - MOST_KEPT], (*kept.tokens[1 - MOST_KEPT :], token)
        removals = [f"rm /data/{each}.*" for each in old]
        self.run(id, " && ".join([*removals, writing(token)]))
        self.put(id, self.random.choice(states))
        return id

    def snapshot(self, name):
        id = self.subject("running")
        self.home.ask("POST", f"sandboxes/{id}/snapshots", {"name": name})
        if name:
            self.snapshots[name] = self.like(id)

    def like(self, id):
        return Kept(self.sandboxes[id].tokens, has_disk=self.sandboxes[id].has_disk)

    def new_sandbox_options(self):
        name = self.random.choice([None, self.random.choice([None, *self.snapshots])])
        source = self.snapshots.get(name, Kept(()))
        disk = self.random.choice([[], ["--disk", "32MiB"]])
        network = self.random.choice(["offline", "internet"])
        base = ["--from", name] if name else ["--template", "host"]
        offspring = Kept(source.tokens, has_disk=source.has_disk or bool(disk))
        return [*base, *disk, "--network", network], offspring


def create(model):
    options, offspring = model.new_sandbox_options()
    return Plan(["create", *options], born=1, offspring=offspring)


def run(model):
    return Plan(["run", *model.new_sandbox_options()[0], "-c", writing(model.token())])


def build(model):
    token, path = model.token(), model.home.folder / "template.toml"
    path.write_text('extends = "host"\nsetup.script = "step.sh"')
    path.with_name("step.sh").write_text(writing(token))
    return Plan(["setup", "--template", path], source={"template": str(path)}, tokens=(token,))


def pull(model):
    model.home.ask("POST", "gc", {"budget": 0})
    return Plan(["pull", model.image], source={"image": model.image}, tokens=model.image_tokens)


def snapshot(model, states=("running", *STATES)):
    id, name = model.subject(*states), model.token()
    return Plan(["snapshot", id, "--name", name], id, saves=name, offspring=model.like(id))


def forget(model):
    model.snapshot(name := model.token())
    return Plan(["snapshots", "--rm", name], forgets=name)


def export(model):
    if not model.snapshots:
        model.snapshot(model.token())
    name, path = model.random.choice([*model.snapshots]), model.home.folder / "archive.tar"
    path.unlink(missing_ok=True)
    return Plan(["export", name, path], exports=path, offspring=model.snapshots[name])


def import_(model):
    earlier, name = export(model), model.token()
    model.home.cli(*earlier.arguments)
    model.home.ask("POST", "gc", {"budget": 0})
    arguments = ["import", earlier.exports, "--name", name, "--host-programs"]
    return Plan(arguments, saves=name, offspring=earlier.offspring)


def fork(model):
    id = model.subject("running", *STATES)
    return Plan(["fork", id, "--count", 2], id, born=2, offspring=model.like(id))


def stop(model):
    id = model.subject("running", "paused")
    return Plan(["stop", id], id, "stopped")


def start(model):
    id = model.subject("stopped")
    return Plan(["start", id], id, "running")


def rm(model):
    id = model.subject(*STATES)
    return Plan(["rm", id], id, "gone")


def gc(model):
    for _ in range(3):
        model.snapshot(None)
    return Plan(["gc", "--budget", "0"])


def save_memory(model):
    # A guest that is paused just after a command may not have closed its connection yet.
    plan = snapshot(model, ("running",))
    return replace(plan, arguments=[*plan.arguments, "--with-memory"])


def restore(model):
    plan = save_memory(model)
    model.home.cli(*plan.arguments)
    model.snapshots[plan.saves] = plan.offspring
    return Plan(["create", "--from", plan.saves], born=1, offspring=plan.offspring)


OPERATIONS = (
    create,
    run,
    build,
    pull,
    snapshot,
    forget,
    export,
    import_,
    fork,
    stop,
    start,
    rm,
    gc,
)
FAULTS = ("hutchd", "launcher", "worker", "hutch-net", "guest", "client", "disk")


class Rounds:
    def __init__(self, model, seed):
        self.model, self.home, self.seed = model, model.home, seed
        self.durations = defaultdict(list)
        self.played = 0
        self.patience = 60  # seconds, for what is on its way out
        self.struck, self.interrupted = Counter(), Counter()
        self.layers = set()
        # It keeps hutch-net in being, and no fault may touch it.
        self.bystander = model.create(template="host")
        model.run(self.bystander, "sleep 1d > /dev/null 2>&1 &")
        self.baseline = eventually(self.quiet_census, LONG)

    def quiet_census(self):
        """What is there with no sandbox, if two counts agree on it and neither has a worker."""
        counts = []
        for _ in range(2):
            held, sandboxes = self.home.census(0.2)
            counts.append(held - self.home.needs(sandboxes))
        return counts[0] == counts[1] and counts[0][f"process: {LAUNCHER}"] == 1 and counts[0]

    def guest_of(self, id):
        newest = f"root/data/{self.model.sandboxes[id].tokens[-1]}.aa"
        for process in self.home.processes():
            if process.inner_pid == 1 and (self.home.proc / f"{process.pid}/{newest}").exists():
                return process.pid
        return None

    def aim(self, fault, plan, client):
        """Returns a function that finds the victim, if there is one at that moment."""
        home, old = self.home, self.home.pids()
        launcher = home.program(LAUNCHER)

        def is_worker(process):
            return (process.name, process.parent, process.inner_pid) == (LAUNCHER, launcher, None)

        if fault == "worker":
            return lambda: next((each.pid for each in home.processes(old) if is_worker(each)), None)
        if fault == "guest":
            # A frozen process may not die until it is thawed.
            runs = plan.subject and self.model.sandboxes[plan.subject].state == "running"
            own = self.guest_of(plan.subject) if runs else None
            return lambda: next(
                (each.pid for each in home.processes(old) if each.inner_pid == 1), own
            )
        pid = {"launcher": launcher, "client": client}.get(fault) or home.program(fault)
        return lambda: pid

    def strike(self, fault, find, is_over):
        """Returns whether it was in time, and whom it killed."""
        if fault == "disk":
            self.home.fill()
            return not is_over(0), None
        while not ((victim := find()) and self.home.signal(victim)):
            if is_over(0.0002):
                return False, None
        return True, victim

    def perform(self, operation, plan, fault):
        command = [*self.home.prefix, "sh", "-c", GATE, "sh", self.home.programs / "hutch"]
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        words = [str(word) for word in (*command, *plan.arguments)]
        with subprocess.Popen(words, env=self.home.env, text=True, **pipes) as client:
            find = self.aim(fault, plan, int(client.stdout.readline()))
            ended = os.pidfd_open(client.pid)

            def is_over(seconds):
                return bool(select.select([ended], [], [], seconds)[0])

            usual = self.durations[operation][-5:]
            moment = self.model.random.random() * statistics.median(usual) if fault else LONG
            began = time.monotonic()
            print(file=client.stdin, flush=True)
            struck, victim = (False, None) if is_over(moment) else self.strike(fault, find, is_over)
            is_over(LONG)
            os.close(ended)
            if client.poll() == 0 and fault != "hutchd":
                self.durations[operation].append(time.monotonic() - began)
            output, complaint = client.communicate(timeout=1)
        print(f"  at {moment * 1000:.1f} ms: {struck=}, {client.returncode}", complaint[-300:])
        return Outcome(struck, client.returncode == 0, output, victim)

    def await_no_leak(self):
        """Returns the sandboxes, once they explain all that is there."""
        began, waited = time.monotonic(), 0
        while True:
            held, sandboxes = self.home.census(min(waited, 1))
            expected = self.baseline + self.home.needs(sandboxes)
            layers = set(os.listdir(self.home.home / "layers"))
            if not layers <= self.layers:
                self.layers = self.home.recorded_layers()
            held.update(f"folder of no layer: {name}" for name in layers - self.layers)
            if held == expected:
                return {each["id"]: each for each in sandboxes}
            leaked, missing = dict(held - expected), dict(expected - held)
            waited = time.monotonic() - began
            assert waited < self.patience, f"{leaked=}, {missing=}"

    def reconcile_sandboxes(self, plan, fault, outcome, listed):
        model = self.model
        assert listed.pop(self.bystander)["state"] == "running"
        shot = {"stopped"} if fault == "guest" and outcome.struck else set()
        for id, kept in [*model.sandboxes.items()]:
            state = listed[id]["state"] if id in listed else "gone"
            allowed = {kept.state}
            if id == plan.subject:
                allowed = {plan.state or kept.state} | (set() if outcome.acknowledged else allowed)
                allowed |= shot if plan.state != "gone" else set()
            assert state in allowed, f"sandbox {id} is {state}"
            kept.state = state
            if state == "gone":
                del model.sandboxes[id]

        new = [id for id in listed if id not in model.sandboxes]
        if outcome.acknowledged and plan.born:
            assert sorted(new) == sorted(outcome.output.split())
        else:
            assert len(new) <= (plan.born if fault in ("hutchd", "client") else 0)
        for id in new:
            assert listed[id]["state"] in {"running"} | shot
            model.sandboxes[id] = replace(plan.offspring, state=listed[id]["state"])
            disk = listed[id]["limits"].get("disk") or {}
            is_hard = disk.get("enforced_by") == "filesystem"
            assert is_hard == (plan.offspring.has_disk and self.home.uid == 0)
        return new

    def reconcile_snapshots(self, plan, outcome):
        model = self.model
        listed = self.home.ask("GET", "snapshots")["snapshots"]
        names = {each["name"] for each in listed} - {None}
        if plan.saves and (outcome.acknowledged or plan.saves in names):
            model.snapshots[plan.saves] = plan.offspring
            model.check_snapshot(plan.saves)
        if plan.forgets and (outcome.acknowledged or plan.forgets not in names):
            del model.snapshots[plan.forgets]
        elif plan.forgets:
            model.check_snapshot(plan.forgets)
        assert names == set(model.snapshots)
        if plan.exports and (outcome.acknowledged or plan.exports.exists()):
            model.check_archive(plan.exports, plan.offspring)
        for each in listed:
            self.home.ask("GET", f"snapshots/{each['id']}")

    def play(self, operation, fault=None):
        model = self.model
        self.played += 1
        model.random.seed(f"{self.seed} {self.played}")
        plan = operation(model)
        print(f"round {self.played}: {fault} during", *plan.arguments)
        outcome = self.perform(operation, plan, fault)
        self.home.make_room()
        if outcome.victim:
            self.home.await_end(outcome.victim)
        if fault == "hutchd":
            self.home.start()
        assert outcome.acknowledged or outcome.struck or fault == "disk"
        for key in operation.__name__, fault, "all":
            self.struck[key] += outcome.struck
            self.interrupted[key] += not outcome.acknowledged

        new = self.reconcile_sandboxes(plan, fault, outcome, self.await_no_leak())
        self.reconcile_snapshots(plan, outcome)
        if plan.state == "stopped":  # one that still seems to run may be dying
            self.home.ask("POST", f"sandboxes/{plan.subject}/stop")
            model.sandboxes[plan.subject].state = "stopped"
        for id in {plan.subject, *new} & model.sandboxes.keys():
            model.check_sandbox(id)
        if plan.source:
            model.check_source(plan.tokens, **plan.source)
        model.trim()

    def finish(self):
        """Checks all that was kept, removes it, and expects the home that it began with."""
        model = self.model
        model.check_all()
        assert model.run(self.bystander, "pgrep -c sleep") == "1\n"
        for id in [*model.sandboxes, self.bystander]:
            model.remove(id)
        for name in [*model.snapshots]:
            model.forget(name)
        self.await_no_leak()
        self.home.ask("POST", "gc", {"budget": 0})
        assert self.await_no_leak() == {}
        assert os.listdir(self.home.home / "layers") == []
        assert self.home.recorded_layers() == set()
