"""Turn one reply to one case into a verdict, reusing every mark that is already known."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import cast

from lux.cases.case import Case
from lux.core.errors import InputError, LuxError, Problems, UnitError
from lux.core.hashing import digest
from lux.core.replies import Reply
from lux.core.text import storable
from lux.grading.assertion import NEGATION, Assertion, CannotGrade, Marker, Phase
from lux.grading.assertions.rubric import Rubric
from lux.grading.checkpoints import at_turn, why_unreached
from lux.grading.grade import Mark, Run
from lux.grading.judging.hearing import MOST_CALLS
from lux.grading.tools import Judge, Tools
from lux.grading.verdict import Status, assertion_ids, combine, failure_reason, falls_short
from lux.spec.cases import AssertionSpec

__all__ = ["Graded", "Grader", "Judge", "Tools", "is_pass_fail"]

# These turn a mark into a verdict. They are no part of the mark, so editing them grades nothing again.
_VERDICT_KEYS = {"id", "weight", "threshold", "informational", "fail_fast"}
_UNFINISHED = {
    "length": "The reply was cut off at the output limit. Raise `max_output_tokens`.",
    "refusal": "The model refused to answer.",
    "too_long": "The input is too long for the model.",
    "timeout": "It ran out of time.",
    "failed": "It failed before its reply was complete.",
}


@dataclass(frozen=True, slots=True)
class Graded:
    status: Status
    score: float | None
    reason: str
    metrics: Mapping[str, float]
    """The user's own, and `judge_tokens` if a judge gave a mark."""
    keys: tuple[str | None, ...]
    """Where each assertion's mark is remembered: None if it has none."""
    marks: tuple[Mark | None, ...]
    phase: Phase | None = None
    """Where an error arose."""


@dataclass(frozen=True, slots=True)
class _Prepared:
    assertion: Assertion
    marker: Marker
    placeholders: tuple[str, ...]
    mark_identity: str
    identity: str


