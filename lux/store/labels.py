"""Verdicts that people, or models standing in for them, gave on stored outputs.

A label holds its own copy of what was labelled, so it outlives the run. The file is only ever appended to.
"""

from __future__ import annotations

import os
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import orjson
from filelock import FileLock

from lux.core.atomic import sync_folder, write_atomically
from lux.core.errors import InputError, IntegrityError
from lux.core.hashing import digest
from lux.core.text import storable
from lux.store.database import storage_errors
from lux.store.folder import StateFolder

FORMAT = 1
Labeller = Literal["person", "model"]


@dataclass(frozen=True, slots=True)
class Labelled:
    """An output, with the case that it answers."""

    campaign: str
    locator: str
    """One unit that gave this output. The label holds for every unit that gives the same."""
    input_key: str
    cluster: str
    prompt: str
    values: Mapping[str, object]
    """What a rubric's placeholders may name."""
    output: str
    activity: object = None
    """What an agent did on the way, as JSON data."""

    @property
    def output_hash(self) -> str:
        """Takes in the case, as `yes` is right for one question and wrong for another."""
        return digest("labelled-output/1", self.input_key, self.prompt, self.output, self.activity)


@dataclass(frozen=True, slots=True)
class Label:
    on: Labelled
    passed: bool | None = None
    score: float | None = None
    """With no `passed`, a grader campaign holds the score against its threshold."""
    note: str = ""
    by: Labeller = "person"
    name: str = ""
    """Which person or model."""
    at: float = field(default_factory=time.time)

    def __post_init__(self) -> None:
        if self.passed is None and self.score is None:
            raise InputError("A label needs a verdict: pass, fail, or a score from 0 to 1.")
        if not isinstance(self.passed, bool | None):
            raise InputError(f"A label's `passed` is true or false, not {self.passed!r}.")
        if self.score is not None and not (type(self.score) in (int, float) and 0 <= self.score <= 1):
            raise InputError(f"A label's score is a number from 0 to 1, not {self.score!r}.")
        if self.by not in ("person", "model"):
            raise InputError(f"A label is by a `person` or a `model`, not {self.by!r}.")
        for key in ("note", "name"):
            if not isinstance(text := getattr(self, key), str):
                raise InputError(f"A label's {key} is text, not {text!r}.")
            object.__setattr__(self, key, storable(text))

    @property
    def verdict(self) -> str:
        return verdict_text(self.passed, self.score)


def verdict_text(passed: bool | None, score: float | None) -> str:
    """`pass`, `fail`, `0.7` or `pass 0.7`."""
    word = "" if passed is None else "pass" if passed else "fail"
    return word if score is None else f"{word} {abs(score):.12g}".lstrip()


def labels_path(state: StateFolder) -> Path:
    return state.path / "labels" / "labels.jsonl"


def add_labels(state: StateFolder, labels: Sequence[Label]) -> None:
    """On the disk when this returns. Any number of processes may add at once."""
    path = labels_path(state)
    with storage_errors(state):
        state.create()
        path.parent.mkdir(exist_ok=True)
        if not (ignore := path.with_name(".gitignore")).exists():
            write_atomically(ignore, b"*\n")
        with FileLock(state.path / "locks" / ".labels"), path.open("a+b") as file:
            file.seek(max(file.tell() - 1, 0))
            if file.read(1) not in (b"", b"\n"):
                file.seek(0)
                whole = _whole_lines(file.read())
                file.truncate(max(len(whole) - 1, 0))
                file.write(whole[-1:])
            file.write(b"".join(map(_encode, labels)))
            file.flush()
            os.fsync(file.fileno())
        sync_folder(path.parent)


def label_history(state: StateFolder) -> list[Label]:
    """Every label ever given, oldest first."""
    path = labels_path(state)
    with storage_errors(state):
        lines = _whole_lines(path.read_bytes()).split(b"\n") if path.exists() else []
    return [_decode(line, f"{path}:{number}") for number, line in enumerate(lines, 1) if line.strip()]


def read_labels(state: StateFolder) -> dict[str, Label]:
    """The label in force for each output, by `output_hash`."""
    return in_force(label_history(state))


def in_force(history: Iterable[Label]) -> dict[str, Label]:
    """The latest for each output, except that a model never overrules a person."""
    labels: dict[str, Label] = {}
    for label in history:
        earlier = labels.get(key := label.on.output_hash)
        if earlier is None or label.by == "person" or earlier.by == "model":
            labels[key] = label
    return labels


def _whole_lines(data: bytes) -> bytes:
    """Without the half line that a crash can leave. A last line that only lacks its break gets one."""
    end = data.rfind(b"\n") + 1
    try:
        orjson.loads(data[end:])
    except ValueError:
        return data[:end]
    return data + b"\n"


def _encode(label: Label) -> bytes:
    record = {"format": FORMAT, "output_hash": label.on.output_hash, "label": label}
    return orjson.dumps(record, option=orjson.OPT_APPEND_NEWLINE)


def _decode(line: bytes, where: str) -> Label:
    try:
        record = orjson.loads(line)
        version = record["format"]
        if version == FORMAT:
            label = Label(**record["label"] | {"on": Labelled(**record["label"]["on"])})
            bound = label.on.output_hash == record["output_hash"]
    except (ValueError, LookupError, TypeError, InputError):
        raise IntegrityError(
            f"{where}: this label is damaged. Restore the file, or delete the line."
        ) from None
    if version != FORMAT:
        raise InputError(
            f"{where}: this label has format {version}, and this lux reads {FORMAT}. Upgrade lux."
        )
    if not bound:
        raise IntegrityError(
            f"{where}: the output is not the one that was labelled. Restore the file, or delete the line."
        )
    return label
