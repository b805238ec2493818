"""Build a model from what the user wrote, or report every fault with its line."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from lux.core.errors import InputError, Location, Problem
from lux.core.yaml_source import YamlList, YamlMap
from lux.spec.base import snake_case
from lux.spec.paths import KeyPath, as_written, respelled, shown, walk, without
from lux.spec.wording import in_plain_words

M = TypeVar("M", bound=BaseModel)
Locate = Callable[[KeyPath], Location]


@dataclass(frozen=True)
class Examined(Generic[M]):
    model: M | None
    """Built from `data`; None if that still has faults."""
    data: object
    """The input, with misspelt keys put right and unknown ones dropped."""
    problems: tuple[Problem, ...]
    dropped: tuple[KeyPath, ...]
    faults: tuple[KeyPath, ...]
    """Where `data` is still wrong."""


def validate(model_cls: type[M], data: object, locate: Callable[[KeyPath], Location | None]) -> M:
    examined = examine(model_cls, data, locate)
    if examined.problems or examined.model is None:
        raise InputError(*examined.problems)
    return examined.model


def examine(model_cls: type[M], data: object, locate: Callable[[KeyPath], Location | None]) -> Examined[M]:
    """A bad key hides the faults beside and below it, so mend such keys and go again until none is left."""
    problems: list[Problem] = []
    dropped: list[KeyPath] = []
    while True:
        try:
            model, errors = model_cls.model_validate(data), []
        except ValidationError as failure:
            model, errors = None, failure.errors(include_url=False)
        bad_keys = [error for error in errors if _is_mendable(error, data)]
        problems += [_problem(error, data, locate) for error in bad_keys or errors]
        if not bad_keys:
            in_order = sorted(dict.fromkeys(problems), key=lambda p: (p.where and p.where.line) or 0)
            return Examined(model, data, tuple(in_order), tuple(dropped), tuple(e["loc"] for e in errors))
        for error in bad_keys:
            path, meant = error["loc"], error["ctx"]["meant"]
            siblings = list(walk(data, path))[-1][0]
            if meant and meant not in (snake_case(str(key)) for key in siblings):
                data = respelled(data, path, meant)
            else:
                data = without(data, path)
                dropped.append(path)


def _is_mendable(error: ErrorDetails, data: object) -> bool:
    if "meant" not in error.get("ctx", {}):
        return False
    steps = list(walk(data, error["loc"]))
    return bool(steps) and error["loc"][-1] in (str(steps[-1][1]), snake_case(str(steps[-1][1])))


def _problem(error: ErrorDetails, data: object, locate: Callable[[KeyPath], Location | None]) -> Problem:
    path = as_written(data, error["loc"][:-1] if error["type"] == "missing" else error["loc"])
    context = shown(path[:-1] if "meant" in error.get("ctx", {}) else path)
    message = in_plain_words(error)
    return Problem(locate(path), f"{context}: {message}" if context else message)


def locator(data: object, where: Location) -> Locate:
    """Finds the line of a key path in `data`, or of the nearest thing around it. `data` starts at `where`."""

    def locate(path: KeyPath) -> Location:
        line = where.line or (data.line if isinstance(data, YamlMap) else None)
        for container, key in walk(data, path):
            if isinstance(container, YamlMap):
                line = container.lines.get(key, line)
            elif isinstance(container, YamlList) and key < len(container.lines):
                line = container.lines[key]
        return Location(where.file, line)

    return locate
