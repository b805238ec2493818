"""One cell of `benchmarks.false_promotions` through `lux.run`, with the real store and journal."""

from __future__ import annotations

import argparse
import tempfile
from collections import Counter
from pathlib import Path

import lux

VALIDATION, TEST, CANDIDATES = 32, 100, 8
NAIVE = "best on validation"

# Every candidate passes half the time. On four cases in five it shares its luck with the others.
_DRIVER = """
import random

async def answer(task):
    own = random.Random(task.prompt + task.files["prompt.md"])
    luck = random.Random(task.prompt) if own.random() < 0.8 else own
    return "yes" if luck.random() < 0.5 else "no"
"""


def through_lux_run(campaigns: int) -> Counter[str]:
    promoted: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "null_driver.py").write_text(_DRIVER)
        files = [f"{stem}.md" for stem in ("prompt", *(f"v{n}" for n in range(1, CANDIDATES)))]
        for number, file in enumerate(files):
            (folder / file).write_text(f"candidate {number}")
        for number in range(campaigns):
            campaign = folder / "campaign.yaml"
            campaign.write_text(_campaign(number, files[1:]))
            # A state folder each, or later campaigns would be corrected for the looks of earlier ones.
            with tempfile.TemporaryDirectory() as state:
                decision = lux.run(campaign, state_dir=state).decision
            promoted[NAIVE] += decision.finalist is not None
            promoted["auto"] += decision.outcome == "promoted"
    return promoted


def _campaign(number: int, variants: list[str]) -> str:
    splits = ["validation"] * VALIDATION + ["test"] * TEST
    return "\n".join(
        [
            "id: null-campaign",
            "subject: prompt.md",
            "concurrency: 64",
            "profiles: {coin: {driver: python, function: 'null_driver:answer'}}",
            "variants:",
            *(f"  {Path(file).stem}: {file}" for file in variants),
            "cases:",
            *(f"  - {{prompt: q{number}-{n}, expected: yes, split: {s}}}" for n, s in enumerate(splits)),
        ]
    )


def report(campaigns: int) -> int:
    promoted = through_lux_run(campaigns)
    rates = ", ".join(f"{method} {promoted[method] / campaigns:.1%}" for method in (NAIVE, "auto"))
    print(f"Through lux.run (pass/fail, n = {TEST}, {CANDIDATES} candidates, {campaigns} campaigns): {rates}")
    return promoted["auto"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--campaigns", type=int, default=200)
    report(parser.parse_args().campaigns)
