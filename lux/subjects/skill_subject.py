"""Load a subject that is a skill: leave its cases out, and check it and its variants."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import orjson

from lux.core.errors import InputError, Problems
from lux.spec.load import CampaignFile
from lux.spec.skill import SKILL_FILE, Tune
from lux.subjects.skill import SkillText, faults, is_skill, new_faults
from lux.subjects.snapshot import real_path
from lux.subjects.sources import Variant
from lux.subjects.subject import Subject


def as_skill(subject: Subject, tune: Tune, file: CampaignFile) -> Subject:
    """An agent can read all of its skill, so no case file may be in it, whether or not it is in use."""
    if not is_skill(subject):
        if tune != "all":
            raise InputError(f"`tune` is for a skill, and the subject has no `{SKILL_FILE}`. Remove it.")
        return subject
    if tune != "all":
        SkillText.read(subject.baseline.files[SKILL_FILE], _shown(subject, file))
        if not subject.may_write(SKILL_FILE):
            raise InputError(f"`tune: {tune}` changes `{SKILL_FILE}`. List it under `mutable`.")
    baseline = subject.baseline
    cases = [path for path, text in baseline.files.items() if path.endswith(".json") and holds_cases(text)]
    left_out = dict.fromkeys([*cases, *(path for path in baseline.contents if path.startswith("evals/"))])
    patterns = ("/evals/", *("/" + re.sub(r"[\\*?\[\] ]", r"\\\g<0>", path) for path in cases))
    return replace(
        subject,
        baseline=replace(baseline.edited(left_out, baseline.id), parent=None),
        exclude=subject.exclude if subject.single_file else (*subject.exclude, *patterns),
        tune=tune,
    )


def holds_cases(text: str) -> bool:
    try:
        data = orjson.loads(text.removeprefix("\ufeff"))
    except ValueError:
        return False
    if isinstance(data, dict):
        return {"skill_name", "evals"} <= data.keys()
    return isinstance(data, list) and any(isinstance(row, dict) and "should_trigger" in row for row in data)


def check_variants(subject: Subject, variants: Sequence[Variant], problems: Problems) -> None:
    for variant in variants:
        problems.found.extend(
            new_faults(variant.candidate, subject, variant.shown.get(SKILL_FILE, SKILL_FILE))
        )


def baseline_notices(subject: Subject, file: CampaignFile) -> Iterator[str]:
    """Agents load many a skill that breaks a rule, and mending it may be the campaign's aim."""
    if not is_skill(subject):
        return
    text, shown = subject.baseline.files[SKILL_FILE], _shown(subject, file)
    broken = faults(text, shown)
    yield from (f"{problem} (An Agent Skills rule.)" for problem in broken.values())
    if not broken.keys() & {"header", "name/form"}:
        name, folder = SkillText.read(text).text("name"), real_path(file.folder / subject.root).name
        if name != folder:
            yield f"{shown}: The skill `{name}` is in the folder `{folder}`. Published, the two must match."


def _shown(subject: Subject, file: CampaignFile) -> str:
    return file.shown(Path(subject.root, SKILL_FILE))
