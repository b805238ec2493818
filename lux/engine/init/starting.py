"""`lux init`: write a first campaign beside the user's files, and overwrite none of them."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from lux.cases.shares import settle_shares, split_by_share
from lux.core.atomic import write_atomically
from lux.core.errors import InputError
from lux.engine.init.starter import Starter
from lux.engine.init.starting_skill import for_skill
from lux.engine.running.observer import Notices, Observer
from lux.engine.setup.loading import SEARCH_SHARES, load
from lux.spec.skill import SKILL_FILE

_HASHES_TRIED = 5000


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
    campaigns = tuple(folder / name for name in starter.campaigns)
    to_mend = [notice for campaign in campaigns if campaign in written for notice in _try_out(campaign)]
    return InitResult(campaigns, written, kept, (*starter.notices, *to_mend))


def _try_out(campaign: Path) -> list[str]:
    """Load a campaign that was just written, and give it a seed that suits its cases."""
    try:
        inputs = load(campaign, Notices(Observer()), None).inputs
    except InputError as error:
        return [f"Mend this before you run `{campaign}`:", *str(error).split("\n")]
    if inputs.spec.optimizer:
        line = f"seed: {even_seed({case.cluster for case in inputs.cases})} # Divides these cases evenly.\n"
        write_atomically(campaign, campaign.read_bytes() + line.encode())
    return []


def even_seed(clusters: Collection[str]) -> int:
    """Splits go by a hash, which can leave one of them next to empty when there are few cases."""
    shares = settle_shares({}, SEARCH_SHARES)

    def unevenness(seed: int) -> float:
        sizes = Counter(split_by_share(cluster, shares, seed) for cluster in clusters)
        return sum((sizes[split] - share * len(clusters)) ** 2 for split, share in shares.items())

    return min(range(max(_HASHES_TRIED // len(clusters), 1)), key=unevenness)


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
