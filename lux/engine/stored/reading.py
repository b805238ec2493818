"""A stored run, live or not, as reports see it. Runs none of the user's code, and never holds the run."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from itertools import product
from typing import Literal, cast

from lux.cases.case import Case
from lux.core.errors import InputError, IntegrityError
from lux.engine.campaign.findings import Findings, last_round
from lux.engine.campaign.tuning import stored_proposals
from lux.engine.evaluation.eval_summary import summarise
from lux.engine.results import EvalResult, EvalSummary, Outcome, RunResult, RunStatus, UnitCounts, UnitResult
from lux.engine.running.agreement import agreements, blind_judges
from lux.engine.running.evaluator import Job
from lux.engine.running.evidence import Evidence
from lux.engine.running.unit_results import unit_result
from lux.engine.setup.snapshot import read_snapshot
from lux.engine.stored.spending import Spending
from lux.ledger.journal import JournalReader, last_record
from lux.search.scorecard import Summary
from lux.store.folder import RunFolder
from lux.store.locks import is_live
from lux.store.rows import Unit
from lux.store.store import Store, reading
from lux.subjects.candidate import Candidate

Kind = Literal["run", "eval", "grade", "diagnose"]
Status = Literal["completed", "paused", "interrupted", "running", "dead"]


def is_running(folder: RunFolder) -> bool:
    """Only the lock tells a live run from a killed one, and it is tried only if the journal has no ending."""
    return last_record(folder.journal).get("type") != "end" and is_live(folder)


class StoredRun:
    """Good inside `read_run`. Raises `IntegrityError` wherever the journal and the store disagree."""

    def __init__(self, folder: RunFolder, store: Store) -> None:
        self.folder, self.store, self.id = folder, store, folder.id
        # Asked first: a run that ends while it is read must not be taken for a dead one.
        live = is_running(folder)
        # The store is written ahead of the journal, so reading it second finds all that the journal names.
        self.spending = Spending(JournalReader(folder.journal), live=live)
        self.totals = self.spending.totals
        if not self.totals.begin:
            raise InputError(f"Run {folder.id} has not begun, so there is nothing to show. Use `lux run`.")
        self.inputs = read_snapshot(folder, store).inputs
        self.evidence = Evidence(store.units())
        self.candidates = {candidate.id: candidate for candidate in store.candidates()}
        last = self.totals.last
        self.status: Status = last["status"] if last["type"] == "end" else "running" if live else "dead"
        unmoved = last["type"] == "end" and last_record(folder.journal).get("hash") == self.totals.head
        if unmoved and last["evidence"] != self.evidence.fingerprint() and not is_live(folder):
            raise IntegrityError(
                f"store.sqlite: the units of {self.id} are not those that its journal records. "
                "Restore the state folder from a backup, or measure again with `--fresh`."
            )

    @property
    def git_commit(self) -> str | None:
        return cast(str | None, self.totals.begin.get("git_commit"))

    @cached_property
    def stop_on_pass(self) -> bool:
        return bool(self.inputs.scope and self.inputs.scope.stop_on_pass)

    @cached_property
    def cases(self) -> dict[str, Case]:
        """By id, in file order."""
        return {case.id: case for case in self.inputs.cases}

    @cached_property
    def kind(self) -> Kind:
        named = re.search(r"-(grade|diagnose)-[0-9a-f]{8}(-\d+)?$", self.id)
        return "run" if self.inputs.scope is None else cast(Kind, named[1]) if named else "eval"

    @cached_property
    def scored(self) -> tuple[Candidate, ...]:
        """The one candidate of an evaluation, or all those of any other run."""
        return (self.inputs.written[-1],) if self.kind == "eval" else tuple(self.candidates.values())

    def units(self) -> Iterator[tuple[Job, Unit | None]]:
        """By candidate, profile and case. An evaluation also lists, as None, those that it has yet to run."""
        for candidate, profile, case in product(self.scored, self.inputs.spec.profiles, self.inputs.cases):
            known = self.evidence.of(candidate, case.split)
            for repetition in range(1, self.inputs.repetitions(case.split) + 1):
                unit = known.get((profile, case.id, repetition))
                if unit or self.kind == "eval":
                    yield Job(candidate, profile, case, repetition), unit
                if self.stop_on_pass and unit and unit.status == "passed":
                    break

    def known(self, job: Job) -> Unit | None:
        return self.evidence.of(job.candidate, job.case.split).get((job.profile, job.case.id, job.repetition))

    def unit(self, job: Job) -> UnitResult:
        return unit_result(job, self.known(job), self.store)

    def results(self) -> Iterator[UnitResult]:
        """Every unit, with its reply and its grades."""
        return (unit_result(job, unit, self.store) for job, unit in self.units())

    @cached_property
    def result(self) -> RunResult | EvalResult:
        """What `--json` printed, but `units` counts the whole run, and `results()` holds the units."""
        if self.inputs.scope:
            return EvalResult(**vars(self._outcome()), summary=self._summary(), results=())
        findings = Findings(self.inputs, self.evidence, self.candidates, self.totals)
        conclusion = findings.conclusion(last_round(self.totals))
        return RunResult(
            **vars(self._outcome()),
            decision=conclusion.decision,
            verdicts=conclusion.verdicts,
            candidates=findings.candidate_results(conclusion.standings),
            proposals=stored_proposals(self.store),
        )

    def _summary(self) -> EvalSummary:
        if self.kind == "eval":
            return summarise(self.inputs, self.units())
        # Units of several candidates can be counted together, but have no one score.
        counts = Counter(unit.status for unit in self.evidence)
        no_score = Summary(None, None, None, 0, 0, counts["errored"])
        return EvalSummary(counts["passed"], counts["failed"], counts["errored"], 0, no_score)

    def _outcome(self) -> Outcome:
        errored = sum(unit.status == "errored" for unit in self.evidence)
        paid = sum(unit.source == self.id and unit.status != "errored" for unit in self.evidence)
        stop_reason = self.totals.last.get("stop_reason")
        agreement = agreements(self.evidence, self.candidates.values() if self.inputs.rules.grader else ())
        return Outcome(
            self.id,
            self.folder.path,
            cast(RunStatus, self.status),
            stop_reason,
            self._message(stop_reason),
            self.totals.head,
            self.totals.spend(open_in_doubt=self.status != "running"),
            UnitCounts(paid, self.evidence.count - paid - errored, errored),
            tuple(blind_judges(agreement)),
            agreement=agreement,
            git_commit=self.git_commit,
        )

    def _message(self, stop_reason: str | None) -> str | None:
        if self.status in ("completed", "running"):
            return None
        why = {
            "dead": "Its process ended without a word, as after a kill or a crash.",
            "interrupted": "It was interrupted.",
        }.get(self.status, f"It stopped for this reason: {str(stop_reason).replace('_', ' ')}.")
        return f"{why} Nothing paid for is lost: go on with `lux resume {self.id}`."


@contextmanager
def read_run(folder: RunFolder) -> Iterator[StoredRun]:
    with reading(folder) as store:
        yield StoredRun(folder, store)
