"""The providers that this process has registered."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from . import tools as tooling
from .rpc import Json, PluginError

REQUIRED = (
    "capabilities",
    "build_create_config",
    "build_connect_info",
    "update_connect_info",
    "create_booter",
    "destroy_booter",
)


@dataclass
class Registration:
    provider: Any
    replace: bool
    tools: dict[str, Any]
    running: set[str] = field(default_factory=set)

    @property
    def reconnects(self) -> bool:
        return bool(getattr(self.provider, "supports_persistent_reconnect", False))

    def declare(self) -> Json:
        provider = self.provider
        names = getattr(provider, "tool_names", None)
        return {
            "id": provider.provider_id,
            "capabilities": sorted(provider.capabilities),
            "tool_names": None if names is None else sorted(names),
            "tools": [tooling.declare(tool) for tool in self.tools.values()],
            "system_prompt": getattr(provider, "system_prompt", ""),
            "replace": self.replace,
            "isolated": getattr(provider, "isolated", True),
            "supports_persistent_reconnect": self.reconnects,
            "has_existence_probe": callable(
                getattr(provider, "check_persistent_sandbox_exists", None)
            ),
            "prune_missing_persistent_records": getattr(
                provider, "prune_missing_persistent_records", False
            ),
        }


# The functions below take no context, so this is the process's.
REGISTERED: dict[str, Registration] = {}


def register_sandbox_provider(
    provider: Any, *, replace: bool = False, tools: Iterable[Any] | None = None
) -> None:
    """Offers a provider. With `replace`, it takes the place of any plugin's of the same id."""
    name = getattr(provider, "provider_id", None)
    if not name:
        raise ValueError("a provider needs a provider_id")
    if lacking := [member for member in REQUIRED if not hasattr(provider, member)]:
        raise TypeError(f"provider {name} has no {', '.join(lacking)}")
    if name in REGISTERED and not replace:
        raise ValueError(f"provider {name} is registered already, and `replace` is not set")
    by_name = {tool.name: tool for tool in tools or ()}
    for tool in by_name.values():
        if getattr(tool, "sandbox_provider_id", name) != name:
            raise ValueError(f"tool {tool.name} is bound to {tool.sandbox_provider_id}, not {name}")
    REGISTERED[name] = Registration(provider, replace, by_name)


def unregister_sandbox_provider(provider_id: str, *, force: bool = False) -> None:
    """Without `force`, it raises while one of the provider's sandboxes runs."""
    if provider_id in REGISTERED and REGISTERED[provider_id].running and not force:
        raise RuntimeError(f"provider {provider_id} has sandboxes that run; use force=True")
    REGISTERED.pop(provider_id, None)


def list_sandbox_providers() -> list[Json]:
    return [registration.declare() for registration in REGISTERED.values()]


def find(provider_id: str) -> Registration:
    if provider_id not in REGISTERED:
        raise PluginError(f"provider {provider_id} is not registered", "conflict")
    return REGISTERED[provider_id]
