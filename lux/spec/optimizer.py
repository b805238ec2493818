"""The keys of each optimiser."""

from __future__ import annotations

from typing import Annotated, Literal

from lux.spec.base import HookName, PositiveCount, Spec
from lux.spec.choice import chosen_by
from lux.spec.model import ModelSpec


class DemosSpec(Spec):
    """Searches for the set and order of train cases to show as chat turns."""

    type: Literal["demos"] = "demos"
    max_demos: PositiveCount = 12


class ReflectiveSpec(Spec):
    """Has a model read a candidate's failures and rewrite it."""

    type: Literal["reflective"] = "reflective"
    model: ModelSpec | None = None
    """The proposer. Default: the first chat profile's model."""
    function: HookName | None = None
    """A proposer of your own, as `module:function`, in place of a model."""
    max_chars: PositiveCount = 8000
    """A file's size limit. Default: four times its size now, and at least 8,000."""


OptimizerSpec = Annotated[
    DemosSpec | ReflectiveSpec, chosen_by("type", {"demos": DemosSpec, "reflective": ReflectiveSpec})
]
