"""An auditor written from docs/journal.md alone. It imports nothing of lux."""

import json
import sqlite3
from collections import Counter
from contextlib import closing
from decimal import Decimal
from hashlib import sha256

_CAP_OF_ROLE = {"subject": "max_metric_calls", "judge": "max_judge_calls", "proposal": "max_proposal_calls"}


class Fault(Exception):
    """Its argument is the line."""


def records(journal):
    head = "0" * 64
    for number, line in enumerate(journal.read_bytes().split(b"\n")[:-1], 1):
        head = sha256(head.encode() + line[:-75]).hexdigest()
        if line[-75:] != f',"hash":"{head}"}}'.encode() or json.loads(line)["seq"] != number:
            raise Fault(number)
        yield json.loads(line)


def holds(attempt, ending):
    if ending.get("type") == "refuse":
        return {}
    usd, usage = ending.get("usd"), ending.get("usage")
    return {
        "max_cost_usd": Decimal(usd or attempt["usd"] or 0),
        "max_tokens": attempt["tokens"] if usage is None else sum(usage),
        "max_calls": 1,
        "max_unpriced_calls": (usd if ending.get("type") == "settle" else attempt["usd"]) is None,
        _CAP_OF_ROLE.get(attempt["role"]): 1,
    }


def is_borne_out(settle, attempt, run, store):
    if settle["price"]:
        cost = sum(
            Decimal(rate) * count for rate, count in zip(settle["price"], settle["usage"], strict=True)
        )
        if cost / 1_000_000 != Decimal(settle["usd"]):
            return False
    if settle["result"] is None:
        return True
    names = [attempt["key"], run, attempt["seq"]]
    row = store.execute(
        "SELECT body FROM results WHERE key = ? AND run = ? AND attempt = ?", names
    ).fetchone()
    sealed = row and sha256(json.dumps(names, separators=(",", ":")).encode() + row[0]).hexdigest()[:32]
    return sealed == settle["result"] and all(
        json.loads(row[0])[field] == settle[field] for field in ("usage", "price", "usd", "model")
    )


def audit(journal):
    """The head, the cost, the amount in doubt and the number of calls."""
    attempts, endings, used, caps, running, last = {}, {}, Counter(), {}, 0, None
    with closing(sqlite3.connect(journal.parents[2] / "store.sqlite")) as store:
        for record in records(journal):
            kind, line = record["type"], record["seq"]
            running += record["t"] - last["t"] if last and kind != "session" else 0
            last = record
            if kind == "session":
                caps = {cap: Decimal(limit) for cap, limit in record["budget"].items()}
            elif kind == "attempt":
                attempts[line] = record
                used.update(held := holds(record, {}))
                late = running >= caps.get("max_wall_time", Decimal("inf")) * 1000
                if late or any(used[cap] > caps[cap] for cap in held if cap in caps):
                    raise Fault(line)
            elif kind in ("settle", "refuse", "doubt") and record["attempt"] not in endings:
                attempt, endings[record["attempt"]] = attempts[record["attempt"]], record
                used.subtract(holds(attempt, {}))
                used.update(holds(attempt, record))
                if kind == "settle" and not is_borne_out(record, attempt, journal.parent.name, store):
                    raise Fault(line)
    cost = sum(Decimal(ending.get("usd") or 0) for ending in endings.values())
    return last["hash"], cost, used["max_cost_usd"] - cost, used["max_calls"]
