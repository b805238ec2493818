"""Count how often a state folder has used these test cases, as each use is another chance of luck."""

from __future__ import annotations

from collections.abc import Sequence

from lux.core.hashing import digest
from lux.engine.campaign.findings import last_round
from lux.engine.running.session import Session
from lux.engine.setup.inputs import Inputs
from lux.ledger.totals import Totals
from lux.store.store import Store
from lux.subjects.candidate import Candidate


def _look(session: Session, candidate: Candidate) -> str:
    """Scoring a candidate again on its stored replies is the same look. Measuring it anew is another."""
    round = session.evaluator.round
    anew = (session.run.id, round) if session.fresh or round else None
    profiles = sorted(driver.identity for driver in session.rig.drivers.values())
    return digest("look/1", candidate.hash, profiles, anew)


def _test_inputs(inputs: Inputs) -> set[str]:
    return {case.input_key for case in inputs.split("test")}


def next_look(inputs: Inputs, store: Store, totals: Totals) -> int:
    """The look that a run's finalists have, or that a new finalist would."""
    fixed = totals.decisions.get(("finalists", str(last_round(totals))))
    return int(fixed["look"]) if fixed else 1 + len(store.looks(_test_inputs(inputs)))


def look_number(session: Session, finalists: Sequence[Candidate]) -> int:
    earlier = session.store.looks(_test_inputs(session.inputs))
    return 1 + len(earlier - {_look(session, candidate) for candidate in finalists})


async def record_look(session: Session, candidate: Candidate) -> None:
    session.store.add_look(_look(session, candidate), _test_inputs(session.inputs))
    await session.ledger.sync()
