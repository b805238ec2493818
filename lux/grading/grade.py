"""What an assertion is given, what it returns, and how that is stored."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

import orjson

from lux.core.errors import IntegrityError
from lux.core.money import Usage
from lux.core.replies import Finish, Message, checked_metrics
from lux.core.transcript import Event, ToolCall, Transcript
from lux.grading.workspace import Workspace

MarkState = Literal["graded", "abstained", "skipped"]
_MARK_FORMAT = 1


@dataclass(frozen=True, slots=True)
class Grade:
    """What a `python` assertion may return. Without `passed`, the assertion's threshold decides."""

    score: float | bool
    reason: str = ""
    metrics: Mapping[str, float] = field(default_factory=dict)
    passed: bool | None = None

    def __post_init__(self) -> None:
        if isinstance(self.score, str | bytes) or not hasattr(self.score, "__float__"):
            raise TypeError(f"A grade's score is a bool or a number, not {type(self.score).__name__}.")
        if not 0 <= float(self.score) <= 1:
            raise ValueError(f"A grade's score is from 0 to 1, not {self.score!r}.")
        if not isinstance(self.reason, str):
            raise TypeError(f"A grade's reason is a str, not {type(self.reason).__name__}.")
        if self.passed not in (None, True, False):
            raise TypeError(f"A grade's `passed` is True, False or None, not {self.passed!r}.")
        # NumPy's scalars are welcome, but only plain values are stored.
        object.__setattr__(self, "score", float(self.score))
        object.__setattr__(self, "passed", None if self.passed is None else bool(self.passed))
        object.__setattr__(self, "metrics", checked_metrics(self.metrics))


@dataclass(frozen=True, slots=True)
class Run:
    """One reply to one case, as an assertion sees it."""

    output: str
    prompt: str = ""
    expected: str | None = None
    fields: Mapping[str, object] = field(default_factory=dict)
    """The case's columns, hidden ones included."""
    usage: Usage | None = None
    cost_usd: float | None = None
    latency_ms: float = 0.0
    finish: Finish = "stop"
    transcript: Transcript | None = None
    """For an agent, or a case with turns. At a checkpoint, as far as that turn."""
    events: tuple[Event, ...] = ()
    """The transcript's, or at a checkpoint those of that turn alone."""
    workspace: Workspace | None = None

    @property
    def tool_calls(self) -> tuple[ToolCall, ...]:
        return tuple(event for event in self.events if isinstance(event, ToolCall))

    @property
    def values(self) -> Mapping[str, object]:
        """What placeholders may name: the fields and `expected`."""
        return self.fields if self.expected is None else {**self.fields, "expected": self.expected}


@dataclass(frozen=True, slots=True)
class Mark:
    """One assertion's result, before its id, weight, threshold and `informational` are applied."""

    score: float | None
    passed: bool | None = None
    """The assertion's own verdict. None leaves it to the threshold."""
    reason: str = ""
    metrics: Mapping[str, float] = field(default_factory=dict)
    state: MarkState = "graded"
    unanswered: bool = False
    """There was no whole reply to grade, which fails the case whatever its assertions are."""
    criteria: Mapping[str, float | None] = field(default_factory=dict)
    """A rubric's value for each criterion: None for one that was never reached."""
    judge_prompt: tuple[Message, ...] = ()
    """The request that drew the verdict."""
    judge_replies: tuple[str, ...] = ()
    judge_model: str | None = None
    judge_tokens: int = 0

    def to_json(self) -> bytes:
        stored = {name: value for name, default in _DEFAULTS if (value := getattr(self, name)) != default}
        return orjson.dumps({"format": _MARK_FORMAT, **stored}, option=orjson.OPT_SORT_KEYS)

    @classmethod
    def from_json(cls, data: bytes | str) -> Mark:
        try:
            stored = orjson.loads(data)
            if (version := stored.pop("format")) != _MARK_FORMAT:
                raise IntegrityError(f"A stored grade has format {version}. Use the lux that wrote it.")
            prompt = tuple(Message(**message) for message in stored.pop("judge_prompt", ()))
            replies = tuple(stored.pop("judge_replies", ()))
            return cls(stored.pop("score", None), judge_prompt=prompt, judge_replies=replies, **stored)
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise IntegrityError(f"A stored grade is damaged: {error!r}.") from None


# Left out of the stored form, so that the usual mark takes a few dozen bytes.
_DEFAULTS = tuple((name, getattr(Mark(None), name)) for name in Mark.__dataclass_fields__)
