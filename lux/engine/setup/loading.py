"""Read a campaign and all that it names, and report every fault at once."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from lux.cases.case import Case, Split
from lux.cases.load import CaseRequest, load_cases
from lux.core.errors import Location, Problems
from lux.engine.running.observer import Notices
from lux.engine.setup.inputs import Inputs, Scope, rules_of
from lux.engine.setup.rig import Rig
from lux.engine.setup.rubric_files import with_rubric_text
from lux.engine.stored.runs import StateDir
from lux.grading.grader import is_pass_fail
from lux.grading.registry import parse_assertion
from lux.search.metrics import check_rules
from lux.spec.campaign import Campaign
from lux.spec.cases import AssertionSpec
from lux.spec.load import CampaignFile, load_campaign
from lux.store.folder import StateFolder
from lux.subjects.candidate import BASELINE, Candidate
from lux.subjects.load import LoadedSubject, load_subject
from lux.subjects.skill_subject import baseline_notices
from lux.subjects.snapshot import real_path
from lux.subjects.sources import campaign_files, located
from lux.subjects.subject import Subject

Source = str | os.PathLike[str] | Campaign
SEARCH_SHARES: Mapping[Split, float] = {"train": 0.3, "validation": 0.3, "test": 0.4}


def load(source: Source, notify: Notices, state_dir: StateDir, *, skip_judge: bool = False) -> Rig:
    problems = Problems()
    file = load_campaign(source, problems)
    state = StateFolder.choose(state_dir, file.folder).path
    loaded = load_subject(file, problems, leave_out=[state])
    assertion_places: dict[int, Location] = {}
    cases = _cases(file, state, loaded, assertion_places, problems, notify)
    pass_fail = all(map(is_pass_fail, cases)) and file.spec.repetitions.search == 1
    if "metrics" not in file.broken:
        for path, message in check_rules(rules_of(file.spec), pass_fail):
            problems.add(file.locate(path), message)
    subject = loaded.subject if loaded else Subject(Candidate(BASELINE, {}))
    for notice in baseline_notices(subject, file):
        notify(notice)
    variants = _distinct(loaded, notify) if loaded else ()
    system_files = loaded.system_files if loaded else {}
    inputs = Inputs(file.spec, file.folder, file.path, subject, variants, system_files, cases, file.locate)
    if skip_judge:
        inputs = replace(inputs, scope=Scope(BASELINE, 1, skip_judge))
    rig = Rig(inputs, notify, problems, assertion_places, file.broken)
    problems.raise_any()
    return rig


def _cases(
    file: CampaignFile,
    state: Path,
    loaded: LoadedSubject | None,
    assertion_places: dict[int, Location],
    problems: Problems,
    notify: Notices,
) -> tuple[Case, ...]:
    if file.broken & {"cases", "hidden"}:
        return ()

    def parse(raw: object, where: Location) -> AssertionSpec:
        assertion = with_rubric_text(parse_assertion(raw, where), file, loaded)
        assertion_places[id(assertion)] = where
        return assertion

    spec = file.spec
    drivers = set() if "profiles" in file.broken else {profile.driver for profile in spec.profiles.values()}
    prompted = bool(drivers) and any(profile.needs_prompt for profile in spec.profiles.values())
    request = CaseRequest(
        folder=file.folder,
        sources=spec.cases,
        locate=file.locate,
        defaults=spec.defaults,
        hidden=spec.hidden,
        splits=spec.splits,
        default_shares=_default_shares(spec),
        seed=spec.seed,
        subject_placeholders=loaded.placeholders if loaded else {},
        needs_prompt=False,
        sees_all_fields="python" in drivers,
        parse_assertion=parse,
        private={*campaign_files(file), real_path(state)},
        other_roots=[located(file, spec.subject.root)] if loaded else [],
    )
    # With a fault in the subject or the defaults, a missing prompt may only be its echo.
    request = replace(request, needs_prompt=prompted and bool(loaded) and "defaults" not in file.broken)
    if rules_of(spec).grader:
        from lux.engine.judges.labelled_cases import load_labelled

        found = load_labelled(file, loaded, request, problems)
    else:
        found = load_cases(request, problems)
    for notice in found.notices:
        notify(notice)
    return found.cases


def _default_shares(spec: Campaign) -> Mapping[Split, float] | None:
    if spec.optimizer:
        return SEARCH_SHARES
    return {"validation": 0.5, "test": 0.5} if spec.variants else None


def _distinct(loaded: LoadedSubject, notify: Notices) -> tuple[Candidate, ...]:
    by_hash = {loaded.subject.baseline.hash: loaded.subject.baseline}
    for variant in loaded.variants:
        if (first := by_hash.setdefault(variant.hash, variant)) is not variant:
            notify(f"The variant `{variant.id}` is the same as `{first.id}`, so it is left out.")
    return tuple(by_hash.values())[1:]
