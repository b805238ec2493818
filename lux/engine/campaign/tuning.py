"""`lux run` and `lux resume`: choose the run, conduct it, and read off its result."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

import orjson

from lux.core.errors import InputError, Problems
from lux.engine.campaign.findings import Findings, last_round
from lux.engine.campaign.planning import small_test_warning
from lux.engine.campaign.procedure import Procedure
from lux.engine.campaign.searching import outlooks
from lux.engine.campaign.validating import check_written
from lux.engine.results import RunResult
from lux.engine.running.observer import Notices
from lux.engine.running.session import Brake, Opening, Session, open_session
from lux.engine.setup.identity import behaviour, live_parts
from lux.engine.setup.inputs import Inputs
from lux.engine.setup.outgrown import is_outgrown, present_run_id
from lux.engine.setup.rig import Rig
from lux.engine.setup.snapshot import read_snapshot, write_settings
from lux.engine.stored.runs import StateDir, first_record, is_fresh, latest_numbered
from lux.ledger.journal import last_record
from lux.search.workbench import Proposal
from lux.spec.load import load_campaign
from lux.store.folder import RunFolder, StateFolder
from lux.store.store import Store, reading


def opening_for(rig: Rig, state_dir: StateDir, brake: Brake, *, fresh: bool, extend: bool = False) -> Opening:
    """The run that this campaign names, checked as far as can be without touching the state folder."""
    state = StateFolder.choose(state_dir, rig.inputs.folder)
    parts = live_parts(rig)
    base_id = present_run_id(rig, parts, state)
    run = latest_numbered(state, base_id, fresh=fresh)
    return _checked(Opening(rig, run, parts, is_fresh(run, base_id, asked=fresh), brake), extend)


def opening_from_snapshot(run: RunFolder, notify: Notices, brake: Brake) -> Opening:
    if not first_record(run):
        raise InputError(f"Run {run.id} was stopped before it began. Use `lux run` with its campaign.")
    with reading(run) as store:
        snapshot = read_snapshot(run, store)
    problems = Problems()
    rig = Rig(with_present_limits(snapshot.inputs, notify), notify, problems)
    problems.raise_any()
    parts = live_parts(rig)
    if not _is_completed(run) and (
        changed := [name for name in parts if parts[name] != snapshot.live_parts.get(name)]
    ):
        raise InputError(
            f"The code or endpoint behind the {changed[0]} has changed since {run.id} began. Undo that to "
            "resume it, or use `lux run` for a new run, which reuses all that it can."
        )
    if not _is_completed(run) and is_outgrown(rig, run):
        raise InputError(
            f"Some units of {run.id} failed at a `timeout` or `max_cost_usd` that is now higher. Put it back "
            "to resume this run, or use `lux run` for a new run, which reuses the other units."
        )
    return _checked(Opening(rig, run, parts, False, brake), extend=False)


def with_present_limits(inputs: Inputs, notify: Notices) -> Inputs:
    """The budget in the campaign file is the user's last word, whatever else was edited there."""
    if inputs.path is None or not inputs.path.is_file():
        return inputs
    problems = Problems()
    with problems.collect():
        present = load_campaign(inputs.path, problems).spec
    if problems.found or present.id != inputs.spec.id:
        why = "has errors" if problems.found else "is now another campaign"
        notify(f"{inputs.path.name} {why}, so the run keeps the budget that it last had.")
        return inputs
    if not inputs.scope and behaviour(present) == behaviour(inputs.spec):
        return replace(inputs, spec=present)
    limits = {"budget": present.budget, "concurrency": present.concurrency}
    return replace(inputs, spec=inputs.spec.model_copy(update=limits))


def _is_completed(run: RunFolder) -> bool:
    return run.journal.exists() and last_record(run.journal).get("status") == "completed"


def _checked(opening: Opening, extend: bool) -> Opening:
    rig = opening.rig
    if extend and not rig.stages:
        raise InputError("`--extend` searches on, but the campaign has no `optimizer`. Add one.")
    if not rig.inputs.scope:
        outlooks(rig)
    if extend or not _is_completed(opening.run):
        rig.check_ready()
        if not rig.inputs.scope and (warning := small_test_warning(rig.inputs)):
            rig.notify(warning)
    return opening


async def tune(opening: Opening, *, extend: bool = False) -> RunResult:
    if not opening.run.journal.exists():
        await check_written(opening.rig.inputs, opening.rig.notify)
    async with open_session(opening) as session:

        async def work() -> Mapping[str, object]:
            procedure = Procedure(session)
            if extend:
                procedure.extend()
            return await procedure.run()

        if session.completed and not extend:
            write_settings(session.run, session.inputs)
        else:
            await session.conduct(work)
        return _result(session)


def _result(session: Session) -> RunResult:
    totals = session.ledger.saved_totals()
    candidates = {candidate.id: candidate for candidate in session.store.candidates()}
    findings = Findings(session.inputs, session.evaluator.evidence, candidates, totals)
    conclusion = findings.conclusion(last_round(totals))
    return RunResult(
        **vars(session.outcome()),
        decision=conclusion.decision,
        verdicts=conclusion.verdicts,
        candidates=findings.candidate_results(conclusion.standings),
        proposals=stored_proposals(session.store),
    )


def stored_proposals(store: Store) -> tuple[Proposal, ...]:
    entries = map(orjson.loads, store.proposals())
    return tuple(
        Proposal(**e | {"parents": tuple(e["parents"]), "answered": tuple(e["answered"])}) for e in entries
    )
