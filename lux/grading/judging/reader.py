"""Read a judge's verdict. Nothing is repaired, clamped or guessed."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from lux.core.text import shorten
from lux.grading.judging.objects import Found, Pairs, as_json, outer_objects

_DECIMAL = re.compile(r"[0-9]+(\.[0-9]+)?|\.[0-9]+")
_LAYOUT = re.compile(r"[\s\\]+")


class Unreadable(Exception):
    """The reply holds no usable verdict. The message says why."""


@dataclass(frozen=True, slots=True)
class Scale:
    """What the judge is asked for: one of the choices, a value for each criterion, or else a score."""

    choices: tuple[str, ...] = ()
    criteria: tuple[str, ...] = ()

    @property
    def key(self) -> str:
        return "choice" if self.choices else "criteria" if self.criteria else "score"


@dataclass(frozen=True, slots=True)
class Verdict:
    """An abstention, or the one of `score`, `choice` and `criteria` that the scale asks for."""

    reason: str = ""
    abstained: bool = False
    score: float = 0.0
    choice: str = ""
    criteria: Mapping[str, float] = field(default_factory=dict)


def folded(name: str) -> str:
    """A name without case, outer spaces or invisible characters."""
    visible = (char for char in unicodedata.normalize("NFKC", name) if unicodedata.category(char) != "Cf")
    return "".join(visible).strip().casefold()


def read_verdict(reply: str, scale: Scale, material: str = "") -> Verdict:
    """`material` is what the judge was shown: a verdict quoted from it is not the judge's own."""
    objects = outer_objects(reply)
    offered = [found for found in objects if _is_verdict(found.pairs, scale)]
    if not offered:
        attempted = not objects and "{" in reply and scale.key in reply
        hint = " What looks like one is not valid JSON, or is part of its thinking." * attempted
        raise Unreadable(f"The judge wrote no JSON object with `{scale.key}`.{hint}")
    own = _not_quoted(offered, material)
    if not own:
        raise Unreadable("The judge only repeated a verdict from the material that it was to grade.")
    verdicts = [_verdict(_by_name(found.pairs), scale) for found in own]
    if any(replace(verdict, reason="") != replace(verdicts[0], reason="") for verdict in verdicts):
        raise Unreadable("The judge gave verdicts that disagree.")
    return verdicts[-1]


def _is_verdict(pairs: Pairs, scale: Scale) -> bool:
    return any(
        folded(key) == scale.key or (folded(key) == "abstain" and value is True) for key, value in pairs
    )


def _not_quoted(offered: list[Found], material: str) -> list[Found]:
    if "{" not in material:
        return offered
    squeezed = _LAYOUT.sub("", material)
    planted = [dict(found.pairs) for found in outer_objects(material)]
    return [
        found
        for found in offered
        if _LAYOUT.sub("", found.source) not in squeezed and dict(found.pairs) not in planted
    ]


def _by_name(pairs: Pairs) -> dict[str, object]:
    named: dict[str, object] = {}
    for key, value in pairs:
        if named.setdefault(folded(key), value) is not value and named[folded(key)] != value:
            raise Unreadable(f"The judge gave `{shorten(key, 40)}` twice.")
    return named


def _verdict(answer: Mapping[str, object], scale: Scale) -> Verdict:
    written = answer.get("reason") or ""
    reason = written if isinstance(written, str) else as_json(written)
    abstain = answer.get("abstain")
    if not isinstance(abstain, bool | None):
        raise Unreadable(f"The judge's `abstain` is {_shown(abstain)}, not true or false.")
    if abstain:
        return Verdict(reason, abstained=True)
    if scale.choices:
        return Verdict(reason, choice=_choice(answer["choice"], scale.choices))
    if scale.criteria:
        return Verdict(reason, criteria=_criteria(answer["criteria"], scale.criteria))
    return Verdict(reason, score=_share(answer["score"], "score"))


def _choice(value: object, choices: tuple[str, ...]) -> str:
    # Choices named `1` or `true` may come back without their quotes.
    name = folded(str(value)) if isinstance(value, str | int | float) else None
    for choice in choices:
        if folded(choice) == name:
            return choice
    raise Unreadable(f"The judge chose {_shown(value)}, which is none of {', '.join(choices)}.")


def _criteria(value: object, names: tuple[str, ...]) -> dict[str, float]:
    given = _by_name(value) if isinstance(value, Pairs) else {}
    if given.keys() != {folded(name) for name in names}:
        raise Unreadable(f"The judge did not give a value for just these criteria: {', '.join(names)}.")
    values = {name: given[folded(name)] for name in names}
    return {name: float(v) if isinstance(v, bool) else _share(v, name) for name, v in values.items()}


def _share(value: object, name: str) -> float:
    number = float(folded(value)) if isinstance(value, str) and _DECIMAL.fullmatch(folded(value)) else value
    if isinstance(number, bool) or not isinstance(number, int | float) or not 0 <= number <= 1:
        raise Unreadable(f"The judge's `{name}` is {_shown(value)}, not a number from 0 to 1.")
    return abs(float(number))


def _shown(value: object) -> str:
    return shorten(as_json(value), 40)
