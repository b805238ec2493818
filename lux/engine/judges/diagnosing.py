"""`lux diagnose`: group one candidate's failures by cause. A judge's calls go in a run of their own."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from lux.core.errors import InputError, Paused, Problems, UnitError
from lux.core.hashing import digest
from lux.core.replies import Message, Reply
from lux.core.retelling import trimmed
from lux.engine.judges.diagnosing_tables import Confusion, confusions
from lux.engine.judges.regrading import grading_rig
from lux.engine.results import Outcome, RunStatus
from lux.engine.running.blocking import run_blocking
from lux.engine.running.evaluator import Job
from lux.engine.running.evidence import marks_of, result_of
from lux.engine.running.judging import judge_key
from lux.engine.running.observer import Notices
from lux.engine.running.session import Brake, Opening, Session, open_session
from lux.engine.running.unit_results import locator
from lux.engine.setup.inputs import Inputs, Scope
from lux.engine.stored.run_units import RunUnits, run_units
from lux.engine.stored.runs import is_fresh, kind_of, latest_numbered, state_of
from lux.grading import diagnosis
from lux.grading.diagnosis import FAILURES_A_CALL, UNANSWERED, Cause, Failure
from lux.grading.feedback import shown_reasons
from lux.grading.judging.reader import Unreadable
from lux.grading.verdict import results
from lux.ledger.ledger import Purpose
from lux.ledger.totals import Spend, Totals
from lux.models.model import Model
from lux.spec.load import load_campaign
from lux.store.folder import RunFolder
from lux.store.rows import Unit
from lux.subjects.candidate import BASELINE, Candidate

USUAL_CALLS = 8


@dataclass(frozen=True)
class Inquiry:
    candidate: str | None = None
    """Default: the run's winner, or the candidate that it evaluated."""
    splits: Sequence[str] = ()
    """Default: all but test, since a fix drawn from test cases spoils them as evidence."""
    max_calls: int = USUAL_CALLS
    skip_judge: bool = False
    fresh: bool = False


@dataclass(frozen=True)
class Group:
    cause: str
    by: Literal["judge", "assertion"]
    count: int
    fix: str
    example: Failure
    locators: tuple[str, ...]


@dataclass(frozen=True)
class Diagnosis:
    run: str
    candidate: str
    status: RunStatus
    message: str | None
    units: int
    failed: int
    errored: int
    groups: tuple[Group, ...]
    confusion: tuple[Confusion, ...]
    judge_run: str | None
    """The run whose journal holds the judge's calls, if one was asked."""
    spend: Spend
    notices: tuple[str, ...]


def diagnose(run: RunFolder, inquiry: Inquiry, notify: Notices) -> Diagnosis:
    if kind_of(run) == "diagnose":
        raise InputError(f"{run.id} only records a diagnosis. Name the run whose failures you want grouped.")
    if inquiry.max_calls < 0:
        raise InputError("`max_calls` is 0 or more.")
    with run_units(run) as stored:
        inputs = stored.inputs
        id = (
            inquiry.candidate
            or (inputs.scope.candidate if inputs.scope else state_of(run).winner)
            or BASELINE
        )
        if not (pairs := stored.chosen([id], inquiry.splits, test=False)):
            raise InputError(
                f"`{id}` has no unit in these splits of {run.id}. Test cases need `--split test`."
            )
        by_assertion = [_by_assertion(stored, job, unit) for job, unit in pairs if unit.status == "failed"]
        tables = confusions(stored, pairs)
    if any(unit.split == "test" for _, unit in pairs):
        notify("A change drawn from test cases can no longer be confirmed on them.")
    # A reply that is missing has its cause on record. The rest are shuffled, as the limit may cut them short.
    unexplained = [each.failures[0] for each in by_assertion if each.name != UNANSWERED]
    unexplained.sort(key=lambda each: digest("diagnosis-order/1", each.prompt, each.output))
    found: list[Cause] = []
    outcome = None
    if unexplained and inquiry.max_calls and not inquiry.skip_judge and (now := _with_present_judge(inputs)):
        outcome = _consult(run, now, pairs[0][0].candidate, unexplained, inquiry, notify, found)
    explained = {failure.locator for cause in found for failure in cause.failures}
    rest = [each for each in by_assertion if each.failures[0].locator not in explained]
    return Diagnosis(
        run.id,
        id,
        outcome.status if outcome else "completed",
        outcome.message if outcome else None,
        len(pairs),
        len(by_assertion),
        sum(unit.status == "errored" for _, unit in pairs),
        (*_groups(found, "judge"), *_groups(rest, "assertion")),
        tables,
        outcome.run if outcome else None,
        outcome.spend if outcome else Totals().spend(),
        notify.said,
    )


