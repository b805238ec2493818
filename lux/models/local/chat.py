"""Turns messages into tokens with the model's own chat template, and tokens back into text."""

from __future__ import annotations

import json
import re
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

from jinja2 import Template, TemplateError
from jinja2.sandbox import ImmutableSandboxedEnvironment
from pydantic import BaseModel

from lux.core.errors import InputError
from lux.core.replies import Message
from lux.core.text import read_text, storable
from lux.models.local import files

_CONTEXT_IF_UNSTATED = 4096
# Tokenisers write a huge `model_max_length` to mean that they do not know.
_LONGEST_CREDIBLE_CONTEXT = 10**8


class _Token(BaseModel):
    content: str


class _NamedTemplate(BaseModel):
    name: str
    template: str


class _TokenizerConfig(BaseModel):
    chat_template: str | list[_NamedTemplate] | None = None
    bos_token: str | _Token | None = None
    eos_token: str | _Token | None = None
    model_max_length: float | None = None


class _Limits(BaseModel):
    eos_token_id: int | list[int] | None = None
    max_position_embeddings: int | None = None


@dataclass(frozen=True, slots=True)
class Prompt:
    prefix: tuple[int, ...]
    """The tokens before the last message's text, which other cases are likely to share."""
    rest: tuple[int, ...]

    def __len__(self) -> int:
        return len(self.prefix) + len(self.rest)


def load_tokenizer(folder: Path) -> Any:
    from tokenizers import Tokenizer

    path = folder / files.TOKENIZER
    text = read_text(path, str(path))
    try:
        tokenizer = Tokenizer.from_str(text)
    except Exception as error:  # The library raises nothing narrower.
        raise files.damaged(path, error) from None
    tokenizer.no_truncation()
    tokenizer.no_padding()
    return tokenizer


class Chat:
    """Only the template can write control tokens: the same characters in a message stay text."""

    def __init__(self, folder: Path, name: str) -> None:
        config = files.read_settings(folder / files.TOKENIZER_CONFIG, _TokenizerConfig)
        paths = (folder / file for file in (files.SOURCE_CONFIG, files.CONFIG, files.GENERATION_CONFIG))
        limits = [files.read_settings(path, _Limits) for path in paths if path.is_file()]
        self._template = _template(folder, config, name)
        self._named = {"bos_token": _text(config.bos_token), "eos_token": _text(config.eos_token)}
        self._tokenizer = load_tokenizer(folder)
        self.context = _context(config, limits)
        self.end_tokens = self._end_tokens(limits, name)
        self._mark = uuid.uuid4().hex
        self._alias_control_tokens()

    def prompt(self, messages: Sequence[Message]) -> Prompt:
        """Raises `InputError` if the template turns the messages down."""
        tokens = self._encode(self._render(messages))
        if not messages or not tokens:
            raise InputError("There is nothing to send to the model.")
        cut = f"{self._mark}cut"
        head = self._render([*messages[:-1], Message(messages[-1].role, cut)]).partition(cut)[0]
        shared = 0
        for ours, theirs in zip(tokens[:-1], self._encode(head), strict=False):
            if ours != theirs:
                break
            shared += 1
        return Prompt(tokens[:shared], tokens[shared:])

    def text(self, tokens: Sequence[int]) -> str:
        return str(self._tokenizer.decode(list(tokens), skip_special_tokens=True))

    def _end_tokens(self, limits: list[_Limits], name: str) -> tuple[int, ...]:
        found = {self._tokenizer.token_to_id(self._named["eos_token"])}
        for stated in (limit.eos_token_id for limit in limits):
            found.update(stated if isinstance(stated, list) else [stated])
        if not found - {None}:
            raise InputError(
                f"The model `{name}` has no end token. Set `eos_token` in {files.TOKENIZER_CONFIG}."
            )
        return tuple(sorted(found - {None}))

    def _alias_control_tokens(self) -> None:
        """Have the tokeniser know each control token only by a name that no message can guess."""
        from tokenizers import AddedToken

        added = self._tokenizer.get_added_tokens_decoder()
        controls = {number: token for number, token in added.items() if token.special}
        self._numbers = {token.content: number for number, token in controls.items()}
        self._contents = {str(number): token.content for number, token in controls.items()}
        longest_first = sorted(self._numbers, key=len, reverse=True)
        self._control = re.compile("|".join(map(re.escape, longest_first)) or "(?!)")
        self._hidden = re.compile(rf"{self._mark}\((\d+)\)")
        self._tokenizer.encode_special_tokens = True
        self._tokenizer.add_tokens(
            [
                AddedToken(
                    self._alias(n), lstrip=token.lstrip, rstrip=token.rstrip, normalized=token.normalized
                )
                for n, token in controls.items()
            ]
        )
        self._real = {self._tokenizer.token_to_id(self._alias(number)): number for number in controls}

    def _alias(self, number: int) -> str:
        return f"<{self._mark}:{number}>"

    def _render(self, messages: Sequence[Message]) -> str:
        turns = [{"role": self._hide(turn.role), "content": self._hide(turn.content)} for turn in messages]
        try:
            text = self._template.render(messages=turns, add_generation_prompt=True, **self._named)
        except Exception as error:  # A template is a program, and can fail in any way.
            raise InputError(f"The model's chat template refuses these messages: {error}") from None
        text = self._control.sub(lambda match: self._alias(self._numbers[match[0]]), text)
        return self._hidden.sub(lambda match: self._contents[match[1]], text)

    def _hide(self, text: str) -> str:
        return self._control.sub(lambda match: f"{self._mark}({self._numbers[match[0]]})", storable(text))

    def _encode(self, text: str) -> tuple[int, ...]:
        numbers = self._tokenizer.encode(text, add_special_tokens=False).ids
        return tuple(self._real.get(number, number) for number in numbers)


def _text(token: str | _Token | None) -> str:
    return token.content if isinstance(token, _Token) else token or ""


def _context(config: _TokenizerConfig, limits: list[_Limits]) -> int:
    stated = [*(limit.max_position_embeddings for limit in limits), config.model_max_length]
    return next((int(n) for n in stated if n and n < _LONGEST_CREDIBLE_CONTEXT), _CONTEXT_IF_UNSTATED)


def _template(folder: Path, config: _TokenizerConfig, name: str) -> Template:
    source = config.chat_template
    if (path := folder / files.TEMPLATE).is_file():
        source = read_text(path, str(path))
    elif isinstance(source, list):
        source = next((entry.template for entry in source if entry.name == "default"), None)
    if not source:
        raise InputError(f"The model `{name}` has no chat template. Choose an instruction-tuned model.")
    # There is no `strftime_now`: a prompt that held today's date would change under the same key.
    sandbox = ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
    )
    sandbox.globals["raise_exception"] = _refuse
    sandbox.filters["tojson"] = lambda value, indent=None: json.dumps(
        value, ensure_ascii=False, indent=indent
    )
    try:
        return sandbox.from_string(source)
    except TemplateError as error:
        raise InputError(
            f"The chat template of `{name}` cannot be read: {error} {files.USE_OLLAMA}"
        ) from None


def _refuse(message: str) -> NoReturn:
    raise TemplateError(message)
