"""The rows of the store. Each carries the hash of its content, which is checked whenever it is read."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import Literal

import orjson

from lux.core.errors import IntegrityError
from lux.core.hashing import digest_bytes
from lux.core.money import Price, Usage, exact
from lux.core.replies import Reply
from lux.core.transcript import FORMAT as TRANSCRIPT_FORMAT
from lux.core.transcript import Transcript

Status = Literal["passed", "failed", "errored"]
UnitPlace = tuple[str, str, int]
"""Profile, case id and repetition."""


def seal(body: bytes, *names: object) -> str:
    """Binds a row's body to the columns that name it."""
    return digest_bytes(orjson.dumps(names) + body)


def check_seal(claimed: str, body: bytes, kind: str, *names: object) -> None:
    if not isinstance(body, bytes) or seal(body, *names) != claimed:
        where = "/".join(map(str, names))
        raise IntegrityError(
            f"store.sqlite: the {kind} {where} does not match its hash. "
            "Restore the state folder from a backup, or measure again with `--fresh`."
        )


@dataclass(frozen=True, slots=True)
class Result:
    """What one call returned, and what it cost the run that made it."""

    key: str
    run: str
    attempt: int
    reply: Reply
    price: Price | None
    """None where the cost was reported, or is unknown."""
    cost: Decimal | None
    latency_ms: float
    hash: str = ""

    @property
    def blobs(self) -> tuple[str, ...]:
        """The hashes of the stored files that it names."""
        return self.reply.transcript.blobs if self.reply.transcript else ()

    def encode(self) -> bytes:
        reply = self.reply
        return orjson.dumps(
            {
                "text": reply.text,
                "finish": reply.finish,
                "model": reply.model,
                "usage": reply.usage and reply.usage.counts,
                "price": self.price and [exact(rate) for rate in self.price.rates],
                "usd": None if self.cost is None else exact(self.cost),
                "ms": self.latency_ms,
                "metrics": reply.metrics,
                **({"transcript": (reply.transcript, TRANSCRIPT_FORMAT)} if reply.transcript else {}),
            }
        )

    @classmethod
    def decode(cls, key: str, run: str, attempt: int, hash: str, body: bytes) -> Result:
        check_seal(hash, body, "result", key, run, attempt)
        data = orjson.loads(body)
        cost = None if data["usd"] is None else Decimal(data["usd"])
        price = data["price"] and Price(*map(Decimal, data["price"]))
        usage = data["usage"] and Usage(*data["usage"])
        transcript = Transcript.from_data(*data["transcript"]) if "transcript" in data else None
        reported = None if price else cost
        reply = Reply(
            data["text"], usage, reported, data["model"], data["finish"], data["metrics"], transcript
        )
        return cls(key, run, attempt, reply, price, cost, data["ms"], hash)


@dataclass(frozen=True, slots=True)
class Unit:
    """How one unit came out in one run: the evidence behind that run's scores."""

    candidate: str
    """Its hash."""
    split: str
    profile: str
    case: str
    repetition: int
    round: int
    status: Status
    score: float | None
    reason: str
    cluster: str
    basis: str
    metrics: Mapping[str, float]
    key: str
    source: str | None = None
    """The run that paid for its result, or None if it has none."""
    result: str | None = None
    grades: tuple[tuple[str, str] | None, ...] = ()
    """The key and hash of each assertion's grade."""
    grading_errors: int = 0
    carried: bool = False
    """Errored when a decision was made on it, and so not tried again."""

    @property
    def place(self) -> UnitPlace:
        return self.profile, self.case, self.repetition

    @property
    def names(self) -> tuple[str, str, str, str, int]:
        return self.candidate, self.split, self.profile, self.case, self.repetition

    def encode(self) -> bytes:
        outcome = (self.round, self.status, self.score, self.reason, self.cluster, self.basis, self.metrics)
        evidence = (self.key, self.source, self.result, self.grades, self.grading_errors, self.carried)
        return orjson.dumps((*outcome, *evidence))

    @classmethod
    def decode(cls, names: tuple[str, str, str, str, int], hash: str, body: bytes) -> Unit:
        check_seal(hash, body, "unit", *names)
        values = orjson.loads(body)
        values[10] = tuple(grade and tuple(grade) for grade in values[10])
        return cls(*names, *values)
