"""The last screen of `lux run` and `lux eval`."""

from __future__ import annotations

import os
import shlex
import textwrap
from collections.abc import Iterator
from pathlib import Path

from lux.core.money import dollars
from lux.engine.results import CandidateResult, EvalResult, Outcome, RunResult, UnitResult
from lux.ledger.totals import Spend
from lux.reports.agreement import agreement_lines
from lux.reports.text import counted, one_line, table
from lux.search.decision import Decision
from lux.search.scorecard import Summary

_WIDTH = 100
_MOST_CANDIDATES = 12
_MOST_FAILURES = 20
_STOPS = {
    "budget": "it had used its share of the budget",
    "patience": "too many proposals in a row brought nothing",
    "max_candidates": "it reached `max_candidates`",
    "no_failures": "no train case was left failing",
    "converged": "it found nothing more to try",
}


def wrapped(text: str, indent: str = "") -> list[str]:
    options = {"break_long_words": False, "break_on_hyphens": False}
    lines = (textwrap.wrap(each, _WIDTH - len(indent), **options) for each in text.split("\n"))  # type: ignore[arg-type]
    return [indent + line for paragraph in lines for line in paragraph]


def run_name(run_dir: Path) -> str:
    """What to type for this run from the present folder."""
    if not os.environ.get("LUX_HOME") and run_dir.parent == Path.cwd() / ".lux" / "runs":
        return run_dir.name
    return shlex.quote(
        str(run_dir.relative_to(Path.cwd()) if run_dir.is_relative_to(Path.cwd()) else run_dir)
    )


def spend_line(spend: Spend) -> str:
    line = f"Spent {dollars(spend.cost_usd)} on {counted(spend.calls, 'call')}"
    if spend.tokens.total:
        line += f" and {counted(spend.tokens.total, 'token')}"
    if spend.in_doubt_calls:
        line += (
            f"; {counted(spend.in_doubt_calls, 'call')} in doubt may add up to {dollars(spend.in_doubt_usd)}"
        )
    if spend.unpriced_calls:
        line += f"; the cost of {counted(spend.unpriced_calls, 'call')} is not known"
    return line + "."


def _cost_lines(result: Outcome) -> list[str]:
    units = result.units
    errored = f", {units.errored:,} errored" * bool(units.errored)
    return wrapped(
        f"{spend_line(result.spend)} Units this time: {units.run:,} run, {units.reused:,} reused{errored}."
    )


def _unfinished(result: Outcome) -> Iterator[str]:
    yield "Paused." if result.status == "paused" else "Interrupted."
    if result.status == "paused":
        yield from wrapped(result.message or "")


def run_screen(result: RunResult) -> Iterator[str]:
    decision = result.decision if result.status == "completed" else None
    if decision:
        yield _headline(decision)
        yield from wrapped(decision.reason)
    else:
        yield from _unfinished(result)
    if scored := [candidate for candidate in result.candidates if candidate.scores]:
        yield ""
        yield from _candidates(scored, ranked=result.decision is not None)
    yield ""
    yield from agreement_lines(result.agreement)
    if decision and result.stop_reason in _STOPS:
        kept = sum(proposal.accepted for proposal in result.proposals)
        yield from wrapped(
            f"The search made {counted(len(result.proposals), 'proposal')}, accepted {kept}, "
            f"and ended as {_STOPS[result.stop_reason]}."
        )
    yield from _cost_lines(result)
    yield ""
    yield from _next_steps(result, decision)


def _headline(decision: Decision) -> str:
    if decision.outcome == "promoted":
        return f"Promoted: {decision.winner}"
    return "Kept the baseline." if decision.outcome == "kept_baseline" else "No candidate is eligible."


def score_text(summary: Summary | None) -> str:
    if summary is None:
        return ""
    if summary.lower is None or summary.upper is None or summary.errored:
        return str(summary)
    part = f" on {summary.n} of {summary.of}" * (summary.n < summary.of)
    return f"{summary.mean:.2f} ({summary.lower:.2f}–{summary.upper:.2f}){part}"


def _candidates(candidates: list[CandidateResult], *, ranked: bool) -> Iterator[str]:
    validated = [each for each in candidates if each.scores.keys() - {"train"}] or candidates
    order = sorted(validated, key=lambda each: each.rank or 0)
    shown = [each for n, each in enumerate(order) if n < _MOST_CANDIDATES or each.id == "baseline"]
    splits = ["validation", "test", "all"] if validated[0].scores.keys() - {"train"} else ["train"]
    profiles = list(shown[0].profiles) if len(shown[0].profiles) > 1 else []
    header = [
        "#",
        "candidate",
        *("score" if s == "all" else s for s in splits),
        *profiles,
        "cost a case",
        "bytes",
        "",
    ]
    rows = [
        [
            str(each.rank or ""),
            each.id,
            *(score_text(each.scores.get(split)) for split in splits),
            *(f"{each.profiles[name]:.2f}" if name in each.profiles else "" for name in profiles),
            dollars(cost) if (cost := each.metrics.get("cost_usd")) else "",
            f"{each.subject_bytes:,}",
            _remark(each, ranked),
        ]
        for each in shown
    ]
    yield from (f"  {line}" for line in table(header, rows, right=(len(header) - 2, len(header) - 3)))
    if len(order) > len(shown):
        yield f"  … and {len(order) - len(shown)} more, which `--json` lists."
    reasons = [each for each in shown if each.rank and len(shown) > 1]
    if reasons:
        yield ""
    for each in reasons:
        yield from wrapped(f"{each.id}: {each.reason}", "  ")


def _remark(candidate: CandidateResult, ranked: bool) -> str:
    if not candidate.complete:
        return "stopped early" if ranked else "incomplete"
    return "not eligible" if candidate.eligible is False else ""


def _next_steps(result: RunResult, decision: Decision | None) -> Iterator[str]:
    name = run_name(result.run_dir)
    steps = []
    if decision is None:
        steps.append(("Go on", f"lux resume {name}"))
    elif decision.outcome == "promoted":
        steps.append(("See the change", f"lux diff {name}"))
    elif decision.finalist:
        steps.append(("See the finalist", f"lux diff {name} --candidate {decision.finalist}"))
    steps.append(("Check the bill", f"lux audit {name}"))
    width = max(len(what) for what, _ in steps) + 1
    yield from (f"{what + ':':<{width}} {command}" for what, command in steps)


def failure_lines(unit: UnitResult) -> Iterator[str]:
    yield f"{unit.status.upper()} {one_line(unit.locator, 300)}"
    for line in unit.reason.split("\n")[:8]:
        yield f"  {one_line(line, 400)}"


def eval_screen(result: EvalResult) -> Iterator[str]:
    failures = [unit for unit in result.results if unit.status in ("failed", "errored")]
    for unit in failures[:_MOST_FAILURES]:
        yield from failure_lines(unit)
    if len(failures) > _MOST_FAILURES:
        yield f"… and {len(failures) - _MOST_FAILURES:,} more, which `--json` lists."
    if failures:
        yield ""
    yield from agreement_lines(result.agreement)
    summary = result.summary
    others = {"errored": summary.errored, "cancelled": summary.cancelled}
    counts = "".join(f", {count:,} {name}" for name, count in others.items() if count)
    yield f"{summary.passed:,} passed, {summary.failed:,} failed{counts}. Score: {score_text(summary.score)}."
    yield from _cost_lines(result)
    if result.status != "completed":
        yield ""
        yield from _unfinished(result)
        yield f"Go on: lux resume {run_name(result.run_dir)}"
