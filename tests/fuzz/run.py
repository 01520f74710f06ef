"""Runs the fuzz targets: `run.py PROGRAM SECONDS [TARGET...]`. With 0 seconds, a few fixed runs.

Each has a sandbox with no network, and writes only to its own memory and to its folder beside
PROGRAM. That folder keeps the inputs that failed and, for a long run, those that led further.
"""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from formats import encode
from seeds import FINDINGS, SAMPLES

ROOT = Path(__file__).resolve().parents[2]
SHORT_RUNS = 100
SANDBOX = [
    *("bwrap", "--unshare-all", "--die-with-parent", "--new-session", "--clearenv"),
    *("--ro-bind", "/usr", "/usr", "--ro-bind", "/etc/ld.so.cache", "/etc/ld.so.cache"),
    *("--ro-bind", "/lib", "/lib", "--ro-bind-try", "/lib64", "/lib64"),
    *("--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp", "--chdir", "/tmp"),
    *("--ro-bind", ROOT / "plugin", "/hutch/share/hutch/plugin"),
    *("--setenv", "HOME", "/tmp", "--setenv", "PATH", "/nowhere"),
    *("--setenv", "G_SLICE", "always-malloc"),
    *("--setenv", "UBSAN_OPTIONS", "halt_on_error=1:print_stacktrace=1"),
]


def write_seeds(folder, target):
    for kind, seeds in ("samples", SAMPLES[target]), ("findings", FINDINGS.get(target, [])):
        (folder / kind).mkdir()
        for number, seed in enumerate(seeds):
            (folder / kind / str(number)).write_bytes(encode(seed))


def fuzz(program, target, seconds):
    """Returns whether nothing was found."""
    kept = program.parent / "found" / target
    (kept / "corpus").mkdir(parents=True, exist_ok=True)
    effort = (
        [f"-max_total_time={seconds}", "/kept/corpus"]
        if seconds
        else ["-seed=1", f"-runs={SHORT_RUNS}", "/corpus"]
    )
    with tempfile.TemporaryDirectory(prefix="hutch-fuzz-") as seeds:
        write_seeds(Path(seeds), target)
        command = [
            *SANDBOX,
            *("--ro-bind", program, "/hutch/bin/fuzz", "--ro-bind", seeds, "/seeds"),
            *("--bind", kept, "/kept", "--tmpfs", "/corpus", "--setenv", "FUZZ_TARGET", target),
            *("/hutch/bin/fuzz", "-artifact_prefix=/kept/", "-max_len=8192", "-timeout=25"),
            *("-len_control=0", "-print_funcs=0", *os.environ.get("FUZZ_ARGS", "").split()),
            *(*effort, "/seeds"),
        ]
        run = subprocess.run(command, capture_output=True, errors="replace", check=False)
    done = re.search(r"^#(\d+)\s+DONE +cov: (\d+)", run.stderr, re.MULTILINE)
    if run.returncode or not done:
        print(re.sub(r"(?m)^#\d+\t.*\n", "", run.stderr), f"{target} failed; see {kept}", sep="")
        return False
    print(f"{target:<20} {done[1]:>8} runs {done[2]:>5} edges", flush=True)
    return True


def main(program, seconds, *targets):
    program = Path(program).resolve()
    known = subprocess.run([program], capture_output=True, text=True, check=True).stdout.split()
    if strays := set(known) ^ SAMPLES.keys() | set(targets) - set(known):
        sys.exit(f"each needs both a target and samples: {', '.join(sorted(strays))}")
    passed = [fuzz(program, target, int(seconds)) for target in targets or known]
    sys.exit(not all(passed))


if __name__ == "__main__":
    main(*sys.argv[1:])
