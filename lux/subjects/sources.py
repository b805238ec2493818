"""Turn a campaign's `subject` and `variants` into candidates, with nothing in them that must stay unseen."""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from pathspec import GitIgnoreSpec

from lux.core.errors import InputError, Location, Problem, Problems, suggest
from lux.spec.load import CampaignFile
from lux.subjects.candidate import BASELINE, Candidate
from lux.subjects.revision import checked_out
from lux.subjects.snapshot import Tree, is_folder, real_path
from lux.subjects.subject import Subject

_EMPTY = Candidate(BASELINE, {})


@dataclass(frozen=True)
class Variant:
    candidate: Candidate
    shown: dict[str, str]
    """Where each file that it brings was read from."""


def campaign_files(file: CampaignFile) -> set[Path]:
    """The campaign file and its case files, which hold the held-out cases."""
    found = {file.path} if file.path else set()
    for source in file.spec.cases:
        if isinstance(source, str) and source and "\0" not in source:
            # The case reader also takes a path as Windows writes it.
            for pattern in {source, source.replace("\\", "/"), _expanded(source)}:
                matches = glob.glob(pattern, root_dir=file.folder, recursive=True)  # noqa: PTH207
                found.update(file.folder / match for match in (pattern, *matches))
    return {real_path(path) for path in found}


def located(file: CampaignFile, path: str) -> Path:
    return file.folder / _expanded(path)


def read_subject(file: CampaignFile, demos_files: tuple[str, ...], private: Collection[Path]) -> Subject:
    path = located(file, file.spec.subject.root)
    if (ref := file.spec.subject.ref) is None:
        return _read_subject(file, path, path, demos_files, private)
    with checked_out(real_path(path), ref, file.shown(path), demos_files) as copy:
        return _read_subject(file, path, copy, demos_files, private)


def _read_subject(
    file: CampaignFile, path: Path, source: Path, demos_files: tuple[str, ...], private: Collection[Path]
) -> Subject:
    """`path` is where the subject belongs, and `source` where it is read from."""
    if is_folder(source):
        return _read_folder(file, real_path(path), real_path(source), demos_files, private)
    if file.spec.subject.mutable != ("*",) or file.spec.subject.exclude:
        raise InputError("`mutable` and `exclude` are for a folder. Remove them, or make `root` a folder.")
    if real_path(path) in private:
        raise InputError(f"`{file.shown(path)}` is the campaign or its cases. Name the prompt's own file.")
    tree, home = Tree(real_path(source.parent), file.shown(path.parent)), real_path(path.parent)
    beside = [name for name in demos_files if name != path.name and os.path.lexists(tree.root / name)]
    baseline = tree.read_files([path.name, *(n for n in beside if real_path(home / n) not in private)])
    return Subject(baseline, _relative(home, file), path.name, demos_files=demos_files)


def _read_folder(
    file: CampaignFile, root: Path, source: Path, demos_files: tuple[str, ...], private: Collection[Path]
) -> Subject:
    variants = [real_path(located(file, path)) for path in file.spec.variants.values() if path]
    subject = Subject(
        _EMPTY,
        _relative(root, file),
        mutable=_patterns(file, "mutable"),
        exclude=(*_patterns(file, "exclude"), *_exactly([*private, *variants], root)),
        demos_files=demos_files,
    )
    shown = file.shown(located(file, file.spec.subject.root))
    baseline = Tree(source, shown, subject.excludes).read_all()
    if not baseline.contents:
        raise InputError(f"`{shown}` holds no files to tune. Check the path and `exclude`.")
    return replace(subject, baseline=baseline)


def _patterns(file: CampaignFile, key: str) -> tuple[str, ...]:
    problems = Problems()
    # To git, `./name` matches nothing; the user means `/name`.
    patterns = tuple(re.sub(r"^(!?)\./", r"\1/", pattern) for pattern in getattr(file.spec.subject, key))
    for index, pattern in enumerate(patterns):
        try:
            GitIgnoreSpec.from_lines([pattern])
        except (ValueError, re.error):
            message = f"`{pattern}` is not a pattern. Write it as in `.gitignore`."
            problems.add(file.locate(("subject", key, index)), message)
    problems.raise_any()
    return patterns


