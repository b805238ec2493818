"""The keys of each optimiser."""

from __future__ import annotations

from typing import Annotated, Literal, Self

from pydantic import SerializerFunctionWrapHandler, model_serializer, model_validator

from lux.spec.base import HookName, PositiveCount, Spec
from lux.spec.choice import chosen_by, named_by
from lux.spec.model import ModelSpec


class DemosSpec(Spec):
    """Searches for the set and order of train cases to show as chat turns."""

    model_config = named_by("type")

    type: Literal["demos"] = "demos"
    max_demos: PositiveCount = 12
    """The most train cases to show."""

    @classmethod
    def shorthand_schema(cls) -> dict[str, object]:
        return {"const": "demos"}


class ReflectiveSpec(Spec):
    """Has a model read a candidate's failures and rewrite it."""

    model_config = named_by("type")

    type: Literal["reflective"] = "reflective"
    model: ModelSpec | None = None
    """The proposer. Default: the first chat profile's model."""
    function: HookName | None = None
    """A proposer of your own, as `module:function`, in place of a model."""
    max_chars: PositiveCount = 8000
    """A file's size limit. Default: four times its size now, and at least 8,000."""

    @classmethod
    def shorthand_schema(cls) -> dict[str, object]:
        return {"const": "reflective"}

    @model_validator(mode="after")
    def _has_one_proposer(self) -> Self:
        if self.model and self.function:
            raise ValueError("`model` and `function` each name the proposer. Keep one.")
        return self

    @model_serializer(mode="wrap")
    def _leaves_default_limit_unset(self, handler: SerializerFunctionWrapHandler) -> dict[str, object]:
        # A limit that is written is exact, while the default grows with the file.
        data: dict[str, object] = handler(self)
        if "max_chars" not in self.model_fields_set:
            data.pop("max_chars", None)
        return data


OptimizerSpec = Annotated[
    DemosSpec | ReflectiveSpec, chosen_by("type", {"demos": DemosSpec, "reflective": ReflectiveSpec})
]
