"""Follow a model's key path through data as the user wrote it, in any spelling or short form."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from lux.core.yaml_source import YamlList, YamlMap
from lux.spec.base import snake_case

KeyPath = Sequence[str | int]


class Respelled(str):
    """A valid key that stands in for a misspelt one."""

    written: str


def walk(data: object, path: KeyPath) -> Iterator[tuple[Any, Any]]:
    """Each container along `path`, with its own key for that step, for as far as the data goes."""
    for step in path:
        if isinstance(data, list | tuple) and isinstance(step, int) and 0 <= step < len(data):
            yield data, step
            data = data[step]
        elif isinstance(data, dict) and (keys := _spellings(data, step)):
            yield data, keys[0]
            data = data[keys[0]]
        elif isinstance(step, str) and step.isidentifier() and step.islower():
            return
        # Other steps have no counterpart in the data: the index of a lone item, or the branch of a union.


def _spellings(mapping: dict[Any, object], step: str | int) -> list[Any]:
    exact = [key for key in mapping if key == step or (isinstance(step, str) and str(key) == step)]
    return exact or [key for key in mapping if snake_case(str(key)) == step]


def as_written(data: object, path: KeyPath) -> tuple[str | int, ...]:
    return tuple(key.written if isinstance(key, Respelled) else key for _, key in walk(data, path))


def shown(path: KeyPath) -> str:
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path).removeprefix(".")


def without(data: object, path: KeyPath) -> object:
    """A copy that lacks what `path` leads to."""

    def remove(container: Any, key: Any) -> None:
        del container[key]
        if isinstance(container, YamlList):
            container.lines = container.lines[:key] + container.lines[key + 1 :]

    return _edited(data, path, remove)


def respelled(data: object, path: KeyPath, meant: str) -> object:
    """A copy in which the key at `path` is `meant`, on the same line."""

    def rename(container: Any, key: Any) -> None:
        new = Respelled(meant)
        new.written = key.written if isinstance(key, Respelled) else str(key)
        container[new] = container.pop(key)
        if isinstance(container, YamlMap) and key in container.lines:
            container.lines = container.lines | {meant: container.lines[key]}

    return _edited(data, path, rename)


def _edited(data: object, path: KeyPath, edit: Callable[[Any, Any], None]) -> object:
    """Copies only the containers along the path, since aliases and the caller share the rest."""
    changed = None
    for container, key in reversed(list(walk(data, path))):
        clone = list(container) if isinstance(container, tuple) else copy.copy(container)
        if changed is None:
            edit(clone, key)
        else:
            clone[key] = changed
        changed = clone
    return data if changed is None else changed
