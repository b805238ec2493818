"""A whole campaign."""

from __future__ import annotations

import os
import re
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from lux.core.yaml_source import is_null
from lux.spec.base import (
    Count,
    Name,
    OneOrMore,
    PathText,
    PositiveCount,
    Share,
    Spec,
    Text,
    Texts,
    path_as_text,
)
from lux.spec.budget import Budget
from lux.spec.cases import Defaults, Splits
from lux.spec.model import ModelSpec
from lux.spec.objectives import MetricSpec, Objectives, Promotion
from lux.spec.optimizer import OptimizerSpec
from lux.spec.profile import Profile
from lux.spec.skill import Tune

_NAMES_THAT_LUX_GIVES = re.compile(r"baseline|(demos|reflective)-\d+", re.IGNORECASE)


def _are_commands(value: object) -> object:
    if not isinstance(value, list | tuple) or not all(isinstance(v, list | tuple) and v for v in value):
        raise ValueError("Write a list of commands, each a list of words: `[[python, check.py]]`.")
    return value


def _is_free(name: str) -> str:
    if _NAMES_THAT_LUX_GIVES.fullmatch(name):
        raise ValueError(f"lux gives the name `{name}` to a candidate of its own. Choose another.")
    return name


def _case_sources(value: object) -> object:
    return [path_as_text(item) for item in (value if isinstance(value, list | tuple) else [value])]


def _null_as_none(value: object) -> object:
    return None if is_null(value) else value


class SubjectSpec(Spec):
    """The files being tuned: in full, or as the path of a file or folder."""

    root: PathText
    """A file, or a folder."""
    ref: Text | None = None
    """Take it from this git branch, tag or commit, and not from the working tree."""
    mutable: Texts = ("*",)
    """The files in the folder that an optimiser may change, as in `.gitignore`. Default: all text files."""
    exclude: Texts = ()
    """The files in the folder that are no part of the subject, as in `.gitignore`."""
    tune: Tune = "all"
    """For a skill: `description` alone, for triggering, or the `body` and other files, for the task."""
    validate_commands: Annotated[tuple[tuple[str, ...], ...], BeforeValidator(_are_commands)] = Field(
        default=(), alias="validate"
    )
    """Commands that a candidate must pass before anything is spent on it."""

    @classmethod
    def from_shorthand(cls, value: object) -> object:
        if isinstance(value, list):
            raise ValueError("Write one path. For several files, give their folder as `root`, and `mutable`.")
        return {"root": value} if isinstance(value, str | os.PathLike) else value

    @classmethod
    def shorthand_schema(cls) -> dict[str, object]:
        return {"type": "string", "minLength": 1}


class JudgeSpec(Spec):
    """For `rubric` assertions that name no model."""

    model: ModelSpec
    """The model that judges."""

    @classmethod
    def from_shorthand(cls, value: object) -> object:
        return {"model": value} if isinstance(value, str) else value

    @classmethod
    def shorthand_schema(cls) -> dict[str, object]:
        return ModelSpec.shorthand_schema()


class Repetitions(Spec):
    """How often each case is run: one number, or one for each phase."""

    search: PositiveCount = 1
    """On the train and validation splits."""
    promotion: PositiveCount = 1
    """On the test split."""

    @classmethod
    def from_shorthand(cls, value: object) -> object:
        return {"search": value, "promotion": value} if isinstance(value, str | int | float) else value

    @classmethod
    def shorthand_schema(cls) -> dict[str, object]:
        return {"type": "integer", "minimum": 1}


VariantName = Annotated[Name, AfterValidator(_is_free)]
VariantPath = Annotated[PathText | None, BeforeValidator(_null_as_none)]


class Campaign(Spec):
    """What to tune, on which cases, and within what budget."""

    id: Name
    """Begins the name of each run."""
    seed: Count = 0
    """Fixes the splits, and every other choice that lux makes at random."""
    subject: SubjectSpec
    """The files being tuned."""
    # Left as written, for `lux.cases` to read. A run's snapshot stores its cases apart, hence the default.
    cases: Annotated[list[Any], BeforeValidator(_case_sources)] = Field(default_factory=list)
    """A path, a glob, a list of those, or a list of cases."""
    hidden: Texts = ()
    """Columns that, like `expected`, only grading may see."""
    defaults: Defaults = Field(default_factory=Defaults)
    """The prompt and assertions of each case that does not set its own."""
    splits: Splits | None = None
    """How the cases divide into train, validation and test."""
    profiles: Annotated[dict[Name, Profile], Field(min_length=1)]
    """The ways in which each candidate is run, by name."""
    judge: JudgeSpec | None = None
    """For `rubric` assertions that name no model."""
    variants: dict[VariantName, VariantPath] = Field(default_factory=dict)
    """Candidates of your own: a file, a folder laid over the subject, or null for no subject at all."""
    optimizer: Annotated[tuple[OptimizerSpec, ...], OneOrMore] = ()
    """An optimiser, its bare type, or a list of them to run in order."""
    repetitions: Repetitions = Field(default_factory=Repetitions)
    """How often each case is run."""
    racing: bool = True
    """Stop scoring a candidate once it is clearly behind."""
    objectives: Objectives = Field(default_factory=Objectives)
    """What a winner must satisfy, and what to minimise."""
    promotion: Promotion = Field(default_factory=Promotion)
    """What it takes, on the test split, to replace the baseline."""
    metrics: dict[str, MetricSpec] = Field(default_factory=dict)
    """Measurements of your own, by name."""
    budget: Budget = Field(default_factory=Budget)
    """Ceilings on the whole run."""
    max_error_rate: Share = 0.0
    """The share of units that may stay errored before the run pauses."""
    concurrency: PositiveCount = 8
    """How many units run at once."""
