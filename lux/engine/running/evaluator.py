"""Run and grade units. It holds no cases, so it reaches only those that it is handed."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from lux.cases.case import Case
from lux.core.errors import LuxError, Paused, UnitError
from lux.core.replies import Reply
from lux.core.secrets import redact
from lux.core.tasks import together
from lux.core.text import shorten
from lux.core.transcript import Transcript
from lux.drivers.driver import Driver
from lux.engine.results import UnitCounts
from lux.engine.running.evidence import Evidence
from lux.engine.running.judging import GRADING, Grading
from lux.engine.setup.rig import Rig
from lux.ledger.ledger import Ledger, Purpose
from lux.models.metered import Cashier
from lux.store.rows import Result, Unit
from lux.store.store import Store
from lux.subjects.candidate import Candidate

# So many errors in a row is an outage, and trying the remaining units would only take time.
_OUTAGE = 24
_UNITS_BETWEEN_YIELDS = 200


@dataclass(frozen=True, slots=True)
class Job:
    candidate: Candidate
    profile: str
    case: Case
    repetition: int


class Evaluator:
    def __init__(
        self, rig: Rig, store: Store, ledger: Ledger, cashier: Cashier, on_unit: Callable[[Job, Unit], None]
    ) -> None:
        self.evidence = Evidence(store.units())
        self.round = 0
        self._rig = rig
        self._store = store
        self._ledger = ledger
        self._cashier = cashier
        self._on_unit = on_unit
        self._paid: set[tuple[object, ...]] = set()
        self._errored = {unit.names: unit for unit in self.evidence if unit.carried}
        self.reused = sum(unit.status != "errored" or unit.carried for unit in self.evidence)
        self.running = self.done = 0
        self._errors_in_a_row = 0
        inputs = rig.inputs
        self._workers = max(inputs.spec.concurrency, *(meter.own_concurrency for meter, _ in rig.meters()))
        surely_run = inputs.cases if inputs.scope else inputs.split(inputs.ranking_split)
        self._least_units = len(surely_run) * len(rig.drivers) * inputs.repetitions(inputs.ranking_split)

    @property
    def paid(self) -> int:
        return len(self._paid)

    def counts(self) -> UnitCounts:
        errored = {unit.names for unit in self.evidence if unit.status == "errored"}
        run = len(self._paid - errored)
        return UnitCounts(run, self.evidence.count - run - len(errored), len(errored))

    def jobs(self, candidates: Sequence[Candidate], cases: Sequence[Case]) -> Iterator[Job]:
        """A candidate at a time, which keeps a provider's prefix cache warm."""
        for candidate in candidates:
            for profile in self._rig.drivers:
                for case in cases:
                    for repetition in range(1, self._rig.inputs.repetitions(case.split) + 1):
                        yield Job(candidate, profile, case, repetition)

    def known(self, job: Job) -> Unit | None:
        return self.evidence.of(job.candidate, job.case.split).get((job.profile, job.case.id, job.repetition))

    async def evaluate(self, candidates: Sequence[Candidate], cases: Sequence[Case]) -> None:
        """A barrier: returns once every unit has an outcome, with no more errors than the run may carry."""
        most = len(candidates) * len(cases) * len(self._rig.drivers) * 64
        await self.evaluate_jobs(self.jobs(candidates, cases), most)

    async def evaluate_jobs(self, jobs: Iterator[Job], most_at_once: int) -> None:
        await together(self._work(jobs) for _ in range(min(self._workers, most_at_once)))
        self._check_errors()

    def carry_errors(self, split: str) -> None:
        """A decision is about to rest on these units as they are, so they are not tried again."""
        for names, unit in self._errored.items():
            if unit.split == split and not unit.carried:
                self._errored[names] = self._keep(replace(unit, carried=True))

    async def _work(self, jobs: Iterator[Job]) -> None:
        try:
            for count, job in enumerate(jobs, 1):
                self._ledger.raise_if_stopped()
                earlier = self.known(job)
                if earlier is None or (earlier.status == "errored" and earlier.names not in self._errored):
                    self.running += 1
                    try:
                        unit = await self._run(job, earlier)
                    finally:
                        self.running -= 1
                    self._record(job, unit)
                if count % _UNITS_BETWEEN_YIELDS == 0:
                    await self._ledger.sync()  # Reused units never wait, and would starve all else.
        except LuxError as error:
            self._ledger.stop(error)
            raise
        except Exception as error:
            self._ledger.stop(Paused("fault", f"lux itself failed: {_reason(repr(error))}"))
            raise

    def _record(self, job: Job, unit: Unit) -> None:
        if unit.names in self._paid or unit.status == "errored":
            self.done += 1
        else:
            self.reused += 1
        self._on_unit(job, self._keep(unit))
        if unit.status != "errored":
            self._errors_in_a_row = 0
            return
        self._errored[unit.names] = unit
        self._errors_in_a_row += 1
        if self._errors_in_a_row >= _OUTAGE:
            self._check_errors()

    def _keep(self, unit: Unit) -> Unit:
        self.evidence.add(unit)
        self._store.add_unit(unit)
        return unit

    def _check_errors(self) -> None:
        # Early on, a share of the few units so far would say little.
        units = max(self.evidence.count, self._least_units)
        rate = self._rig.inputs.spec.max_error_rate
        if len(self._errored) > rate * units + 1e-9:
            last = next(reversed(self._errored.values()))
            raise Paused(
                "errors",
                f"{len(self._errored):,} of {self.evidence.count:,} units errored, and `max_error_rate` is "
                f"{rate:g}. They have no score, and are tried again when you go on.\n"
                f"Case `{last.case}`: {last.reason}",
            )

    async def _run(self, job: Job, earlier: Unit | None) -> Unit:
        candidate, case, driver = job.candidate, job.case, self._rig.drivers[job.profile]
        purpose = Purpose("subject", candidate.id, case.split, job.profile)
        names = (candidate.hash, case.split, job.profile, case.id, job.repetition)
        errors = earlier.grading_errors if earlier else 0
        unit = partial(Unit, *names, self.round, cluster=case.cluster, basis=self._rig.grader.basis(case))
        GRADING.set(grading := Grading(self._store, self._cashier, purpose, errors, candidate=candidate))
        try:
            result, paid = await driver.run(self._cashier, purpose, candidate, case, job.repetition)
        except UnitError as error:
            key = driver.key(candidate, case, job.repetition)
            errors += any(assertion.fail_fast for assertion in case.assertions)  # Its judge may be at fault.
            return unit("errored", None, _reason(error), metrics={}, key=key, grading_errors=errors)
        if paid:
            self._paid.add(names)
        if result.reply.finish == "length":
            self._rig.notify(
                f"Some replies on profile `{job.profile}` were truncated at the output limit. They are "
                "charged, and count as failed. If the limit is at fault, raise `max_output_tokens`."
            )
        metrics = _usage_metrics(driver, result)
        graded = await self._rig.grader.grade(
            case, result.reply, result.hash, metrics.get("cost_usd"), metrics["latency_ms"]
        )
        if graded.status != "errored":
            metrics["judge_tokens"] = graded.metrics.get("judge_tokens", 0.0)
        if graded.status == "passed" and (agent := self._rig.agents.get(job.profile)):
            await agent.passed(self._store, candidate, case, job.repetition)
        return unit(
            graded.status,
            graded.score,
            # The grades hold a failure's reasons; an error's is kept nowhere else.
            _reason(graded.reason) if graded.status == "errored" else "",
            metrics={**graded.metrics, **metrics},
            key=result.key,
            source=result.run,
            result=result.hash,
            grades=tuple(None if key is None else (key, grading.hashes[key]) for key in graded.keys),
            grading_errors=errors + (graded.status == "errored"),
        )


