"""The plan before a run, and the audit after it."""

from __future__ import annotations

import csv
import io
from collections.abc import Iterator
from decimal import Decimal

from lux.core.money import dollars, exact
from lux.engine.campaign.planning import PlanResult
from lux.engine.stored.auditing import AuditResult
from lux.reports.summary import spend_line, wrapped
from lux.reports.text import counted, spreadsheet_cell, table

_COUNTS = ("calls", "in_doubt_calls", "refused_calls", "unpriced_calls")
_TOKENS = ("input", "cache_read", "cache_write", "output")


def plan_screen(plan: PlanResult) -> Iterator[str]:
    calls, cost, gain = plan.calls, plan.cost_usd, plan.detectable_gain
    yield f"Plan for {plan.run}. Nothing was spent."
    yield ""
    sizes = (
        f"{count:,} {'in no split' if split == 'all' else split}"
        for split, count in plan.cases.items()
        if count
    )
    yield f"  Cases    {', '.join(sizes)}"
    yield f"  Calls    about {calls.expected:,}, at most {calls.max:,}"
    if calls.reusable:
        yield f"  Paid for {counted(calls.reusable, 'unit')}, left out of these figures"
    likely = "not known" if cost.expected is None else f"about {dollars(cost.expected)}"
    yield f"  Cost     {likely}" + ("" if cost.max is None else f", at most {dollars(cost.max)}")
    if gain is not None:
        yield f"  Gate     confirms a true gain of about {gain * 100:.0f} points or more, four times in five"
    for notice in plan.notices:
        yield ""
        yield from wrapped(f"Note: {notice}")


def audit_screen(audit: AuditResult) -> Iterator[str]:
    if audit.ok:
        yield f"Verified: {audit.run}"
        yield f"The chain of {counted(audit.records, 'record')}, the budget and the evidence all agree."
    else:
        yield f"Failed verification: {audit.run}"
        yield from audit.problems
    yield ""
    yield from wrapped(spend_line(audit.spend))
    if refused := audit.spend.refused_calls:
        yield f"The provider turned away {counted(refused, 'attempt')}, at no cost."
    if (saved := audit.saved_by_reuse).calls:
        yield f"Reuse saved {counted(saved.calls, 'call')} and {dollars(saved.cost_usd)}."
    if (overrun := audit.overrun).calls:
        calls = counted(overrun.calls, "call")
        yield f"Overrun: {calls} cost {dollars(overrun.cost_usd)} more than reserved."
    if audit.groups:
        yield ""
        yield from (f"  {line}" for line in _groups(audit))
    yield ""
    yield from (f"Note: {notice}" for notice in audit.notices)
    yield f"Head: {audit.head}"


def _groups(audit: AuditResult) -> list[str]:
    names = list(audit.groups[0].key)
    rows = [
        [
            *(value or "–" for value in group.key.values()),
            f"{group.calls:,}",
            dollars(group.cost_usd),
            dollars(group.in_doubt_usd) if group.in_doubt_calls else "",
            f"{group.tokens.total - group.tokens.output:,}",
            f"{group.tokens.output:,}",
        ]
        for group in audit.groups
    ]
    header = [*names, "calls", "cost", "in doubt", "tokens in", "tokens out"]
    return table(header, rows, right=range(len(names), len(header)))


def audit_csv(audit: AuditResult, by: list[str]) -> str:
    writer = csv.writer(text := io.StringIO(), lineterminator="\n")
    writer.writerow([*by, "cost_usd", "in_doubt_usd", *_COUNTS, *(f"{name}_tokens" for name in _TOKENS)])
    for group in audit.groups:
        names = [spreadsheet_cell(value or "") for value in group.key.values()]
        money = [exact(Decimal(str(amount))) for amount in (group.cost_usd, group.in_doubt_usd)]
        writer.writerow([*names, *money, *(getattr(group, name) for name in _COUNTS), *group.tokens.counts])
    return text.getvalue()
