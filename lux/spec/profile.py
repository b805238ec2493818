"""How a candidate is run."""

from __future__ import annotations

from pathlib import PurePosixPath
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Annotated, ClassVar, Literal, Union

from pydantic import AfterValidator, SerializeAsAny

from lux.spec.base import Dollars, Duration, HookName, PathText, Texts
from lux.spec.choice import chosen_by, named_by
from lux.spec.driver import BUILT_IN, ProfileClasses, ProfileSpec
from lux.spec.model import ModelSpec


def _inside_subject(path: str) -> str:
    pure = PurePosixPath(path)
    if pure.is_absolute() or ".." in pure.parts or not pure.parts:
        raise ValueError(f"`{path}` is not a file in the subject. Write its path from the subject's folder.")
    return pure.as_posix()


SubjectFile = Annotated[PathText, AfterValidator(_inside_subject)]


class ChatProfile(ProfileSpec):
    """Sends a subject file as the system message, then the demos, then the case's prompt."""

    driver: Literal["chat"] = "chat"
    model: ModelSpec
    """The model that answers."""
    system: SubjectFile | None = None
    """The subject file sent as the system message. Default: the only mutable one, demos aside."""
    demos: SubjectFile = "demos.jsonl"
    """The subject file of worked examples, sent if it exists."""

    builder: ClassVar[str] = "lux.drivers.chat:build"

    @classmethod
    def from_shorthand(cls, value: object) -> object:
        if isinstance(value, str):
            raise ValueError(f"A profile is keys and values. Write `{{model: {value or 'provider/name'}}}`.")
        return value

    @classmethod
    def shorthand_schema(cls) -> None:
        return None


class PythonProfile(ProfileSpec):
    """Calls a function of yours with each task."""

    model_config = named_by("driver")

    driver: Literal["python"] = "python"
    function: HookName
    """`module:function`, importable from the campaign's folder."""
    depends_on: Texts = ()
    """Globs of further files that its behaviour depends on."""
    timeout: Duration = 300.0
    """The time that one call may take: seconds, or `90s`, `2m`."""
    max_cost_usd: Dollars | None = None
    """The most that one call costs, which is reserved against the budget before it starts."""

    builder: ClassVar[str] = "lux.drivers.python:build"
    needs_prompt: ClassVar[bool] = False


if TYPE_CHECKING:
    Profile = ProfileSpec
else:
    # The union gives the JSON Schema; `chosen_by` also takes the drivers of other packages.
    Profile = Annotated[
        Union[tuple(map(resolve_name, BUILT_IN.values()))],  # noqa: UP007
        chosen_by("driver", ProfileClasses(), default="chat"),
        SerializeAsAny(),
    ]
