"""One candidate's outcomes on one split, as one observation a cluster."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass
from functools import cached_property

from lux.search.confusion import AGREEMENT, BY_LABEL, RATIOS, Cells, cell_of, ratio
from lux.search.metrics import BUILT_IN, SIZE
from lux.search.outcome import Outcome
from lux.stats.bounds import Span, interval
from lux.stats.sample import mean

UnitKey = tuple[str, str, str, int]
"""Cluster, case, profile, repetition."""
Readings = Mapping[UnitKey, float]
"""One metric, for the units that have it."""

ROUNDING = 1e-12


class Incomparable(ValueError):
    """The evidence cannot support the claim. The message is a clause that says why."""


@dataclass(frozen=True, slots=True)
class Summary:
    """A mean with its two-sided 95% interval. `n` of `of` clusters have a value; `errored` counts units."""

    mean: float | None
    lower: float | None
    upper: float | None
    n: int
    of: int
    errored: int

    def __str__(self) -> str:
        parts = ["no score" if self.mean is None else f"{self.mean:.2f}"]
        if self.n < self.of or self.errored:
            parts.append(f"{self.n} of {self.of} scored")
        if self.errored:
            parts.append(f"{self.errored} error{'s' * (self.errored != 1)}")
        return ", ".join(parts)


@dataclass(frozen=True)
class Scorecard:
    """`size` is the candidate's `subject_bytes`. Nothing depends on the order of `outcomes`."""

    candidate: str
    size: int
    outcomes: Sequence[Outcome]

    @cached_property
    def units(self) -> Mapping[UnitKey, Outcome]:
        units = {(o.cluster, o.case, o.profile, o.repetition): o for o in self.outcomes}
        if len(units) < len(self.outcomes):
            raise ValueError(f"The scorecard of `{self.candidate}` holds a unit twice.")
        return units

    @cached_property
    def clusters(self) -> frozenset[str]:
        return frozenset({outcome.cluster for outcome in self.outcomes})

    @cached_property
    def profiles(self) -> tuple[str, ...]:
        return tuple(sorted({outcome.profile for outcome in self.outcomes}))

    @cached_property
    def bases(self) -> frozenset[tuple[str, str]]:
        """Each case, with the digest of its assertions."""
        return frozenset({(outcome.case, outcome.basis) for outcome in self.outcomes})

    @cached_property
    def errored(self) -> frozenset[UnitKey]:
        return frozenset({key for key, outcome in self.units.items() if outcome.status == "errored"})

    @cached_property
    def cells(self) -> Cells:
        """Empty unless the candidate is a judge's rubric."""
        return {key: cell_of(o.metrics) for key, o in self.units.items() if AGREEMENT in o.metrics}

    @cached_property
    def _readings(self) -> dict[str, Readings]:
        return {}

    @cached_property
    def _observations(self) -> dict[str, Mapping[str, float]]:
        return {}

    @property
    def counted_in(self) -> str:
        """The word for what `n` counts."""
        return "cases" if len(self.clusters) == len(self.bases) else "clusters"

    def readings(self, metric: str = "score") -> Readings:
        """A unit has no kappa, precision or F1 of its own, so for those its agreement stands in."""
        if metric not in self._readings:
            self._readings[metric] = self._read(metric)
        return self._readings[metric]

    def due(self, metric: str) -> Set[UnitKey]:
        """The units that should have `metric`. One whose case has no scoring assertion owes no score."""
        if metric in BY_LABEL:
            return self.readings(metric).keys() | (self.units.keys() - self.cells.keys())
        if metric != "score" or len(self.readings()) + len(self.errored) == len(self.units):
            return self.units.keys()
        return self.readings().keys() | self.errored

    def observations(self, metric: str = "score") -> Mapping[str, float]:
        """By cluster."""
        if metric not in self._observations:
            self._observations[metric] = by_cluster(self.readings(metric))
        return self._observations[metric]

    def by_profile(self, metric: str = "score") -> dict[str, Mapping[str, float]]:
        """The observations of each profile that has any."""
        readings = self.readings(metric)
        if readings and len(self.profiles) == 1:
            return {self.profiles[0]: self.observations(metric)}
        parts: defaultdict[str, dict[UnitKey, float]] = defaultdict(dict)
        for key, value in readings.items():
            parts[key[2]][key] = value
        return {profile: by_cluster(parts[profile]) for profile in sorted(parts)}

    def value(self, metric: str) -> float:
        """Some unit must have `metric`."""
        return ratio(metric, self.cells) if metric in RATIOS else mean(self.observations(metric).values())

    def on_profile(self, profile: str) -> Scorecard:
        return Scorecard(self.candidate, self.size, [o for o in self.outcomes if o.profile == profile])

    def only(self, units: Set[UnitKey]) -> Scorecard:
        return Scorecard(self.candidate, self.size, [o for key, o in self.units.items() if key in units])

    def summary(self, metric: str = "score") -> Summary:
        values = self.observations(metric).values()
        counts = len(values), len(self.clusters), len(self.errored)
        if not values:
            return Summary(None, None, None, *counts)
        if metric == SIZE:
            return Summary(self.size, self.size, self.size, *counts)
        if metric in RATIOS:
            return Summary(self.value(metric), None, None, *counts)
        span = BUILT_IN[metric].span if metric in BUILT_IN else Span()
        return Summary(mean(values), *interval(values, span), *counts)

    def means(self) -> dict[str, float]:
        """Every metric that has a value."""
        reported = {name for outcome in self.outcomes for name in outcome.metrics}
        observed = {name: self.observations(name) for name in sorted(reported | {"score", "pass_rate"})}
        means = {name: mean(values.values()) for name, values in observed.items() if values}
        if AGREEMENT in reported:
            means |= {name: self.value(name) for name in RATIOS}
        return means | {SIZE: float(self.size)}

    def profile_means(self, metric: str = "score") -> dict[str, float]:
        if metric in RATIOS:
            return {profile: self.on_profile(profile).value(metric) for profile in self.by_profile(metric)}
        return {profile: mean(values.values()) for profile, values in self.by_profile(metric).items()}

    def same_basis(self, other: Scorecard) -> bool:
        """Whether every case that both have was graded by the same assertions."""
        if self.bases <= other.bases or other.bases <= self.bases:
            return True
        only_mine = {case for case, _ in self.bases - other.bases}
        return only_mine.isdisjoint(case for case, _ in other.bases)

    def minus(self, other: Scorecard, metric: str = "score") -> Readings:
        """Paired differences, for the units that have `metric` on both sides."""
        if not self.same_basis(other):
            raise Incomparable(
                f"`{self.candidate}` and `{other.candidate}` were graded by different assertions"
            )
        theirs = other.readings(metric)
        return {
            key: difference(value, theirs[key])
            for key, value in self.readings(metric).items()
            if key in theirs
        }

    def _read(self, metric: str) -> Readings:
        units = self.units.items()
        if metric == "score":
            return {key: o.score for key, o in units if o.score is not None and o.status != "errored"}
        if metric == "pass_rate":
            return {key: float(o.status == "passed") for key, o in units if o.status != "errored"}
        if metric == SIZE:
            return dict.fromkeys(self.units, float(self.size))
        metric = AGREEMENT if metric in RATIOS else metric
        return {key: o.metrics[metric] for key, o in units if metric in o.metrics}


