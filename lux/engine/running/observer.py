"""How a run tells its caller what is going on."""

from __future__ import annotations

from dataclasses import dataclass

from lux.engine.results import UnitResult


@dataclass
class Progress:
    run: str = ""
    phase: str = "starting"
    done: int = 0
    """Units that this invocation paid for, or that errored in it."""
    total: int = 0
    """Reused, running, queued and done. An estimate, which racing and search revise."""
    reused: int = 0
    running: int = 0
    best: tuple[str, float] | None = None
    cost_usd: float = 0
    calls: int = 0
    seconds_left: float | None = None

    @property
    def queued(self) -> int:
        return self.total - self.reused - self.running - self.done


class Observer:
    """Override what you need. Methods run on the run's event loop, so they must be quick."""

    wants_units = False

    def notice(self, message: str) -> None:
        """Something that the user should know. Each text comes once."""

    def progress(self, progress: Progress) -> None:
        """At each new phase, and a few times a second."""

    def unit(self, result: UnitResult) -> None:
        """As each unit ends, if `wants_units` is set."""


class Notices:
    """Passes each text on once, and keeps them for the result."""

    def __init__(self, observer: Observer) -> None:
        self.observer = observer
        self._said: dict[str, None] = {}

    def __call__(self, message: str) -> None:
        if message not in self._said:
            self._said[message] = None
            self.observer.notice(message)

    @property
    def said(self) -> tuple[str, ...]:
        return tuple(self._said)
