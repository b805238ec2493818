"""Load a campaign's subject and variants, and check them against its profiles."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from lux.core.errors import InputError, Location, Problems, suggest
from lux.core.templates import placeholder_lines
from lux.spec.load import CampaignFile
from lux.spec.optimizer import DemosSpec
from lux.spec.profile import ChatProfile
from lux.subjects.candidate import Candidate
from lux.subjects.demos import read_demos
from lux.subjects.skill_subject import as_skill, check_variants
from lux.subjects.snapshot import is_folder, real_path
from lux.subjects.sources import (
    Variant,
    campaign_files,
    located,
    read_subject,
    read_variant,
    read_variant_text,
    unmatched_patterns,
)
from lux.subjects.subject import Subject

_USUAL_DEMOS: str = ChatProfile.model_fields["demos"].default


@dataclass(frozen=True)
class LoadedSubject:
    subject: Subject
    variants: tuple[Candidate, ...]
    system_files: Mapping[str, str]
    """The file that each chat profile sends as its system message."""
    placeholders: Mapping[str, Location]
    """Each name in the system files of the baseline and the variants, and where it first stands."""


def load_subject(
    file: CampaignFile, problems: Problems, leave_out: Iterable[Path] = ()
) -> LoadedSubject | None:
    """None if the subject cannot be read. `leave_out` is for a state folder not named `.lux`."""
    private = campaign_files(file) | set(map(real_path, leave_out))
    subject = None
    if "subject" not in file.broken:
        with problems.collect(file.locate(("subject", "root"))):
            subject = read_subject(file, _demos_files(file), private)
    if subject:
        with problems.collect(file.locate(("subject", "tune"))):
            subject = as_skill(subject, file.spec.subject.tune, file)
    variants = _variants(file, subject, private, problems)
    if subject is None:
        return None
    problems.found.extend(unmatched_patterns(file, subject))
    check_variants(subject, variants, problems)
    shown = {path: file.shown(Path(subject.root, path)) for path in subject.baseline.files}
    versions = [Variant(subject.baseline, shown), *variants]
    _check_demos(file, subject, versions, private, problems)
    system_files = _system_files(file, subject, problems)
    templates = system_files.values() if _chat_profiles(file) else subject.prose(subject.baseline)
    return LoadedSubject(
        replace(subject, templates=tuple(dict.fromkeys(templates))),
        tuple(variant.candidate for variant in variants),
        system_files,
        _placeholders(versions, system_files.values()),
    )


def _chat_profiles(file: CampaignFile) -> dict[str, ChatProfile]:
    return {name: profile for name, profile in file.spec.profiles.items() if isinstance(profile, ChatProfile)}


def _tunes_demos(file: CampaignFile) -> bool:
    return any(isinstance(optimizer, DemosSpec) for optimizer in file.spec.optimizer)


def _demos_files(file: CampaignFile) -> tuple[str, ...]:
    # With no chat profile, the user's own program may send the file.
    return tuple(dict.fromkeys(profile.demos for profile in _chat_profiles(file).values())) or (_USUAL_DEMOS,)


def _variants(
    file: CampaignFile, subject: Subject | None, private: Collection[Path], problems: Problems
) -> list[Variant]:
    variants = []
    for name, path in file.spec.variants.items():
        with problems.collect(file.locate(("variants", name))):
            if subject:
                variants.append(read_variant(file, name, subject, private))
            elif path and not is_folder(located(file, path)):
                read_variant_text(file, located(file, path))
    return variants


def _check_demos(
    file: CampaignFile,
    subject: Subject,
    versions: list[Variant],
    private: Collection[Path],
    problems: Problems,
) -> None:
    for path in subject.demos_files:
        whole = file.folder / subject.root / path
        if real_path(whole) in private:
            message = f"`{file.shown(whole)}` holds cases, so it cannot be the demos file too. Rename it."
            problems.add(file.locate(("cases",)), message)
        elif path in subject.baseline.binaries:
            problems.add(Location(file.shown(whole)), "The demos file is not text. Save it as UTF-8.")
        elif _tunes_demos(file) and not subject.may_write(path):
            message = (
                f"The `demos` optimiser writes `{path}`. List it under `mutable`, and do not exclude it."
            )
            problems.add(file.locate(("subject", "mutable")), message)
        for version in versions:
            if path in version.shown:
                with problems.collect():
                    read_demos(version.candidate.files[path], version.shown[path])


def _system_files(file: CampaignFile, subject: Subject, problems: Problems) -> dict[str, str]:
    found = {}
    for name, profile in _chat_profiles(file).items():
        # In broken profiles, `system` may have been dropped, or the profile may be a stand-in.
        unsure = "profiles" in file.broken and profile.system is None
        with (Problems() if unsure else problems).collect(file.locate(("profiles", name, "system"))):
            found[name] = _system_file(name, profile, subject)
    return found


def _system_file(name: str, profile: ChatProfile, subject: Subject) -> str:
    texts = [path for path in subject.baseline.files if path not in subject.demos_files]
    if profile.system in texts:
        return str(profile.system)
    if profile.system is not None:
        advice = suggest(profile.system, texts)
        raise InputError(f"`{profile.system}` is not among the subject's text files, demos aside. {advice}")
    choices = texts if subject.single_file else subject.prose(subject.baseline) or texts
    if len(choices) == 1:
        return choices[0]
    if not choices:
        raise InputError(f"The subject has no text file for profile `{name}` to send. Add a prompt to it.")
    raise InputError(
        f"The subject has {len(choices)} files that profile `{name}` might send as the system message. "
        f"Add `system: FILE` to the profile. {suggest('', choices)}"
    )


def _placeholders(versions: Iterable[Variant], system_files: Collection[str]) -> dict[str, Location]:
    found: dict[str, Location] = {}
    for version in versions:
        for path in system_files:
            if path in version.shown:
                for name, line in placeholder_lines(version.candidate.files[path]).items():
                    found.setdefault(name, Location(version.shown[path], line))
    return found
