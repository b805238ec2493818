"""`lux eval`: score one candidate, with no search and no decision."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

from lux.cases.case import SPLITS, Case
from lux.core.errors import InputError, Problems, suggest
from lux.engine.campaign.looks import record_look
from lux.engine.evaluation.eval_summary import summarise
from lux.engine.results import EvalResult
from lux.engine.running.evaluator import Job
from lux.engine.running.session import Opening, Session, open_session
from lux.engine.running.unit_results import unit_result
from lux.engine.setup.inputs import Inputs, Scope
from lux.engine.setup.rig import Rig
from lux.engine.setup.snapshot import write_settings
from lux.engine.stored.runs import StateDir, runs_of
from lux.grading.assertions.rubric import Rubric
from lux.store.folder import StateFolder
from lux.store.rows import Unit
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
    stop_on_pass: bool = False


def narrowed(rig: Rig, selection: Selection, state_dir: StateDir) -> Rig:
    inputs, problems = rig.inputs, Problems()
    spec = inputs.spec
    selection = replace(
        selection,
        cases=_split_at_commas(selection.cases, {case.id for case in inputs.cases}),
        tags=_split_at_commas(selection.tags, {tag for case in inputs.cases for tag in case.tags}),
    )
    cases = _cases(inputs, selection, problems)
    for name in selection.profiles:
        if name not in spec.profiles:
            problems.add(None, f"There is no profile `{name}`. {suggest(name, spec.profiles)}")
    if selection.repeat is not None and (type(selection.repeat) is not int or selection.repeat < 1):
        problems.add(None, f"`repeat` is 1 or more, as a whole number, not {selection.repeat!r}.")
    repetitions = selection.repeat or spec.repetitions.search
    if selection.stop_on_pass and repetitions == 1:
        problems.add(None, "`--stop-on-pass` ends a case's repeats early. Give `--repeat N` too.")
    if selection.skip_judge and inputs.rules.grader:
        problems.add(None, "A grader campaign has only its judge to run. Leave out `--skip-judge`.")
    _refuse_twins(rig, selection.profiles or list(spec.profiles), problems)
    with problems.collect():
        candidate = _candidate(inputs, selection.candidate, StateFolder.choose(state_dir, inputs.folder))
    problems.raise_any()
    for notice in _left_out(inputs, selection, cases):
        rig.notify(notice)
    profiles = {name: each for name, each in spec.profiles.items() if name in (selection.profiles or [name])}
    inputs = replace(
        inputs,
        spec=spec.model_copy(update={"profiles": profiles, "optimizer": ()}),
        variants=() if candidate.id == BASELINE else (candidate,),
        cases=cases,
        scope=Scope(candidate.id, repetitions, selection.skip_judge, selection.stop_on_pass),
    )
    rig = Rig(inputs, rig.notify, problems)
    problems.raise_any()
    return rig


def _split_at_commas(names: Sequence[str], known: Set[str]) -> list[str]:
    """`a,b` is two names, unless some name holds a comma."""
    if any("," in name for name in known):
        return list(names)
    return [part.strip() for name in names for part in name.split(",") if part.strip()] or list(names)


def _left_out(inputs: Inputs, selection: Selection, chosen: Sequence[Case]) -> Iterator[str]:
    """What a passing evaluation might be taken to cover, and does not."""
    ids = {case.id for case in chosen}
    for case in inputs.cases:
        if case.id in selection.cases and case.id not in ids:
            why = "has none of the tags" if _lacks_tags(case, selection) else f"is in the {case.split} split"
            yield f"The case `{case.id}` is left out, as it {why}."
    judged = sum(any(isinstance(each, Rubric) for each in case.assertions) for case in chosen)
    if selection.skip_judge and judged:
        yield f"Rubrics are skipped on {judged:,} of {len(chosen):,} cases, and count in no verdict or score."


def _lacks_tags(case: Case, selection: Selection) -> bool:
    return bool(selection.tags) and set(selection.tags).isdisjoint(case.tags)


def _refuse_twins(rig: Rig, profiles: Sequence[str], problems: Problems) -> None:
    """Twins would share every reply, and so seem to agree perfectly and to double the evidence."""
    by_identity: dict[str, str] = {}
    for name, driver in rig.drivers.items():
        if name in profiles and (first := by_identity.setdefault(driver.identity, name)) != name:
            problems.add(
                rig.inputs.locate(("profiles", name)),
                f"The profiles `{first}` and `{name}` have the same driver, model and parameters. "
                "Remove one; to measure a profile more than once, use `--repeat`.",
            )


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
        and not _lacks_tags(case, selection)
        and (not selection.cases or any(_matches(case, pattern) for pattern in selection.cases))
    )
    if not chosen and len(problems.found) == found:
        problems.add(None, _why_none(everything, selection))
    return chosen


def _why_none(everything: Sequence[Case], selection: Selection) -> str:
    sizes = Counter(case.split for case in everything)
    if set(sizes) == {"all"}:
        fix = "The campaign has no splits: leave out `--split`." if selection.splits else "Drop a filter."
        return f"No case is selected. {fix}"
    has = ", ".join(f"{n} {split}" for split, n in sizes.items())
    fix = "Test cases need `--split test`." if "test" in sizes and not selection.splits else "Drop a filter."
    return f"No case is selected (the campaign has {has}). {fix}"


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

        _tell_known_units(session, candidate)

        async def work() -> Mapping[str, object]:
            to_come = sum(1 for _, unit in _units(session, candidate) if unit is None)
            session.enter_phase("eval", to_come)
            if candidate.id != BASELINE and inputs.clusters("test"):
                await record_look(session, candidate)
            await _score(session, candidate)
            return {}

        if session.completed and not session.evaluator.counts().errored:
            write_settings(session.run, inputs)
        else:
            await session.conduct(work)
        return _result(session, candidate)


def _stops_on_pass(inputs: Inputs) -> bool:
    return bool(inputs.scope and inputs.scope.stop_on_pass)


def _units(session: Session, candidate: Candidate) -> Iterator[tuple[Job, Unit | None]]:
    """Those that have run, and with None those that still may."""
    passed = set()
    for job in session.evaluator.jobs([candidate], session.inputs.cases):
        if (job.profile, job.case.id) not in passed:
            yield job, (unit := session.evaluator.known(job))
            if unit and unit.status == "passed" and _stops_on_pass(session.inputs):
                passed.add((job.profile, job.case.id))


def _tell_known_units(session: Session, candidate: Candidate) -> None:
    """So that an observer hears of every unit once, also when the evaluation was run before."""
    if (observer := session.rig.notify.observer).wants_units:
        for job, unit in _units(session, candidate):
            if unit and unit.status != "errored":
                observer.unit(unit_result(job, unit, session.store))


async def _score(session: Session, candidate: Candidate) -> None:
    inputs = session.inputs
    if not _stops_on_pass(inputs):
        await session.evaluator.evaluate([candidate], inputs.cases)
        return
    for repetition in range(1, inputs.repetitions("all") + 1):
        jobs = [job for job, _ in _units(session, candidate) if job.repetition == repetition]
        if not jobs:
            break
        await session.evaluator.evaluate_jobs(iter(jobs), len(jobs))
        session.enter_phase("eval", sum(1 for _, unit in _units(session, candidate) if unit is None))


def _result(session: Session, candidate: Candidate) -> EvalResult:
    units = list(_units(session, candidate))
    results = tuple(unit_result(job, unit, session.store) for job, unit in units)
    return EvalResult(**vars(session.outcome()), summary=summarise(session.inputs, units), results=results)
