"""The HTML report of a 100,000-unit run, beside that of a tenth of it: size, and time to build and to open.

    python -m benchmarks.report_size [UNITS]

Replies of 450 characters are written straight into the store and the journal, and the real procedure then
ranks and decides. Test cases are shown, which is the most to fit in.
Exits with 1 if the file passes 20 MB, or ten times the units takes over ten times as long.
"""

from __future__ import annotations

import asyncio
import csv
import hashlib
import json
import re
import sys
import tempfile
import time
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

import lux
from lux.api import open_run
from lux.engine.campaign.procedure import Procedure
from lux.engine.running.evaluator import Job
from lux.engine.running.session import Opening, Session, open_session
from lux.grading.grade import Mark
from lux.store.rows import Result, Unit
from tests.support.browser import launched, watched_page, why_no_browser

_MOST_BYTES = 20_000_000
_REPEATS = 2
_SKILLS = {"baseline": 50, "a": 60, "b": 70, "c": 80}
_COST = Decimal("0.0001")
_USAGE = lux.Usage(100, 0, 0, 100)


@dataclass(frozen=True)
class Measured:
    units: int
    size: int
    build: float
    """Seconds of CPU, which other work on the machine disturbs least."""
    open: float
    left_out: str


def store_run(folder: Path, units: int) -> Path:
    """Four candidates on a fifth as many validation cases, and two on a tenth as many test cases."""
    folder.mkdir()
    (folder / "agent.py").write_text("def answer(task):\n    raise AssertionError('Every unit is stored.')\n")
    for name, skill in _SKILLS.items():
        (folder / ("prompt.md" if name == "baseline" else f"{name}.md")).write_text(f"{skill}\n")
    splits = ["validation"] * (units // 5) + ["test"] * (units // 10)
    with (folder / "cases.csv").open("w", newline="") as file:
        text = "Ticket {}: the parcel has not come, and the tracking page has said the same for a week."
        rows = ((text.format(number), split) for number, split in enumerate(splits))
        csv.writer(file).writerows([("prompt", "split"), *rows])
    campaign = {
        "id": "large",
        "subject": "prompt.md",
        "cases": "cases.csv",
        "defaults": {"assertions": [{"type": "contains", "value": "right"}]},
        "profiles": {"main": {"driver": "python", "function": "agent:answer"}},
        "variants": {name: f"{name}.md" for name in _SKILLS if name != "baseline"},
        "racing": False,
    }
    (folder / "campaign.yaml").write_text(json.dumps(campaign))
    asyncio.run(_conduct(opening := open_run(folder, state_dir=folder / ".lux")))
    return opening.run.path


async def _conduct(opening: Opening) -> None:
    async with open_session(opening) as session:

        async def work():
            inputs, jobs = session.inputs, session.evaluator.jobs
            finalists = [inputs.baseline, inputs.written[-1]]
            for job in (
                *jobs(inputs.written, inputs.split("validation")),
                *jobs(finalists, inputs.split("test")),
            ):
                _store_unit(session, job)
            return await Procedure(session).run()

        await session.conduct(work)
        assert session.ledger.totals.last.get("winner") == "c"


def _store_unit(session: Session, job: Job) -> None:
    candidate, case = job.candidate, job.case
    noise = hashlib.shake_128(f"{candidate.id}/{case.id}".encode()).digest(200)
    key, passed = noise[:16].hex(), noise[0] / 2.56 < _SKILLS[candidate.id]
    purpose = {"role": "subject", "candidate": candidate.id, "split": case.split, "profile": job.profile}
    attempt = session.ledger.append(
        "attempt", {"key": key, "model": "m", "usd": "1", "tokens": 200, **purpose}
    )
    reply = lux.Reply(noise.hex(" ", 4), _USAGE, _COST)
    result = session.ledger.settle(Result(key, session.run.id, attempt, reply, None, _COST, 1.0))
    grade = session.store.add_grade(
        key, Mark(float(passed), passed, "" if passed else "Not found.").to_json()
    )
    unit = Unit(
        *(candidate.hash, case.split, job.profile, case.id, job.repetition, 0),
        *("passed" if passed else "failed", float(passed), "", case.cluster, "basis"),
        {"cost_usd": float(_COST), "tokens": 200.0, "latency_ms": 1.0},
        *(key, session.run.id, result.hash, ((key, grade),)),
    )
    session.store.add_unit(unit)
    session.evaluator.evidence.add(unit)


def build(run: Path, file: Path) -> float:
    began = time.process_time()
    lux.report(run, output=file, test_cases=True)
    return time.process_time() - began


def open_and_use(browser, file: Path) -> float:
    """Until the grid is drawn, a search has narrowed it, and a unit is open."""
    with watched_page(browser) as page:
        began = time.perf_counter()
        page.goto(file.as_uri())
        page.get_by_role("searchbox").fill("ticket 1")
        page.locator("#grid .cell").first.click()
        page.locator("#unit pre").first.wait_for()
        return time.perf_counter() - began


def measure(folder: Path, units: int) -> Measured:
    run, file = store_run(folder, units), folder / "report.html"
    built = min(build(run, file) for _ in range(_REPEATS))
    with launched() as browser:
        opened = min(open_and_use(browser, file) for _ in range(_REPEATS))
    note = re.search(r'id="left-out">.*?</strong>(.*?)\.', file.read_text(), re.DOTALL)
    left_out = " ".join(note[1].split()) if note else "nothing"
    return Measured(units, file.stat().st_size, built, opened, left_out)


def main() -> int:
    if why := why_no_browser():
        sys.exit(f"This benchmark opens the report in a browser, but {why}.")
    units = int(sys.argv[1]) if sys.argv[1:] else 100_000
    with tempfile.TemporaryDirectory() as scratch:
        small, large = (measure(Path(scratch, str(n)), n) for n in (units // 10, units))
    print(f"{'units':>8} {'MB':>6} {'build s':>8} {'open s':>7}  left out")
    for each in (small, large):
        print(
            f"{each.units:>8,} {each.size / 1e6:>6.1f} {each.build:>8.2f} {each.open:>7.2f}  {each.left_out}"
        )
    ratios = large.build / small.build, large.open / small.open
    print("Ten times the units: {:.1f} times as long to build, {:.1f} to open.".format(*ratios))
    return int(large.size > _MOST_BYTES or max(ratios) > 10)


if __name__ == "__main__":
    sys.exit(main())
