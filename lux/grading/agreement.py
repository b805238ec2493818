"""Hold a judge's verdict on an output against that output's label."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import cast

import orjson

from lux.core.errors import InputError
from lux.core.text import shorten
from lux.grading.assertion import Assertion, CannotGrade, Marker, Values
from lux.grading.grade import Mark, Run
from lux.grading.tools import Tools

JUDGED = "judged"
"""The one field of a grader campaign's case."""

_WORDS = {
    **dict.fromkeys(("pass", "passed", "p", "yes", "y", "true"), True),
    **dict.fromkeys(("fail", "failed", "f", "no", "n", "false"), False),
}
_LABEL = re.compile(r"([a-z]+)?\s*([0-9](?:[.,][0-9]+)?(?:e-[0-9]+)?|\.[0-9]+)?")


def read_label(text: str) -> tuple[bool | None, float | None]:
    """The verdict and the score in `pass`, `fail`, `0.7` or `pass 0.7`."""
    if match := _LABEL.fullmatch(text.strip().casefold()):
        word, score = match[1], match[2] and float(match[2].replace(",", "."))
        if (word in _WORDS if word else score is not None) and (score or 0) <= 1:
            return _WORDS.get(word), cast(float | None, score)
    raise InputError(f"`{shorten(text, 40)}` is no label. Write `pass`, `fail`, or a score from 0 to 1.")


@dataclass(frozen=True, slots=True)
class Ruling:
    """What a judge made of one output. With no score, it abstained or could not be read."""

    score: float | None
    threshold: float
    abstained: bool
    reason: str

    def encode(self) -> str:
        return orjson.dumps(self).decode()


class AgreesWithLabel(Assertion):
    """The judge's verdict is the label's. lux gives it to each case of a grader campaign."""

    @property
    def pass_fail(self) -> bool:
        return True

    def templates(self) -> tuple[str, ...]:
        return ("{{ expected }}",)

    def check_values(self, values: Values) -> None:
        if not isinstance(values.get(JUDGED), Mapping):
            raise CannotGrade("It is only for grader campaigns, whose profiles have `driver: judge`.")

    def inputs(self, run: Run) -> object:
        # One reply of the judge gives another ruling under another threshold.
        return run.output, _note(run)

    def load(self, tools: Tools) -> Marker:
        return Marker(_mark)


def _note(run: Run) -> str:
    return cast(Mapping[str, str], run.fields[JUDGED])["note"]


async def _mark(run: Run) -> Mark:
    return compare(Ruling(**orjson.loads(run.output)), *read_label(run.expected or ""), _note(run))


def compare(ruling: Ruling, passed: bool | None, score: float | None, note: str = "") -> Mark:
    """No verdict counts as the wrong one, or a judge could look better by ducking the hard cases."""
    good = (score or 0) >= ruling.threshold if passed is None else passed
    target = float(good) if score is None else score
    agrees = ruling.score is not None and (ruling.score >= ruling.threshold) == good
    metrics = {
        "grader.agreement": float(agrees),
        "grader.coverage": float(ruling.score is not None),
        "grader.abstention": float(ruling.abstained),
        "grader.score_error": max(target, 1 - target) if ruling.score is None else abs(ruling.score - target),
        "grader.false_negative_rate" if good else "grader.false_positive_rate": float(not agrees),
        **({"grader.recall": float(agrees)} if good else {}),
    }
    if agrees:
        return Mark(1.0, True, metrics=metrics)
    did = "gave no verdict" if ruling.score is None else "failed it" if good else "passed it"
    reason = f"The answer is labelled {'pass' if good else 'fail'}, and the judge {did}."
    lines = [reason, note and f"The label's note: {note}", f"The judge: {ruling.reason}"]
    return Mark(0.0, False, "\n".join(filter(None, lines)), metrics)
