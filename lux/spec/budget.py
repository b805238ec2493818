"""Ceilings on a whole run."""

from __future__ import annotations

from lux.spec.base import Count, Dollars, Duration, PositiveCount, Spec


class Budget(Spec):
    """Ceilings on the whole run, over every resume. Raising one goes on with the same run."""

    max_cost_usd: Dollars | None = None
    """Dollars, counting calls that are in doubt."""
    max_calls: Count | None = None
    """Calls of every role."""
    max_metric_calls: Count | None = None
    """Calls that run a candidate on a case."""
    max_judge_calls: Count | None = None
    """Calls to a judge."""
    max_proposal_calls: Count | None = None
    """Calls to a proposer."""
    max_unpriced_calls: Count | None = None
    """Calls whose cost is not known."""
    max_tokens: Count | None = None
    """Tokens, in and out."""
    max_wall_time: Duration | None = None
    """Time spent running: seconds, or `90s`, `2m`, `1h30m`."""
    max_candidates: Count = 100
    """Proposals evaluated."""
    patience: PositiveCount = 20
    """Proposals in a row with none accepted."""
