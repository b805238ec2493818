"""Drives the real ledger and store through reserve, settle, crash and reopen, beside a plain model."""

import asyncio
import shutil
import tempfile
from decimal import Decimal
from pathlib import Path

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from lux.core.errors import Paused
from lux.core.money import Usage
from lux.core.replies import Reply
from lux.ledger.audit import JournalAudit
from lux.ledger.ledger import Ledger, Purpose, Reservation
from lux.spec.budget import Budget
from lux.store.folder import StateFolder
from lux.store.rows import Result
from lux.store.store import Store
from tests.support import auditor

CENT = Decimal("0.01")
some_open = precondition(lambda self: self.in_flight)


class LedgerMachine(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.state = StateFolder(Path(tempfile.mkdtemp()))
        self.state.create()
        self.run = self.state.run("machine-00000000")
        self.run.path.mkdir()
        self.loop = asyncio.new_event_loop()
        self.cap, self.keys = 20 * CENT, 0
        self.bill = self.cost = self.doubt = Decimal(0)
        self.in_flight = {}
        self.waiting = {}
        self.wait(self.open())

    def wait(self, work):
        return self.loop.run_until_complete(work)

    async def open(self):
        self.store = Store(self.run, writable=True)
        self.ledger = Ledger(self.run, self.store)
        if not self.ledger.totals.begin:
            self.ledger.begin()
        self.ledger.start_session(Budget(max_cost_usd=self.cap))
        await self.sync()

    async def sync(self):
        """Reservations that were waiting for money may now go through, or give up."""
        for _ in range(3):
            await self.ledger.sync()
        for task in [task for task in self.waiting if task.done()]:
            key, held = self.waiting.pop(task)
            if isinstance(task.exception(), Paused):
                assert self.ledger.stopped
                continue
            # The provider bills between nothing and the worst case.
            self.bill += (charge := held * (task.result() % 3) / 2)
            self.in_flight[task.result()] = key, held, charge

    async def close(self):
        await self.abandon_waiting()
        await self.ledger.close()
        self.store.close()

    @rule(cents=st.integers(1, 12))
    def reserve(self, cents):
        self.keys += 1
        key, held, stopped = f"key{self.keys}", cents * CENT, self.ledger.stopped
        fits = self.cost + self.doubt + sum(each[1] for each in self.in_flight.values()) + held <= self.cap
        reserving = self.ledger.reserve(key, "m", Purpose("subject"), lambda: Reservation(held, 10))
        task = self.loop.create_task(reserving)
        self.waiting[task] = key, held
        self.wait(self.sync())
        if stopped or not (fits or self.in_flight):
            assert isinstance(task.exception(), Paused)
        else:
            assert task.result() in self.in_flight if fits else not task.done()

    def end(self, how, index):
        attempt = list(self.in_flight)[index % len(self.in_flight)]
        key, held, charge = self.in_flight.pop(attempt)
        if how == "refuse":
            self.ledger.refuse(attempt, "rate_limit")
            self.bill -= charge
        elif how == "doubt":
            self.ledger.doubt(attempt, "no_reply")
            self.doubt += held
        else:
            self.ledger.settle(Result(key, self.run.id, attempt, Reply("", Usage(1)), None, charge, 0))
            self.cost += charge
        if how == "settle twice":
            self.ledger.settle(Result(key, self.run.id, attempt, Reply(""), None, charge, 0), keep=False)
        return held, charge

    @some_open
    @rule(how=st.sampled_from(["settle", "settle twice", "refuse", "doubt"]), index=st.integers(0, 9))
    def finish(self, how, index):
        async def work():
            self.end(how, index)
            await self.sync()

        self.wait(work())

    @rule(saved=st.sampled_from(["no reply", "nothing", "result", "torn line"]), more=st.integers(0, 20))
    def crash(self, saved, more):
        """Dies as a reply is being saved. The disk is put back as it was at that instant."""

        async def work():
            await self.abandon_waiting()
            journal, attempt = self.run.journal.read_bytes(), next(iter(self.in_flight), None)
            if attempt and saved != "no reply":
                held, charge = self.end("settle", 0)
                if saved == "nothing":
                    self.store.take_batch()
                    self.cost, self.doubt = self.cost - charge, self.doubt + held
            await self.close()
            kept = len(journal) + 30 * (saved == "torn line")
            self.run.journal.write_bytes(self.run.journal.read_bytes()[:kept])
            self.doubt += sum(held for _, held, _ in self.in_flight.values())
            self.in_flight.clear()
            self.cap += more * CENT
            await self.open()

        self.wait(work())

    async def abandon_waiting(self):
        for task in self.waiting:
            task.cancel()
        await asyncio.gather(*self.waiting, return_exceptions=True)
        self.waiting.clear()

    @invariant()
    def the_disk_agrees_with_the_model(self):
        held = sum(each[1] for each in self.in_flight.values())
        assert auditor.audit(self.run.journal)[:3] == (self.ledger.totals.head, self.cost, self.doubt + held)
        spend = self.ledger.totals.spend()
        assert (spend.cost_usd, spend.in_doubt_usd) == (float(self.cost), float(self.doubt + held))
        assert self.cost <= self.bill <= self.cost + self.doubt + held <= self.cap

    def teardown(self):
        audit = JournalAudit(self.run, self.store, (), None)
        audit.read()
        self.wait(self.close())
        self.loop.close()
        shutil.rmtree(self.state.path)
        assert audit.problems == []


TestLedger = LedgerMachine.TestCase
TestLedger.settings = settings(settings.get_profile("seeded"), max_examples=20, stateful_step_count=30)
