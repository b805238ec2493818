"""What work will take out of each cap: for the plan, and for ending a search in time."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from statistics import fmean
from typing import cast

from lux.cases.case import Case
from lux.core.money import Usage
from lux.core.replies import Message
from lux.engine.running.judging import MeteredJudge
from lux.engine.setup.rig import Rig
from lux.ledger.totals import CAP_OF_ROLE
from lux.models.metered import Meter
from lux.models.model import Model
from lux.subjects.candidate import Candidate

BYTES_A_TOKEN = 4
UNCAPPED_CALLS = "answerer_calls"
"""Stands in a load for the calls of a role that has no cap of its own."""
_SAMPLE = 100
# Before any reply has been seen, and where no `expected` shows its length.
_USUAL_REPLY_TOKENS = 200
_USUAL_VERDICT_TOKENS = 100
_USUAL_QUESTION_BYTES = 1500
# A reply that is sent on to a judge is counted in bytes, of which a token seldom holds more.
_MOST_BYTES_A_TOKEN = 8


@dataclass(frozen=True)
class Load:
    """Amounts by the name of the cap that they count toward."""

    amounts: Mapping[str, float] = field(default_factory=dict)

    def __getitem__(self, cap: str) -> float:
        return self.amounts.get(cap, 0)

    def __add__(self, other: Load) -> Load:
        return Load({cap: self[cap] + other[cap] for cap in {*self.amounts, *other.amounts}})

    def __mul__(self, times: float) -> Load:
        return Load({cap: amount * times for cap, amount in self.amounts.items()})

    def but(self, **amounts: float) -> Load:
        return Load({**self.amounts, **amounts})


def call_load(role: str, meter: Meter, usage: Usage | None, *, worst: bool = False) -> Load:
    if worst or not (meter.tariff and usage):
        cost = meter.most_cost(usage)
    else:
        cost = meter.tariff.price(usage.input).cost(usage)
    amounts = {
        "max_calls": 1,
        CAP_OF_ROLE.get(role, UNCAPPED_CALLS): 1,
        "max_unpriced_calls": int(cost is None),
    }
    return Load({**amounts, "max_cost_usd": float(cost or 0), "max_tokens": usage.total if usage else 0})


def likely_usage(ceiling: Usage | None, request_bytes: float, reply_tokens: float) -> Usage | None:
    if ceiling is None:
        return None
    return Usage(
        input=math.ceil(request_bytes / BYTES_A_TOKEN) + 8,
        output=min(math.ceil(reply_tokens), ceiling.output),
    )


def model_load(role: str, model: Model, request_bytes: int, reply_tokens: float, *, worst: bool) -> Load:
    ceiling = model.ceiling([Message("system", ""), Message("user", " " * request_bytes)])
    usage = ceiling if worst else likely_usage(ceiling, request_bytes, reply_tokens)
    return call_load(role, model.meter, usage, worst=worst)


class Forecast:
    """From sizes alone. Each figure is for one candidate on one case, once on every profile."""

    def __init__(self, rig: Rig) -> None:
        self._rig = rig
        cases = sorted(rig.inputs.cases, key=lambda case: case.id)
        self._sample = cases[:: max(len(cases) // _SAMPLE, 1)]
        self._reply_tokens = fmean(
            _USUAL_REPLY_TOKENS if case.expected is None else len(case.expected) / BYTES_A_TOKEN + 2
            for case in self._sample
        )
        self._subject_loads: dict[tuple[str, int, bool], Load] = {}

    def case(self, candidate: Candidate, added_bytes: int = 0, *, worst: bool = False) -> Load:
        judging = self._worst_judging if worst else self.judging
        return self.subject(candidate, added_bytes, worst=worst) + judging * len(self._rig.drivers)

    def subject(self, candidate: Candidate, added_bytes: int = 0, *, worst: bool = False) -> Load:
        key = (candidate.hash, added_bytes, worst)
        if key not in self._subject_loads:
            loads = (self._profile(name, candidate, added_bytes, worst) for name in self._rig.drivers)
            self._subject_loads[key] = sum(loads, Load())
        return self._subject_loads[key]

    def _profile(self, name: str, candidate: Candidate, added_bytes: int, worst: bool) -> Load:
        driver = self._rig.drivers[name]
        if worst:
            longest = max(self._longest, key=lambda case: driver.request_bytes(candidate, case))
            ceiling = driver.ceiling(candidate, longest)
            one = call_load(driver.role, driver.meter, ceiling and ceiling + Usage(added_bytes), worst=True)
            return one * max(map(driver.calls, self._longest)) + self._answers(name, worst=True)
        size = fmean(driver.request_bytes(candidate, case) for case in self._sample) + added_bytes
        reply_tokens = _USUAL_VERDICT_TOKENS if driver.role == "judge" else self._reply_tokens
        usage = likely_usage(driver.ceiling(candidate, self._sample[0]), size, reply_tokens)
        calls = fmean(map(driver.likely_calls, self._sample))
        return call_load(driver.role, driver.meter, usage) * calls + self._answers(name, worst=False)

    def _answers(self, profile: str, *, worst: bool) -> Load:
        """A persona is taken to be asked once a unit, and at worst as often as it may be."""
        if (agent := self._rig.agents.get(profile)) is None or agent.answerer.model is None:
            return Load()
        size = agent.answerer.request_bytes if worst else _USUAL_QUESTION_BYTES
        one = model_load("answerer", agent.answerer.model, size, _USUAL_VERDICT_TOKENS, worst=worst)
        return one * (agent.profile.max_interrupts if worst else min(agent.profile.max_interrupts, 1))

    @cached_property
    def _longest(self) -> Sequence[Case]:
        cases = self._rig.inputs.cases
        return [
            max(cases, key=lambda c: sum(len(prompt.encode()) for prompt in c.prompts)),
            max(cases, key=lambda c: len(c.turns)),
            max(cases, key=lambda c: len(str(c.fields))),
        ]

    @cached_property
    def judging(self) -> Load:
        """For one unit."""
        answer = math.ceil(self._reply_tokens * BYTES_A_TOKEN)
        loads = [
            model_load(
                "judge", cast(MeteredJudge, judge).model, size + answer, _USUAL_VERDICT_TOKENS, worst=False
            )
            for case in self._sample
            for judge, size, _ in self._rig.grader.judge_calls(case)
        ]
        return sum(loads, Load()) * (1 / len(self._sample))

    @cached_property
    def _worst_judging(self) -> Load:
        rig = self._rig
        sizes: Counter[MeteredJudge] = Counter()
        calls: Counter[MeteredJudge] = Counter()
        for case in rig.inputs.cases:
            asked: Counter[MeteredJudge] = Counter()
            for judge, size, most_calls in rig.grader.judge_calls(case):
                assert isinstance(judge, MeteredJudge)
                asked[judge] += most_calls
                sizes[judge] = max(sizes[judge], size)
            calls |= asked
        ceilings = (driver.ceiling(rig.inputs.baseline, self._sample[0]) for driver in rig.drivers.values())
        answer = max(ceiling.output if ceiling else 4096 for ceiling in ceilings) * _MOST_BYTES_A_TOKEN
        loads = (model_load("judge", j.model, sizes[j] + answer, 0, worst=True) * calls[j] for j in calls)
        return sum(loads, Load())
