"""The driver of a grader campaign. It stands here, above `lux.drivers`, as it runs a `rubric` assertion."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import lru_cache
from typing import Any, cast

from lux.cases.case import Case
from lux.core.errors import Location
from lux.core.hashing import digest
from lux.core.hooks import Hook
from lux.core.money import Usage
from lux.core.replies import Message, Reply
from lux.core.text import storable
from lux.drivers.driver import Driver, DriverSetting
from lux.engine.judges.labelled_activity import with_activity
from lux.engine.running.judging import judge_key
from lux.grading.agreement import JUDGED, Ruling
from lux.grading.assertion import CannotGrade
from lux.grading.assertions.rubric import Rubric
from lux.grading.grade import Mark, Run
from lux.grading.judging.hearing import MOST_CALLS
from lux.grading.registry import parse_assertion
from lux.grading.tools import Tools
from lux.ledger.ledger import Purpose
from lux.models.metered import Cashier, Meter
from lux.models.model import Model
from lux.spec.grader import JudgeProfile
from lux.spec.model import ModelSpec
from lux.store.rows import Result
from lux.subjects.candidate import Candidate
from lux.subjects.subject import Subject

_WITH_RE_ASKS = 1.1


def rubric_of(profile: JudgeProfile, text: str, where: Location) -> Rubric:
    return cast(Rubric, parse_assertion(profile.assertion(text), where))


def judged_run(case: Case) -> Run:
    judged: Any = case.fields[JUDGED]
    run = Run(judged["output"], judged["prompt"], judged["values"].get("expected"), judged["values"])
    return with_activity(run, judged.get("activity"))


def rubric_file(subject: Subject) -> str:
    """Empty unless the subject is one text file, as a grader campaign's must be."""
    files = [subject.single_file] if subject.single_file else subject.prose(subject.baseline)
    return files[0] if len(files) == 1 else ""


def build(profile: JudgeProfile, setting: DriverSetting) -> JudgeDriver:
    return JudgeDriver(profile, setting.model(profile.model), rubric_file(setting.subject))


class JudgeDriver(Driver):
    role = "judge"

    def __init__(self, profile: JudgeProfile, model: Model, rubric_file: str) -> None:
        self._model = model
        self._threshold = profile.threshold
        self._rubric_file = rubric_file
        self._rubric = lru_cache(maxsize=64)(lambda text: rubric_of(profile, text, Location(rubric_file)))
        self.identity = digest("judge-driver/1", model.identity, profile.assertion(""), Rubric.revision)

    @property
    def meter(self) -> Meter:
        return self._model.meter

    def _messages(self, candidate: Candidate, case: Case, *, again: bool = False) -> Sequence[Message]:
        rubric = self._rubric(candidate.files[self._rubric_file])
        return rubric.question(judged_run(case)).messages(again=again)

    def key(self, candidate: Candidate, case: Case, repetition: int) -> str:
        """That of its first call, which a `rubric` assertion on the same output shares."""
        return judge_key(self._model, self._messages(candidate, case), (repetition - 1) * MOST_CALLS)

    def request_bytes(self, candidate: Candidate, case: Case) -> int:
        return sum(len(message.content.encode()) for message in self._messages(candidate, case))

    def ceiling(self, candidate: Candidate, case: Case) -> Usage | None:
        return self._model.ceiling(self._messages(candidate, case, again=True))

    def calls(self, case: Case) -> int:
        return MOST_CALLS

    def likely_calls(self, case: Case) -> float:
        return _WITH_RE_ASKS

    async def run(
        self, cashier: Cashier, purpose: Purpose, candidate: Candidate, case: Case, repetition: int
    ) -> tuple[Result, bool]:
        """The result is the judge's last reply as it is stored, but with the ruling for its text."""
        sitting = _Sitting(
            self._model, cashier, replace(purpose, role=self.role), (repetition - 1) * MOST_CALLS
        )
        marker = self._rubric(candidate.files[self._rubric_file]).load(sitting)
        try:
            mark = await marker.mark(judged_run(case))
        except CannotGrade as error:
            if not sitting.results:
                raise
            # The rubric is the subject here, so a reply that cannot be read counts against it.
            mark = Mark(None, reason=storable(str(error)))
        ruling = Ruling(mark.score, self._threshold, mark.state == "abstained", mark.reason)
        return replace(sitting.results[-1], reply=self._reply(ruling, sitting.results)), sitting.paid

    def _reply(self, ruling: Ruling, results: Sequence[Result]) -> Reply:
        used = [result.reply.usage for result in results if result.reply.usage]
        costs = [cost for result in results if (cost := self.meter.charge(result.reply)[1]) is not None]
        return Reply(
            ruling.encode(),
            sum(used, Usage()) if used else None,
            sum(costs, Decimal(0)) if len(costs) == len(results) else None,
            metrics={"judge_tokens": sum(usage.total for usage in used)},
        )


@dataclass
class _Sitting(Tools):
    """The tools and the judge that a rubric needs for one unit. Keeps the result of each call."""

    model: Model
    cashier: Cashier
    purpose: Purpose
    first_draw: int
    results: list[Result] = field(default_factory=list)
    paid: bool = False

    @property
    def skip_judge(self) -> bool:
        return False

    @property
    def draw_salt(self) -> int:
        return self.first_draw

    @property
    def identity(self) -> str:
        return self.model.identity

    async def ask(self, messages: Sequence[Message], draw: int) -> Reply:
        key = judge_key(self.model, messages, draw)
        result, paid = await self.model.ask(self.cashier, key, self.purpose, lambda: messages)
        self.results.append(result)
        self.paid |= paid
        return result.reply

    def judge(self, model: ModelSpec | None, /) -> _Sitting:
        return self

    def hook(self, name: str, depends_on: tuple[str, ...], /) -> Hook:
        raise LookupError("A rubric has no hook.")

    def recall(self, key: str, /) -> Mark | None:
        return None

    def remember(self, key: str, mark: Mark, /) -> None:
        """The calls are stored, and reading them again costs nothing."""
