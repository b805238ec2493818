"""Provider `local`."""

from __future__ import annotations

import asyncio
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from importlib.util import find_spec
from pathlib import Path
from weakref import WeakValueDictionary

from lux.core.errors import InputError, Problems
from lux.core.money import Usage
from lux.core.replies import Message, Reply
from lux.models.local.batcher import Batcher, Job
from lux.models.local.chat import Chat
from lux.models.local.cores import usable_workers
from lux.models.local.runtime import Runtime
from lux.models.local.sampling import read_sampling
from lux.models.local.source import find_source
from lux.models.provider import Blocked, InDoubt, Refused, Setting, TooLong, token_ceiling
from lux.spec.model import ModelSpec

_EXTRA = ("ctranslate2", "huggingface_hub", "tokenizers")
# A batch needs prompts of one length, which are found only among many.
_CALLS_A_WORKER = 32
# A chat template may add a system message of its own.
_TEMPLATE_TOKENS = 256


class _Model:
    """What the providers of one model share. The weights go when the last of them closes."""

    def __init__(self, folder: Path, name: str) -> None:
        self.folder = folder
        self.chat = Chat(folder, name)
        self.batcher = Batcher(Runtime(folder, self.chat.end_tokens, usable_workers()))


_models: WeakValueDictionary[tuple[Path, str], _Model] = WeakValueDictionary()
_opening = threading.Lock()


class LocalProvider:
    endpoint = "local"

    def __init__(self, spec: ModelSpec, setting: Setting) -> None:
        problems = Problems()
        for key in ("base_url", "api_key_env", "max_tokens_field"):
            if getattr(spec, key):
                advice = "Remove it, or use `provider: openai` for a server."
                problems.add(None, f"Provider `local` runs the model itself and takes no `{key}`. {advice}")
        with problems.collect():
            self._sampling = read_sampling(spec.params)
        with problems.collect(), _file_faults(spec.name):
            self._source = find_source(spec.name, setting.folder)
        problems.raise_any()
        self.wanted_concurrency = _CALLS_A_WORKER * usable_workers()
        self._spec = spec
        self._notify = setting.notify
        self._model: _Model | None = None
        self._calls: set[asyncio.Future[list[int]]] = set()
        self._closings = 0

    def identity(self) -> Mapping[str, object]:
        _need_extra()
        with _file_faults(self._spec.name):
            return {
                "provider": "local",
                "revision": self._source.revision,
                "quantisation": self._source.quantisation,
                "params": asdict(self._sampling),
                "max_output_tokens": self._spec.max_output_tokens,
            }

    def check(self) -> None:
        """Download and convert the model if need be. The weights are not loaded until the first call."""
        self._open()

    def ceiling(self, messages: Sequence[Message]) -> Usage:
        return token_ceiling(messages, self._spec.max_output_tokens, _TEMPLATE_TOKENS)

    async def complete(self, messages: Sequence[Message]) -> Reply:
        closings = self._closings
        model, job = await asyncio.to_thread(self._prepare, messages)
        if closings != self._closings:
            raise _closed()
        tokens = await self._generate(model, job)
        ended = model.batcher.runtime.ended(tokens)
        return Reply(
            model.chat.text(tokens[:-1] if ended else tokens),
            Usage(input=len(job.prompt.rest), cache_read=len(job.prompt.prefix), output=len(tokens)),
            model=self._spec.name,
            finish="stop" if ended else "length",
        )

    async def close(self) -> None:
        self._closings += 1
        self._model = None
        for call in self._calls:
            call.cancel()

    def _open(self) -> _Model:
        with _opening, _file_faults(self._spec.name):
            if (model := self._model) is None:
                _need_extra()
                folder = self._source.prepare(self._notify)
                key = (folder, self._source.revision)
                model = self._model = _models[key] = _models.get(key) or _Model(folder, self._spec.name)
            return model

    def _prepare(self, messages: Sequence[Message]) -> tuple[_Model, Job]:
        try:
            model = self._model or self._open()
        except InputError as error:
            raise Blocked("model_unavailable", str(error)) from None
        try:
            prompt = model.chat.prompt(messages)
        except InputError as error:
            raise Refused(str(error), retry=False) from None
        room = model.chat.context - len(prompt)
        if room < 1:
            raise TooLong(
                f"The input is {len(prompt):,} tokens, and {self._spec.label} holds {model.chat.context:,} "
                "with its reply. Shorten the prompt or the case."
            )
        return model, Job(prompt, self._sampling, min(room, self._spec.max_output_tokens), self._spec.timeout)

    async def _generate(self, model: _Model, job: Job) -> list[int]:
        call = asyncio.wrap_future(job.result)
        self._calls.add(call)
        try:
            model.batcher.submit(job)
            return await call
        except asyncio.CancelledError:
            if (task := asyncio.current_task()) and task.cancelling():
                raise
            raise _closed() from None
        except TimeoutError:
            raise InDoubt(
                f"{self._spec.label} was still writing after {self._spec.timeout:g} s. "
                "Lower `max_output_tokens`, or raise `timeout`.",
                retry=False,
            ) from None
        except Exception as error:
            raise Blocked(
                "model_unavailable",
                f"{self._spec.label} failed to run: {error}. Free some memory, or replace `{model.folder}` "
                "if it is damaged.",
            ) from None
        finally:
            job.result.cancel()
            self._calls.discard(call)


def _closed() -> Refused:
    return Refused("The model was closed before it replied.", retry=False)


def _need_extra() -> None:
    if missing := [package for package in _EXTRA if find_spec(package) is None]:
        raise InputError(
            f"Provider `local` needs the extra `local` of lux-campaigns (missing: {', '.join(missing)}). "
            'In lux\'s folder, run: pip install ".[local]"'
        )


@contextmanager
def _file_faults(name: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"Cannot prepare the model `{name}`: {error}. Check the permissions and the free space; "
            "XDG_CACHE_HOME moves the cache."
        ) from None
