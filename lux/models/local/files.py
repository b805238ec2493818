"""Reads the settings in a model's folder."""

from __future__ import annotations

import json
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from lux.core.errors import InputError, Location, Problem
from lux.core.text import read_text

CONFIG = "config.json"
# CTranslate2 writes a config.json of its own, so a converted folder keeps the model's under this name.
SOURCE_CONFIG = "source_config.json"
TOKENIZER = "tokenizer.json"
TOKENIZER_CONFIG = "tokenizer_config.json"
GENERATION_CONFIG = "generation_config.json"
TEMPLATE = "chat_template.jinja"
CHAT_FILES = (TOKENIZER, TOKENIZER_CONFIG, GENERATION_CONFIG, TEMPLATE)
WEIGHTS = "model.safetensors"
WEIGHTS_INDEX = "model.safetensors.index.json"
RUNTIME_WEIGHTS = "model.bin"

USE_OLLAMA = "Serve it with Ollama and use `provider: ollama`."

Shape = TypeVar("Shape", bound=BaseModel)


class _Index(BaseModel):
    weight_map: dict[str, str]


def damaged(path: Path, reason: object) -> InputError:
    return InputError(Problem(Location(str(path)), f"Cannot be read: {reason}. Get a fresh copy."))


def read_settings(path: Path, shape: type[Shape]) -> Shape:
    try:
        return shape.model_validate(json.loads(read_text(path, str(path))))
    except ValidationError as error:
        faults = (f"`{'.'.join(map(str, fault['loc']))}`: {fault['msg']}" for fault in error.errors())
        raise damaged(path, "; ".join(faults)) from None
    except ValueError as error:
        raise damaged(path, error) from None


def weight_files(folder: Path) -> list[str]:
    """The names of the safetensors files, which need not be there yet."""
    if not (folder / WEIGHTS_INDEX).is_file():
        return [WEIGHTS]
    return sorted(set(read_settings(folder / WEIGHTS_INDEX, _Index).weight_map.values()))
