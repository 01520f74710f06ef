"""What a task gave or raised, as a value. So Ray's own errors are never the function's."""

from __future__ import annotations

import pickle
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from ray import cloudpickle

from ..errors import InvalidArgument


class RemoteTraceback(Exception):
    """The cause of an exception that was raised on a node: its traceback there."""


def dump(value: object, what: str) -> bytes:
    """Pickle something of the caller's."""
    try:
        data: bytes = cloudpickle.dumps(value)  # type: ignore[no-untyped-call]
    except Exception as error:
        raise InvalidArgument(f"{what} cannot be sent between nodes: {error}") from error
    return data


def load(data: bytes, what: str) -> Any:
    """The reverse of `dump`."""
    try:
        return pickle.loads(data)
    except Exception as error:
        raise InvalidArgument(f"{what} cannot be loaded where it was sent: {error!r}") from error


def _rebuild(kind: type[BaseException], args: tuple[Any, ...], state: Any) -> BaseException:
    error = kind.__new__(kind)
    error.args = args
    vars(error).update(state)
    return error


@dataclass
class _Call:
    """Unpickles as the result of a call."""

    function: Callable[..., object]
    args: tuple[Any, ...]

    def __reduce__(self) -> tuple[Any, ...]:
        return self.function, self.args


def _dump_error(error: BaseException) -> bytes:
    # Pickle calls a class with its `args`, which goes wrong where __init__ takes something else.
    for form in error, _Call(_rebuild, (type(error), error.args, vars(error))):
        with suppress(Exception):
            data = dump(form, "")
            if str(load(data, "")) == str(error):
                return data
    return dump(_Call(_rebuild, (type(error), (str(error),), {})), "the task's exception")


@dataclass(frozen=True)
class Outcome:
    """A pickled result, or an exception with its traceback."""

    data: bytes
    trace: str | None = None

    @classmethod
    def of(cls, work: Callable[[], object], passing: type[Exception] | tuple[()] = ()) -> Outcome:
        """Call `work`, and keep what comes of it, unless that is a `passing` exception."""
        try:
            return cls(dump(work(), "the task's result"))
        except passing:
            raise
        except BaseException as error:
            return cls(_dump_error(error), "".join(traceback.format_exception(error)))

    def unwrap(self) -> Any:
        """Return the result, or raise the exception."""
        if self.trace is None:
            return load(self.data, "the task's result")
        raise load(self.data, "the task's exception") from RemoteTraceback(f"\n{self.trace}")
