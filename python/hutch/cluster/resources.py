"""A sandbox's options as the resources that Ray sets aside for it."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from typing import Any

from ..errors import InvalidArgument
from ..values import GPU

_SIZE = re.compile(r"\s*(\d+\.?\d*|\.\d+)\s*(?:([kmgt])(i|ib|b)?|b|bytes?)\s*", re.IGNORECASE)


def _bytes(size: object) -> int:
    if isinstance(size, int | float):
        return int(size)
    if not (match := _SIZE.fullmatch(str(size))):
        raise InvalidArgument(f'memory: "{size}" is not a size; write one like 512MiB or 8g')
    number, prefix, suffix = (part.lower() for part in match.groups(""))
    base: int = 1000 if suffix == "b" else 1024
    return int(float(number) * base ** ["", *"kmgt"].index(prefix))


def _gpu(gpu: object) -> dict[str, Any]:
    wish = (
        vars(gpu) if isinstance(gpu, GPU) else gpu if isinstance(gpu, Mapping) else {"model": gpu}
    )
    model = "any" if wish.get("model") is None else str(wish["model"]).strip()
    if model.lower() in ("false", "none"):
        return {}
    if wish.get("shared") or model.isdigit() or model.upper().startswith("GPU-"):
        raise InvalidArgument(
            "gpu: Ray gives a task a whole card of its choice; give True or a model"
        )
    return {"num_gpus": 1} | (
        {} if model.lower() in ("true", "any") else {"accelerator_type": model}
    )


def reservation(options: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments of a Ray task. It has one CPU unless the options say otherwise."""
    cpu = options.get("cpu", 1)
    if not (isinstance(cpu, int | float) and cpu > 0):
        raise InvalidArgument(f"cpu: expected a positive number, not {cpu!r}")
    resources = {"num_cpus": cpu if cpu < 1 else math.ceil(cpu)}  # Ray splits only one CPU
    if "memory" in options:
        resources["memory"] = _bytes(options["memory"])
    return resources | _gpu(options.get("gpu", False))
