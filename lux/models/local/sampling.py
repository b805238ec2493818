"""The `params` that a local model takes."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from lux.core.errors import Problems, suggest

_RULES: dict[str, tuple[str, Callable[[float], bool]]] = {
    "temperature": ("a number from 0 to 100", lambda value: 0 <= value <= 100),
    "top_k": ("a whole number, or 0 for no limit", lambda value: 0 <= value < 2**31 and value == int(value)),
    "top_p": ("a number above 0 and up to 1", lambda value: 0 < value <= 1),
    "repetition_penalty": ("a number above 0 and up to 100", lambda value: 0 < value <= 100),
}


@dataclass(frozen=True, slots=True)
class Sampling:
    """The default is greedy."""

    temperature: float = 1.0
    top_k: int = 1
    top_p: float = 1.0
    repetition_penalty: float = 1.0


def read_sampling(params: Mapping[str, object]) -> Sampling:
    problems = Problems()
    given: dict[str, float] = {}
    for name, value in params.items():
        if name not in _RULES:
            problems.add(None, f"Provider `local` has no parameter `{name}`. {suggest(name, _RULES)}")
        elif isinstance(value, bool) or not isinstance(value, int | float) or not _RULES[name][1](value):
            problems.add(None, f"`params.{name}` is `{value}`. Write {_RULES[name][0]}.")
        else:
            given[name] = float(value)
    problems.raise_any()
    penalty = given.pop("repetition_penalty", 1.0)
    if not given or given.get("temperature") == 0:
        return Sampling(repetition_penalty=penalty)
    return Sampling(
        given.get("temperature", 1.0), int(given.get("top_k", 0)), given.get("top_p", 1.0), penalty
    )
