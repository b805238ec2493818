"""The formats of `lux report`. Other packages add theirs under the entry-point group `lux.reporters`."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from lux.core.atomic import write_atomically
from lux.core.errors import InputError, LuxError
from lux.core.registry import Registry
from lux.engine.stored.reading import StoredRun, read_run
from lux.store.folder import RunFolder


class Reporter(Protocol):
    def __call__(self, run: StoredRun, /, *, test_cases: bool) -> str:
        """The whole report. `test_cases` is whether the user asked to see those of the test split."""


_BUILT_IN = {
    "csv": "lux.reports.data:csv_report",
    "html": "lux.reports.pages.run:html_report",
    "json": "lux.reports.data:json_report",
    "junit": "lux.reports.junit:junit_report",
    "markdown": "lux.reports.markdown:markdown_report",
}
REPORTERS = Registry[Reporter]("report format", "lux.reporters", _BUILT_IN)
_BY_SUFFIX = {"htm": "html", "md": "markdown", "xml": "junit"}


@dataclass(frozen=True)
class Report:
    run: str
    format: str
    output: Path | None
    text: str = field(repr=False, metadata={"json": False})

    def __str__(self) -> str:
        return self.text


def make_report(
    run: RunFolder, format: str | None, output: str | os.PathLike[str] | None, *, test_cases: bool
) -> Report:
    """Without a `format`, the name of `output` tells it; without either, it is Markdown."""
    path = None if output is None else Path(output).expanduser()
    format = format or (_format_of(path) if path else "markdown")
    reporter = REPORTERS.get(format)
    if path and _belongs_to_state(path.resolve(), run):
        raise InputError(f"{path} is among lux's own records. Write the report somewhere else.")
    with read_run(run) as stored:
        try:
            text = reporter(stored, test_cases=test_cases)
        except Exception as error:
            if isinstance(error, LuxError) or format in _BUILT_IN:
                raise
            raise InputError(f"The plug-in for report format `{format}` failed: {error!r}") from error
    if not isinstance(text, str):
        raise InputError(f"The plug-in for report format `{format}` must return a str.")
    if path:
        _write(path, text.encode(errors="backslashreplace"))
    return Report(run.id, format, path, text)


def _format_of(path: Path) -> str:
    suffix = path.suffix.lower().removeprefix(".")
    if (name := _BY_SUFFIX.get(suffix, suffix)) not in REPORTERS.names():
        known = ", ".join(REPORTERS.names())
        raise InputError(f"The name `{path.name}` does not tell the format. Give `--format`: {known}.")
    return name


def _belongs_to_state(path: Path, run: RunFolder) -> bool:
    state = run.state
    return path.is_relative_to(run.path.parent) or path in (state.database, state.path / "format")


def _write(path: Path, data: bytes) -> None:
    try:
        if path.exists() and not path.is_file():
            path.write_bytes(data)  # A pipe or a device is written to, never replaced.
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(path.resolve(), data)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Give another `--output`.") from None
