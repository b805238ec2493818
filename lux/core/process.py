"""Run a command to its end. Nothing that it starts outlives the call."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from lux.core.child import Child


@dataclass(frozen=True, slots=True)
class Finished:
    code: int | None
    """None if it ran out of time; negative if a signal ended it."""
    output: str
    """The end of stdout and stderr together."""
    timed_out: bool


async def run_command(
    argv: Sequence[str], cwd: Path, *, timeout: float | None, env: Mapping[str, str] | None = None
) -> Finished:
    """`env` is the whole environment; None inherits lux's. A program that cannot start raises `OSError`."""
    child = Child(argv, cwd, os.environ if env is None else env, lingers=True)
    try:
        code = await child.finish(timeout)
    finally:
        await child.end()
    return Finished(code, child.log, timed_out=code is None)
