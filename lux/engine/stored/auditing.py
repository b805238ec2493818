"""`lux audit`: verify a run's journal and evidence, and total its spend. Runs none of the user's code."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass, replace

from lux.core.errors import InputError, IntegrityError, suggest
from lux.core.money import ZERO, Usage
from lux.engine.campaign.findings import Findings, last_round
from lux.engine.running.evidence import Evidence, marks_of, result_of
from lux.engine.setup.inputs import Inputs
from lux.engine.setup.snapshot import read_snapshot
from lux.grading.verdict import combine
from lux.ledger.audit import DIMENSIONS, JournalAudit, check_blobs
from lux.ledger.journal import MALFORMED, last_record
from lux.ledger.totals import Spend, Tally
from lux.store.folder import RunFolder
from lux.store.locks import is_live
from lux.store.store import Store, reading


@dataclass(frozen=True)
class Amount:
    calls: int
    cost_usd: float


@dataclass(frozen=True)
class Group:
    key: Mapping[str, str | None]
    """The value of each dimension asked for."""
    calls: int
    cost_usd: float
    in_doubt_usd: float
    in_doubt_calls: int
    refused_calls: int
    unpriced_calls: int
    tokens: Usage


@dataclass(frozen=True)
class AuditResult:
    run: str
    ok: bool
    problems: tuple[str, ...]
    head: str
    records: int
    spend: Spend
    groups: tuple[Group, ...]
    saved_by_reuse: Amount
    """What earlier runs paid for the results that this one reused."""
    overrun: Amount
    """By how much calls cost more than was reserved for them. No integrity failure."""
    notices: tuple[str, ...]


def audit(run: RunFolder, by: Sequence[str] = (), head: str | None = None) -> AuditResult:
    for name in by:
        if name not in DIMENSIONS:
            raise InputError(f"Spend cannot be grouped by `{name}`. {suggest(name, DIMENSIONS)}")
    if head is not None and not re.fullmatch(r"[0-9a-f]{64}", head := head.strip().lower()):
        raise InputError("A head is 64 hexadecimal digits, as `lux run --json` and `lux audit` print it.")
    with reading(run) as store:
        journal = JournalAudit(run, store, by, head)
        journal.read()
        totals, problems, saved = journal.totals, journal.problems, Amount(0, 0)
        try:
            with _vouched_at(run, totals.last.get("seq", 1)):
                saved = _reused(store)
            if totals.begin and not problems:
                _check_evidence(run, store, journal)
        except IntegrityError as error:
            problems.append(str(error))
    ordered = sorted(journal.groups.items(), key=lambda item: [value or "" for value in item[0]])
    return AuditResult(
        run.id,
        not problems,
        tuple(problems),
        totals.head,
        totals.last.get("seq", 0),
        totals.spend(),
        tuple(_group(dict(zip(by, key, strict=True)), tally) for key, tally in ordered),
        saved,
        Amount(totals.overrun_calls, float(totals.overrun)),
        tuple(_notices(run, journal)),
    )


def _reused(store: Store) -> Amount:
    costs = []
    for result in store.reused_results():
        check_blobs(result, store)
        costs.append(result.cost or ZERO)
    return Amount(len(costs), float(sum(costs)))


def _group(key: Mapping[str, str | None], tally: Tally) -> Group:
    counts = (tally.in_doubt_calls, tally.refused_calls, tally.unpriced_calls)
    return Group(key, tally.calls, float(tally.cost), float(tally.in_doubt), *counts, Usage(*tally.tokens))


@contextmanager
def _vouched_at(run: RunFolder, line: int) -> Iterator[None]:
    """Names the record that the evidence fails to bear out."""
    try:
        yield
    except IntegrityError as error:
        raise IntegrityError(f"{run.journal}:{line}: {error}") from None


def _check_evidence(run: RunFolder, store: Store, journal: JournalAudit) -> None:
    totals = journal.totals
    with _vouched_at(run, 1):
        inputs = read_snapshot(run, store).inputs
    with _vouched_at(run, totals.last["seq"]):
        evidence = Evidence(store.units())
        check_units(inputs, evidence, store)
        # If the run was resumed meanwhile, its units have rightly moved on.
        ended = totals.last["type"] == "end" and last_record(run.journal).get("hash") == totals.head
        if ended and totals.last.get("evidence") != evidence.fingerprint():
            raise IntegrityError("the stored units are not those recorded here.")
        findings = Findings(inputs, evidence, {each.id: each for each in store.candidates()}, totals)
    for round in range(last_round(totals) + 1):
        if not (fixed := journal.lines.get(("finalists", str(round)))):
            continue
        try:
            _conclude(run, findings, round, journal.lines.get(("decision", str(round)), fixed))
        except IntegrityError:
            # If it fails without the decision too, the fault is in the finalists' record.
            undecided = copy(totals)
            undecided.decisions = {k: value for k, value in totals.decisions.items() if k[0] != "decision"}
            _conclude(run, replace(findings, totals=undecided), round, fixed)
            raise


def _conclude(run: RunFolder, findings: Findings, round: int, line: int) -> None:
    with _vouched_at(run, line):
        try:
            findings.conclusion(round)
        except MALFORMED:
            raise IntegrityError("a field of this record is missing or of the wrong kind.") from None


def check_units(inputs: Inputs, evidence: Evidence, store: Store) -> None:
    """Each unit's result and grades are there unchanged, and its score follows from them."""
    cases = {case.id: case for case in inputs.cases}
    for unit in evidence:
        result = result_of(unit, store)
        for blob in result.blobs if result else ():
            store.blob(blob)
        if unit.status == "errored":
            continue
        case, marks = cases.get(unit.case), marks_of(unit, store)
        fits = case is not None and len(marks) == len(case.assertions)
        status, score = combine(case.assertions, marks) if case and fits else (None, None)
        same = score == unit.score or (
            None not in (score, unit.score) and math.isclose(score or 0, unit.score or 0)
        )
        if status != unit.status or not same:
            raise IntegrityError(
                f"store.sqlite: the score of case `{unit.case}` does not follow from its grades."
            )


def _notices(run: RunFolder, journal: JournalAudit) -> list[str]:
    totals, notices = journal.totals, []
    if is_live(run):
        notices.append("The run is still going, so calls in flight count as in doubt.")
    elif journal.torn:
        notices.append("The journal's last line is torn, as a crash can leave it. Resuming sets it aside.")
    elif journal.head_at is None and not journal.problems and totals.last.get("type") != "end":
        notices.append(
            "The journal has no closing record: the run was killed, or its last lines were removed."
        )
    if journal.head_at is not None and (later := totals.last["seq"] - journal.head_at):
        notices.append(
            f"The head given is record {journal.head_at}, and does not vouch for {later} later ones."
        )
    return notices
