"""A run's spend by role and model, with what is in doubt and what reuse saved."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from lux.core.money import ZERO, Usage, dollars
from lux.engine.stored.reading import StoredRun
from lux.reports.text import counted


@dataclass(frozen=True)
class Line:
    role: str
    model: str
    calls: int
    cost_usd: float
    in_doubt_usd: float
    tokens_in: int
    tokens_out: int


def bill_lines(run: StoredRun) -> list[Line]:
    """The dearest first."""
    lines = []
    for (role, model), tally in run.spending.by_role_and_model.items():
        usage = Usage(*tally.tokens)
        money = float(tally.cost), float(tally.in_doubt)
        lines.append(Line(role, model, tally.calls, *money, usage.total - usage.output, usage.output))
    return sorted(lines, key=lambda line: (-line.cost_usd, -line.calls, line.role, line.model))


def bill_notes(run: StoredRun) -> Iterator[str]:
    spend, totals = run.result.spend, run.totals
    if spend.in_doubt_calls:
        yield (
            f"In doubt: {counted(spend.in_doubt_calls, 'call')} with no known cost, which may add up to "
            f"{dollars(spend.in_doubt_usd)} to the provider's bill."
        )
    else:
        yield "Nothing is in doubt."
    if spend.unpriced_calls:
        yield f"The cost of {counted(spend.unpriced_calls, 'call')} is not known."
    if costs := [result.cost or ZERO for result in run.store.reused_results()]:
        yield f"Reuse saved {counted(len(costs), 'call')} and {dollars(sum(costs, ZERO))}."
    else:
        yield "Nothing was reused from other runs."
    if spend.refused_calls:
        yield f"The provider turned away {counted(spend.refused_calls, 'attempt')}, at no cost."
    if totals.overrun_calls:
        yield f"{counted(totals.overrun_calls, 'call')} cost {dollars(totals.overrun)} more than reserved."
