"""python -m bench PROGRAMS [PART...]: a part is the name of a method of Bench, such as start.

It works in a temporary home, or in $HUTCH_BENCH_HOME, whose templates then stay prepared.
"""

import contextlib
import json
import os
import platform
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path

import hutch
from hutch import Sandbox

from . import bay, compilation, density, desktop, lifecycle, memory, peers, runner, streams, vr
from .docker import compare_with_docker_exec
from .measure import DEFAULT_SETTINGS, NO_SPARES, Action, Contender, compare, process
from .tools import compare_tools

LARGE = Path(__file__).with_name("large.toml")


class Bench:
    def __init__(self, program: Path, home: Path, scratch: Path) -> None:
        self.program, self.home, self.scratch = program, home, scratch

    def cli(self, *arguments: str | Path) -> None:
        subprocess.run([self.program, *arguments], check=True, stdout=subprocess.DEVNULL)

    def configure(self, settings: dict[str, object]) -> None:
        file = self.home / "config.json"
        if not file.exists() or json.loads(file.read_text()) != settings:
            self.cli("shutdown")
            file.write_text(json.dumps(settings))
        self.cli("serve", "--detach")

    def run_true(
        self, name: str, *options: str | Path, target: float | None = None, spares: bool = True
    ) -> Contender:
        action = process(self.program, "run", *options, "--", "true")
        return Contender(
            name, action, target, partial(self.configure, DEFAULT_SETTINGS if spares else NO_SPARES)
        )

    @cached_property
    def root(self) -> Path:
        """For the peers."""
        peers.export_root(self.program, self.scratch / "root")
        peers.hide_hybrid_cgroups()
        os.sync()
        return self.scratch / "root"

    def lifecycle(self) -> None:
        lifecycle.measure(self.root, self.configure)

    def density(self) -> None:
        self.configure(NO_SPARES)
        density.measure("internet")

    def compilation(self) -> None:
        compilation.measure(self.scratch)

    def start(self) -> None:
        offline = ("--network", "offline")
        contenders = [
            peers.bubblewrap(self.root),
            self.run_true("hutch, offline", *offline, target=1),
            self.run_true("hutch, internet", target=1.5),
            self.run_true("hutch, offline, no spares", *offline, spares=False),
            self.run_true("hutch, internet, no spares", spares=False),
        ]
        compare("Start a sandbox, run `true` and exit, as a whole process", contenders, 100)
        compare("The same, with 20 ms between runs", contenders, 50, pause=0.02)

    def command(self) -> None:
        with Sandbox() as env:
            contenders = [
                Contender("subprocess.run on the host", partial(subprocess.run, ["/bin/true"])),
                Contender("env.run, argv", partial(env.run, ["/bin/true"]), target=2),
                Contender("env.run, through bash", partial(env.run, "true")),
            ]
            compare("Run `true` in a running sandbox, from Python", contenders, 400)

    def streams(self) -> None:
        streams.measure(self.program, self.scratch)

    def tools(self) -> None:
        compare_tools(self.program)

    def template_with_inputs(self, count: int) -> Path:
        for number in range(count):
            file = self.scratch / f"project/app/{number // 100}/{number}.py"
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(f"print({number})\n")
        (self.scratch / "project/install.sh").write_text("cp -R app /workspace\n")
        template = self.scratch / "project/app.toml"
        template.write_text('[setup]\nscript = "install.sh"\ninputs = ["app"]\n')
        self.cli("setup", "--template", template)
        return template

    def restore(self) -> None:
        self.cli("setup", "--template", LARGE)
        with Sandbox(template=LARGE) as env:
            env.run("cp -a /opt/large /workspace", check=True)
            snapshot = env.snapshot().id
        inputs = self.template_with_inputs(10_000)
        for spares in (True, False):
            contenders = [
                self.run_true("coding", spares=spares),
                self.run_true(
                    "a template 1 GiB larger", "--template", LARGE, target=1.2, spares=spares
                ),
                self.run_true(
                    "a snapshot 2 GiB larger", "--from", snapshot, target=1.2, spares=spares
                ),
                self.run_true(
                    "a template with 10,000 input files",
                    "--template",
                    inputs,
                    target=1.2,
                    spares=spares,
                ),
            ]
            compare(
                f"`hutch run -- true`, with {'default settings' if spares else 'no spares'}",
                contenders,
                100,
            )
        hutch.remove_snapshot(snapshot)

    def snapshot(self) -> None:
        self.cli("setup", "--template", LARGE)
        with contextlib.ExitStack() as stack:

            def after_writing(template: str | Path, megabytes: int) -> Action:
                env = stack.enter_context(Sandbox(template=template))
                env.run(f"head -c {megabytes}M /dev/urandom | split -b 1M", check=True)
                return env.snapshot

            tidy = self.forget_snapshots
            contenders = [
                Contender("1 MiB over coding", after_writing("coding", 1), before_turn=tidy),
                Contender("1 MiB over a template 1 GiB larger", after_writing(LARGE, 1), 1.2, tidy),
                Contender("10 MiB over coding", after_writing("coding", 10), 10, tidy),
                Contender("100 MiB over coding", after_writing("coding", 100), 100, tidy),
            ]
            compare("Take a snapshot of a sandbox that has written", contenders, 8)
        self.forget_snapshots()

    def desktop(self) -> None:
        desktop.steps()
        desktop.cold_start()

    def vr(self) -> None:
        vr.pairs()

    def docker(self) -> None:
        compare_with_docker_exec(self.program, self.configure)

    def memory(self) -> None:
        memory.measure(self.forget_snapshots)

    def runner(self) -> None:
        runner.measure(self.program, self.scratch, self.configure)

    def bay(self) -> None:
        bay.measure(self.program, self.configure)

    def forget_snapshots(self) -> None:
        for snapshot in hutch.snapshots():
            hutch.remove_snapshot(snapshot)
        os.sync()


def main(programs: str, *wanted: str) -> None:
    with tempfile.TemporaryDirectory(prefix="hutch-bench-") as scratch:
        kept_home = os.environ.get("HUTCH_BENCH_HOME")
        home = Path(kept_home or f"{scratch}/home")
        home.mkdir(exist_ok=True)
        os.environ["HUTCH_HOME"] = str(home)
        bench = Bench(Path(programs, "hutch").resolve(), home, Path(scratch))
        parts: list[Callable[[], None]] = [
            bench.lifecycle,
            bench.start,
            bench.density,
            bench.compilation,
            bench.command,
            bench.streams,
            bench.tools,
            bench.restore,
            bench.snapshot,
            bench.memory,
            bench.desktop,
            bench.vr,
            bench.docker,
            bench.runner,
            bench.bay,
        ]
        try:
            bench.cli("setup", "--template", "coding")
            print(f"Linux {platform.release()}, {platform.machine()}, {os.cpu_count()} cores")
            for part in parts:
                if not wanted or part.__name__ in wanted:
                    bench.configure(DEFAULT_SETTINGS)
                    part()
        finally:
            if not kept_home:
                bench.cli("gc", "--budget", "0")  # only hutchd can remove a subordinate id's files
            bench.cli("shutdown")


main(*sys.argv[1:])
