"""Where each mark of a chart goes, as shares of its width and height, so that its text never scales."""

from __future__ import annotations

import math
from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from lux.core.money import dollars
from lux.engine.results import CandidateResult, RunResult
from lux.engine.stored.reading import StoredRun
from lux.engine.stored.spending import Moment
from lux.reports.story import SplitGain
from lux.reports.text import duration
from lux.subjects.candidate import BASELINE

_MOST_POINTS = 300
# A line of text, as a share of a plot's height.
_LINE = 0.075


@dataclass(frozen=True)
class Axis:
    ticks: tuple[float, ...]
    show: Callable[[float], str]
    title: str = ""

    def at(self, value: float) -> float:
        low, high = self.ticks[0], self.ticks[-1]
        return min(max((value - low) / (high - low), 0), 1)


def axis(values: Sequence[float], show: Callable[[float], str], title: str = "", steps: int = 4) -> Axis:
    """Round ticks that take in all the values."""
    low, high = min(values), max(values)
    rough = (high - low or abs(high) or 1) / steps
    power = 10.0 ** math.floor(math.log10(rough))
    step = next(power * each for each in (1, 2, 5, 10) if power * each >= rough * (1 - 1e-9))
    first = math.floor(low / step + 1e-9)
    last = max(math.ceil(high / step - 1e-9), first + 1)
    return Axis(tuple(float(f"{n * step:.12g}") for n in range(first, last + 1)), show, title)


@dataclass(frozen=True)
class Point:
    x: float
    y: float
    title: str
    solid: bool
    label: str = ""


@dataclass(frozen=True)
class Series:
    name: str
    dashed: bool
    corners: Sequence[tuple[float, float]]


@dataclass(frozen=True)
class Chart:
    x: Axis
    y: Axis
    points: Sequence[Point]
    lines: Sequence[Series]
    under_ticks: Sequence[str] = ()


def gain_axis(gains: Sequence[SplitGain]) -> Axis | None:
    ends = [end for each in gains for end in (each.gain.lower, each.gain.estimate, each.gain.upper)]
    return (
        axis([0, *(end for end in ends if end is not None)], gains[0].metric.show_change) if gains else None
    )


def _score_axis(points: Sequence[Point]) -> Axis:
    scores = [point.y for point in points]
    return axis([max(min(scores) - 0.05, 0), min(max(scores) + 0.05, 1)], "{:.2f}".format, steps=5)


def _steps(points: Sequence[Point], end: float) -> list[tuple[float, float]]:
    """The best so far, from left to right."""
    corners: list[tuple[float, float]] = []
    for point in sorted(points, key=lambda point: (point.x, -point.y)):
        if not corners:
            corners.append((point.x, point.y))
        elif point.y > corners[-1][1]:
            corners += [(point.x, corners[-1][1]), (point.x, point.y)]
    return [*corners, (end, corners[-1][1])]


def progress_chart(run: StoredRun, result: RunResult, named: str | None) -> Chart | None:
    """Against calls, if they were free. None if there were none, or nothing has a score."""
    moments = run.spending.moments
    priced = moments[-1].cost_usd > 0

    def spent(moment: Moment) -> float:
        return moment.cost_usd if priced else moment.calls

    kept = {each.id for each in run.inputs.written} | {p.candidate for p in result.proposals if p.accepted}
    points, lines = [], []
    for split in ("train", run.inputs.ranking_split):
        found = []
        for each in result.candidates:
            summary = each.scores.get(split)
            if (
                summary
                and summary.mean is not None
                and (each.id in kept if split == "train" else each.complete)
            ):
                moment = run.spending.scored_at.get((each.id, split), Moment())
                title = f"{each.id}: {summary.mean:.2f} on {summary.n:,} {split} cases"
                label = each.id if split != "train" and each.id in (BASELINE, named) else ""
                found.append(Point(spent(moment), summary.mean, title, split != "train", label))
        if found:
            lines.append(Series(split, split == "train", _steps(found, spent(moments[-1]))))
            points += found[-_MOST_POINTS:]
    if not points or not moments[-1].calls:
        return None
    if priced:
        x = axis([0, spent(moments[-1])], dollars, "Spent, and time running")
    else:
        x = axis([0, max(moments[-1].calls, 4)], "{:,.0f}".format, "Calls, and time running")
    reached = [bisect_left(moments, tick, key=spent) for tick in x.ticks]
    times = [duration(moments[n].seconds) if n < len(moments) else "" for n in reached]
    return Chart(x, _score_axis(points), points, lines, times)


def pareto_chart(run: StoredRun, result: RunResult, named: str | None) -> Chart | None:
    """Against tokens if nothing has a price, and against size if those are not known either."""
    scored = [each for each in result.candidates if each.complete and "score" in each.metrics]
    if len(scored) < 2:
        return None
    cost, show, title = _cost_measure(scored)
    pairs = [(cost(each), each.metrics["score"]) for each in scored]
    points = []
    for each, (x, y) in zip(scored, pairs, strict=True):
        beaten = any(other != (x, y) and other[0] <= x and other[1] >= y for other in pairs)
        label = each.id if each.id in (BASELINE, named) or len(scored) <= 6 else ""
        points.append(Point(x, y, f"{each.id}: {y:.2f} for {show(x)}", not beaten, label))
    across = axis([point.x * margin for point in points for margin in (0.95, 1.05)], show, title)
    frontier = Series("frontier", False, _steps(points, across.ticks[-1]))
    return Chart(across, _score_axis(points), points[:_MOST_POINTS], [frontier])


def _cost_measure(
    scored: Sequence[CandidateResult],
) -> tuple[Callable[[CandidateResult], float], Callable[[float], str], str]:
    if all(each.metrics.get("cost_usd") for each in scored):
        return lambda each: each.metrics["cost_usd"] * 1000, dollars, "Cost of 1,000 cases"
    if all(each.metrics.get("tokens") for each in scored):
        return lambda each: each.metrics["tokens"], "{:,.6g}".format, "Tokens a case"
    return lambda each: each.subject_bytes, "{:,.6g}".format, "Size in bytes"


def labels(chart: Chart, first: str | None) -> list[tuple[Point, bool]]:
    """Each label, and whether it goes below its point. One with no room left keeps only its tooltip."""
    placed: list[tuple[Point, bool]] = []
    marks = [(chart.x.at(point.x), chart.y.at(point.y)) for point in chart.points]
    taken: list[tuple[float, float]] = []
    for point in sorted((p for p in chart.points if p.label), key=lambda p: p.label not in (first, BASELINE)):
        for below in (False, True):
            x, y = chart.x.at(point.x), chart.y.at(point.y) + (-_LINE if below else _LINE)
            if _is_clear(x, y, taken, 0.22, _LINE) and _is_clear(x, y, marks, 0.1, _LINE * 0.7):
                taken.append((x, y))
                placed.append((point, below))
                break
    return placed


def _is_clear(x: float, y: float, others: Sequence[tuple[float, float]], across: float, down: float) -> bool:
    return all(abs(x - a) > across or abs(y - b) > down for a, b in others)
