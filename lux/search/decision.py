"""How a run ends: who won, and why."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from lux.search.gate import Gain, Verdict
from lux.search.ranking import Standing, contenders
from lux.subjects.candidate import BASELINE


@dataclass(frozen=True, slots=True)
class Decision:
    outcome: Literal["promoted", "kept_baseline", "none_eligible"]
    winner: str | None
    finalist: str | None
    reason: str
    test_looks: int
    """The looks that these test cases have had, this run's included if it used them."""
    gain: Gain | None
    """From the test split, and None if that was not used."""


def decide(standings: Sequence[Standing], verdicts: Sequence[Verdict], look: int, has_test: bool) -> Decision:
    """`verdicts` are in the order tried, and empty if the test split was not used."""
    if winner := next((verdict for verdict in verdicts if verdict.passed), None):
        return Decision("promoted", winner.candidate, winner.candidate, winner.reason, look, winner.gain)
    if verdicts:
        reason = " ".join([*(verdict.reason for verdict in verdicts), _baseline_stays(standings)])
        return Decision("kept_baseline", BASELINE, verdicts[0].candidate, reason, look, verdicts[0].gain)
    looks = max(look - 1, 0) if has_test else 0
    if ahead := contenders(standings):
        lack = "it was not tried on the test split" if has_test else "there is no test split to confirm it on"
        reason = f"`{ahead[0]}` ranks first on validation, but {lack}. {_baseline_stays(standings)}"
        return Decision("kept_baseline", BASELINE, ahead[0], reason, looks, None)
    if standings and not any(standing.eligible and standing.complete for standing in standings):
        closest = min(standings, key=lambda standing: standing.rank)
        reason = f"No candidate is eligible. The closest is `{closest.candidate}`. {closest.reason}"
        return Decision("none_eligible", None, None, reason, looks, None)
    if len(standings) < 2:
        reason = "The baseline was the only candidate, so there was nothing to compare."
    else:
        reason = (
            "The baseline ranks first on validation" + ", so the test split was not used" * has_test + "."
        )
    return Decision("kept_baseline", BASELINE, None, reason, looks, None)


def _baseline_stays(standings: Sequence[Standing]) -> str:
    baseline = next((standing for standing in standings if standing.candidate == BASELINE), None)
    if baseline is None or baseline.eligible:
        return "The baseline stays."
    return f"The baseline stays, though it falls short itself. {baseline.reason}"