class Grader:
    def __init__(self, tools: Tools) -> None:
        self._tools = tools
        # By object, since hashing an assertion costs more than checking it. An entry keeps its object alive.
        self._prepared: dict[int, _Prepared] = {}
        self._markers: dict[str, Marker] = {}
        self._bases: dict[tuple[int, ...], str] = {}

    def prepare(self, assertion: AssertionSpec) -> None:
        """Load its hook or judge, spending nothing. Raises `InputError`."""
        self._ready(assertion)

    def check(self, case: Case) -> None:
        """Raise `InputError` if the case's values leave an assertion unable to grade any reply."""
        problems, values = Problems(), case.grader_values
        for index, assertion in enumerate(_assertions(case)):
            try:
                _require(self._ready(assertion).placeholders, values)
                assertion.check_values(values)
                _check_turn(assertion, case)
            except CannotGrade as error:
                name = assertion_ids(case.assertions)[index]
                problems.add(None, f"Case `{case.id}`, assertion `{name}`: {error}")
        problems.raise_any()

    def identity(self, assertion: AssertionSpec) -> str:
        """Names all that shapes its part in a verdict: its settings, its code, its judge."""
        return self._ready(assertion).identity

    def basis(self, case: Case) -> str:
        """Names the assertions and weights behind the case's score. Scores compare only on one basis."""
        objects = tuple(map(id, case.assertions))
        if objects not in self._bases:
            parts = sorted((self._ready(each).mark_identity, float(each.weight)) for each in case.assertions)
            self._bases[objects] = digest("basis/1", parts)
        return self._bases[objects]

    def judge_calls(self, case: Case) -> list[tuple[Judge, int, int]]:
        """For each rubric: its judge, the bytes of its larger request without the answer, the most calls."""
        calls = []
        for assertion in case.assertions:
            if isinstance(assertion, Rubric) and (judge := self._ready(assertion).marker.judge):
                messages = assertion.question(_run(case, Reply(""), None, 0)).messages(again=True)
                calls.append((judge, sum(len(each.content.encode()) for each in messages), MOST_CALLS))
        return calls

    async def grade(
        self, case: Case, reply: Reply, result_hash: str, cost_usd: float | None, latency_ms: float
    ) -> Graded:
        run = self._whole_run(case, reply, cost_usd, latency_ms)
        ready = [self._ready(assertion) for assertion in case.assertions]
        if reason := _why_unanswered(ready, run):
            return self._unanswered(ready, reason, result_hash, reply)
        keys: list[str | None] = [None] * len(ready)
        marks: list[Mark | None] = [None] * len(ready)
        for index in _judges_last(ready):
            try:
                keys[index], marks[index] = await self._mark(ready[index], case, run, result_hash)
            except UnitError as error:
                return _errored(case, index, error, keys, marks)
        return _graded(case, reply, keys, marks)

    def stops(self, case: Case) -> list[str]:
        """Names the assertions that can end its conversation early."""
        return sorted(self.identity(each) for each in case.assertions if each.fail_fast)

    async def may_go_on(self, case: Case, so_far: Reply) -> bool:
        """Whether the turn that has just ended passes its fail-fast assertions. Raises `UnitError`."""
        turn = len(so_far.transcript.turns) if so_far.transcript else 1
        ready = [self._ready(each) for each in case.assertions if each.fail_fast and each.turn == turn]
        for index in _judges_last(ready):
            run = self._seen_by(ready[index], case, self._whole_run(case, so_far, None, 0))
            if falls_short(ready[index].assertion, await _marked(ready[index], run)):
                return False
        return True

    def _whole_run(self, case: Case, reply: Reply, cost_usd: float | None, latency_ms: float) -> Run:
        run = _run(case, reply, cost_usd, latency_ms)
        if (transcript := reply.transcript) is None:
            return run
        return replace(
            run,
            prompt=case.prompts[min(max(len(transcript.turns), 1), len(case.prompts)) - 1],
            usage=reply.total_usage,
            transcript=transcript,
            events=transcript.events,
            workspace=self._tools.workspace(case, transcript),
        )

    def _seen_by(self, prepared: _Prepared, case: Case, run: Run) -> Run:
        if prepared.assertion.turn is None:
            return run
        run = at_turn(run, case, prepared.assertion.turn)
        return replace(run, workspace=self._tools.workspace(case, run.transcript)) if run.transcript else run

    def _ready(self, assertion: AssertionSpec) -> _Prepared:
        if (prepared := self._prepared.get(id(assertion))) is None:
            prepared = self._prepared[id(assertion)] = self._load(assertion)
        return prepared

    def _load(self, assertion: AssertionSpec) -> _Prepared:
        if not isinstance(assertion, Assertion):
            raise InputError(f"The `{assertion.type}` assertion was not read by `parse_assertion`.")
        # Leaving out defaults lets a later version add a key and still reuse stored marks.
        settings = assertion.model_dump(mode="json", exclude=_VERDICT_KEYS, exclude_defaults=True)
        settings |= {"type": assertion.type.removeprefix(NEGATION), "negate": assertion.negated}
        written = digest("assertion-settings/1", settings)
        if (marker := self._markers.get(written)) is None:
            marker = self._markers[written] = assertion.load(self._tools)
        keyed = {key: value for key, value in settings.items() if key not in assertion.unkeyed}
        mark_identity = digest("assertion-mark/1", keyed, assertion.revision, marker.identity)
        verdict = (assertion.id, float(assertion.weight), assertion.threshold, assertion.informational)
        identity = digest("assertion/1", mark_identity, verdict, *(["fail_fast"] * assertion.fail_fast))
        return _Prepared(assertion, marker, assertion.placeholders(), mark_identity, identity)

    async def _mark(self, prepared: _Prepared, case: Case, run: Run, result_hash: str) -> tuple[str, Mark]:
        if case.turns and (reason := why_unreached(run, case, prepared.assertion.turn)):
            key = digest("unreached/1", result_hash, prepared.mark_identity)
            unreached = replace(prepared.assertion.unanswered(reason), unanswered=False)
            if self._tools.recall(key) is None:
                self._tools.remember(key, unreached)
            return key, unreached
        run = self._seen_by(prepared, case, run)
        values = run.values
        _require(prepared.placeholders, values)
        named = [values[name] for name in prepared.placeholders]
        key = digest("grade/1", result_hash, prepared.mark_identity, named, prepared.assertion.inputs(run))
        if (mark := self._tools.recall(key)) is None:
            self._tools.remember(key, mark := await _marked(prepared, run))
        return key, mark

    def _unanswered(self, ready: list[_Prepared], reason: str, result_hash: str, reply: Reply) -> Graded:
        keys = tuple(digest("unanswered/1", result_hash, each.mark_identity, reason) for each in ready)
        marks = tuple(each.assertion.unanswered(reason) for each in ready)
        for key, mark in zip(keys, marks, strict=True):
            if self._tools.recall(key) is None:
                self._tools.remember(key, mark)
        return Graded("failed", 0.0, reason, reply.metrics, keys, marks)


