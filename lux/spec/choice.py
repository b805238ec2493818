"""A field that holds one of several models, chosen by a key such as `driver` or `type`."""

from __future__ import annotations

from collections.abc import Mapping

from pydantic import ValidationError, ValidatorFunctionWrapHandler, WrapValidator

from lux.core.errors import suggest
from lux.spec.base import Spec, custom_error, snake_case


def chosen_by(key: str, models: Mapping[str, type[Spec]], default: str | None = None) -> WrapValidator:
    """With no default, the bare name stands for `{key: name}`."""

    def choose(value: object, handler: ValidatorFunctionWrapHandler) -> object:
        if isinstance(value, tuple(models.values())):
            return value
        if isinstance(value, str) and default is None:
            value = {key: value}
        if not isinstance(value, dict):
            raise ValueError("Expected keys and values here.")
        name = next((item for written, item in value.items() if snake_case(str(written)) == key), default)
        if name is None:
            raise ValueError(f"The key `{key}` is missing. Choose from: {', '.join(models)}.")
        if not isinstance(name, str) or name not in models:
            error = custom_error((key,), f"Unknown {key} `{name}`. {suggest(str(name), models)}", fatal=True)
            raise ValidationError.from_exception_data(key, [error])
        return models[name].model_validate(value)

    return WrapValidator(choose)
