"""What a run comes to, in the words and figures that every report for people leads with."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from lux.cases.case import Split
from lux.engine.results import CandidateResult, EvalResult, RunResult
from lux.engine.stored.reading import StoredRun
from lux.reports.summary import difference_text, score_text
from lux.reports.text import counted
from lux.search.decision import Decision
from lux.search.gate import Gain, judge
from lux.search.metrics import Metric
from lux.search.scorecard import Summary
from lux.subjects.candidate import BASELINE, Candidate

Tone = Literal["good", "bad", "neutral", "waiting"]
WHY_TEST_IS_HIDDEN = (
    "Whoever reads test cases starts to tune to them, and their score then stops being a fair check."
)
_UNFINISHED = {"running": "Running", "paused": "Paused", "interrupted": "Interrupted", "dead": "Stopped"}


@dataclass(frozen=True)
class SplitGain:
    split: Split
    gain: Gain
    metric: Metric
    level: float
    """The confidence of each bound."""
    baseline: Summary
    challenger: Summary

    @property
    def figure(self) -> str:
        return self.metric.show_change(self.gain.estimate or 0)

    def mean(self, summary: Summary) -> str:
        if summary.mean is None:
            return "none"
        return f"{summary.mean:.2f}" if self.metric.in_points else self.metric.show(summary.mean)

    @property
    def measure(self) -> str:
        name = self.metric.name
        if self.metric.in_points:
            return "points" + " of pass rate" * (name == "pass_rate")
        return f"in `{name}`" if self.metric.higher_is_better else f"saved in `{name}`"

    @property
    def interval(self) -> str:
        ends = (self.gain.lower, self.gain.upper)
        return " to ".join("no bound" if end is None else self.metric.show_change(end) for end in ends)


@dataclass(frozen=True)
class Story:
    """Names in its sentences are set between backticks."""

    tone: Tone
    badge: str
    headline: str
    reason: str
    challenger: Candidate | None = None
    """The candidate to hold against the baseline: the winner, or else the one that came closest."""
    gains: tuple[SplitGain, ...] = ()
    steps: tuple[tuple[str, str], ...] = ()
    """What to do next, and the command for it."""


def story_of(run: StoredRun) -> Story:
    result = run.result
    if run.kind == "diagnose":
        return Story("neutral", "Diagnosis", "This run only paid for `lux diagnose`.", "It has no units.")
    if isinstance(result, EvalResult):
        return _evaluation(run, result)
    if result.status != "completed" or result.decision is None:
        word = _UNFINISHED[run.status]
        reason = result.message or "The scores below are partial, and will change."
        return Story("waiting", word, f"{word}, with no decision yet.", reason)
    return _decided(run, result, result.decision)


def _decided(run: StoredRun, result: RunResult, decision: Decision) -> Story:
    challenger = run.candidates[decision.finalist] if decision.finalist else None
    gains = _gains(run, result, challenger) if challenger else ()
    name = f"`{decision.finalist}`"
    if decision.outcome == "promoted":
        test = gains[0]
        headline = f"{name} wins: {test.figure} {test.measure} over the baseline on unseen test cases."
        if (test.gain.lower or 0) <= 0:  # A negative `min_gain` lets a candidate win without being better.
            headline = (
                f"{name} wins, within the loss allowed: {test.figure} {test.measure} on unseen test cases."
            )
        steps = (("Ship it", f"lux apply {run.id}"),)
        return Story("good", "Promoted", headline, decision.reason, challenger, gains, steps)
    if decision.outcome == "none_eligible":
        return Story("bad", "None eligible", "No candidate is eligible to win.", decision.reason)
    why = f"{name} was not confirmed to be better" if challenger else "no candidate did better"
    return Story(
        "neutral", "Baseline kept", f"The baseline stays: {why}.", decision.reason, challenger, gains
    )


def _gains(run: StoredRun, result: RunResult, challenger: Candidate) -> tuple[SplitGain, ...]:
    """The gate's own finding, then the same reckoning on the cases that chose the challenger."""
    rules, ranking = run.inputs.rules, run.inputs.ranking_split
    metric = rules.metric(rules.promotion.metric)
    gains = []
    for split in ("test", ranking):
        before, after = (run.evidence.card(each, split) for each in (run.inputs.baseline, challenger))
        if split == ranking:
            verdict = judge(after, before, rules, look=1)
        elif tried := [each for each in result.verdicts if each.candidate == challenger.id]:
            verdict = tried[0]
        else:
            continue
        if verdict.gain.estimate is not None:
            summaries = before.summary(metric.name), after.summary(metric.name)
            gains.append(SplitGain(split, verdict.gain, metric, 1 - verdict.alpha, *summaries))
    return tuple(gains)


def _evaluation(run: StoredRun, result: EvalResult) -> Story:
    summary, candidate = result.summary, run.scored[0]
    total = summary.passed + summary.failed + summary.errored + summary.cancelled
    others = {"failed": summary.failed, "errored": summary.errored, "not run": summary.cancelled}
    rest = "".join(f", {count:,} {name}" for name, count in others.items() if count)
    noun = "case" if total == len(run.cases) else "unit"
    headline = f"{summary.passed:,} of {counted(total, noun)} passed"
    challenger = None if candidate.id == BASELINE else candidate
    if run.kind == "grade":
        reason = "These are another run's replies, graded again."
    elif summary.stop_on_pass:
        reason = (
            "Each case was repeated only until it passed, so there is no rate or score: it would flatter."
        )
    else:
        reason = f"`{candidate.id}` scores {score_text(summary.score)}." if summary.score.n else "No score."
    if run.status != "completed":
        reason = f"{reason} {result.message or ''}".strip()
        return Story("waiting", _UNFINISHED[run.status], f"{headline} so far{rest}.", reason, challenger)
    if rest:
        return Story(
            "bad", "Failed" if summary.failed else "Errors", f"{headline}{rest}.", reason, challenger
        )
    return Story("good", "Passed", f"{headline}.", reason, challenger)


def ranked(result: RunResult) -> list[CandidateResult]:
    """Best first, without those that only the search scored, unless there are no others yet."""
    validated = [each for each in result.candidates if each.scores.keys() - {"train"}]
    return sorted(validated or result.candidates, key=lambda each: each.rank or 0)


def splits_to_list(result: RunResult) -> list[str]:
    """Train scores come from different cases for each candidate, so they show only until others do."""
    scored = {split for each in result.candidates for split in each.scores}
    return [split for split in ("validation", "test", "all") if split in scored] or ["train"]


def profile_differences(result: EvalResult) -> Iterator[str]:
    for each in result.summary.differences:
        yield f"Pass rate, `{each.first}` minus `{each.second}`: {difference_text(each.pass_rate)}."
