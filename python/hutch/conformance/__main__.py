"""Checks a provider against the capabilities that its sandboxes declare."""

import argparse
import json
import os
import sys
import tempfile
from pathlib import Path
from typing import Any

from hutch import Mount, SandboxError
from hutch.conformance.subject import Subject


def sandbox_options(text: str) -> dict[str, Any]:
    try:
        options: dict[str, Any] = {**json.loads(text)}
        if "mounts" in options:
            options["mounts"] = [Mount(**mount) for mount in options["mounts"]]
    except (TypeError, ValueError) as error:
        raise argparse.ArgumentTypeError(f"expected a JSON object of options: {error}") from None
    return options


def main() -> int | str:
    parser = argparse.ArgumentParser(
        "python -m hutch.conformance",
        description=__doc__,
        epilog="What follows these goes to pytest, as in -x or -k files.",
        allow_abbrev=False,
    )
    parser.add_argument("provider", help="native, local, docker, remote or a plugin's")
    parser.add_argument(
        "--options",
        type=sandbox_options,
        default={},
        metavar="JSON",
        help='more arguments of Sandbox, such as {"runner": "laptop"}',
    )
    parser.add_argument("--runs", type=int, default=200, help="of the check that loses no output")
    arguments, rest = parser.parse_known_args()
    try:
        import pytest
    except ImportError:
        return "hutch: the suite needs pytest; `pip install pytest` brings it"

    # No plugin or setting of the caller's own tests is to change the verdict.
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    os.environ.pop("PYTEST_ADDOPTS", None)
    here = str(Path(__file__).parent)
    words = [here, "-c", os.devnull, "--rootdir", here, "--confcutdir", here]
    words += ["-p", "no:cacheprovider", "-v", "-ra", "--no-header", "--tb=short"]
    try:
        with (
            tempfile.TemporaryDirectory() as scratch,
            Subject(arguments.options | {"provider": arguments.provider}, arguments.runs) as it,
        ):
            print(f"{arguments.provider} declares: {', '.join(it.capabilities) or 'nothing'}")
            return pytest.main([*words, "--basetemp", scratch, *rest], plugins=[it])
    except SandboxError as error:
        return f"hutch: {error}"


if __name__ == "__main__":
    sys.exit(main())
