"""How large a search is: what `lux plan` is told, and what the search then keeps to."""

from __future__ import annotations

from collections.abc import Sequence
from statistics import fmean

from lux.search.demos.demo import Demo, answer_of
from lux.search.demos.duel import BATCH
from lux.search.demos.pool import LONGEST_OUTPUT, label_of
from lux.search.workbench import Example, Outlook, Work

SHORTLIST = 3
LARGEST_PANEL = 96
"""The most train cases in one duel."""
CONVERGED_AFTER = 8
"""Sets in a row that fail to beat the leader. By then each move has been tried on it."""

_USUAL_SETS = 16
_USUAL_SHARE_OF_PANEL = 0.7
_PANELS_IN_A_SEARCH = 8
_USUAL_OUTPUT = 200


def set_size(cases: Sequence[Example], max_demos: int) -> int:
    """Half of a small train split is kept to score on, unless covering the answers takes more."""
    answers = {label_of(example) for example in cases if answer_of(example)}
    clusters = {example.cluster for example in cases}
    return min(max_demos, max(1, len(clusters) // 2, len(answers) if len(answers) < len(cases) else 0))


def kept_for_race(room: float, validation_size: int) -> float:
    """Validating one finalist is already paid for; the other picks are often dropped part way."""
    return min(room / 4, 0.75 * (SHORTLIST - 1) * validation_size)


def panel_size(room: float) -> int:
    """Small enough that several sets can be tried."""
    return int(min(LARGEST_PANEL, room, max(BATCH, room / _PANELS_IN_A_SEARCH)))


def outlook(cases: Sequence[Example], max_demos: int, max_candidates: int, patience: int) -> Outlook:
    size = set_size(cases, max_demos)
    panel = min(LARGEST_PANEL, len(cases))
    probe = min(BATCH, panel)
    shortlist = min(SHORTLIST, max_candidates)
    usual_sets = min(max_candidates, _USUAL_SETS, 2 * patience + 1)
    usual_cases = probe + round(usual_sets * _USUAL_SHARE_OF_PANEL * min(panel, len(cases) - size))
    usual_bytes = round(size * fmean(map(_usual_bytes, cases)))
    most_bytes = sum(sorted(_bytes_shown(example, LONGEST_OUTPUT) for example in cases)[-max_demos:])
    # A step scores at most three panels (the leader, the challenger, a new leader's rest), and no
    # candidate is scored twice on a case.
    most_cases = min(panel * (1 + 3 * max_candidates), len(cases) * (1 + max_candidates))
    return Outlook(
        least=Work(probe, 0, 1, usual_bytes),
        expected=Work(usual_cases, 0, shortlist, usual_bytes),
        most=Work(most_cases, 0, shortlist, max(most_bytes, usual_bytes)),
    )


def _usual_bytes(example: Example) -> int:
    answer = answer_of(example)
    return len(example.prompt.encode()) + (len(answer.encode()) if answer else _USUAL_OUTPUT)


def _bytes_shown(example: Example, output_bytes: int) -> int:
    answer = answer_of(example)
    return Demo.of(example.prompt, answer or "").size + (0 if answer else output_bytes)
