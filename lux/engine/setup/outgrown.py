"""Raising an agent's limit over units that ran into it begins a new run, which reuses the rest."""

from __future__ import annotations

from collections.abc import Mapping

from lux.core.hashing import digest
from lux.engine.running.evidence import result_of
from lux.engine.setup.identity import base_run_id
from lux.engine.setup.rig import Rig
from lux.engine.stored.runs import first_record, latest_numbered
from lux.store.folder import RunFolder, StateFolder
from lux.store.store import reading


def present_run_id(rig: Rig, parts: Mapping[str, str], state: StateFolder) -> str:
    id = base_run_id(rig, parts)
    while is_outgrown(rig, latest_numbered(state, id, fresh=False)):
        id = f"{id.rpartition('-')[0]}-{digest('longer-run/1', id)[:8]}"
    return id


def is_outgrown(rig: Rig, run: RunFolder) -> bool:
    """Whether any of its units failed at a limit that is now higher."""
    if not rig.agents or not first_record(run):
        return False
    with reading(run) as store:
        for unit in store.units():
            if unit.status == "failed" and not unit.score and unit.profile in rig.agents:
                result = result_of(unit, store)
                if result and rig.agents[unit.profile].outgrows(result):
                    return True
    return False
