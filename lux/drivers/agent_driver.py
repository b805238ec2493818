"""Runs any `Agent`: in a private workspace, within its limits, as one attempt in the ledger."""

from __future__ import annotations

from decimal import Decimal
from functools import cached_property, partial

from lux.cases.case import Case
from lux.core.files import files_digest, remove
from lux.core.hashing import digest
from lux.core.replies import Message, Reply
from lux.core.threads import on_thread
from lux.drivers.agent import Agent
from lux.drivers.answerers import Answerer, Answering
from lux.drivers.driver import Driver, DriverSetting
from lux.drivers.site import Site
from lux.drivers.visit import Visit
from lux.ledger.ledger import Purpose
from lux.models.metered import Call, Cashier, Meter
from lux.spec.agent import AgentProfile
from lux.store.rows import Result
from lux.store.store import Store
from lux.store.workspaces import kept_workspace
from lux.subjects.candidate import Candidate

# Room is left for so many of a persona's calls at their worst. Each settles for far less than it holds.
_ANSWERS_PROVIDED_FOR = 3


class AgentDriver(Driver):
    def __init__(self, agent: Agent, profile: AgentProfile, setting: DriverSetting) -> None:
        self.agent = agent
        self.profile = profile
        self.site = Site(profile, setting, agent.commands, agent.readable)
        self.answerer = Answerer(profile.answerer, setting)
        self._setting = setting
        self.reports = frozenset({"files", "tools"} if agent.reports_tools else {"files"})
        self.identity = digest(
            "agent/1", agent.identity, self.site.identity, self.answerer.identity, profile.max_interrupts
        )

    @cached_property
    def meter(self) -> Meter:
        label = self.agent.label
        return Meter(
            label, label, self.agent.tariff, call_limit=self.profile.max_cost_usd, hook=self.site.code
        )

    @property
    def attempt_meter(self) -> Meter:
        """The terms of the one attempt that spans a unit."""
        return self.meter

    def agent_for(self, cashier: Cashier, purpose: Purpose, key: str) -> Agent:
        """Override it for an agent that makes its model calls through the cashier."""
        return self.agent

    def check(self) -> None:
        self.site.check()
        self.agent.check()
        if self.profile.max_cost_usd and not self.agent.enforces_cost_limit:
            self._setting.notify(
                f"Profile `{self._setting.profile}` cannot be stopped at `max_cost_usd` in the middle of a "
                "turn. That much is reserved for each unit, and anything over it is recorded as an overrun."
            )

    def key(self, candidate: Candidate, case: Case, repetition: int) -> str:
        persona = case.persona and case.persona.model_dump(mode="json", exclude_defaults=True)
        # Set-up commands are told the case's id.
        named = case.id if self.profile.workspace.setup else None
        seen = (
            case.prompts,
            self.site.filled_in(candidate, case),
            files_digest(case.fixtures),
            persona,
            named,
        )
        stops = self._setting.checkpoints.identity(case)
        return digest("unit/1", self.identity, candidate.hash, seen, self.agent.sees(case), stops, repetition)

    def outgrows(self, result: Result) -> bool:
        """Whether the result was cut short by a limit that is now higher."""
        transcript, dollars = result.reply.transcript, self.profile.max_cost_usd
        if transcript is None:
            return False
        if transcript.cost_limit is not None:
            return dollars is None or float(dollars) > transcript.cost_limit
        return transcript.time_limit is not None and self.profile.timeout > transcript.time_limit

    async def run(
        self, cashier: Cashier, purpose: Purpose, candidate: Candidate, case: Case, repetition: int
    ) -> tuple[Result, bool]:
        key = self.key(candidate, case, repetition)
        send = partial(self._send, cashier, purpose, key, candidate, case, repetition)
        call = Call(key, purpose, lambda: None, send, outgrown=self.outgrows, spare=self._spare)
        return await cashier.obtain(self.attempt_meter, call)

    async def passed(self, store: Store, candidate: Candidate, case: Case, repetition: int) -> None:
        """Only once a unit is graded is it known that its workspace need not be kept."""
        if self.profile.workspace.keep == "failed":
            kept = kept_workspace(store.folder, candidate.id, self._setting.profile, case.id, repetition)
            await on_thread(lambda: remove(kept))

    @cached_property
    def _spare(self) -> dict[str, Decimal | int]:
        if (model := self.answerer.model) is None:
            return {}
        ceiling = model.ceiling([Message("user", " " * self.answerer.request_bytes)])
        answers = min(self.profile.max_interrupts, _ANSWERS_PROVIDED_FOR)
        cost = model.meter.most_cost(ceiling)
        return {
            "max_calls": self.profile.max_interrupts,
            "max_unpriced_calls": self.profile.max_interrupts if cost is None else 0,
            "max_cost_usd": (cost or 0) * answers,
            "max_tokens": (ceiling.total if ceiling else 0) * answers,
        }

    async def _send(
        self, cashier: Cashier, purpose: Purpose, key: str, candidate: Candidate, case: Case, repetition: int
    ) -> Reply:
        store, keep_at = cashier.store, None
        if self.profile.workspace.keep != "none":
            keep_at = kept_workspace(store.folder, candidate.id, self._setting.profile, case.id, repetition)
        answering = Answering(self.answerer, case, cashier, purpose, key)
        async with self.site.open(candidate, case, repetition, keep_at) as place:
            return await Visit(self.site, place, answering, self._setting.checkpoints, store).of(
                self.agent_for(cashier, purpose, key)
            )
