"""`lux eval`: score one candidate, with no search and no decision."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

from lux.cases.case import SPLITS, Case
from lux.core.errors import InputError, Problems, suggest
from lux.engine.inputs import Inputs, Scope
from lux.engine.looks import record_look
from lux.engine.results import EvalResult, EvalSummary
from lux.engine.rig import Rig
from lux.engine.runs import StateDir, runs_of
from lux.engine.session import Opening, Session, open_session
from lux.engine.snapshot import write_settings
from lux.engine.unit_results import unit_result
from lux.search.scorecard import Scorecard
from lux.store.folder import StateFolder
from lux.store.store import reading
from lux.subjects.candidate import BASELINE, Candidate


@dataclass(frozen=True)
class Selection:
    """What to score. An empty filter keeps everything, except that the test split must be asked for."""

    candidate: str = BASELINE
    splits: Sequence[str] = ()
    profiles: Sequence[str] = ()
    cases: Sequence[str] = ()
    tags: Sequence[str] = ()
    repeat: int | None = None
    skip_judge: bool = False


def narrowed(rig: Rig, selection: Selection, state_dir: StateDir) -> Rig:
    inputs, problems = rig.inputs, Problems()
    spec = inputs.spec
    cases = _cases(inputs, selection, problems)
    for name in selection.profiles:
        if name not in spec.profiles:
            problems.add(None, f"There is no profile `{name}`. {suggest(name, spec.profiles)}")
    if selection.repeat is not None and selection.repeat < 1:
        problems.add(None, "`repeat` is 1 or more.")
    with problems.collect():
        candidate = _candidate(inputs, selection.candidate, StateFolder.choose(state_dir, inputs.folder))
    problems.raise_any()
    profiles = {name: each for name, each in spec.profiles.items() if name in (selection.profiles or [name])}
    inputs = replace(
        inputs,
        spec=spec.model_copy(update={"profiles": profiles, "optimizer": ()}),
        variants=() if candidate.id == BASELINE else (candidate,),
        cases=cases,
        scope=Scope(candidate.id, selection.repeat or spec.repetitions.search, selection.skip_judge),
    )
    rig = Rig(inputs, rig.notify, problems)
    problems.raise_any()
    return rig


def _cases(inputs: Inputs, selection: Selection, problems: Problems) -> tuple[Case, ...]:
    everything, found = inputs.cases, len(problems.found)
    for split in selection.splits:
        if split not in (*SPLITS, "all"):
            problems.add(None, f"There is no split `{split}`. {suggest(split, [*SPLITS, 'all'])}")
    tags = sorted({tag for case in everything for tag in case.tags})
    for tag in selection.tags:
        if tag not in tags:
            problems.add(None, f"No case has the tag `{tag}`. {suggest(tag, tags)}")
    for pattern in selection.cases:
        if not any(_matches(case, pattern) for case in everything):
            problems.add(
                None, f"No case has the id `{pattern}`. {suggest(pattern, [c.id for c in everything])}"
            )
    splits = {*SPLITS, "all"} if "all" in selection.splits else set(selection.splits)
    chosen = tuple(
        case
        for case in everything
        if (case.split in splits if splits else case.split != "test")
        and (not selection.tags or set(selection.tags) & set(case.tags))
        and (not selection.cases or any(_matches(case, pattern) for pattern in selection.cases))
    )
    if not chosen and len(problems.found) == found:
        sizes = ", ".join(f"{n} {split}" for split, n in Counter(case.split for case in everything).items())
        problems.add(None, f"No case is selected (the campaign has {sizes}). Test cases need `--split test`.")
    return chosen


def _matches(case: Case, pattern: str) -> bool:
    return case.id == pattern or fnmatchcase(case.id, pattern)


def _candidate(inputs: Inputs, id: str, state: StateFolder) -> Candidate:
    """One that the user wrote, or else one that the campaign's latest search made."""
    known = {candidate.id: candidate for candidate in inputs.written}
    for run in reversed(runs_of(state, inputs.spec.id)):
        if id in known:
            break
        with reading(run) as store:
            known = {candidate.id: candidate for candidate in store.candidates()} | known
    if id not in known:
        raise InputError(f"There is no candidate `{id}`. {suggest(id, known)}")
    return known[id]


async def evaluate(opening: Opening) -> EvalResult:
    async with open_session(opening) as session:
        inputs = session.inputs
        candidate = inputs.written[-1]

        async def work() -> Mapping[str, object]:
            total = sum(1 for _ in session.evaluator.jobs([candidate], inputs.cases))
            session.enter_phase("eval", total - session.evaluator.evidence.count)
            if candidate.id != BASELINE and inputs.clusters("test"):
                await record_look(session, candidate)
            await session.evaluator.evaluate([candidate], inputs.cases)
            return {}

        if session.completed and not session.evaluator.counts().errored:
            write_settings(session.run, inputs)
        else:
            await session.conduct(work)
        return _result(session, candidate)


def _result(session: Session, candidate: Candidate) -> EvalResult:
    evaluator, inputs = session.evaluator, session.inputs
    jobs = evaluator.jobs([candidate], inputs.cases)
    results = tuple(unit_result(job, evaluator.known(job), session.store) for job in jobs)
    counts = Counter(result.status for result in results)
    outcomes = [
        each for split in (*SPLITS, "all") for each in evaluator.evidence.card(candidate, split).outcomes
    ]
    score = Scorecard(candidate.id, candidate.size, outcomes).summary()
    score = replace(score, of=len({case.cluster for case in inputs.cases}))
    summary = EvalSummary(counts["passed"], counts["failed"], counts["errored"], counts["cancelled"], score)
    return EvalResult(**vars(session.outcome()), summary=summary, results=results)
