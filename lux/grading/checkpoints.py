"""A run as it stood at the end of one of its turns."""

from __future__ import annotations

from dataclasses import replace

from lux.cases.case import Case
from lux.grading.grade import Run


def at_turn(run: Run, case: Case, turn: int) -> Run:
    if run.transcript is None or not run.transcript.turns:
        return run
    transcript = run.transcript.until(turn)
    *earlier, end = transcript.turns
    return replace(
        run,
        output=end.reply,
        prompt=case.prompts[turn - 1],
        latency_ms=end.latency_ms,
        transcript=transcript,
        events=transcript.events[earlier[-1].events if earlier else 0 :],
    )


def why_unreached(run: Run, case: Case, turn: int | None) -> str | None:
    taken = len(run.transcript.turns) if run.transcript else 1
    if taken >= (turn or len(case.prompts)):
        return None
    return f"Not reached: the conversation was stopped after turn {taken} of {len(case.prompts)}."
