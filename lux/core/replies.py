"""What goes to a model, and what comes back."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Literal, get_args

from lux.core.money import Usage
from lux.core.transcript import Transcript

Finish = Literal["stop", "length", "refusal", "too_long", "timeout", "failed"]
_FINISHES = get_args(Finish)


@dataclass(frozen=True, slots=True)
class Message:
    role: str
    content: str


@dataclass(frozen=True, slots=True)
class Reply:
    """An answer, with what it used. `cost_usd` is the cost as the provider or hook reported it.

    `finish` is `length` for a reply that was cut off, and `too_long` for an input that the model
    could not take; `timeout` and `failed` are for an agent that did not come to its end.
    `metrics` holds the user's own measurements, by name.
    """

    text: str
    usage: Usage | None = None
    cost_usd: Decimal | float | None = None
    model: str | None = None
    finish: Finish = "stop"
    metrics: Mapping[str, float] = field(default_factory=dict)
    transcript: Transcript | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.text, str):
            raise TypeError(f"A reply's text is a str, not {type(self.text).__name__}.")
        if isinstance(self.usage, Mapping):
            object.__setattr__(self, "usage", Usage(**self.usage))
        elif not isinstance(self.usage, Usage | None):
            raise TypeError(f"A reply's usage is a lux.Usage, not {type(self.usage).__name__}.")
        if self.cost_usd is not None and not 0 <= float(self.cost_usd) < math.inf:
            raise ValueError(f"A reply's cost_usd is a number, 0 or more, not {self.cost_usd!r}.")
        if self.finish not in _FINISHES:
            raise ValueError(f"A reply's finish is one of {', '.join(_FINISHES)}, not {self.finish!r}.")
        if self.transcript is not None and not isinstance(self.transcript, Transcript):
            raise TypeError(f"A reply's transcript is a Transcript, not {type(self.transcript).__name__}.")
        if self.metrics:
            object.__setattr__(self, "metrics", checked_metrics(self.metrics))

    @property
    def total_usage(self) -> Usage | None:
        """With that of the unit's earlier calls."""
        if not self.transcript or not self.transcript.earlier_calls:
            return self.usage
        usages = [self.usage, *(call.usage for call in self.transcript.earlier_calls)]
        return None if None in usages else sum(filter(None, usages), Usage())


def checked_metrics(metrics: Mapping[str, float]) -> dict[str, float]:
    for name, value in metrics.items():
        if not isinstance(name, str) or isinstance(value, str) or not math.isfinite(value):
            raise ValueError(f"A metric is a name and a finite number, not {name!r}: {value!r}.")
    return {name: float(value) for name, value in metrics.items()}
