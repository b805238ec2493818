"""What every profile has, and the drivers by name."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import ClassVar

from lux.core.errors import InputError
from lux.core.registry import Registry
from lux.spec.base import Spec


class ProfileSpec(Spec):
    """Each driver has a subclass, with its own keys and `driver` fixed to its name."""

    driver: str

    builder: ClassVar[str]
    """`module:attribute`, called with the profile and a `DriverSetting` to make its `Driver`."""
    needs_prompt: ClassVar[bool] = True
    """Whether a case with no prompt is a mistake."""


BUILT_IN = {
    "chat": "lux.spec.profile:ChatProfile",
    "claude-code": "lux.spec.cli_agents:ClaudeCodeProfile",
    "codex": "lux.spec.cli_agents:CodexProfile",
    "mcp": "lux.spec.mcp:McpProfile",
    "python": "lux.spec.profile:PythonProfile",
    "judge": "lux.spec.grader:JudgeProfile",
    "subprocess": "lux.spec.agent:SubprocessProfile",
}
DRIVERS: Registry[type[ProfileSpec]] = Registry("driver", "lux.drivers", BUILT_IN)


class ProfileClasses(Mapping[str, type[ProfileSpec]]):
    """Looks for other packages' drivers, which is slow, only for a name that is not built in."""

    def __getitem__(self, name: str) -> type[ProfileSpec]:
        if name not in self:
            raise KeyError(name)
        try:
            found = DRIVERS.get(name)
        except InputError as error:
            raise ValueError(str(error)) from None
        if not (isinstance(found, type) and issubclass(found, ProfileSpec)):
            raise ValueError(f"The plug-in for `{name}` is not a subclass of lux.spec.driver.ProfileSpec.")
        return found

    def __contains__(self, name: object) -> bool:
        return name in BUILT_IN or name in DRIVERS.names()

    def __iter__(self) -> Iterator[str]:
        return iter(dict.fromkeys([*BUILT_IN, *DRIVERS.names()]))

    def __len__(self) -> int:
        return len(DRIVERS.names())
