"""A command in a running container, on a dockerd that the benchmark starts."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path

from docker_engine import IMAGE, DockerEngine, obstacle
from hutch import Sandbox

from .measure import Contender, compare, process

Configure = Callable[[dict[str, object]], None]


def compare_with_docker_exec(program: Path, configure: Configure) -> None:
    if reason := obstacle():
        print(f"\nDocker is left out: {reason}")
        return
    with DockerEngine() as engine:
        configure({"sandbox": {"docker_host": engine.host}})
        version = engine.docker("version", "--format={{.Server.Version}}")
        with Sandbox(provider="docker", image=IMAGE) as env:
            [container] = engine.containers(Path(os.environ["HUTCH_HOME"]).resolve())
            docker_exec = process(*engine.command("exec", container, "true"))
            contenders = [
                Contender(f"docker exec (engine {version})", docker_exec),
                Contender("hutch exec", process(program, "exec", env.id, "--", "true"), 0.1),
                Contender("env.run, from Python", partial(env.run, ["true"]), 0.1),
            ]
            compare("Run `true` in a running container", contenders, 20)
            env.delete()
