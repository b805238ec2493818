"""What selection knows of one unit."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, slots=True)
class Outcome:
    """`basis` is a digest of the case's assertions. A metric that is absent is missing, never 0."""

    profile: str
    case: str
    cluster: str
    repetition: int
    status: Literal["passed", "failed", "errored"]
    score: float | None
    basis: str
    metrics: Mapping[str, float]
