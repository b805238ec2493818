"""Named implementations, imported on first use, which other packages can add to."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from pkgutil import resolve_name
from typing import Generic, TypeVar, cast

from lux.core.errors import InputError, suggest

T = TypeVar("T")


class Registry(Generic[T]):
    """Maps names to `module:attribute`: the built-in ones, then those in an entry-point group."""

    def __init__(self, kind: str, group: str, built_in: Mapping[str, str]) -> None:
        self._kind = kind
        self._group = group
        self._built_in = built_in

    @cached_property
    def _all(self) -> dict[str, str]:
        from importlib.metadata import entry_points

        return {point.name: point.value for point in entry_points(group=self._group)} | dict(self._built_in)

    def names(self) -> list[str]:
        return sorted(self._all)

    def get(self, name: str) -> T:
        if name in self._built_in:
            return cast(T, resolve_name(self._built_in[name]))
        if name not in self._all:
            raise InputError(f"Unknown {self._kind} `{name}`. {suggest(name, self.names())}")
        try:
            return cast(T, resolve_name(self._all[name]))
        except Exception as error:
            raise InputError(f"The plug-in for {self._kind} `{name}` fails to load: {error!r}") from error