async def _marked(prepared: _Prepared, run: Run) -> Mark:
    try:
        return await prepared.marker.mark(run)
    except LuxError:
        raise
    except Exception as error:
        # What a judge's call raises is the engine's to handle: a full disk, for one.
        if prepared.marker.judge:
            raise
        raise CannotGrade(f"It raised {error!r}.") from error


def _check_turn(assertion: Assertion, case: Case) -> None:
    if assertion.turn is None:
        if assertion.fail_fast:
            raise CannotGrade("`fail_fast` stops a conversation after a turn. Say which with `turn`.")
    elif assertion.turn > len(case.prompts):
        raise CannotGrade(f"It is about turn {assertion.turn}, but the case has {len(case.prompts)}.")
    elif not assertion.knows_turns:
        raise CannotGrade("It is about the whole run, and not one turn. Move it to the case's `assertions`.")


def is_pass_fail(case: Case) -> bool:
    """Whether the case's score can only be 0 or 1."""
    counted = [assertion for assertion in _assertions(case) if assertion.weight]
    return len(counted) <= 1 and all(assertion.pass_fail for assertion in counted)


def _assertions(case: Case) -> tuple[Assertion, ...]:
    return cast(tuple[Assertion, ...], case.assertions)


def _run(case: Case, reply: Reply, cost_usd: float | None, latency_ms: float) -> Run:
    fields = {**case.fields, **case.hidden} if case.hidden else case.fields
    cost = None if cost_usd is None else float(cost_usd)
    return Run(reply.text, case.prompt, case.expected, fields, reply.usage, cost, latency_ms, reply.finish)


def _require(names: tuple[str, ...], values: Mapping[str, object]) -> None:
    for name in names:
        if name not in values:
            raise CannotGrade(f"The case has no `{name}`. Add it, or give the case assertions of its own.")


def _why_unanswered(ready: list[_Prepared], run: Run) -> str | None:
    if run.finish != "stop":
        return (run.transcript and run.transcript.failure) or _UNFINISHED[run.finish]
    if (run.output and not run.output.isspace()) or (run.transcript and run.transcript.files):
        return None
    values = run.values
    fillable = (each.assertion for each in ready if all(name in values for name in each.placeholders))
    return None if any(each.expects_empty(values) for each in fillable) else "The reply is empty."


def _judges_last(ready: list[_Prepared]) -> Sequence[int]:
    """So that no judge is paid for a unit that a broken check leaves errored."""
    indexes = range(len(ready))
    return indexes if len(ready) == 1 else sorted(indexes, key=lambda i: ready[i].marker.judge is not None)


def _errored(
    case: Case, index: int, error: object, keys: list[str | None], marks: list[Mark | None]
) -> Graded:
    phase = _assertions(case)[index].phase
    reason = f"{phase} error in assertion `{assertion_ids(case.assertions)[index]}`: {error}"
    return Graded("errored", None, storable(reason), {}, tuple(keys), tuple(marks), phase)


def _graded(case: Case, reply: Reply, keys: list[str | None], marks: list[Mark | None]) -> Graded:
    metrics = dict(reply.metrics)
    for index, mark in enumerate(cast(list[Mark], marks)):
        for name, value in mark.metrics.items():
            if metrics.setdefault(name, value) != value:
                keys[index] = marks[index] = None
                clash = f"The metric `{name}` is reported twice, with two values. Rename one of them."
                return _errored(case, index, clash, keys, marks)
        if mark.judge_replies:
            metrics["judge_tokens"] = metrics.get("judge_tokens", 0.0) + mark.judge_tokens
    status, score = combine(case.assertions, marks)
    reason = failure_reason(case.assertions, marks) if status == "failed" else ""
    return Graded(status, score, reason, metrics, tuple(keys), tuple(marks))
