"""How well each rubric of a grader campaign made its judge agree with the labels."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping

from lux.cases.case import SPLITS
from lux.engine.results import Agreement
from lux.engine.running.evidence import Evidence
from lux.search.scorecard import Scorecard
from lux.subjects.candidate import Candidate

NO_VERDICT = "no verdict"


def judged_pair(metrics: Mapping[str, float]) -> tuple[str, str]:
    """The label and the judge's verdict, from a unit's metrics."""
    good = "grader.recall" in metrics
    verdict = "pass" if good == bool(metrics["grader.agreement"]) else "fail"
    return "pass" if good else "fail", verdict if metrics["grader.coverage"] else NO_VERDICT


def agreements(evidence: Evidence, candidates: Iterable[Candidate]) -> tuple[Agreement, ...]:
    """Empty for any other campaign."""
    found = []
    for candidate in candidates:
        for split in (*SPLITS, "all"):
            if not any("grader.agreement" in unit.metrics for unit in evidence.of(candidate, split).values()):
                continue
            card = evidence.card(candidate, split)
            for profile in card.profiles:
                judged = [
                    o for o in card.outcomes if o.profile == profile and "grader.agreement" in o.metrics
                ]
                if judged:
                    found.append(_agreement(Scorecard(candidate.id, candidate.size, judged), split))
    return tuple(found)


def _agreement(card: Scorecard, split: str) -> Agreement:
    metrics = {name: value for name, value in card.means().items() if name.startswith("grader.")}
    counts = Counter(judged_pair(outcome.metrics) for outcome in card.outcomes)
    table = {
        label: {verdict: counts[label, verdict] for verdict in ("pass", "fail", NO_VERDICT)}
        for label in ("pass", "fail")
    }
    return Agreement(card.candidate, card.profiles[0], split, metrics, table)


def blind_judges(found: Iterable[Agreement]) -> list[str]:
    """A warning for each judge that gave only one verdict, although the labels hold the other."""
    totals: dict[tuple[str, str], Counter[tuple[str, str]]] = {}
    for each in found:
        cells = {(label, verdict): n for label, row in each.confusion.items() for verdict, n in row.items()}
        totals.setdefault((each.candidate, each.profile), Counter()).update(cells)
    warnings = []
    for (candidate, profile), counts in totals.items():
        for said, other, verb in (("pass", "fail", "passes"), ("fail", "pass", "fails")):
            if (wrong := counts[other, said]) and not counts[said, other] + counts[other, other]:
                warnings.append(
                    f"With the rubric `{candidate}`, the judge `{profile}` {verb} everything that it gives a "
                    f"verdict on, {wrong:,} labelled {other} included. "
                    "Its agreement only reflects the mix of labels."
                )
    return warnings
