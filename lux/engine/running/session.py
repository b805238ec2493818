"""One process's turn at a run: lock it, recover it, work on it, and record how that ended."""

from __future__ import annotations

import asyncio
import threading
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass

from lux.core.errors import InputError, IntegrityError, Interrupted, Paused
from lux.core.git import head_commit
from lux.engine.results import Outcome, RunStatus
from lux.engine.running.agreement import agreements, blind_judges
from lux.engine.running.evaluator import Evaluator, Job
from lux.engine.running.observer import Progress
from lux.engine.running.triggering import triggering
from lux.engine.running.unit_results import unit_result
from lux.engine.setup.rig import Rig
from lux.engine.setup.snapshot import write_settings, write_snapshot
from lux.engine.stored.auditing import check_units
from lux.ledger.ledger import Ledger
from lux.ledger.totals import merged
from lux.models.metered import Cashier
from lux.store.database import storage_errors
from lux.store.folder import RunFolder
from lux.store.locks import hold_run
from lux.store.rows import Unit
from lux.store.store import Store

_REPORT_EVERY = 0.2
# Under `max_wall_time`, a kill can hide no more running time than this.
_TICK_MS = 1000


class Brake:
    """Stops a run from any thread. The first pull lets calls in flight settle; the second does not wait."""

    def __init__(self) -> None:
        self.pulls = 0
        self._lock = threading.RLock()
        self._apply: Callable[[], object] | None = None

    def pull(self) -> None:
        with self._lock:
            self.pulls += 1
            if self._apply:
                self._apply()

    def connect(self, apply: Callable[[], object] | None) -> None:
        with self._lock:
            self._apply = apply
            if apply and self.pulls:
                apply()


@dataclass(frozen=True)
class Opening:
    """Which run to open, and what to record if it is new."""

    rig: Rig
    run: RunFolder
    live_parts: Mapping[str, str]
    fresh: bool
    brake: Brake


