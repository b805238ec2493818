"""Progress on stderr: one live line on a terminal, plain lines otherwise."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING, Self

from lux.core.money import dollars
from lux.engine.results import UnitResult
from lux.engine.running.observer import Observer, Progress
from lux.reports.summary import failure_lines
from lux.reports.text import duration, printable

if TYPE_CHECKING:
    from rich.live import Live

_SECONDS_BETWEEN_LINES = 15


def progress_text(progress: Progress) -> str:
    if progress.phase == "eval":
        states = {name: getattr(progress, name) for name in ("reused", "running", "queued", "done")}
        parts = [f"{progress.total:,} units = " + " + ".join(f"{n:,} {name}" for name, n in states.items())]
    else:
        parts = [f"{progress.reused + progress.done:,}/{progress.total:,} units"]
    if progress.best:
        parts.append(f"best {progress.best[0]} {progress.best[1]:.2f}")
    parts.append(dollars(progress.cost_usd))
    if progress.seconds_left is not None and progress.queued + progress.running:
        parts.append(f"about {duration(progress.seconds_left)} left")
    return " · ".join(parts)


class ProgressDisplay(Observer):
    def __init__(self) -> None:
        self._live: Live | None = None
        self._phase: str | None = None
        self._last_line = 0.0
        self._locator_prefix: Callable[[], str] = str

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._live:
            with suppress(OSError):
                self._live.stop()

    def show_failures(self, locator_prefix: Callable[[], str]) -> None:
        self.wants_units, self._locator_prefix = True, cache(locator_prefix)

    def unit(self, result: UnitResult) -> None:
        if result.status in ("failed", "errored"):
            self.line("\n".join(failure_lines(result, self._locator_prefix())))

    def notice(self, message: str) -> None:
        self.line(f"Note: {message}")

    def line(self, text: str) -> None:
        # A closed pipe or terminal must not end a run that is being paid for.
        with suppress(OSError):
            if self._live:
                self._live.console.print(
                    printable(text), markup=False, highlight=False, emoji=False, soft_wrap=True
                )
            else:
                print(printable(text), file=sys.stderr, flush=True)

    def progress(self, progress: Progress) -> None:
        if progress.phase == "starting":
            return
        if self._phase is None:
            self.line(f"Run {progress.run}")
            self._start_live()
        new_phase, self._phase = progress.phase != self._phase, progress.phase
        if self._live:
            self._draw(self._live, progress)
        elif new_phase or time.monotonic() - self._last_line >= _SECONDS_BETWEEN_LINES:
            self._last_line = time.monotonic()
            self.line(f"{progress.phase}: {progress_text(progress)}")

    def _start_live(self) -> None:
        if not sys.stderr.isatty():
            return
        from rich.console import Console
        from rich.live import Live

        if (console := Console(stderr=True)).is_interactive:
            self._live = Live(console=console, auto_refresh=False, transient=True)
            self._live.start()

    def _draw(self, live: Live, progress: Progress) -> None:
        from rich.progress_bar import ProgressBar
        from rich.table import Table
        from rich.text import Text

        row = Table.grid(padding=(0, 1))
        text = Text(progress_text(progress), no_wrap=True, overflow="ellipsis")
        phase = Text(progress.phase if progress.phase == "eval" else f"{progress.phase:<10}", "bold")
        width = min(max(live.console.width - len(text) - len(phase) - 3, 4), 24)
        row.add_row(
            phase,
            ProgressBar(progress.total or 1, progress.reused + progress.done, width),
            text,
        )
        with suppress(OSError):
            live.update(row, refresh=True)
