"""An assertion that is the user's own function."""

from __future__ import annotations

from copy import deepcopy
from dataclasses import replace
from functools import partial
from typing import ClassVar

from lux.core.hooks import Hook, HookFailed
from lux.core.text import shorten, storable
from lux.grading.assertion import Assertion, CannotGrade, Marker, quoted
from lux.grading.grade import Grade, Mark, Run
from lux.grading.tools import Tools
from lux.spec.base import Duration, HookName, Texts

_MEASURED_BY_LUX = frozenset(
    (
        *("score", "pass_rate", "cost_usd", "tokens", "judge_tokens"),
        *("latency_ms", "tool_calls", "interrupts", "subject_bytes"),
    )
)


class Python(Assertion):
    """Your `function` returns a bool, a score or a `lux.Grade`."""

    function: HookName
    depends_on: Texts = ()
    """Globs of further files that its result depends on."""
    timeout: Duration = 60

    unkeyed: ClassVar[frozenset[str]] = frozenset({"timeout"})

    def inputs(self, run: Run) -> object:
        return run.prompt, run.expected, dict(run.fields), run.usage, run.cost_usd, float(run.latency_ms)

    def load(self, tools: Tools) -> Marker:
        hook = tools.hook(self.function, self.depends_on)
        return Marker(partial(self._mark, hook), hook.identity)

    async def _mark(self, hook: Hook, run: Run) -> Mark:
        hook.verify()
        try:
            # A copy, so that a function that edits its argument cannot change the case.
            returned = await hook.call(replace(run, fields=deepcopy(dict(run.fields))), timeout=self.timeout)
        except HookFailed as error:
            raise CannotGrade(str(error)) from None
        hook.verify()
        grade = self._as_grade(returned)
        score = self.oriented(grade.score)
        passed = None if grade.passed is None else grade.passed != self.negated
        reason = grade.reason
        if not reason and (score < 1 or passed is False):
            verb = "reject" if self.negated else "accept"
            reason = f"Expected `{self.function}` to {verb} the reply; received {quoted(run.output)}."
        return Mark(score, passed, storable(reason), grade.metrics)

    def _as_grade(self, returned: object) -> Grade:
        try:
            grade = returned if isinstance(returned, Grade) else Grade(returned)  # type: ignore[arg-type]
        except (TypeError, ValueError, OverflowError):
            raise CannotGrade(
                f"`{self.function}` returned {shorten(repr(returned))}. "
                "Return a bool, a number from 0 to 1, or a lux.Grade."
            ) from None
        for name in grade.metrics:
            if name in _MEASURED_BY_LUX or name.startswith("grader."):
                raise CannotGrade(f"`{self.function}` reports `{name}`, which lux measures. Rename it.")
        return grade
