"""A field that holds one of several models, chosen by a key such as `driver` or `type`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from pydantic import ConfigDict, ValidationError, ValidatorFunctionWrapHandler, WrapValidator

from lux.core.errors import nearest, suggest
from lux.core.yaml_source import is_null
from lux.spec.base import Spec, custom_error, snake_case


def chosen_by(key: str, models: Mapping[str, type[Spec]], default: str | None = None) -> WrapValidator:
    """With no default, the bare name stands for `{key: name}`."""

    def fault(written: str, message: str, **context: object) -> ValidationError:
        return ValidationError.from_exception_data(key, [custom_error((written,), message, **context)])

    def unnamed(given: Mapping[str, object]) -> str:
        for written in given:
            if written != key and nearest(written, [key]) and not _owners(written, models):
                raise fault(written, f"Unknown key `{written}`. Did you mean `{key}`?", meant=key)
        if default is None:
            raise ValueError(f"The key `{key}` is missing. Choose from: {', '.join(models)}.")
        for written in given:
            if written not in models[default].model_fields and (owners := _owners(written, models)):
                raise ValueError(f"`{written}` is for {key} `{owners[0]}`. Add `{key}: {owners[0]}`.")
        return default

    def choose(value: object, handler: ValidatorFunctionWrapHandler) -> object:
        if isinstance(value, Spec) and isinstance(value, models.get(getattr(value, key, ""), ())):
            return value
        if isinstance(value, str) and default is None:
            value = {key: value}
        if not isinstance(value, dict):
            return models[default or next(iter(models))].model_validate(value)
        given = {snake_case(str(written)): item for written, item in value.items()}
        name = unnamed(given) if is_null(given.get(key)) else given[key]
        if not isinstance(name, str) or name not in models:
            raise fault(key, f"Unknown {key} `{name}`. {suggest(str(name), models)}")
        return models[name].model_validate(value)

    return WrapValidator(choose)


def named_by(key: str) -> ConfigDict:
    """For a model whose `key` goes without saying in Python, but must be written in a file."""

    def require(schema: dict[str, Any]) -> None:
        schema["required"] = [key, *schema.get("required", ())]

    return ConfigDict(json_schema_extra=require)


def _owners(key: str, models: Mapping[str, type[Spec]]) -> list[str]:
    return [name for name, model in models.items() if key in model.model_fields]