def _by_assertion(stored: RunUnits, job: Job, unit: Unit) -> Cause:
    case, marks, result = job.case, marks_of(unit, stored.store), result_of(unit, stored.store)
    graded = results(case.assertions, marks)
    failing = [each for each in graded if each.passed is False]
    failing = failing or [each for each in graded if each.state == "abstained"]
    reason = "\n".join(shown_reasons(case, marks)) or "\n".join(each.reason for each in failing)
    output = result.reply.text if result and result.reply.finish != "too_long" else ""
    steps = trimmed(result.reply.transcript) if result and result.reply.transcript else ""
    failure = Failure(locator(stored.run.id, job), case.prompt, output, case.expected, reason, steps)
    if not failing or any(mark and mark.unanswered for mark in marks):
        return Cause(UNANSWERED, diagnosis.usual_fix(UNANSWERED), (failure,))
    name = " and ".join(f"`{each.id}`" for each in failing)
    return Cause(f"fails {name}", diagnosis.usual_fix(failing[0].type), (failure,))


def _groups(causes: Sequence[Cause], by: Literal["judge", "assertion"]) -> list[Group]:
    return [
        Group(
            cause.name,
            by,
            len(cause.failures),
            cause.fix,
            min(cause.failures, key=lambda each: len(each.prompt) + len(each.output)),
            tuple(each.locator for each in cause.failures),
        )
        for cause in diagnosis.merged(causes)
    ]


def _with_present_judge(inputs: Inputs) -> Inputs | None:
    """The campaign file has the last word on the judge and the budget. None if there is no judge."""
    if inputs.path and inputs.path.is_file():
        problems = Problems()
        file = load_campaign(inputs.path, problems)
        problems.raise_any()
        now = {"judge": file.spec.judge, "budget": file.spec.budget}
        inputs = replace(inputs, spec=inputs.spec.model_copy(update=now), locate=file.locate)
    return inputs if inputs.spec.judge else None


def _consult(
    run: RunFolder,
    inputs: Inputs,
    candidate: Candidate,
    failures: Sequence[Failure],
    inquiry: Inquiry,
    notify: Notices,
    found: list[Cause],
) -> Outcome:
    """Adds to `found` as it goes, so that a pause keeps what was paid for."""
    budget = inputs.spec.budget
    limit = (
        inquiry.max_calls
        if budget.max_judge_calls is None
        else min(inquiry.max_calls, budget.max_judge_calls)
    )
    spec = inputs.spec.model_copy(update={"budget": budget.model_copy(update={"max_judge_calls": limit})})
    rig = grading_rig(replace(inputs, spec=spec, variants=(), cases=(), scope=Scope(BASELINE, 1)), notify)
    judge = rig.judge(None)
    rig.check_ready()
    subject = "\n\n".join(candidate.files[path] for path in inputs.subject.prose(candidate))
    base_id = f"{spec.id}-diagnose-{digest('diagnosis/1', run.id, judge.identity, failures)[:8]}"
    own = latest_numbered(run.state, base_id, fresh=inquiry.fresh)
    opening = Opening(rig, own, {}, is_fresh(own, base_id, asked=inquiry.fresh), Brake())

    async def sit() -> Outcome:
        async with open_session(opening) as session:
            hearing = _Hearing(session, judge, Purpose("judge", candidate.id), subject, limit, found)
            await session.conduct(lambda: hearing.hear(failures))
            return session.outcome()

    return run_blocking(sit, opening.brake)


class _OutOfCalls(Exception):
    pass


@dataclass
class _Hearing:
    session: Session
    judge: Model
    purpose: Purpose
    subject: str
    limit: int
    found: list[Cause]
    asked: int = 0

    async def hear(self, failures: Sequence[Failure]) -> Mapping[str, object]:
        """One request after another, each told of the causes so far."""
        for start in range(0, len(failures), FAILURES_A_CALL):
            try:
                await self._batch(failures[start : start + FAILURES_A_CALL])
            except _OutOfCalls:
                self.session.rig.notify(
                    f"The limit on judge calls left {len(failures) - start:,} of {len(failures):,} failures "
                    "to be grouped by assertion. Raise `--max-calls`, and any `budget.max_judge_calls`."
                )
                break
        return {}

    async def _batch(self, failures: Sequence[Failure]) -> None:
        known = [cause.name for cause in diagnosis.merged(self.found)]
        for again in (False, True):
            reply = await self._ask(diagnosis.request(self.subject, failures, known, again=again))
            try:
                self.found += diagnosis.read_causes(reply, failures)
                return
            except Unreadable as fault:
                if again:
                    self.session.rig.notify(
                        f"{fault} Those failures are grouped by assertion; `--fresh` asks anew."
                    )

    async def _ask(self, messages: Sequence[Message]) -> Reply:
        session, key = self.session, judge_key(self.judge, messages, 0)
        # A call that a kill left in doubt has used up the limit too.
        used_up = session.ledger.totals.used["max_judge_calls"] >= self.limit
        if self.asked >= self.limit or (
            used_up and not session.store.find_result(key, reuse=not session.fresh)
        ):
            raise _OutOfCalls
        self.asked += 1
        try:
            result, _ = await self.judge.ask(session.cashier, key, self.purpose, lambda: messages)
        except UnitError as error:
            raise Paused("errors", f"The judge cannot be reached. {error}") from None
        return result.reply
