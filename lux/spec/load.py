"""Find and read a campaign file, saving what can be saved of a faulty one."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass
from pathlib import Path

from lux.core.errors import InputError, Location, Problem, Problems
from lux.core.text import read_text
from lux.core.yaml_source import YamlMap, load_yaml
from lux.spec.base import snake_case
from lux.spec.campaign import Campaign
from lux.spec.paths import KeyPath, walk, without
from lux.spec.validation import Locate, examine, locator

_USUAL_NAMES = ("campaign.yaml", "campaign.yml")
_CAMPAIGN_KEY = re.compile(r"""^["']?(subject|profiles)["']?[ \t]*:""", re.MULTILINE)
# What stands in for a required key that is beyond repair, so that the other keys can still be checked.
_STAND_INS: dict[str, object] = {
    "id": "campaign",
    "subject": ".",
    "profiles": {"default": {"model": "openai/gpt-5-mini"}},
}


@dataclass(frozen=True)
class CampaignFile:
    spec: Campaign
    folder: Path
    """Absolute. The campaign's paths are relative to it."""
    path: Path | None
    """Absolute; None for a campaign made in Python."""
    locate: Locate
    broken: frozenset[str] = frozenset()
    """The top-level keys in which something was dropped or filled in."""

    def shown(self, path: str | Path) -> str:
        """A path, absolute or from the campaign's folder, as the user would type it."""
        typed = Path(self.locate(()).file).parent if self.path else Path()
        whole = self.folder / path
        return os.path.normpath(
            typed / (whole.relative_to(self.folder) if whole.is_relative_to(self.folder) else whole)
        )


def load_campaign(source: str | os.PathLike[str] | Campaign, problems: Problems) -> CampaignFile:
    """Faults go to `problems`. `InputError` is raised only if there is nothing more to check."""
    if isinstance(source, Campaign):
        file = CampaignFile(source, Path.cwd(), None, locator(None, Location(f"campaign `{source.id}`")))
    elif isinstance(source, str | os.PathLike):
        file = _read(find_campaign(source), problems)
    else:
        raise InputError(f"A campaign is a path or a lux.Campaign, not a {type(source).__name__}.")
    if not file.spec.cases and "cases" not in file.broken:
        problems.add(file.locate(("cases",)), "There are no cases. Name their file: `cases: cases.csv`.")
        return CampaignFile(file.spec, file.folder, file.path, file.locate, file.broken | {"cases"})
    return file


def find_campaign(source: str | os.PathLike[str]) -> Path:
    """The file itself, or the campaign file in a folder."""
    path = Path(os.path.expanduser(source))  # noqa: PTH111 (Path.expanduser raises on an unknown user)
    if not os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises on a name that is too long)
        return path
    found = [path / name for name in _USUAL_NAMES if os.path.lexists(path / name)]
    found = found or [
        file for file in sorted([*path.glob("*.yaml"), *path.glob("*.yml")]) if _is_campaign(file)
    ]
    if not found:
        raise InputError(f"There is no campaign in `{path}`. Write a `campaign.yaml`, or name the file.")
    if len(found) > 1:
        raise InputError(f"`{path}` holds several campaigns. Name one: {', '.join(map(str, found))}.")
    return found[0]


def _is_campaign(path: Path) -> bool:
    try:
        return path.is_file() and bool(_CAMPAIGN_KEY.search(read_text(path, str(path))))
    except InputError:
        return False


def _read(path: Path, problems: Problems) -> CampaignFile:
    name = str(path)
    data = load_yaml(read_text(path, name), name, problems)
    if not isinstance(data, YamlMap) or not any(snake_case(key) in Campaign.model_fields for key in data):
        message = "This is not a campaign. It needs the keys `id`, `subject`, `cases` and `profiles`."
        raise InputError(*problems.found, Problem(Location(name, 1), message))
    where = Location(name, data.line)
    examined = examine(Campaign, data, locator(data, where))
    problems.found.extend(examined.problems)
    broken = {str(path[0]) for path in examined.dropped if len(path) > 1}
    while examined.model is None:
        # Faults that follow from dropping something are not the user's, and go unreported.
        fault = examined.faults[0]
        broken.add(str(fault[0]))
        examined = examine(Campaign, _salvaged(examined.data, fault), lambda path: None)
    folder = path.parent.resolve()
    return CampaignFile(
        examined.model, folder, folder / path.name, locator(examined.data, where), frozenset(broken)
    )


def _salvaged(data: object, fault: KeyPath) -> object:
    if any(walk(data, fault)):
        return without(data, fault)
    assert isinstance(data, YamlMap)
    filled = YamlMap(data.line)
    filled.update(data, **{str(fault[0]): _STAND_INS[str(fault[0])]})
    filled.lines = data.lines
    return filled
