"""For writing a control's provider. An entry point of `hutch.controls.v1` names its class."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, TypeVar

from ..controls import AsyncControl, AsyncOpenControl, Control, Media, OpenControl
from .guest import Guest
from .signature import Range

__all__ = ["ControlProvider", "Guest", "Media", "Range", "method"]

Function = TypeVar("Function", bound=Callable[..., Any])


class ControlProvider:
    """The worker's side of a control. The parameters of `__init__` are the template's keys.

    An instance is made for each call, and to check the keys before a sandbox is made; a ValueError
    refuses them. What must last belongs in the guest.
    """

    client: ClassVar[type[Control]] = OpenControl
    async_client: ClassVar[type[AsyncControl]] = AsyncOpenControl

    def __init__(self) -> None:
        pass


@dataclass(frozen=True)
class Offer:
    """What @method says of a function, which has it as `offer`."""

    read_only: bool
    timeout: float


def method(*, read_only: bool = False, timeout: float = 60) -> Callable[[Function], Function]:
    """Offers `def name(self, guest: Guest, ...)` to callers and models.

    Its docstring is its help, and its type hints are its schema. It returns what JSON can hold, or
    a Media, within `timeout` seconds.
    """

    def mark(function: Function) -> Function:
        vars(function)["offer"] = Offer(read_only, timeout)
        return function

    return mark
