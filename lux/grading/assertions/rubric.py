"""An assertion that a model judges."""

from __future__ import annotations

import math
from dataclasses import replace
from functools import partial
from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, model_validator

from lux.core.templates import render
from lux.core.text import storable
from lux.grading.assertion import Assertion, CannotGrade, Marker, Needs, Phase, Values, quoted
from lux.grading.globs import filled_path
from lux.grading.grade import Mark, Run
from lux.grading.judging.evidence import exhibits, task_of
from lux.grading.judging.hearing import hear
from lux.grading.judging.question import Question
from lux.grading.judging.reader import Scale, Verdict, folded
from lux.grading.tools import Judge, Tools
from lux.spec.base import OneOrMore, PathText, Share, Spec, Text, Texts
from lux.spec.model import ModelSpec

_SKIPPED = Mark(None, reason="The judge was skipped.", state="skipped")


class Criterion(Spec):
    name: Text
    weight: Annotated[float, Field(gt=0, lt=1e12)] = 1
    description: str = ""

    @classmethod
    def from_shorthand(cls, value: object) -> object:
        return {"name": value} if isinstance(value, str) else value


class Rubric(Assertion):
    """A judge scores the reply against `rubric`, or the text of `rubric_file`."""

    rubric: str = ""
    rubric_file: PathText | None = None
    """A file that holds the rubric, relative to the campaign file."""
    choices: Annotated[dict[Text, Share], Field(min_length=2)] | None = None
    """The judge picks one of these names, and its number is the score."""
    criteria: Annotated[tuple[Criterion, ...], Field(min_length=1)] | None = None
    """The judge scores each, and their weighted mean is the score."""
    sees: Annotated[
        tuple[Literal["prompt", "reply", "conversation", "tool_calls", "work"], ...], OneOrMore
    ] = (
        "prompt",
        "reply",
    )
    files: Texts = ()
    """Paths or globs in the workspace, whose files the judge sees too."""
    model: ModelSpec | None = None
    """Default: the campaign's judge."""

    phase: ClassVar[Phase] = "judge"
    revision: ClassVar[int] = 2
    unkeyed: ClassVar[frozenset[str]] = frozenset({"model"})

    @model_validator(mode="after")
    def _has_one_scale(self) -> Self:
        if self.rubric and self.rubric_file:
            raise ValueError("Give `rubric` or `rubric_file`, not both.")
        if self.choices and self.criteria:
            raise ValueError("Give `choices` or `criteria`, not both.")
        if not self.files and not set(self.sees) - {"prompt"}:
            raise ValueError("The judge must see what it grades. Add `reply` to `sees`.")
        names = [folded(name) for name in (*(self.choices or ()), *self._criterion_names)]
        if not all(names) or len(set(names)) < len(names):
            raise ValueError("Names are read without case or outer spaces. Make each one differ in more.")
        return self

    @property
    def _criterion_names(self) -> tuple[str, ...]:
        return tuple(criterion.name for criterion in self.criteria or ())

    @property
    def pass_fail(self) -> bool:
        return self.choices is not None and set(self.choices.values()) <= {0, 1}

    def templates(self) -> tuple[str, ...]:
        return (self.rubric, *self.files, *(criterion.description for criterion in self.criteria or ()))

    @property
    def requirement(self) -> Needs:
        return "files" if self.files else "tools" if "tool_calls" in self.sees else None

    def expects_empty(self, values: Values) -> bool:
        return "work" in self.sees or super().expects_empty(values)

    def check_values(self, values: Values) -> None:
        for glob in self.files:
            filled_path(glob, values)
        if not self.rubric_file and not render(self.rubric, values).strip():
            raise CannotGrade("The rubric is empty. Say what a good reply does in `rubric` or `rubric_file`.")

    def inputs(self, run: Run) -> object:
        return run.prompt if "prompt" in self.sees else None

    def unanswered(self, reason: str) -> Mark:
        if self.criteria:
            reason += f" Criteria not reached: {', '.join(self._criterion_names)}."
        return replace(super().unanswered(reason), criteria=dict.fromkeys(self._criterion_names))

    def question(self, run: Run) -> Question:
        values = run.values
        # Best first: the order in the file is not part of the assertion's identity.
        choices = sorted((self.choices or {}).items(), key=lambda choice: (-choice[1], choice[0]))
        return Question(
            rubric=render(self.rubric, values),
            scale=Scale(tuple(name for name, _ in choices), self._criterion_names),
            descriptions=tuple(render(criterion.description, values) for criterion in self.criteria or ()),
            prompt=task_of(run) if "prompt" in self.sees else None,
            answer=run.output if "reply" in self.sees else None,
            exhibits=tuple(exhibits(run, self.sees, self.files)),
        )

    def load(self, tools: Tools) -> Marker:
        if tools.skip_judge:
            return Marker(_skip, "skipped")
        judge = tools.judge(self.model)
        return Marker(partial(self._mark, judge, tools), judge.identity, judge)

    async def _mark(self, judge: Judge, tools: Tools, run: Run) -> Mark:
        self.check_values(run.values)
        hearing = await hear(judge, self.question(run), tools.draw_salt)
        verdict = hearing.verdict
        return Mark(
            score=None if verdict.abstained else self.oriented(self._score(verdict)),
            reason=storable(self._reason(verdict, run)),
            state="abstained" if verdict.abstained else "graded",
            criteria=verdict.criteria,
            judge_prompt=hearing.messages,
            judge_replies=tuple(storable(reply.text) for reply in hearing.replies),
            judge_model=hearing.replies[-1].model,
            judge_tokens=sum(reply.usage.total for reply in hearing.replies if reply.usage),
        )

    def _score(self, verdict: Verdict) -> float:
        if self.choices:
            return self.choices[verdict.choice]
        if self.criteria:
            total = math.fsum(each.weight * verdict.criteria[each.name] for each in self.criteria)
            # Rounded, so that three criteria at 0.7 meet a threshold of 0.7.
            return round(total / math.fsum(each.weight for each in self.criteria), 12)
        return verdict.score

    def _reason(self, verdict: Verdict, run: Run) -> str:
        if verdict.abstained:
            return f"The judge abstained. {verdict.reason}".strip()
        return verdict.reason or f"The judge gave no reason for its verdict on {quoted(run.output)}."


async def _skip(run: Run) -> Mark:
    return _SKIPPED
