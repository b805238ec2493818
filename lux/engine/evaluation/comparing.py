"""`lux compare`: what changed from run A to run B, case by case and overall."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field

from lux.core.errors import InputError
from lux.engine.evaluation.changes import CHANGES, CaseChange, Change, case_change, mean_of
from lux.engine.evaluation.sides import Row, Side
from lux.search.scorecard import by_cluster, difference
from lux.stats.paired import Difference, paired_difference
from lux.stats.sample import mean

_USAGE = ("tokens", "cost_usd", "tool_calls")
_Pair = tuple[Sequence[Row], Sequence[Row]]


@dataclass(frozen=True)
class UsageChange:
    """Means for a case, over those that have the metric on both sides. Reused units count at their price."""

    before: float
    after: float
    change: float


@dataclass(frozen=True)
class CompareResult:
    a: Side
    b: Side
    regression: bool
    reason: str
    difference: Difference | None
    """In score, B minus A, paired by case. None if no case has a score on both sides."""
    pass_rate: Difference | None
    usage: Mapping[str, UsageChange]
    counts: Mapping[Change, int]
    """Of cases, each profile apart."""
    assertion_counts: Mapping[Change, int]
    notices: tuple[str, ...]
    cases: tuple[CaseChange, ...] = field(repr=False)


def compare(a: Side, b: Side, *, significant: bool = False) -> CompareResult:
    """With `significant`, cases that got worse are a regression only if the overall drop is decisive."""
    rated = not (a.stop_on_pass or b.stop_on_pass)
    if significant and not rated:
        raise InputError(
            "A run with `--stop-on-pass` gives no rate to test. Leave out one of the two options."
        )
    pairs = _pairs(a, b)
    cases = tuple(case_change(before, after) for before, after in pairs)
    score, pass_rate = (_overall(pairs, cases, name) if rated else None for name in ("score", "passed"))
    faults = list(_faults(cases, score or pass_rate, significant))
    calm = "No significant drop." if significant else "No regression."
    return CompareResult(
        a,
        b,
        bool(faults),
        f"Regression: {'; '.join(faults)}." if faults else calm,
        score,
        pass_rate,
        {name: change for name in _USAGE if (change := _usage(pairs, name))},
        _counted(case.change for case in cases),
        _counted(each.change for case in cases for each in case.assertions),
        tuple(_notices(a, b, pairs)),
        cases,
    )


def _pairs(a: Side, b: Side) -> list[_Pair]:
    splits = None
    if "run" in (a.kind, b.kind):
        # A search scores each candidate on some train cases only, and not all of them on the test split.
        splits = ({row.split for row in a.rows} & {row.split for row in b.rows}) - {"train"}
        if not splits:
            raise InputError(
                f"{a.run} and {b.run} have no split in common besides train. "
                "Score both candidates with `lux eval --candidate ID`, and compare those runs."
            )
    # With one profile a side, the change of profile may be the very thing to compare.
    by_profile = any(len({row.profile for row in side.rows}) > 1 for side in (a, b))
    old, new = _by_case(a, splits, by_profile), _by_case(b, splits, by_profile)
    return [(old.get(key, []), new.get(key, [])) for key in {**new, **old}]


def _by_case(side: Side, splits: Set[str] | None, by_profile: bool) -> dict[tuple[str, str], list[Row]]:
    found: defaultdict[tuple[str, str], list[Row]] = defaultdict(list)
    for row in side.rows:
        if splits is None or row.split in splits:
            found[row.profile * by_profile, row.case].append(row)
    if side.stop_on_pass:
        return {key: [row for row in rows if row.status == "passed"] or rows for key, rows in found.items()}
    return found


def _overall(pairs: Sequence[_Pair], cases: Sequence[CaseChange], name: str) -> Difference | None:
    gaps = {}
    for (_, after), case in zip(pairs, cases, strict=True):
        old, new = getattr(case.before, name, None), getattr(case.after, name, None)
        if old is not None and new is not None:
            gaps[after[0].cluster or case.case, case.case, case.profile, 1] = difference(new, old)
    return paired_difference(by_cluster(gaps).values())


def _usage(pairs: Sequence[_Pair], name: str) -> UsageChange | None:
    means = ([mean_of([row.metrics.get(name) for row in rows]) for rows in pair] for pair in pairs)
    both = [(old, new) for old, new in means if old is not None and new is not None]
    if not both:
        return None
    before, after = map(mean, zip(*both, strict=True))
    return UsageChange(before, after, difference(after, before))


def _counted(changes: Iterable[Change]) -> dict[Change, int]:
    counts = Counter(changes)
    return {change: counts[change] for change in CHANGES}


def _faults(cases: Sequence[CaseChange], overall: Difference | None, significant: bool) -> Iterator[str]:
    if significant and overall and overall.upper < 0:
        yield "the overall drop is significant"
    lost = Counter(
        case.change if case.change in ("removed", "unavailable") else "" for case in cases if case.lost
    )
    counts = {
        "got worse": 0 if significant else sum(case.change == "regressed" for case in cases),
        "went missing": lost["removed"],
        "gave no result": lost["unavailable"],
        "lost a required assertion": lost[""],
    }
    yield from (f"{count:,} case{'s' * (count != 1)} {what}" for what, count in counts.items() if count)


def _notices(a: Side, b: Side, pairs: Sequence[_Pair]) -> Iterator[str]:
    for name, side in (("A", a), ("B", b)):
        if side.status != "completed":
            yield f"{name} is {side.status}, so some of its units may be missing."
        if side.stop_on_pass:
            yield f"{name} stopped each case at its first pass, so there is no overall difference."
    if a.run_dir and (a.run_dir, a.candidate) == (b.run_dir, b.candidate):
        yield "A and B are the same run."
    shared = [(before, after) for before, after in pairs if before and after]
    if not shared:
        yield "A and B have no case in common on the same profile."
    if any(
        {each.id for each in old[0].assertions} ^ {each.id for each in new[0].assertions}
        for old, new in shared
        if old[0].assertions and new[0].assertions
    ):
        yield "The assertions differ, so part of the overall difference may come from the grading."