class Session:
    def __init__(self, opening: Opening, store: Store, ledger: Ledger) -> None:
        self.rig, self.run, self.store, self.ledger = opening.rig, opening.run, store, ledger
        self.inputs = self.rig.inputs
        self.fresh: bool = ledger.totals.begin.get("fresh", opening.fresh)
        self.cashier = Cashier(
            ledger,
            store,
            reuse=not self.fresh,
            concurrency=self.inputs.spec.concurrency,
            notify=self.rig.notify,
        )
        self.evaluator = Evaluator(self.rig, store, ledger, self.cashier, self._on_unit)
        self.progress = Progress(self.run.id)
        self._opening = opening
        self._started = time.monotonic()
        self._pause: Paused | None = None
        self._check_evidence()

    def _check_evidence(self) -> None:
        """A stored score is used only if the journal vouches for it, or it follows from its grades."""
        last, evidence = self.ledger.totals.last, self.evaluator.evidence
        if last.get("type") != "end":
            check_units(self.inputs, evidence, self.store)
        elif last.get("evidence") != evidence.fingerprint():
            raise IntegrityError(
                f"{self.run.journal}:{last['seq']}: the stored units are not those recorded here. "
                "Restore the state folder from a backup, or measure again with `--fresh`."
            )

    @property
    def completed(self) -> bool:
        last = self.ledger.totals.last
        return last.get("type") == "end" and last["status"] == "completed"

    def enter_phase(self, name: str, units_to_come: float) -> None:
        self.progress.phase = name
        totals = self.ledger.totals
        if name == "search":  # It sizes itself, and what follows it, to the budget.
            caps = totals.caps.keys() & {"max_calls", "max_metric_calls"}
            units_to_come = min([units_to_come, *(float(totals.caps[c] - totals.used[c]) for c in caps)])
        self.progress.total = self.evaluator.evidence.count + round(units_to_come)
        self._report()

    async def conduct(self, work: Callable[[], Awaitable[Mapping[str, object]]]) -> None:
        """Do `work`, which returns what `lux status` shows of a completed run."""
        await self._start()
        task = asyncio.ensure_future(work())
        helpers = [asyncio.create_task(self._keep_reporting()), asyncio.create_task(self._wake_on_stop())]
        loop = asyncio.get_running_loop()
        self._opening.brake.connect(lambda: loop.call_soon_threadsafe(self._on_brake, task))
        try:
            await self._end("completed", await task)
        except Paused as pause:
            await self._end_paused(self.ledger.stopped if isinstance(self.ledger.stopped, Paused) else pause)
        except InputError as error:
            await self._end_paused(Paused(error.code, str(error)))
            raise
        except asyncio.CancelledError:
            await self._end_paused(Interrupted())
            if self._opening.brake.pulls < 2:
                raise
        finally:
            self._opening.brake.connect(None)
            for helper in helpers:
                helper.cancel()

    async def _start(self) -> None:
        if not self.ledger.totals.begin:
            commit = await head_commit(self.inputs.folder)
            snapshot = write_snapshot(self.run, self.inputs, self._opening.live_parts)
            for candidate in self.inputs.written:
                self.store.add_candidate(candidate)
            self.ledger.begin(
                campaign=self.inputs.spec.id, fresh=self.fresh, snapshot=snapshot, git_commit=commit
            )
        write_settings(self.run, self.inputs)
        self.ledger.start_session(self.inputs.spec.budget)
        await self.ledger.sync()

    def _on_brake(self, task: asyncio.Future[Mapping[str, object]]) -> None:
        self.ledger.stop(Interrupted())
        if self._opening.brake.pulls > 1:
            task.cancel()
        elif in_flight := len(self.ledger.totals.open):
            self.rig.notify(
                f"Stopping once the calls in flight ({in_flight}) have settled. "
                "Interrupt again to stop now, and leave them in doubt."
            )

    async def _end_paused(self, pause: Paused) -> None:
        self._pause = pause
        # On a full disk this cannot be written either. The run then shows as dead, and resumes all the same.
        with suppress(Paused):
            await self._end(self._status, {"stop_reason": pause.reason})

    async def _end(self, status: str, facts: Mapping[str, object]) -> None:
        spend = self.ledger.totals.summary()
        evidence = self.evaluator.evidence.fingerprint()
        self.ledger.append("end", {"status": status, **facts, **spend, "evidence": evidence})
        await self.ledger.sync()
        self._report()

    @property
    def _status(self) -> RunStatus:
        if self._pause is None:
            return "completed"
        return "interrupted" if isinstance(self._pause, Interrupted) else "paused"

    def outcome(self) -> Outcome:
        pause, totals = self._pause, self.ledger.saved_totals()
        agreement = agreements(
            self.evaluator.evidence, self.store.candidates() if self.inputs.rules.grader else ()
        )
        for warning in blind_judges(agreement):
            self.rig.notify(warning)
        return Outcome(
            self.run.id,
            self.run.path,
            self._status,
            pause.reason if pause else totals.last.get("stop_reason"),
            str(pause) if pause else None,
            totals.head,
            totals.spend(),
            self.evaluator.counts(),
            self.rig.notify.said,
            agreement=agreement,
            git_commit=totals.begin.get("git_commit"),
            triggering=triggering(self.inputs, self.evaluator.evidence, self.store),
        )

    def _on_unit(self, job: Job, unit: Unit) -> None:
        if self.rig.notify.observer.wants_units:
            self.rig.notify.observer.unit(unit_result(job, unit, self.store))

    async def _wake_on_stop(self) -> None:
        await self.ledger.until_stopped()
        self.cashier.wake_all()

    async def _keep_reporting(self) -> None:
        totals = self.ledger.totals
        while True:
            await asyncio.sleep(_REPORT_EVERY)
            self._report()
            quiet = self.ledger.now() - totals.last["t"] >= _TICK_MS and totals.last["type"] != "end"
            if quiet and "max_wall_time" in totals.caps:
                self.ledger.append("tick", {})

    def _report(self) -> None:
        progress, paid = self.progress, self.evaluator.paid
        whole = merged(self.ledger.totals.by_role.values())
        progress.reused, progress.running = self.evaluator.reused, self.evaluator.running
        progress.done = self.evaluator.done
        progress.total = max(progress.total, progress.reused + progress.running + progress.done)
        progress.cost_usd, progress.calls = float(whole.cost), whole.calls
        if paid >= 8:
            progress.seconds_left = (
                (time.monotonic() - self._started) / paid * (progress.queued + progress.running)
            )
        self.rig.notify.observer.progress(progress)


@asynccontextmanager
async def open_session(opening: Opening) -> AsyncIterator[Session]:
    run = opening.run
    async with AsyncExitStack() as stack:
        stack.enter_context(storage_errors(run.state))
        run.state.create()
        stack.enter_context(hold_run(run))
        store = Store(run, writable=True)
        stack.callback(store.close)
        # Opening the store waits for `lux gc`.
        if run.dropped.exists():
            raise InputError(f"Run {run.id} was dropped by `lux gc` just now. Begin another with `lux run`.")
        run.path.mkdir(exist_ok=True)
        ledger = Ledger(run, store)
        stack.push_async_callback(ledger.close)
        stack.push_async_callback(opening.rig.close)
        yield Session(opening, store, ledger)