def _reason(error: object) -> str:
    return shorten(redact(str(error)), 4000)


def _usage_metrics(driver: Driver, result: Result) -> dict[str, float]:
    if result.reply.transcript:
        return _conversation_metrics(driver, result, result.reply.transcript)
    metrics = {"latency_ms": result.latency_ms}
    # At today's price, so that a reused unit compares fairly with a new one.
    if (cost := driver.meter.charge(result.reply)[1]) is not None:
        metrics["cost_usd"] = float(cost)
    if result.reply.usage:
        metrics["tokens"] = float(result.reply.usage.total)
    return metrics


def _conversation_metrics(driver: Driver, result: Result, transcript: Transcript) -> dict[str, float]:
    metrics = {
        "latency_ms": round(sum(turn.latency_ms for turn in transcript.turns), 1) or result.latency_ms,
        "tool_calls": float(len(transcript.tool_calls)),
        "interrupts": float(len(transcript.interrupts)),
    }
    earlier = (Reply("", call.usage, call.cost_usd) for call in transcript.earlier_calls)
    costs = [driver.meter.charge(reply)[1] for reply in (result.reply, *earlier)]
    if None not in costs:
        metrics["cost_usd"] = float(sum(filter(None, costs)))
    if usage := result.reply.total_usage:
        metrics["tokens"] = float(usage.total)
    return metrics
