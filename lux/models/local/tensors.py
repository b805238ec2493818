"""Reads safetensors a few rows at a time. The `safetensors` package needs torch to read bfloat16."""

from __future__ import annotations

import json
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from lux.core.errors import InputError
from lux.models.local.files import USE_OLLAMA, damaged

_STORED_AS = {"BF16": "<u2", "F16": "<f2", "F32": "<f4"}
_VALUES_AT_ONCE = 2**21
_LONGEST_HEADER = 10**8


@dataclass(frozen=True, slots=True)
class Tensor:
    path: Path
    start: int
    dtype: str
    shape: tuple[int, ...]

    def blocks(self) -> Iterator[NDArray[np.float32]]:
        """The values in order, in runs of whole rows."""
        if self.dtype not in _STORED_AS:
            raise InputError(
                f"`{self.path}` holds {self.dtype} weights, which lux cannot convert. {USE_OLLAMA}"
            )
        rows, width = self.shape[0], math.prod(self.shape[1:])
        step = max(1, _VALUES_AT_ONCE // width)
        with self.path.open("rb") as file:
            file.seek(self.start)
            for row in range(0, rows, step):
                count = min(step, rows - row) * width
                values = np.fromfile(file, _STORED_AS[self.dtype], count)
                if len(values) < count:
                    raise damaged(self.path, "it is cut short")
                if self.dtype == "BF16":  # The upper half of a float32.
                    values = (values.astype(np.uint32) << 16).view(np.float32)
                yield values.astype(np.float32, copy=False).reshape(-1, *self.shape[1:])


def list_tensors(paths: Iterable[Path]) -> dict[str, Tensor]:
    return {name: tensor for path in paths for name, tensor in _header(path).items()}


def _header(path: Path) -> dict[str, Tensor]:
    with path.open("rb") as file:
        size = int.from_bytes(file.read(8), "little")
        header = file.read(size) if size <= _LONGEST_HEADER else b""
    try:
        return {
            name: Tensor(path, 8 + size + entry["data_offsets"][0], entry["dtype"], tuple(entry["shape"]))
            for name, entry in json.loads(header).items()
            if name != "__metadata__"
        }
    except (ValueError, LookupError, TypeError, AttributeError):
        raise damaged(path, "it is not a safetensors file (a Git LFS pointer, perhaps)") from None


def joined(tensors: Iterable[Tensor]) -> NDArray[np.float32]:
    return np.concatenate([block for tensor in tensors for block in tensor.blocks()])


def quantised(tensors: Iterable[Tensor], limit: int = 127) -> tuple[NDArray[np.int8], NDArray[np.float32]]:
    """The matrices stacked as int8 within ±`limit`, and the factor that each row was multiplied by."""
    rows, scales = [], []
    for tensor in tensors:
        for block in tensor.blocks():
            largest = np.abs(block).max(axis=1)
            scale = (limit / np.where(largest > 1e-30, largest, limit)).astype(np.float32)
            rows.append(np.rint(block * scale[:, None]).astype(np.int8))
            scales.append(scale)
    return np.concatenate(rows), np.concatenate(scales)
