"""What each address of the dashboard shows. No address names a file: runs are looked up by id."""

from __future__ import annotations

import json
import threading
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import datetime

from lux.core.errors import InputError, LuxError
from lux.core.hashing import digest
from lux.core.plain import to_json
from lux.core.secrets import redact
from lux.engine.running.evaluator import Job
from lux.engine.stored.reading import StoredRun, is_running, read_run
from lux.engine.stored.runs import RunState, state_of
from lux.reports.dashboard import labelling
from lux.reports.pages.comparison import comparison_page
from lux.reports.pages.rendering import render
from lux.reports.pages.run import run_page
from lux.reports.pages.unit import unit_view
from lux.reports.story import WHY_TEST_IS_HIDDEN
from lux.store.database import storage_errors
from lux.store.folder import RunFolder, StateFolder

_MOST_TEXT = 1_000_000
_RUNS_KEPT_OPEN = 2


@dataclass(frozen=True)
class Request:
    method: str
    path: tuple[str, ...]
    query: Mapping[str, str]
    known_version: str | None
    body: bytes

    @property
    def test_cases(self) -> bool:
        return self.query.get("test") == "1"


@dataclass(frozen=True)
class Response:
    status: int
    body: bytes = b""
    type: str = "text/html; charset=utf-8"
    version: str | None = None


class NotFound(InputError):
    pass


def refusal(status: int, message: str) -> Response:
    return _json({"error": {"message": message}}, status)


def _json(value: object, status: int = 200) -> Response:
    return Response(status, json.dumps(to_json(value)).encode(), "application/json")


def _version(run: RunFolder) -> tuple[str, int, int, bool]:
    """Changes whenever the run's page may have."""
    journal = run.journal.stat()
    return run.id, journal.st_size, journal.st_mtime_ns, is_running(run)


class Site:
    def __init__(self, state: StateFolder) -> None:
        self._state = state
        # One request at a time: they share open runs, and more threads would read no faster.
        self._lock = threading.Lock()
        self._open: dict[str, tuple[object, StoredRun, ExitStack]] = {}
        self._states: dict[object, RunState] = {}

    def close(self) -> None:
        with self._lock:
            for _, _, stack in self._open.values():
                stack.close()
            self._open.clear()

    def answer(self, request: Request) -> Response:
        try:
            with self._lock, storage_errors(self._state):
                return self._route(request)
        except LuxError as error:
            status = 404 if isinstance(error, NotFound) else 400 if isinstance(error, InputError) else 500
            if request.path[2:] == ("unit",):
                return refusal(status, redact(str(error)))
            title = "Not found" if status == 404 else "This cannot be shown"
            page = render("problem.html", served=True, title=title, message=redact(str(error)))
            return Response(status, page.encode())

    def _route(self, request: Request) -> Response:
        test_cases = request.test_cases
        match request.method, request.path:
            case "GET", ():
                states = self._run_states()
                return self._page(request, states, lambda: self._index(states))
            case "GET", ("runs", id):
                run = self._find(id)
                return self._page(
                    request,
                    _version(run),
                    lambda: run_page(self._read(run), test_cases=test_cases, served=True),
                )
            case "GET", ("compare",):
                pair = [self._find(request.query.get(side, "")) for side in "ab"]
                return self._page(
                    request,
                    [*map(_version, pair)],
                    lambda: comparison_page(*map(self._read, pair), test_cases=test_cases),
                )
            case "GET", ("runs", id, "unit"):
                stored, job = self._unit(id, request)
                view = unit_view(stored, job, _MOST_TEXT)
                return _json({"view": view, "labelling": labelling.offer(stored, job)})
            case "POST", ("runs", id, "unit"):
                return _json(labelling.save(*self._unit(id, request), request.body))
        raise NotFound("There is no such page.")

    def _page(self, request: Request, source: object, make: Callable[[], str]) -> Response:
        version = f'"{digest("page/1", to_json(source))}"'
        if version == request.known_version:
            return Response(304, version=version)
        return Response(200, make().encode(), version=version)

    def _runs(self) -> list[RunFolder]:
        """Those whose files really lie in the state folder, wherever links may lead."""
        home = self._state.path.resolve()
        return [
            run
            for run in self._state.runs()
            if all(file.resolve().is_relative_to(home) for file in (run.journal, run.snapshot, run.settings))
        ]

    def _find(self, id: str) -> RunFolder:
        if run := next((run for run in self._runs() if run.id == id), None):
            return run
        raise NotFound(f"There is no run `{id}` in this state folder.")

    def _read(self, run: RunFolder, *, stale_will_do: bool = False) -> StoredRun:
        version = _version(run)
        if kept := self._open.get(run.id):
            if stale_will_do or kept[0] == version:
                return kept[1]
            self._open.pop(run.id)[2].close()
        if len(self._open) >= _RUNS_KEPT_OPEN:
            self._open.pop(next(iter(self._open)))[2].close()
        stack = ExitStack()
        self._open[run.id] = version, stack.enter_context(read_run(run)), stack
        return self._open[run.id][1]

    def _run_states(self) -> list[RunState]:
        states = {v: self._states.get(v) or state_of(run) for run in self._runs() for v in [_version(run)]}
        # A run keeps its lock for a moment after its last record, so `running` is never remembered.
        self._states = {version: state for version, state in states.items() if state.status != "running"}
        return sorted(states.values(), key=lambda state: -(state.updated_at or 0))

    def _index(self, states: list[RunState]) -> str:
        return render(
            "runs.html",
            served=True,
            folder=str(self._state.path),
            runs=states,
            when=lambda seconds: datetime.fromtimestamp(seconds).strftime("%Y-%m-%d %H:%M"),
        )

    def _unit(self, id: str, request: Request) -> tuple[StoredRun, Job]:
        # A live run changes all the time, and the reading that drew the page has every unit on it.
        for stale_will_do in (True, False):
            run = self._read(self._find(id), stale_will_do=stale_will_do)
            if (job := _job(run, request.query)) and run.known(job):
                break
        if job is None or not (run.known(job) or run.kind == "eval"):
            raise NotFound("There is no such unit.")
        if job.case.split == "test" and not request.test_cases:
            raise InputError(f"This is a test case, which is shown only on request. {WHY_TEST_IS_HIDDEN}")
        return run, job


def _job(run: StoredRun, query: Mapping[str, str]) -> Job | None:
    try:
        case, repetition = run.cases[query["case"]], int(query["repetition"])
        job = Job(run.candidates[query["candidate"]], query["profile"], case, repetition)
    except (KeyError, ValueError):
        return None
    exists = job.profile in run.inputs.spec.profiles and 0 < repetition <= run.inputs.repetitions(case.split)
    return job if exists else None
