"""What a campaign asks of its cases."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from lux.cases.case import Split
from lux.core.errors import Location
from lux.spec.cases import AssertionSpec, Defaults, Splits


@dataclass(frozen=True)
class CaseRequest:
    folder: Path
    sources: Sequence[object]
    """Each is a path, a glob, or one case as a mapping."""
    locate: Callable[[tuple[str | int, ...]], Location]
    """The place of a key in the campaign file."""
    defaults: Defaults
    hidden: Sequence[str]
    splits: Splits | None
    default_shares: Mapping[Split, float] | None
    """For cases that nothing else places. With none, and no splits, every case is in `all`."""
    seed: int
    subject_placeholders: Mapping[str, Location]
    needs_prompt: bool
    sees_all_fields: bool
    """Whether a driver is handed every visible field, and not only filled templates."""
    parse_assertion: Callable[[object, Location], AssertionSpec]
    private: Collection[Path] = ()
    """The campaign and its case files, which no fixture may bring along."""
    other_roots: Sequence[Path] = ()
    """Where fixtures may lie besides `folder`."""
