"""Paths and globs in a workspace."""

from __future__ import annotations

from collections.abc import Sequence
from fnmatch import fnmatchcase

from lux.core.files import inside
from lux.core.templates import render
from lux.grading.assertion import CannotGrade, Values, quoted
from lux.grading.grade import Run
from lux.grading.workspace import Workspace


def filled_path(template: str, values: Values) -> str:
    text = render(template, values)
    if (path := inside(text)) is None or path == ".":
        raise CannotGrade(
            f"{quoted(text)} is not a path in the workspace. Write a relative one without `..`."
        )
    return path


def workspace_of(run: Run) -> Workspace:
    if run.workspace is None:
        raise CannotGrade("This run has no workspace. Use a driver that has one, such as `subprocess`.")
    return run.workspace


def gradable(workspace: Workspace, path: str) -> str:
    if workspace.ignores(path) or workspace.ignores(f"{path}/"):
        raise CannotGrade(f"`{path}` is not stored, as `workspace.ignore` matches it. Change that list.")
    return path


def matching(workspace: Workspace, glob: str) -> list[str]:
    """`*` stays within a folder, and `**` stands for any number of folders."""
    parts = gradable(workspace, glob).split("/")
    return [path for path in workspace.paths if path == glob or _matches(parts, path.split("/"))]


def _matches(glob: Sequence[str], path: Sequence[str]) -> bool:
    if not glob or not path:
        return not glob and not path
    if glob[0] == "**":
        return len(glob) == 1 or any(_matches(glob[1:], path[skip:]) for skip in range(len(path)))
    return fnmatchcase(path[0], glob[0]) and _matches(glob[1:], path[1:])
