"""Read in a rubric that is kept in a file, so that keys and snapshots hold its text and not its path."""

from __future__ import annotations

import re

from lux.core.errors import InputError, Location
from lux.core.text import read_text
from lux.grading.assertion import Assertion
from lux.grading.assertions.rubric import Rubric
from lux.grading.registry import parse_assertion
from lux.spec.load import CampaignFile
from lux.subjects.load import LoadedSubject
from lux.subjects.snapshot import real_path
from lux.subjects.sources import campaign_files, located

_FILE_NAME = re.compile(r"(?:file:(?://)?|@)?(\S+\.(?:md|txt))", re.IGNORECASE)


def with_rubric_text(assertion: Assertion, file: CampaignFile, loaded: LoadedSubject | None) -> Assertion:
    """The assertion as if the file's text had been written under `rubric`. Raises `InputError`."""
    if not isinstance(assertion, Rubric):
        return assertion
    if assertion.rubric_file is None:
        if named := _FILE_NAME.fullmatch(assertion.rubric.strip()):
            raise InputError(f"`rubric` is the text itself. For a file, write `rubric_file: {named[1]}`.")
        return assertion
    path = located(file, assertion.rubric_file)
    shown = file.shown(path)
    if real_path(path) in campaign_files(file):
        raise InputError(f"`{shown}` is the campaign or its cases. Name the rubric's own file.")
    if loaded:
        root = file.folder / loaded.subject.root
        if any(real_path(root / name) == real_path(path) for name in loaded.subject.baseline.files):
            raise InputError(
                f"`{shown}` is part of the subject, which must not hold the rubric that grades it. "
                "Move it, or list it under `subject.exclude`."
            )
    # Stripped as a grader campaign strips its subject, so that both send the same request.
    if not (text := read_text(path, shown).strip()):
        raise InputError(f"`{shown}` is empty. Say what a good reply does.")
    written = assertion.model_dump(mode="json", by_alias=True, exclude_unset=True, exclude={"rubric_file"})
    return parse_assertion(written | {"rubric": text}, Location(shown))
