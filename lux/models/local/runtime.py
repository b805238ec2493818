"""One model's weights in CTranslate2."""

from __future__ import annotations

import ctypes
import json
import math
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from lux.models.local import files
from lux.models.local.chat import Prompt
from lux.models.local.sampling import Sampling


def return_free_memory() -> None:
    """glibc keeps freed blocks, which pile up as prefixes of other sizes come and go."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)


class Runtime:
    """Loads on first use. Up to `workers` threads may call `generate` at once."""

    def __init__(self, folder: Path, end_tokens: Sequence[int], workers: int, threads: int = 1) -> None:
        self.workers = workers
        # An estimate of the attention state, which grows with depth × width, from the weights, which
        # grow with depth × width². A CTranslate2 folder states neither.
        self.bytes_a_token = 13 * math.isqrt((folder / files.RUNTIME_WEIGHTS).stat().st_size)
        self._folder = folder
        self._end_tokens = list(end_tokens)
        self._threads = threads
        self._loading = threading.Lock()
        self._generator: Any = None
        self._vocabulary: list[str] = []

    def generate(
        self,
        prompts: Sequence[Prompt],
        sampling: Sampling,
        limit: int,
        *,
        keep_prefix: bool,
        should_stop: Callable[[int], bool],
    ) -> list[list[int]]:
        """Up to `limit` tokens, the end token among them, for prompts of one prefix and one length."""
        generator = self._loaded()
        results = generator.generate_batch(
            [self._spelled(prompt.rest) for prompt in prompts],
            static_prompt=self._spelled(prompts[0].prefix) or None,
            cache_static_prompt=keep_prefix,
            include_prompt_in_result=False,
            max_length=limit,
            end_token=self._end_tokens,
            return_end_token=True,
            sampling_temperature=sampling.temperature,
            sampling_topk=sampling.top_k if sampling.top_k < len(self._vocabulary) else 0,
            sampling_topp=sampling.top_p,
            repetition_penalty=sampling.repetition_penalty,
            callback=lambda step: should_stop(step.batch_id),
        )
        return [result.sequences_ids[0] for result in results]

    def ended(self, tokens: Sequence[int]) -> bool:
        return bool(tokens) and tokens[-1] in self._end_tokens

    def forget_prefixes(self) -> None:
        """CTranslate2 frees kept prefixes only with the weights. Call it while nothing is generating."""
        if self._generator is not None:
            self._generator.unload_model()
            return_free_memory()

    def _loaded(self) -> Any:
        with self._loading:
            if self._generator is None:
                from ctranslate2 import Generator

                self._vocabulary = json.loads((self._folder / "vocabulary.json").read_bytes())
                self._generator = Generator(
                    str(self._folder), inter_threads=self.workers, intra_threads=self._threads
                )
            elif not self._generator.model_is_loaded:
                self._generator.load_model()
            return self._generator

    def _spelled(self, tokens: Sequence[int]) -> list[str]:
        return [self._vocabulary[token] for token in tokens]
