"""The screen of `lux compare`."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from lux.core.money import dollars
from lux.engine.evaluation.changes import CHANGES, AssertionChange, CaseChange, Change, Reading
from lux.engine.evaluation.comparing import CompareResult, UsageChange
from lux.engine.evaluation.sides import Side
from lux.reports.summary import difference_text, wrapped
from lux.reports.text import one_line, table

_MOST_CASES = 30
_USAGE_NAMES = {"tokens": "Tokens", "cost_usd": "Cost", "tool_calls": "Tool calls"}


def compare_screen(result: CompareResult, locator_prefix: str = "") -> Iterator[str]:
    yield result.reason
    yield ""
    sides = [[name, *_side(side)] for name, side in (("A", result.a), ("B", result.b))]
    yield from (f"  {line}" for line in table(["", "run", "candidate", "commit", "from"], sides))
    yield ""
    facts = {
        "Score": result.difference and difference_text(result.difference),
        "Pass rate": result.pass_rate and difference_text(result.pass_rate),
        "Cases": _counts(result.counts),
        "Assertions": _counts(result.assertion_counts),
        **{_USAGE_NAMES[name]: _usage(name, change) for name, change in result.usage.items()},
    }
    yield from (f"{name + ':':<11} {text}" for name, text in facts.items() if text)
    for notice in result.notices:
        yield from wrapped(f"Note: {one_line(notice, 400)}")
    changed = sorted(filter(_is_news, result.cases), key=_urgency)
    if changed:
        yield ""
    for case in changed[:_MOST_CASES]:
        yield from _case(case, locator_prefix)
    if len(changed) > _MOST_CASES:
        yield f"… and {len(changed) - _MOST_CASES:,} more, which `--json` lists."


def _side(side: Side) -> list[str]:
    return [side.run, side.candidate, (side.git_commit or "")[:12], str(side.report or "")]


def _counts(counts: Mapping[Change, int]) -> str:
    return ", ".join(f"{count:,} {change}" for change, count in counts.items() if count)


def _usage(name: str, usage: UsageChange) -> str:
    before, after = (
        dollars(value) if name == "cost_usd" else f"{value:,.1f}" for value in (usage.before, usage.after)
    )
    share = f" ({usage.change / usage.before:+.0%})" if usage.before and usage.change else ""
    return f"{before} → {after} a case{share}"


def _is_news(case: CaseChange) -> bool:
    return case.lost or case.change != "unchanged" or any(map(_has_changed, case.assertions))


def _has_changed(assertion: AssertionChange) -> bool:
    """One that had no result on either side, as with `--skip-judge`, has not."""
    return assertion.change != "unchanged" and assertion.before != assertion.after


def _urgency(case: CaseChange) -> tuple[bool, int, bool]:
    return not (case.lost or case.change == "regressed"), CHANGES.index(case.change), not case.flipped


def _case(case: CaseChange, prefix: str) -> Iterator[str]:
    label = "CHECK LOST" if case.lost and case.change == "unchanged" else case.change.upper()
    yield f"{label} {one_line(prefix * bool(case.after) + case.locator, 4000)}  {_transition(case)}"
    for each in case.assertions if case.before and case.after else ():
        if _has_changed(each):
            yield f"  {one_line(each.id)}: {each.change}{' (required)' * each.lost}, {_transition(each)}"


def _transition(change: CaseChange | AssertionChange) -> str:
    return " → ".join(_reading(each) for each in (change.before, change.after) if each)


def _reading(reading: Reading) -> str:
    if reading.passed is None:
        return "no result" if reading.score is None else f"scored {reading.score:.3g}"
    verdict = {1.0: "passed", 0.0: "failed"}.get(reading.passed, f"passed {reading.passed:.0%}")
    return verdict if reading.score in (None, reading.passed) else f"{verdict} ({reading.score:.3g})"
