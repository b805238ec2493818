"""`lux grade`: grade an old run's stored replies as the campaign now would, in a run of its own."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import cast

from lux.cases.case import Case
from lux.core.errors import InputError, Problems, RunBusy
from lux.core.hashing import digest
from lux.core.replies import Reply
from lux.drivers.driver import Driver
from lux.engine.campaign.tuning import with_present_limits
from lux.engine.judges.regrading_cases import graded_anew
from lux.engine.results import EvalResult, EvalSummary
from lux.engine.running.evaluator import Job
from lux.engine.running.evidence import result_of
from lux.engine.running.observer import Notices
from lux.engine.running.session import Brake, Opening, Session, open_session
from lux.engine.running.unit_results import locator, unit_result
from lux.engine.setup.identity import live_parts
from lux.engine.setup.inputs import Inputs, Scope
from lux.engine.setup.loading import Source, load
from lux.engine.setup.rig import Rig
from lux.engine.setup.snapshot import read_snapshot, write_settings
from lux.engine.stored.run_units import run_units
from lux.engine.stored.runs import is_fresh, kind_of, latest_numbered
from lux.grading.assertion import Assertion
from lux.grading.assertions.python import Python
from lux.ledger.ledger import Purpose
from lux.models.metered import Cashier, Meter
from lux.search.outcome import Outcome
from lux.search.scorecard import Scorecard, Summary
from lux.spec.agent import AgentProfile
from lux.store.folder import RunFolder
from lux.store.locks import is_live
from lux.store.rows import Result, Unit
from lux.store.store import Store, reading
from lux.subjects.candidate import BASELINE, Candidate

_SOURCE = "regraded run"
_CANDIDATES = "regraded candidates"
_NO_METER = Meter("stored replies", "")
Pair = tuple[Job, Unit]


@dataclass(frozen=True)
class Change:
    locator: str
    before: str
    after: str


@dataclass(frozen=True)
class Rescored:
    candidate: str
    split: str
    before: Summary
    after: Summary


@dataclass(frozen=True)
class GradeResult(EvalResult):
    regraded: str
    """The old run."""
    changes: tuple[Change, ...]
    """The units whose status is not what it was."""
    scores: tuple[Rescored, ...]


@dataclass(frozen=True)
class Regrading:
    opening: Opening
    source: RunFolder
    pairs: Sequence[Pair]
    """Each job as it is now graded, with its unit in the old run."""


class StoredDriver(Driver):
    """Answers with an old run's results. It has no way to reach the subject."""

    identity = "stored"

    store: Store
    """The new run's, once that is open."""

    def __init__(self, pairs: Sequence[Pair]) -> None:
        self._units = {(unit.candidate, unit.case, unit.repetition): unit for _, unit in pairs}

    @property
    def meter(self) -> Meter:
        return _NO_METER

    def key(self, candidate: Candidate, case: Case, repetition: int) -> str:
        return self._units[candidate.hash, case.id, repetition].key

    async def run(
        self, cashier: Cashier, purpose: Purpose, candidate: Candidate, case: Case, repetition: int
    ) -> tuple[Result, bool]:
        unit = self._units[candidate.hash, case.id, repetition]
        result = result_of(unit, self.store)
        assert result is not None
        self.store.add_reuse(result)
        return replace(result, reply=_costing(result.reply, unit.metrics.get("cost_usd"))), False


def _costing(reply: Reply, cost_usd: float | None) -> Reply:
    """With what the whole unit cost in its own run on its last call, so that no price is looked up again."""
    if transcript := reply.transcript:
        earlier = tuple(replace(call, cost_usd=0) for call in transcript.earlier_calls)
        transcript = replace(transcript, earlier_calls=earlier)
    return replace(reply, cost_usd=cost_usd, transcript=transcript)


