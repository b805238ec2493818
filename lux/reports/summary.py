"""The last screen of `lux run` and `lux eval`."""

from __future__ import annotations

import os
import shlex
import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from lux.core.money import dollars
from lux.engine.results import CandidateResult, EvalResult, EvalSummary, Outcome, RunResult, UnitResult
from lux.ledger.totals import Spend
from lux.reports.agreement import agreement_lines
from lux.reports.text import counted, one_line, table
from lux.reports.triggering import triggering_lines
from lux.search.decision import Decision
from lux.search.scorecard import Summary
from lux.search.workbench import Proposal
from lux.stats.paired import Difference

_WIDTH = 100
_MOST_CANDIDATES = 12
_MOST_FAILURES = 20
_MOST_REASON_LINES = 8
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


def rejections_line(proposals: Sequence[Proposal]) -> str:
    """Empty if the guards let every proposal through."""
    kinds = Counter(each.reason.partition(":")[0] for each in proposals if each.candidate is None)
    if not kinds:
        return ""
    who = (
        "Every proposal was"
        if kinds.total() == len(proposals)
        else f"{counted(kinds.total(), 'proposal')} got"
    )
    counts = ", ".join(f"{count:,} {one_line(kind, 60)}" for kind, count in kinds.most_common())
    return f"{who} rejected before evaluation ({counts})."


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
        yield from wrapped(decision.reason.removeprefix(_headline(decision)).lstrip())
    else:
        yield from _unfinished(result)
    if scored := [candidate for candidate in result.candidates if candidate.scores]:
        yield ""
        yield from _candidates(scored, ranked=result.decision is not None)
    yield ""
    yield from agreement_lines(result.agreement)
    yield from triggering_lines(result.triggering)
    if decision and result.stop_reason in _STOPS:
        kept = sum(proposal.accepted for proposal in result.proposals)
        yield from wrapped(
            f"The search made {counted(len(result.proposals), 'proposal')}, accepted {kept}, "
            f"and ended as {_STOPS[result.stop_reason]}."
        )
    yield from wrapped(rejections_line(result.proposals))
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


def _may_be_better(result: RunResult, decision: Decision) -> bool:
    """Its gain is unconfirmed, as against vetoed or not there at all."""
    if any(verdict.vetoed and verdict.candidate == decision.finalist for verdict in result.verdicts):
        return False
    return decision.gain is None or (decision.gain.estimate or 0) > 0


def _next_steps(result: RunResult, decision: Decision | None) -> Iterator[str]:
    name = run_name(result.run_dir)
    steps = []
    if decision is None:
        # With a decision, it is `--extend` that could not begin, and resuming would not search.
        steps.append(("Keep the last decision" if result.decision else "Go on", f"lux resume {name}"))
    elif decision.outcome == "promoted":
        steps.append(("See the change", f"lux diff {name}"))
        steps.append(("Write it to your files", f"lux apply {name}"))
    elif decision.finalist:
        steps.append(("See the finalist", f"lux diff {name} --candidate {decision.finalist}"))
        if _may_be_better(result, decision):
            steps.append(("Take it anyway", f"lux apply {name} --candidate {decision.finalist}"))
    if decision:
        steps.append(("Read the report", f"lux report {name} --output report.html"))
    steps.append(("Check the bill", f"lux audit {name}"))
    width = max(len(what) for what, _ in steps) + 1
    yield from (f"{what + ':':<{width}} {command}" for what, command in steps)


def difference_text(difference: Difference) -> str:
    estimate, lower, upper = (
        f"{value * 100:+.1f}" for value in (difference.estimate, difference.lower, difference.upper)
    )
    verdict = "decisive" if difference.decisive else "not decisive"
    return f"{estimate} points ({lower} to {upper}, on {counted(difference.n, 'pair')}), {verdict}"


def failure_lines(unit: UnitResult, locator_prefix: str = "") -> Iterator[str]:
    yield f"{unit.status.upper()} {one_line(locator_prefix + unit.locator, 4000)}"
    lines = unit.reason.split("\n")
    yield from (f"  {one_line(line, 400)}" for line in lines[:_MOST_REASON_LINES])
    if len(lines) > _MOST_REASON_LINES:
        yield f"  … and {counted(len(lines) - _MOST_REASON_LINES, 'more line')}"
    # A judge's or a hook's reason need not quote the reply.
    if unit.status == "failed" and unit.output and "received" not in unit.reason.lower():
        yield f"  received: {one_line(unit.output, 200)}"


def eval_screen(
    result: EvalResult, locator_prefix: str = "", *, failures_seen: bool = False
) -> Iterator[str]:
    failures = [unit for unit in result.results if unit.status in ("failed", "errored")]
    for unit in () if failures_seen else failures[:_MOST_FAILURES]:
        yield from failure_lines(unit, locator_prefix)
    if len(failures) > _MOST_FAILURES and not failures_seen:
        yield f"… and {len(failures) - _MOST_FAILURES:,} more, which `--json` lists."
    if failures:
        yield ""
    yield from triggering_lines(result.triggering)
    yield from _eval_figures(result.summary)
    yield from agreement_lines(result.agreement)
    yield from _cost_lines(result)
    if result.status != "completed":
        yield ""
        yield from _unfinished(result)
        yield f"Go on: lux resume {run_name(result.run_dir)}"
    elif failures:
        yield f"See one in full: lux show {shlex.quote(locator_prefix + failures[0].locator)}"


def _eval_figures(summary: EvalSummary) -> Iterator[str]:
    others = {"errored": summary.errored, "cancelled": summary.cancelled}
    counts = f"{summary.passed:,} passed, {summary.failed:,} failed"
    counts += "".join(f", {count:,} {name}" for name, count in others.items() if count)
    if summary.stop_on_pass:
        yield f"{counts}. Each case stopped at its first pass, so these counts give no rate."
    else:
        yield f"{counts}. Score: {score_text(summary.score)}."
    if len(summary.profiles) > 1:
        yield from ("", *_profiles(summary), "")
    elif summary.profiles and summary.profiles[0].pass_rate.mean != summary.score.mean:
        yield f"Pass rate: {score_text(summary.profiles[0].pass_rate)}."


def _profiles(summary: EvalSummary) -> Iterator[str]:
    rated = not summary.stop_on_pass
    rows = [
        [
            each.profile,
            *(f"{count:,}" for count in (each.passed, each.failed)),
            *(f"{count:,}" * bool(count) for count in (each.errored, each.cancelled)),
            score_text(each.pass_rate) * rated,
            score_text(each.score) * (each.score.mean != each.pass_rate.mean),
        ]
        for each in summary.profiles
    ]
    header = ["profile", "passed", "failed", "errored", "cancelled", "pass rate", "score"]
    yield from (f"  {line}" for line in table(header, rows, right=(1, 2, 3, 4)))
    if summary.differences:
        yield ""
    for each in summary.differences:
        yield f"  {each.first} against {each.second}: {difference_text(each.pass_rate)}"
    if (count := len(summary.differences)) > 1:
        yield f"  These {count} intervals are widened, so that all of them hold with 95% confidence."
