"""Kill campaigns at random moments, and hold their accounts against a server that keeps its own bill.

Each campaign has a judge and a variant, and every other one a reflective search too. Half run under a
loose cap and must decide as they do unkilled. Half run under a cap that binds.
"""

from __future__ import annotations

import argparse
import json
import random
import signal
import sys
import tempfile
import time
from collections import Counter
from decimal import Decimal
from pathlib import Path

import lux
from lux.core.hashing import fraction
from tests.support import auditor
from tests.support.project import adder, finished, money
from tests.support.server import BillingServer, Request, Response
from tests.support.warm import WarmProject, warm_project

CONCURRENCY = 8
KILLS_A_CAMPAIGN = 5
RUN = ("run", "campaign.yaml", "--json")


def answer(request: Request) -> Response:
    """The same request always gets the same reply, after a delay that differs."""
    luck = fraction("kills/1", request.messages)
    if request.model == "judge":
        text = '{"reason": "It is polite.", "score": 1}'
    elif request.model == "proposer":
        text = f"```\nskill {30 + int(luck * 70)}\n```"
    else:
        text = f"{adder(request)} ({luck:.6f})"
    return Response(text, delay=0.03 * fraction("delay/1", request.number))


def make(folder: Path, server: BillingServer, seed: int, cap: Decimal, candidates: int = 3) -> WarmProject:
    checks = [{"type": "contains", "value": "{{ expected }} ("}, {"type": "rubric", "rubric": "Polite."}]
    search = {"type": "reflective", "model": server.model(name="proposer", max_output_tokens=64)}
    return warm_project(
        folder,
        server,
        cases=60,
        seed=seed,
        variants={"other": (35, 90, 60)[seed % 3]},
        defaults={"prompt": "{{ text }}", "assertions": checks},
        judge={"model": server.model(name="judge", max_output_tokens=16)},
        optimizer=search if seed % 2 else None,
        budget={"max_cost_usd": float(cap), "max_candidates": candidates, "patience": 1000},
        concurrency=CONCURRENCY,
    )


class Trial:
    """One campaign, killed and resumed until it ends."""

    def __init__(
        self, project: WarmProject, server: BillingServer, cap: Decimal, tally: Counter[str]
    ) -> None:
        self.project, self.server, self.cap, self.tally = project, server, cap, tally
        self.in_doubt = self.twice = 0
        server.billed.clear()

    def kill(self, chance: random.Random, calls: int) -> bool:
        """After a random number of requests, or none, and a random delay. False if the run ended first."""
        target = len(self.server.requests) + (chance.random() > 0.15) * chance.randrange(1, calls)
        starting = target == len(self.server.requests)
        process = self.project.start(*RUN)
        while len(self.server.requests) < target and process.poll() is None:
            time.sleep(0.003)
        time.sleep(chance.uniform(0, 0.3 if starting else 0.03))
        process.kill()
        code = finished(process, None).code
        self.tally["failed resumes"] += code not in (0, 3, -signal.SIGKILL)
        self.check()
        return code == -signal.SIGKILL

    def check(self) -> None:
        time.sleep(0.05)  # For requests that were sent and are not yet read.
        journals = list(self.project.folder.glob(".lux/runs/*/journal.jsonl"))
        if not journals or b"\n" not in journals[0].read_bytes():
            self.tally["bills outside the bracket"] += bool(self.server.billed)
            return
        audit, bill = lux.audit(self.project.folder), self.server.bill
        cost, doubt = money(audit.spend.cost_usd), money(audit.spend.in_doubt_usd)
        self.twice = self.repeats(journals[0])
        newly, self.in_doubt = audit.spend.in_doubt_calls - self.in_doubt, audit.spend.in_doubt_calls
        self.tally["failed audits"] += not audit.ok or auditor.audit(journals[0])[1:3] != (cost, doubt)
        self.tally["bills outside the bracket"] += not cost <= bill <= cost + doubt
        self.tally["bills past the cap"] += bill > self.cap
        self.tally["repeats of a call not in flight"] += self.twice > self.in_doubt
        self.tally["more in doubt than were in flight"] += newly > CONCURRENCY
        self.tally["kills with calls in flight"] += newly > 0

    def repeats(self, journal: Path) -> int:
        """A search may rightly send one request at two steps, so proposals are told apart by their keys."""
        requests = [call.request for call in self.server.billed]
        others = [json.dumps(request.body) for request in requests if request.model != "proposer"]
        steps = {record["key"] for record in auditor.records(journal) if record.get("role") == "proposal"}
        return len(others) - len(set(others)) + max(len(requests) - len(others) - len(steps), 0)


FAULTS = (
    "failed resumes",
    "failed audits",
    "bills outside the bracket",
    "bills past the cap",
    "repeats of a call not in flight",
    "more in doubt than were in flight",
    "decisions unlike the unkilled run's",
)


def conclusion(result: dict) -> object:
    return result["decision"], [(each["id"], each["hash"], each["scores"]) for each in result["candidates"]]


def campaign(
    seed: int, left: dict[str, int], tallies: dict[str, Counter[str]], chance: random.Random
) -> None:
    with tempfile.TemporaryDirectory() as name, BillingServer(answer) as server:
        unkilled = make(Path(name, "unkilled"), server, seed, Decimal(100)).finish()
        full, calls = server.bill, len(server.billed)
        for kind in [kind for kind in left if left[kind]]:
            # A search does not begin under a cap that cannot pay for the gate, so it is let run into one.
            percent = chance.randrange(150, 200) if seed % 2 else chance.randrange(60, 96)
            cap = Decimal(100) if kind == "loose" else round(full * percent / 100, 6)
            project = make(Path(name, kind), server, seed, cap, 3 if kind == "loose" else 1000)
            tally = tallies[kind]
            trial = Trial(project, server, cap, tally)
            for _ in range(min(KILLS_A_CAMPAIGN, left[kind])):
                if not trial.kill(chance, calls // (3 if kind == "loose" or seed % 2 else 8)):
                    break
                left[kind] -= 1
                tally["kills"] += 1
            ran = project.lux(*RUN, code=None)
            trial.check()
            tally["failed resumes"] += ran.code not in ((0,) if kind == "loose" else (0, 3))
            tally["campaigns"] += 1
            tally["campaigns stopped by the cap"] += ran.json.get("stop_reason") == "budget"
            tally["calls billed"] += len(server.billed)
            tally["calls in doubt"] += trial.in_doubt
            tally["calls paid twice"] += trial.twice
            if kind == "loose":
                tally["promotions"] += unkilled["decision"]["outcome"] == "promoted"
                tally[FAULTS[-1]] += ran.code != 0 or conclusion(ran.json) != conclusion(unkilled)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    left = {"loose": options.kills // 2, "binding": options.kills - options.kills // 2}
    tallies = {kind: Counter[str]() for kind in left}
    chance, seed = random.Random(options.seed), options.seed
    while any(left.values()):
        campaign(seed := seed + 1, left, tallies, chance)
    rows = sorted({row for tally in tallies.values() for row in tally}.difference(FAULTS))
    print(f"{'':40}{'loose cap':>12}{'binding cap':>12}")
    for row in (*rows, *FAULTS):
        cells = (f"{tally[row]:,}" if row in tally else "-" for tally in tallies.values())
        print(f"{row:40}" + "".join(f"{cell:>12}" for cell in cells))
    return int(any(tally[fault] for tally in tallies.values() for fault in FAULTS))


if __name__ == "__main__":
    sys.exit(main())