def open_regrading(
    run: RunFolder,
    notify: Notices,
    campaign: Source | None = None,
    candidates: Sequence[str] = (),
    splits: Sequence[str] = (),
) -> Regrading:
    source = _original(run)
    with run_units(source) as stored:
        old, chosen = stored.inputs, stored.chosen(candidates, splits, test=True)
    if old.rules.grader:
        raise InputError(
            f"{source.id} is a grader campaign's run, which has only the judge to run. Use `lux run`."
        )
    if campaign is None and not (old.path and old.path.is_file()):
        raise InputError(f"The campaign file of {source.id} cannot be found. Name it with `--campaign`.")
    present = load(campaign or str(old.path), notify, source.state.path).inputs
    pairs = _paired(chosen, present.cases, source.id, notify)
    if old.scope and old.scope.stop_on_pass:
        notify(f"{source.id} stopped each case at its first pass, so its scores flatter, before and now.")
    scored = {job.candidate.id: job.candidate for job, _ in pairs}
    cases = {job.case.id: job.case for job, _ in pairs}
    now = {key: getattr(present.spec, key) for key in ("judge", "budget", "concurrency", "max_error_rate")}
    inputs = replace(
        old,
        spec=old.spec.model_copy(update={**now, "optimizer": ()}),
        folder=present.folder,
        path=present.path,
        locate=present.locate,
        variants=tuple(each for each in scored.values() if each.id != BASELINE),
        cases=tuple(cases[case.id] for case in old.cases if case.id in cases),
        scope=Scope(next(reversed(scored)), max(job.repetition for job, _ in pairs)),
    )
    rig = grading_rig(inputs, notify)
    parts = {**live_parts(rig), _SOURCE: source.id, _CANDIDATES: " ".join(scored)}
    base_id = f"{old.spec.id}-grade-{_name(rig, source, pairs)}"
    new = latest_numbered(source.state, base_id, fresh=False)
    rig.check_ready()
    return Regrading(Opening(rig, new, parts, is_fresh(new, base_id, asked=False), Brake()), source, pairs)


def reopen_regrading(run: RunFolder, notify: Notices) -> Regrading:
    """From its own snapshot, for `lux resume`."""
    with reading(run) as store:
        snapshot = read_snapshot(run, store)
    rig = grading_rig(with_present_limits(snapshot.inputs, notify), notify)
    if live_parts(rig)["assertions"] != snapshot.live_parts["assertions"]:
        raise InputError(f"The code behind the assertions has changed since {run.id} began. Use `lux grade`.")
    cases, source = {case.id: case for case in rig.inputs.cases}, _original(run)
    with run_units(source) as stored:
        chosen = stored.chosen(snapshot.live_parts[_CANDIDATES].split(), (), test=True)
    pairs = [(replace(job, case=cases[u.case]), u) for job, u in chosen if u.source and u.case in cases]
    rig.check_ready()
    return Regrading(Opening(rig, run, snapshot.live_parts, False, Brake()), source, pairs)


def grading_rig(inputs: Inputs, notify: Notices) -> Rig:
    """With no drivers, so that neither the subject's key nor its code is needed."""
    problems = Problems()
    rig = Rig(inputs, notify, problems, broken=frozenset({"profiles"}))
    if not problems.found and _needs_the_drivers(inputs):
        # Made, and never run: they say what the results can hold, and rebuild an agent's workspace.
        rig.agents.update(Rig(inputs, notify, problems).agents)
    problems.raise_any()
    return rig


def _needs_the_drivers(inputs: Inputs) -> bool:
    agents = any(isinstance(profile, AgentProfile) for profile in inputs.spec.profiles.values())
    return any(
        cast(Assertion, each).requirement or (agents and isinstance(each, Python))
        for each in inputs.assertions
    )


def _original(run: RunFolder) -> RunFolder:
    """The run that made the replies."""
    if kind_of(run) == "grade":
        with reading(run) as store:
            run = run.state.run(read_snapshot(run, store).live_parts[_SOURCE])
        if not run.journal.exists():
            raise InputError(f"Run {run.id}, which made these replies, is gone. Use `lux eval`.")
    if is_live(run):
        raise RunBusy(f"Run {run.id} is still going. Wait for it, or stop it first.")
    return run


