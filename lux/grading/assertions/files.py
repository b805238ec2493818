"""Assertions on the files that an agent left in its workspace."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import replace
from typing import ClassVar, Self

from pydantic import model_validator

from lux.grading.assertion import CannotGrade, Check, Finding, Needs, Template, Values, quoted
from lux.grading.assertions.numbers import Limit
from lux.grading.assertions.structured import JsonPointerEquals
from lux.grading.assertions.text import comparable
from lux.grading.counting import Counted, CountedAsValue
from lux.grading.filling import filled_pattern, filled_term
from lux.grading.globs import filled_path, gradable, matching, workspace_of
from lux.grading.grade import Run
from lux.grading.patterns import compiled, count_matches
from lux.grading.workspace import Workspace

_PATHS_NAMED = 10


class FileCheck(Check):
    path: Template
    attachments: bool = False
    """Look in `LUX_ARTIFACTS_DIR`, and not in the workspace."""

    needs: ClassVar[Needs] = "files"
    about: ClassVar[str] = "the workspace"

    def templates(self) -> tuple[str, ...]:
        return (self.path, *super().templates())

    def check_values(self, values: Values) -> None:
        filled_path(self.path, values)
        super().check_values(values)

    def _located(self, run: Run) -> tuple[Workspace, str]:
        workspace = workspace_of(run).attachments if self.attachments else workspace_of(run)
        return workspace, gradable(workspace, filled_path(self.path, run.values))


class FileExists(FileCheck):
    """There is a file or a folder at `path`."""

    def examine(self, run: Run) -> Finding:
        workspace, path = self._located(run)
        # Only `*` makes it a glob, since names such as `[id].tsx` are common.
        found = workspace.exists(path) or ("*" in path and bool(matching(workspace, path)))
        return Finding(found, f"have {quoted(path)}", _named(workspace.paths))


class ContentCheck(FileCheck):
    slow: ClassVar[bool] = True

    @abstractmethod
    def _examine_text(self, text: str, run: Run) -> Finding: ...

    def _grows_with_the_file(self) -> bool:
        """Whether what holds of a file's end holds of the whole file."""
        return False

    def examine(self, run: Run) -> Finding:
        workspace, path = self._located(run)
        file, text = workspace.file(path), workspace.text(path)
        found = self._examine_text(text or "", run)
        found = replace(found, expectation=f"have {quoted(path)} {found.expectation}")
        # Neither a missing file nor a cut one shows that something is absent, so both fail when negated too.
        if file is None:
            return replace(found, holds=self.negated, received=f"no such file, but {_named(workspace.paths)}")
        if file.cut and not (found.holds and self._grows_with_the_file()):
            received = (
                f"a file of {file.size:,} bytes, of which the first {file.cut:,} were cut "
                "(`workspace.max_file_bytes`, `max_unit_bytes`)"
            )
            return replace(found, holds=self.negated, received=received)
        return found


class SearchCheck(ContentCheck, Counted):
    value: Template
    ignore_case: bool = False

    def templates(self) -> tuple[str, ...]:
        return (self.value, *super().templates())

    def check_values(self, values: Values) -> None:
        filled_term(self.value, values)
        super().check_values(values)

    def _grows_with_the_file(self) -> bool:
        return self.count is None and self.max is None


class FileContains(SearchCheck):
    """The file at `path` holds `value`, as often as `count`, `min` and `max` say."""

    def _examine_text(self, text: str, run: Run) -> Finding:
        term = filled_term(self.value, run.values)
        found = comparable(text, self.ignore_case).count(comparable(term, self.ignore_case))
        return self.counted(found, run.values, f"hold {quoted(term)} {{n}} ×", f"{found} × in {quoted(text)}")


class FileMatches(SearchCheck):
    """The pattern `value` matches in the file at `path`, as often as `count`, `min` and `max` say."""

    @model_validator(mode="after")
    def _compiles(self) -> Self:
        try:
            compiled(filled_pattern(self.value, dict.fromkeys(self.placeholders(), "x")))
        except CannotGrade as error:
            raise ValueError(str(error)) from None
        return self

    def _examine_text(self, text: str, run: Run) -> Finding:
        pattern = filled_pattern(self.value, run.values)
        found = count_matches(pattern, text, ignore_case=self.ignore_case)
        return self.counted(
            found, run.values, f"match {quoted(pattern)} {{n}} ×", f"{found} × in {quoted(text)}"
        )


class FileJsonPointerEquals(ContentCheck, JsonPointerEquals):
    """The file at `path` is JSON that has `value` at `pointer`."""

    def _examine_text(self, text: str, run: Run) -> Finding:
        return JsonPointerEquals.examine(self, replace(run, output=text))


class GlobCount(FileCheck, CountedAsValue):
    """The glob `path` matches as many files as `count`, `min` and `max` say."""

    def examine(self, run: Run) -> Finding:
        workspace, glob = self._located(run)
        found = matching(workspace, glob)
        return self.counted(
            len(found), run.values, f"match {quoted(glob)} with {{n}} of its files", _named(found)
        )


class ArtifactBytesUnder(Limit):
    """The changed files and attachments, or else the files that match `path`, come to under `value` bytes."""

    path: Template | None = None

    needs: ClassVar[Needs] = "files"
    about: ClassVar[str] = "the run's output"
    unit: ClassVar[str] = "bytes"
    suffixes: ClassVar[tuple[tuple[str, int], ...]] = (("kB", 10**3), ("KB", 10**3), ("MB", 10**6))

    def templates(self) -> tuple[str, ...]:
        return (self.value, self.path or "")

    def check_values(self, values: Values) -> None:
        if self.path is not None:
            filled_path(self.path, values)
        super().check_values(values)

    def used(self, run: Run) -> float | None:
        workspace = workspace_of(run)
        assert run.transcript is not None
        if self.path is None:
            return sum(file.size for file in (*run.transcript.files, *run.transcript.attachments))
        glob = filled_path(self.path, run.values)
        files = (
            each.file(path) for each in (workspace, workspace.attachments) for path in matching(each, glob)
        )
        return sum(file.size for file in files if file)


def _named(paths: list[str]) -> str:
    more = f" and {len(paths) - _PATHS_NAMED:,} more" if len(paths) > _PATHS_NAMED else ""
    return ", ".join(quoted(path, 80) for path in paths[:_PATHS_NAMED]) + more if paths else "no files"
