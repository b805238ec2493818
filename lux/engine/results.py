"""What the commands return. The fields are those of `--json`."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from lux.core.transcript import Transcript
from lux.grading.triggering import Triggering
from lux.grading.verdict import AssertionResult
from lux.ledger.totals import Spend
from lux.search.decision import Decision
from lux.search.gate import Verdict
from lux.search.scorecard import Summary
from lux.search.workbench import Proposal
from lux.stats.paired import Difference

RunStatus = Literal["completed", "paused", "interrupted"]


@dataclass(frozen=True)
class UnitCounts:
    """Of this invocation: `reused` counts the units for which it made no call to the subject."""

    run: int = 0
    reused: int = 0
    errored: int = 0


@dataclass(frozen=True)
class CandidateResult:
    id: str
    hash: str
    parent: str | None
    rank: int | None
    """None until the candidates have been ranked."""
    frontier: bool
    """No other candidate is as good on score, cost, tokens and size, and better on one."""
    scores: Mapping[str, Summary]
    """By split."""
    coverage: int | None
    """If it is on the by-case frontier, the number of cases on which it is best."""
    complete: bool
    """Whether it was scored on every validation case."""
    eligible: bool | None
    reason: str
    metrics: Mapping[str, float]
    """Means on validation."""
    profiles: Mapping[str, float]
    subject_bytes: int
    files: Mapping[str, str] = field(repr=False, metadata={"json": False})


@dataclass(frozen=True)
class Agreement:
    """How one rubric made one judge agree with the labels of one split."""

    candidate: str
    profile: str
    split: str
    metrics: Mapping[str, float]
    confusion: Mapping[str, Mapping[str, int]]
    """Units by label, then by the judge's verdict."""


@dataclass(frozen=True)
class Outcome:
    """What `run` and `eval` both report."""

    run: str
    run_dir: Path
    status: RunStatus
    stop_reason: str | None
    message: str | None
    """Why it is paused, and how to go on."""
    head: str
    spend: Spend
    units: UnitCounts
    notices: tuple[str, ...]
    agreement: tuple[Agreement, ...] = field(default=(), kw_only=True, repr=False)
    """For a grader campaign."""
    git_commit: str | None = field(default=None, kw_only=True)
    """The commit that the campaign's repository was at when the run began."""
    triggering: tuple[Triggering, ...] = field(default=(), kw_only=True, repr=False)
    """For a campaign with `skill-triggered` assertions."""


@dataclass(frozen=True)
class RunResult(Outcome):
    decision: Decision | None
    verdicts: tuple[Verdict, ...]
    """The gate's finding for each finalist tried."""
    candidates: tuple[CandidateResult, ...]
    proposals: tuple[Proposal, ...]


@dataclass(frozen=True)
class UnitResult:
    locator: str
    case: str
    cluster: str = field(default="", kw_only=True, repr=False)
    """Cases that share it are not independent, and count as one in an interval."""
    candidate: str
    profile: str
    repetition: int
    split: str
    status: Literal["passed", "failed", "errored", "cancelled"]
    score: float | None
    output: str | None
    reason: str
    assertions: tuple[AssertionResult, ...]
    metrics: Mapping[str, float]
    transcript: Transcript | None = None
    """For an agent, or a case with turns."""
    workspace: Path | None = None
    """Its folder, if it was kept."""


@dataclass(frozen=True)
class ProfileSummary:
    profile: str
    passed: int
    failed: int
    errored: int
    cancelled: int
    pass_rate: Summary
    score: Summary


@dataclass(frozen=True)
class ProfileDifference:
    first: str
    second: str
    pass_rate: Difference
    """First minus second, paired by case. The interval is widened for the number of pairs of profiles."""


@dataclass(frozen=True)
class EvalSummary:
    passed: int
    failed: int
    errored: int
    cancelled: int
    score: Summary
    profiles: tuple[ProfileSummary, ...] = ()
    differences: tuple[ProfileDifference, ...] = ()
    stop_on_pass: bool = False
    """The counts are then of cases, not units, and there is no rate or score: it would flatter."""


@dataclass(frozen=True)
class EvalResult(Outcome):
    summary: EvalSummary
    results: tuple[UnitResult, ...] = field(repr=False)
