"""The base of every model in a campaign file, and the field types that they share."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from decimal import Decimal
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    JsonValue,
    ModelWrapValidatorHandler,
    ValidationError,
    WithJsonSchema,
    model_validator,
)
from pydantic_core import InitErrorDetails, PydanticCustomError

from lux.core.errors import InputError, nearest, suggest
from lux.core.text import storable
from lux.core.yaml_source import is_null, resolved

_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_DURATION_PART = re.compile(r"(\d+(?:\.\d+)?)\s*(ms|s|m|h|d)\s*")


def snake_case(key: str) -> str:
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", key).replace("-", "_").lower()


def custom_error(loc: tuple[str | int, ...], message: str, **context: object) -> InitErrorDetails:
    """With `meant`, the fault is in the key itself, which stands for that key or else for none."""
    error = PydanticCustomError("lux", "{message}", {"message": storable(message), **context})
    return {"type": error, "loc": loc, "input": None}


class Spec(BaseModel):
    """Frozen, refuses unknown keys, and takes a key in snake_case, camelCase or kebab-case."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True, use_attribute_docstrings=True
    )

    if not TYPE_CHECKING:  # Type checkers keep the signature that they derive from the fields.

        def __init__(self, /, **data):
            try:
                super().__init__(**data)
            except ValidationError:
                from lux.spec.validation import examine

                raise InputError(*examine(type(self), data, lambda path: None).problems) from None

        # Else pydantic would build nested models through this method, and stop at the first bad one.
        __init__.__pydantic_base_init__ = True

    @classmethod
    def from_shorthand(cls, value: object) -> object:
        """Expand a short form, such as a bare path, into the mapping that it stands for."""
        return value

    @classmethod
    def shorthand_schema(cls) -> dict[str, object] | None:
        """The JSON Schema of the short form, if there is one. Default: any scalar."""
        has_one = any("from_shorthand" in vars(base) for base in cls.__mro__ if base is not Spec)
        return {"type": ["string", "number"]} if has_one else None

    @classmethod
    def keeps_null(cls, key: str) -> bool:
        """Whether `key: null` is a value. Otherwise it means the key's default."""
        return False

    @model_validator(mode="wrap")
    @classmethod
    def _read_keys(cls, data: object, handler: ModelWrapValidatorHandler[Any]) -> Any:
        data = data if isinstance(data, cls) else cls.from_shorthand(data)
        if not isinstance(data, dict):
            return handler(data)
        valid = [field.alias or name for name, field in cls.model_fields.items()]
        known: dict[str, object] = {}
        spellings: dict[str, str] = {}
        errors: list[InitErrorDetails] = []
        for key, value in data.items():
            name = snake_case(str(key))
            if name in spellings:
                message = f"`{key}` and `{spellings[name]}` are one key. Keep one."
                errors.append(custom_error((str(key),), message, meant=None))
            elif name not in valid:
                message = f"Unknown key `{key}`. {suggest(name, valid)}"
                errors.append(custom_error((str(key),), message, meant=nearest(name, valid)))
            elif not is_null(value) or cls.keeps_null(name):
                known[name] = value
            spellings[name] = key
        if not errors:
            return handler(known)
        # Known keys may be wrong too. `validate` finds those faults once it has mended these.
        raise ValidationError.from_exception_data(cls.__name__, errors)


def _seconds(value: object) -> object:
    if not isinstance(value, str) or not value.strip()[-1:].isalpha():
        return value
    if _DURATION_PART.sub("", value.strip()):
        raise ValueError(f"`{value}` is not a duration. Write seconds, or `90s`, `2m`, `1h30m`.")
    return sum(float(amount) * _SECONDS[unit] for amount, unit in _DURATION_PART.findall(value))


def listed(value: object) -> object:
    return value if isinstance(value, list | tuple) else [value]


def path_as_text(value: object) -> object:
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _is_path(path: str) -> str:
    if "\0" in path or "\n" in path.strip():
        raise ValueError("Write the path of a file here, not its text.")
    return path


def _matching(pattern: str, advice: str) -> Callable[[str], str]:
    def check(value: str) -> str:
        if not re.fullmatch(pattern, value):
            raise ValueError(f"`{value}` will not do. {advice}")
        return value

    return check


Duration = Annotated[
    float,
    Field(gt=0),
    BeforeValidator(_seconds),
    WithJsonSchema({"type": ["number", "string"], "exclusiveMinimum": 0}),
]
Count = Annotated[int, Field(ge=0, lt=2**53)]
PositiveCount = Annotated[int, Field(ge=1, lt=2**53)]
Share = Annotated[float, Field(ge=0, le=1)]
Dollars = Annotated[Decimal, Field(ge=0, lt=10**12)]
Text = Annotated[str, Field(min_length=1)]
PathText = Annotated[Text, BeforeValidator(path_as_text), AfterValidator(_is_path)]
Data = Annotated[JsonValue, BeforeValidator(resolved)]
OneOrMore = BeforeValidator(listed)
Texts = Annotated[tuple[Text, ...], OneOrMore]
Name = Annotated[
    str, AfterValidator(_matching(r"\w[\w.+-]{0,63}", "Use up to 64 letters, digits, `_`, `.`, `+` and `-`."))
]
HookName = Annotated[
    str,
    AfterValidator(_matching(r"\w+(\.\w+)*:\w+(\.\w+)*", "Write `module:function`, such as `app:answer`.")),
]
