"""The cases of a grader campaign, and the checks that only such a campaign needs."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from lux.cases.case import Case
from lux.cases.columns import column_key
from lux.cases.findings import Findings
from lux.cases.load import CaseRequest, CaseSet, load_cases
from lux.core.errors import InputError, Location, Problems
from lux.core.templates import as_text
from lux.engine.judges.judge_driver import judged_run, rubric_file, rubric_of
from lux.engine.judges.labelled_activity import activity_text
from lux.engine.judges.labelled_rows import LabelledRow, labelled_rows
from lux.grading.agreement import JUDGED
from lux.grading.assertion import CannotGrade
from lux.spec.cases import Defaults
from lux.spec.grader import JudgeProfile
from lux.spec.load import CampaignFile
from lux.spec.optimizer import DemosSpec
from lux.subjects.load import LoadedSubject

_GRADING = Defaults.model_construct(prompt="{{ material }}", assertions=[{"type": "agrees-with-label"}])


def load_labelled(
    file: CampaignFile, loaded: LoadedSubject | None, request: CaseRequest, problems: Problems
) -> CaseSet:
    _check_keys(file, problems)
    named = _placeholders(file, loaded, problems) if loaded else {}
    findings = Findings()
    rows = [row for row in labelled_rows(request, named, findings) if _fills(row, named, findings)]
    if not rows and not findings.refusals:
        findings.refuse(file.locate(("cases",)), "No output has a label. Fill in the `label` column.")
    notices = (*findings.report(problems), *_remarks(rows))
    if not rows:
        return CaseSet((), notices)

    def locate(path: tuple[str | int, ...]) -> Location:
        return (
            rows[path[1]].where
            if path[0] == "cases" and path[1:] and isinstance(path[1], int)
            else request.locate(path)
        )

    as_cases = replace(
        request,
        sources=[_source(row, named) for row in rows],
        locate=locate,
        defaults=_GRADING,
        hidden=(),
        subject_placeholders={},
        sees_all_fields=False,
    )
    found = load_cases(as_cases, problems)
    cases = tuple(replace(case, fields={JUDGED: case.fields[JUDGED]}) for case in found.cases)
    if loaded and not problems.found:
        _check_askable(file, loaded, cases, problems)
    return CaseSet(cases, (*notices, *found.notices))


def _check_keys(file: CampaignFile, problems: Problems) -> None:
    spec = file.spec
    for name, profile in spec.profiles.items():
        if not isinstance(profile, JudgeProfile):
            message = "A grader campaign runs only judges. Give this profile `driver: judge`, or remove it."
            problems.add(file.locate(("profiles", name)), message)
    if spec.defaults.assertions:
        message = "A grader campaign holds the judge against the labels. Remove these assertions."
        problems.add(file.locate(("defaults", "assertions")), message)
    for index, optimizer in enumerate(spec.optimizer):
        if isinstance(optimizer, DemosSpec):
            problems.add(file.locate(("optimizer", index)), "A judge is sent no demos. Use `reflective`.")


def _placeholders(file: CampaignFile, loaded: LoadedSubject, problems: Problems) -> dict[str, str]:
    """Each name in a rubric or a criterion, with the first candidate that uses it."""
    if not (path := rubric_file(loaded.subject)):
        problems.add(file.locate(("subject",)), "A grader campaign's subject is one file: the rubric.")
        return {}
    named: dict[str, str] = {}
    for candidate in (loaded.subject.baseline, *loaded.variants):
        if not (text := candidate.files.get(path, "")).strip():
            where = Location(file.shown(Path(loaded.subject.root, path)))
            where = file.locate(("variants", candidate.id)) if candidate in loaded.variants else where
            problems.add(where, "The rubric is empty. Say what a good reply does.")
            continue
        for name, profile in file.spec.profiles.items():
            with problems.collect():
                if isinstance(profile, JudgeProfile):
                    rubric = rubric_of(profile, text, file.locate(("profiles", name)))
                    named = dict.fromkeys(rubric.placeholders(), candidate.id) | named
    return named


def _check_askable(
    file: CampaignFile, loaded: LoadedSubject, cases: Sequence[Case], problems: Problems
) -> None:
    """Whether each case has what its judge is to see."""
    text = loaded.subject.baseline.files[rubric_file(loaded.subject)]
    for name, profile in file.spec.profiles.items():
        assert isinstance(profile, JudgeProfile)
        rubric = rubric_of(profile, text, where := file.locate(("profiles", name)))
        for case in cases:
            try:
                if (run := judged_run(case)).transcript is None and rubric.requirement:
                    raise CannotGrade("It is no agent's output, so it has no tool calls or files to show.")
                rubric.question(run)
            except CannotGrade as error:
                problems.add(where, f"The judge cannot be asked about case `{case.id}`. {error}")
                break


def _fills(row: LabelledRow, named: Mapping[str, str], findings: Findings) -> bool:
    with findings.collect(row.where):
        for name, candidate in named.items():
            if column_key(name) not in row.values:
                raise InputError(
                    f"The rubric `{candidate}` names `{{{{ {name} }}}}`, which this labelled output lacks, "
                    "or which a judge may not see. Add the column, or take the placeholder out."
                )
        return True
    return False


def _source(row: LabelledRow, named: Mapping[str, str]) -> dict[str, object]:
    values = {name: row.values[column_key(name)] for name in named}
    judged: dict[str, object] = {
        "prompt": row.prompt,
        "output": row.output,
        "values": values,
        "note": row.note,
    }
    if row.activity is not None:
        judged["activity"] = row.activity
    # The case's prompt is for people and for the proposer. The judge's request is the rubric's to write.
    parts = {
        "The task": row.prompt,
        "The reference answer": as_text(values.get("expected", "")),
        "What the agent did": activity_text(row.activity),
        "The answer to grade": row.output,
    }
    material = "\n\n".join(f"{heading}:\n{text}" for heading, text in parts.items() if text)
    return {**row.sorting, "material": material, "expected": row.verdict, JUDGED: judged}


def _remarks(rows: Sequence[LabelledRow]) -> list[str]:
    remarks = []
    if by_model := sum(row.by_model for row in rows):
        remarks.append(
            f"{by_model:,} of {len(rows):,} labels are model-labelled, so agreement with them need not be "
            "agreement with people."
        )
    if len({row.verdict for row in rows}) == 1:
        remarks.append(
            f"Every label is `{rows[0].verdict}`, so a judge that never reads the output could agree with "
            "them all. Label some outputs of the other kind."
        )
    return remarks