def difference(a: float, b: float) -> float:
    """Without the residue of floating point, which a test would take for a steady gain."""
    return 0.0 if abs(a - b) <= ROUNDING * abs(a) else a - b


def by_cluster(readings: Readings) -> dict[str, float]:
    """Average a case's repetitions, then its profiles, then the cases of a cluster."""
    single = {key[0]: value for key, value in readings.items()}
    if len(single) == len(readings):
        return single
    _, cases, profiles, repetitions = map(set, zip(*readings, strict=True))
    if len(cases) * len(profiles) * len(repetitions) == len(readings):
        # With no gaps, every unit of a cluster weighs the same.
        units: dict[str, list[float]] = {cluster: [] for cluster in single}
        for key, value in readings.items():
            units[key[0]].append(value)
        return {cluster: _average(values) for cluster, values in units.items()}
    return _nested_means(readings)


def _nested_means(readings: Readings) -> dict[str, float]:
    tree: dict[str, dict[str, dict[str, list[float]]]] = defaultdict(dict)
    for (cluster, case, profile, _), value in readings.items():
        tree[cluster].setdefault(case, {}).setdefault(profile, []).append(value)
    return {
        cluster: _average([_average([*map(_average, profiles.values())]) for profiles in cases.values()])
        for cluster, cases in tree.items()
    }


def _average(values: list[float]) -> float:
    # Rounding could otherwise carry the mean of equal values past a metric's declared limit.
    return values[0] if values.count(values[0]) == len(values) else mean(values)
