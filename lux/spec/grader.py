"""The profile of a grader campaign, whose subject is a rubric and whose cases are labelled outputs."""

from __future__ import annotations

from typing import Annotated, ClassVar, Literal

from lux.spec.base import Data, OneOrMore, Share, Text, Texts
from lux.spec.choice import named_by
from lux.spec.driver import ProfileSpec
from lux.spec.model import ModelSpec


class JudgeProfile(ProfileSpec):
    """Has a judge grade each labelled output, as a `rubric` assertion with these keys would."""

    model_config = named_by("driver")
    builder: ClassVar[str] = "lux.engine.judges.judge_driver:build"

    driver: Literal["judge"] = "judge"
    model: ModelSpec
    """The model that judges."""
    threshold: Share = 0.5
    """The least score that passes, for the judge and for a label that is only a score."""
    choices: dict[Text, Share] | None = None
    """As in a `rubric` assertion."""
    criteria: Annotated[tuple[Data, ...], OneOrMore] | None = None
    """As in a `rubric` assertion."""
    sees: Texts | None = None
    """As in a `rubric` assertion."""

    files: Texts | None = None
    """As in a `rubric` assertion."""

    def assertion(self, rubric: str) -> dict[str, object]:
        """The `rubric` assertion that it stands for, as it would be written."""
        keys = self.model_dump(mode="json", exclude={"driver", "model"}, exclude_none=True)
        return {"type": "rubric", "rubric": rubric.strip(), **keys}