def unmatched_patterns(file: CampaignFile, subject: Subject) -> Iterable[Problem]:
    """A `mutable` pattern that matches no text file is a slip, unless it names the demos to come."""
    for index, pattern in enumerate(subject.mutable if subject.single_file is None else ()):
        matches = GitIgnoreSpec.from_lines([pattern.removeprefix("!")]).match_file
        if not any(map(matches, [*subject.baseline.files, *subject.demos_files])):
            advice = suggest(pattern, subject.baseline.files)
            where = file.locate(("subject", "mutable", index))
            yield Problem(where, f"The pattern `{pattern}` matches no text file in the subject. {advice}")


def read_variant(file: CampaignFile, name: str, subject: Subject, private: Collection[Path]) -> Variant:
    written = file.spec.variants[name]
    if written is None:
        return Variant(Candidate(name, {}, parent=BASELINE), {})
    path = located(file, written)
    if is_folder(path):
        return _laid_over(subject, name, real_path(path), file.shown(path), private)
    real = real_path(path)
    if real in private:
        raise InputError(f"`{file.shown(path)}` is the campaign or its cases. Name the variant's own file.")
    text = read_variant_text(file, path)
    prose = [subject.single_file] if subject.single_file else subject.prose(subject.baseline)
    if len(prose) != 1:
        raise InputError(
            f"The variant `{name}` is one file, but the subject has {len(prose)} that it might replace. "
            "Make it a folder that holds each changed file under its path in the subject."
        )
    return Variant(subject.baseline.edited({prose[0]: text}, name), {prose[0]: file.shown(path)})


def read_variant_text(file: CampaignFile, path: Path) -> str:
    tree = Tree(real_path(path.parent), file.shown(path.parent))
    return tree.read_files([path.name]).files[path.name]


def _laid_over(subject: Subject, name: str, root: Path, shown: str, private: Collection[Path]) -> Variant:
    unseen = GitIgnoreSpec.from_lines(_exactly(private, root))
    tree = Tree(root, shown, lambda path: subject.excludes(path) or unseen.match_file(path))
    top, base = tree.read_all(), subject.baseline
    if not top.contents:
        raise InputError(f"`{shown}` holds no files. For no subject at all, write `{name}: null`.")
    problems = Problems()
    for path in top.contents:
        if subject.single_file and not subject.may_write(path):
            message = (
                f"The subject has no such file. {suggest(path, [subject.single_file, *subject.demos_files])}"
            )
            problems.add(Location(tree.shown(path)), message)
        elif any(old.startswith(f"{path}/") or path.startswith(f"{old}/") for old in base.contents):
            problems.add(
                Location(tree.shown(path)), "A file and a folder of the subject share a name. Rename one."
            )
    problems.raise_any()
    files = {path: text for path, text in base.files.items() if path not in top.contents} | dict(top.files)
    binaries = {p: data for p, data in base.binaries.items() if p not in top.contents} | dict(top.binaries)
    candidate = Candidate(name, files, binaries, base.executables | top.executables, parent=BASELINE)
    return Variant(candidate, {path: tree.shown(path) for path in top.files})


def _exactly(paths: Iterable[Path], root: Path) -> list[str]:
    """Patterns for those of `paths` that lie inside `root`."""
    inside = sorted(path.relative_to(root).as_posix() for path in paths if root in path.parents)
    return ["/" + re.sub(r"[\\*?\[\] ]", r"\\\g<0>", path) for path in inside]


def _relative(folder: Path, file: CampaignFile) -> str:
    return os.path.relpath(folder, real_path(file.folder))


def _expanded(path: str) -> str:
    return os.path.expanduser(path)  # noqa: PTH111 (Path.expanduser raises on an unknown user)
