"""An evaluation in figures: its counts, each profile's pass rate, and how the profiles differ."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import combinations

from lux.engine.results import EvalSummary, ProfileDifference, ProfileSummary
from lux.engine.running.evaluator import Job
from lux.engine.setup.inputs import Inputs
from lux.search.outcome import Outcome
from lux.search.scorecard import Scorecard, Summary, by_cluster
from lux.stats.paired import paired_difference
from lux.store.rows import Unit

Units = Iterable[tuple[Job, Unit | None]]


def summarise(inputs: Inputs, units: Units) -> EvalSummary:
    """`units` come with a case's repetitions in order, and None for those that have yet to run."""
    stop_on_pass = bool(inputs.scope and inputs.scope.stop_on_pass)
    counted = list(_last_tries(units) if stop_on_pass else units)
    clusters = len({case.cluster for case in inputs.cases})

    def rate(card: Scorecard, metric: str) -> Summary:
        if stop_on_pass:
            return Summary(None, None, None, 0, clusters, len(card.errored))
        return replace(card.summary(metric), of=clusters)

    parts = {name: [each for each in counted if each[0].profile == name] for name in inputs.spec.profiles}
    cards = {name: _card(part) for name, part in parts.items()}
    profiles = tuple(
        ProfileSummary(name, *_counts(parts[name]), rate(card, "pass_rate"), rate(card, "score"))
        for name, card in cards.items()
    )
    differences = () if stop_on_pass else tuple(_differences(cards))
    score = profiles[0].score if len(profiles) == 1 else rate(_card(counted), "score")
    return EvalSummary(*_counts(counted), score, profiles, differences, stop_on_pass)


def _last_tries(units: Units) -> Units:
    """Each case once: as its pass, if it has one."""
    last: dict[tuple[str, str], tuple[Job, Unit | None]] = {}
    for job, unit in units:
        _, earlier = last.get(key := (job.profile, job.case.id), (job, None))
        if earlier is None or earlier.status != "passed":
            last[key] = job, unit
    return last.values()


def _counts(units: Units) -> tuple[int, int, int, int]:
    counts = Counter(unit.status if unit else "cancelled" for _, unit in units)
    return counts["passed"], counts["failed"], counts["errored"], counts["cancelled"]


def _card(units: Sequence[tuple[Job, Unit | None]]) -> Scorecard:
    outcomes = [
        Outcome(u.profile, u.case, u.cluster, u.repetition, u.status, u.score, u.basis, u.metrics)
        for _, u in units
        if u
    ]
    return Scorecard("", 0, outcomes)


def _differences(cards: Mapping[str, Scorecard]) -> Iterator[ProfileDifference]:
    pairs = list(combinations(cards, 2))
    passes = {
        name: {(key[0], key[1], "", key[3]): value for key, value in card.readings("pass_rate").items()}
        for name, card in cards.items()
    }
    for first, second in pairs:
        theirs = passes[second]
        gaps = {key: value - theirs[key] for key, value in passes[first].items() if key in theirs}
        if difference := paired_difference(by_cluster(gaps).values(), claims=len(pairs)):
            yield ProfileDifference(first, second, difference)
