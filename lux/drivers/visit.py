"""One unit's conversation with an agent, from its start to its stored transcript."""

from __future__ import annotations

import asyncio
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import replace
from decimal import Decimal
from pathlib import Path

from lux.core.child import Flood
from lux.core.errors import UnitError
from lux.core.money import dollars
from lux.core.replies import Finish, Reply
from lux.core.storable_events import clean
from lux.core.text import shorten
from lux.core.threads import on_thread
from lux.core.transcript import Interrupt, Said, Transcript, TurnEnd
from lux.drivers.agent import Agent, AgentErrored, AgentFailed, Conversation, Spent
from lux.drivers.answerers import Answering
from lux.drivers.changes import Changes, Keeper, State, state_of
from lux.drivers.driver import Checkpoints
from lux.drivers.place import Place
from lux.drivers.site import Site
from lux.models.metered import Billed
from lux.models.provider import Blocked, InDoubt, Refused
from lux.store.store import Store


class OutOfTime(Exception):
    pass


class Clock:
    """Counts the agent's own time, and not that of its answerer or of the checks between its turns."""

    def __init__(self, seconds: float) -> None:
        self.used = 0.0
        self._seconds = seconds
        self._since = 0.0
        self._waits = 0
        self._limit: asyncio.Timeout | None = None

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        self._since = time.monotonic()
        limit = self._limit = asyncio.timeout(self._seconds - self.used)
        try:
            async with limit:
                yield
        except TimeoutError:
            if limit.expired():
                raise OutOfTime from None
            raise
        finally:
            self._limit = None
            self.used += time.monotonic() - self._since

    @contextmanager
    def stopped(self) -> Iterator[None]:
        self._waits += 1
        if self._waits == 1 and self._limit and not self._limit.expired():
            self.used += time.monotonic() - self._since
            self._limit.reschedule(None)
        try:
            yield
        finally:
            self._waits -= 1
            if not self._waits and self._limit and not self._limit.expired():
                self._since = time.monotonic()
                self._limit.reschedule(asyncio.get_running_loop().time() + self._seconds - self.used)