def _paired(chosen: Sequence[Pair], present: Sequence[Case], run: str, notify: Notices) -> list[Pair]:
    answered = [(job, unit) for job, unit in chosen if unit.source]
    if not answered:
        raise InputError(f"Run {run} has no stored reply to grade among the units asked for.")
    old = {job.case.id: job.case for job, _ in answered}
    cases = graded_anew(old.values(), present)
    if not cases:
        raise InputError(f"The campaign has none of the cases of {run} any more. Use `lux eval`.")
    if gone := [id for id in old if id not in cases]:
        notify(
            f"{len(gone):,} of {len(old):,} cases are left out, as the campaign no longer has their input "
            f"(the first is `{gone[0]}`)."
        )
    if len(answered) < len(chosen):
        notify(
            f"{len(chosen) - len(answered):,} of {len(chosen):,} units are left out, as they have no reply."
        )
    return [(replace(job, case=cases[unit.case]), unit) for job, unit in answered if unit.case in cases]


def _name(rig: Rig, source: RunFolder, pairs: Sequence[Pair]) -> str:
    cases = {
        case.id: (case.fields, case.expected, case.hidden, list(map(rig.grader.identity, case.assertions)))
        for case in rig.inputs.cases
    }
    results = sorted((unit.names, unit.result) for _, unit in pairs)
    return digest("regrade/1", source.id, cases, results, rig.inputs.spec.max_error_rate)[:8]


async def regrade(regrading: Regrading) -> GradeResult:
    rig, pairs = regrading.opening.rig, regrading.pairs
    drivers = {
        name: StoredDriver([p for p in pairs if p[0].profile == name]) for name in rig.inputs.spec.profiles
    }
    rig.drivers.update(drivers)
    async with open_session(regrading.opening) as session:
        evaluator = session.evaluator
        for driver in drivers.values():
            driver.store = session.store

        async def work() -> Mapping[str, object]:
            session.enter_phase("grade", len(pairs) - evaluator.evidence.count)
            await evaluator.evaluate_jobs((job for job, _ in pairs), len(pairs))
            return {}

        if session.completed and not evaluator.counts().errored:
            write_settings(session.run, session.inputs)
        else:
            await session.conduct(work)
        return _result(session, regrading)


def _result(session: Session, regrading: Regrading) -> GradeResult:
    rows = [(job, old, session.evaluator.known(job)) for job, old in regrading.pairs]
    results = tuple(unit_result(job, new, session.store) for job, _, new in rows)
    groups: defaultdict[tuple[str, str], list[tuple[Unit, Unit]]] = defaultdict(list)
    for job, old, new in rows:
        if new:
            groups[job.candidate.id, old.split].append((old, new))
    counts = Counter(result.status for result in results)
    # The units of several candidates have no one score.
    alone = len({job.candidate.id for job, _, _ in rows}) == 1
    score = _summary([new for _, _, new in rows if new and alone])
    return GradeResult(
        **vars(session.outcome()),
        summary=EvalSummary(
            counts["passed"], counts["failed"], counts["errored"], counts["cancelled"], score
        ),
        results=results,
        regraded=regrading.source.id,
        changes=tuple(
            Change(locator(session.run.id, job), old.status, new.status)
            for job, old, new in rows
            if new and new.status != old.status
        ),
        scores=tuple(
            Rescored(*key, *map(_summary, zip(*units, strict=True))) for key, units in groups.items()
        ),
    )


def _summary(units: Sequence[Unit]) -> Summary:
    outcomes = [
        Outcome(u.profile, u.case, u.cluster, u.repetition, u.status, u.score, u.basis, u.metrics)
        for u in units
    ]
    return Scorecard("", 0, outcomes).summary()
