"""The list of runs."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from datetime import datetime

from lux.core.money import dollars
from lux.engine.stored.runs import RunState
from lux.reports.text import table


def status_screen(states: Sequence[RunState]) -> Iterator[str]:
    if not states:
        yield "There are no runs here. Name a campaign or `--state-dir`, or begin one with `lux run`."
        return
    rows = [
        [
            state.run,
            state.status,
            _result(state),
            "" if state.calls is None else f"{state.calls:,}",
            "" if state.cost_usd is None else dollars(state.cost_usd),
            dollars(state.in_doubt_usd) if state.in_doubt_usd else "",
            datetime.fromtimestamp(state.updated_at).strftime("%Y-%m-%d %H:%M") if state.updated_at else "",
        ]
        for state in states
    ]
    yield from table(
        ["run", "status", "result", "calls", "cost", "in doubt", "last record"], rows, right=(3, 4, 5)
    )
    if any(state.status in ("paused", "dead") for state in states):
        yield ""
        yield "A paused or dead run goes on with `lux resume RUN`."
    if any(state.status == "damaged" for state in states):
        yield ""
        yield "`lux audit RUN` says where a damaged run is damaged."


def _result(state: RunState) -> str:
    if state.outcome == "promoted":
        return f"promoted {state.winner}"
    return (state.outcome or state.stop_reason or "").replace("_", " ")
