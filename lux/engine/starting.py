"""`lux init`: write a first campaign beside the user's files, and overwrite none of them."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path

from lux.core.errors import InputError
from lux.engine.starter import Starter
from lux.engine.starting_skill import for_skill
from lux.spec.skill import SKILL_FILE


@dataclass(frozen=True)
class InitResult:
    campaigns: tuple[Path, ...]
    written: tuple[Path, ...]
    kept: tuple[Path, ...]
    """Those that were there already."""
    notices: tuple[str, ...]


def init(path: Path, driver: str | None = None) -> InitResult:
    folder = path.parent if path.name == SKILL_FILE else path
    starter = _starter(folder, driver)
    kept = tuple(folder / name for name in starter.files if os.path.lexists(folder / name))
    if len(kept) == len(starter.files):
        raise InputError(f"`{kept[0]}` is there already, and lux overwrites nothing. Run it, or delete it.")
    written = tuple(folder / name for name in starter.files if folder / name not in kept)
    _write_new({path: starter.files[path.relative_to(folder).as_posix()] for path in written})
    return InitResult(tuple(folder / name for name in starter.campaigns), written, kept, starter.notices)


def _starter(folder: Path, driver: str | None) -> Starter:
    """Each kind of folder that a campaign can start from has a branch here."""
    if os.path.lexists(folder / SKILL_FILE):
        return for_skill(folder, driver)
    if not os.path.isdir(folder):  # noqa: PTH112 (never raises)
        raise InputError(f"`{folder}` is not a folder. Name the folder that holds a skill's `{SKILL_FILE}`.")
    below = (
        skill.parent
        for parent in ("", "skills/", ".claude/skills/", ".agents/skills/")
        for skill in sorted(folder.glob(f"{parent}*/{SKILL_FILE}"))
    )
    advice = f"Try `lux init {found}`." if (found := next(below, None)) else "Name a skill's folder."
    raise InputError(f"`{folder}` holds no `{SKILL_FILE}`. {advice}")


def _write_new(files: dict[Path, str]) -> None:
    """All of them or none."""
    made = []
    for path, text in files.items():
        try:
            path.parent.mkdir(exist_ok=True)
            with path.open("xb") as file:
                made.append(path)
                file.write(text.encode())
        except OSError as error:
            for each in made:
                each.unlink(missing_ok=True)
            raise InputError(f"Cannot write `{path}`: {error.strerror}. Check its folder.") from None