class Visit:
    def __init__(
        self, site: Site, place: Place, answering: Answering, checkpoints: Checkpoints, store: Store
    ) -> None:
        self._site, self._profile = site, site.profile
        self._place = place
        self._answering = answering
        self._checkpoints = checkpoints
        self._store = store
        self._clock = Clock(self._profile.timeout)
        self._keeper = Keeper(self._profile.workspace, site.ignores)
        self._prepared = Changes((), 0, state_of(place.case.fixtures))
        self._turns: list[TurnEnd] = []
        self._talk: Conversation | None = None
        self._asked = 0
        place.answer = self._answer
        place.clock_stopped = self._clock.stopped

    async def of(self, agent: Agent) -> Reply:
        """Raises `CallFailed` for an accident, in the form that says what was billed."""
        try:
            await self._converse(agent)
        except OutOfTime:
            limit = self._profile.timeout
            why = f"It ran out of time after {limit:g} s. If the limit is at fault, raise `timeout`."
            return await self._reply("timeout", Transcript(failure=why, time_limit=limit))
        except (AgentFailed, Flood) as failure:
            over = isinstance(failure, AgentFailed) and failure.over_cost_limit
            cost_limit = float(self._profile.max_cost_usd or 0) if over else None
            return await self._reply("failed", Transcript(failure=clean(str(failure)), cost_limit=cost_limit))
        except (Refused, Blocked) as failure:
            if not self._turns:
                raise
            raise self._accident(failure) from None
        except (AgentErrored, UnitError) as failure:
            raise self._accident(failure) from None
        return await self._reply("stop", Transcript())

    def _accident(self, failure: Exception) -> Billed | InDoubt:
        spent = self._spent()
        if spent.usage is None and spent.cost_usd is None:
            return InDoubt(str(failure), retry=False)
        return Billed(str(failure), Reply("", spent.usage, spent.cost_usd, spent.model))

    def _spent(self) -> Spent:
        return self._talk.spent() if self._talk else Spent()

    async def _converse(self, agent: Agent) -> None:
        place = self._place
        try:
            async with self._clock.running():
                self._talk = await agent.start(place)
            if agent.installs or self._profile.workspace.setup or self._profile.workspace.subject_at:
                own = Keeper(self._profile.workspace, self._site.ignores)
                (self._prepared,) = await self._changes(own, (place.workspace, self._prepared.state))
            for number, prompt in enumerate(place.case.prompts, 1):
                await self._turn(self._talk, prompt)
                if number < len(place.case.prompts) and not await self._may_go_on():
                    break
        finally:
            if self._talk:
                await self._talk.close()
            await place.end_agents()

    async def _turn(self, talk: Conversation, prompt: str) -> None:
        place, used = self._place, self._clock.used if self._turns else 0
        place.record(Said("user", prompt))
        begun = len(place.events)
        async with self._clock.running():
            reply = clean(await talk.send(prompt))
        if reply and Said("assistant", reply) not in place.events[begun:]:
            place.record(Said("assistant", reply))
        self._turns.append(TurnEnd(reply, len(place.events), round((self._clock.used - used) * 1000, 1)))

    async def _may_go_on(self) -> bool:
        (changes,) = await self._changes(self._keeper, (self._place.workspace, self._prepared.state))
        self._turns[-1] = replace(self._turns[-1], files=changes.files)
        so_far = Reply(self._turns[-1].reply, transcript=self._with_events(Transcript(), changes))
        if not await self._checkpoints.passed(self._place.case, so_far):
            return False
        cost, limit = self._spent().cost_usd, self._profile.max_cost_usd
        if limit and cost is not None and Decimal(str(cost)) >= limit:
            why = f"It had spent its {dollars(limit)} (`max_cost_usd`) after turn {len(self._turns)}."
            raise AgentFailed(why, over_cost_limit=True)
        return True

    async def _answer(self, asked: Interrupt) -> Interrupt:
        self._asked += 1
        if self._asked > self._profile.max_interrupts:
            self._place.record(asked)
            raise AgentFailed(f"It asked more than {self._profile.max_interrupts} times (`max_interrupts`).")
        with self._clock.stopped():
            answered = await self._answering.answer(asked, tuple(self._place.events))
        self._place.record(answered)
        if answered.answer is None:
            raise AgentFailed(f"It asked what the script has no answer for: {shorten(asked.request)}")
        return answered

    async def _changes(self, keeper: Keeper, *folders: tuple[Path, State]) -> list[Changes]:
        found = await on_thread(lambda: [keeper.changes(folder, before) for folder, before in folders])
        for blob in {file.blob for changes in found for file in changes.files if file.blob}:
            self._store.add_blob(keeper.blobs[blob])
        return found

    def _with_events(self, ending: Transcript, changes: Changes) -> Transcript:
        return replace(
            ending,
            events=tuple(self._place.events),
            turns=tuple(self._turns),
            files=changes.files,
            prepared=self._prepared.files,
            files_left_out=changes.left_out + self._prepared.left_out,
            skill=self._place.skill,
            tools=self._place.tools,
            earlier_calls=self._spent().earlier_calls,
        )

    async def _reply(self, finish: Finish, ending: Transcript) -> Reply:
        place = self._place
        folders = (place.workspace, self._prepared.state), (place.artifacts, state_of({}))
        changes, attached = await self._changes(self._keeper, *folders)
        if finish != "stop":
            # The turn that was cut short ends here too, so that its time counts.
            lost_ms = self._clock.used * 1000 - sum(turn.latency_ms for turn in self._turns)
            self._turns.append(TurnEnd("", len(place.events), round(max(lost_ms, 0), 1)))
        self._turns[-1] = replace(self._turns[-1], files=())
        changes = replace(changes, left_out=changes.left_out + attached.left_out)
        transcript = replace(self._with_events(ending, changes), attachments=attached.files, log=place.logged)
        spent = self._spent()
        if finish == "timeout":
            # Whatever it had reported, the turn that was killed may have cost more.
            spent = Spent(model=spent.model)
        return Reply(self._turns[-1].reply, spent.usage, spent.cost_usd, spent.model, finish, {}, transcript)
