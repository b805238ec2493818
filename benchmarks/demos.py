"""The `demos` optimiser's test score, beside the baseline and beside random sets given as many calls.

python -m benchmarks.demos CASES.csv    (columns: text, expected)
"""

from __future__ import annotations

import argparse
import csv
import json
import math
import random
import tempfile
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

import lux
from benchmarks import local_speed

SPLITS = {"train": 200, "validation": 70, "test": 150}
MAX_DEMOS = 12


@dataclass(frozen=True)
class Row:
    text: str
    expected: str
    split: str


def sample(path: Path, seed: int) -> list[Row]:
    """Distinct texts, drawn by seed. A smaller file is divided in the same proportions."""
    with path.open(encoding="utf-8-sig", newline="") as file:
        labels = {row.get("text"): row.get("expected") for row in csv.DictReader(file)}
    if len(labels) < 4 * MAX_DEMOS or not all(text and label for text, label in labels.items()):
        raise lux.InputError(f"`{path}` needs {4 * MAX_DEMOS} or more rows, each with `text` and `expected`.")
    share = min(1, len(labels) / sum(SPLITS.values()))
    splits = [split for split, size in SPLITS.items() for _ in range(int(size * share))]
    texts = random.Random(seed).sample(list(labels), len(splits))
    return [Row(text, labels[text], split) for text, split in zip(texts, splits, strict=True)]


def write_campaign(folder: Path, rows: list[Row], model: str, **keys: object) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    labels = ", ".join(sorted({row.expected for row in rows}))
    prompt = (
        f"Classify the user's message by intent. The intents are: {labels}. Reply with the intent only.\n"
    )
    (folder / "prompt.md").write_text(prompt, encoding="utf-8")
    (folder / "cases.json").write_text(json.dumps([vars(row) for row in rows]))
    campaign = {
        "id": folder.name,
        "subject": "prompt.md",
        "cases": "cases.json",
        "defaults": {"prompt": "{{ text }}"},
        "profiles": {"local": {"model": {"provider": "local", "name": model, "max_output_tokens": 10}}},
    }
    (folder / "campaign.yaml").write_text(json.dumps(campaign | keys, indent=2))
    return folder


def write_random_sets(folder: Path, rows: list[Row], count: int, seed: int) -> dict[str, str]:
    rng = random.Random(seed)
    train = [row for row in rows if row.split == "train"]
    names = [f"random-{number}" for number in range(1, count + 1)]
    for name in names:
        turns = [
            {"role": role, "content": content}
            for row in rng.sample(train, MAX_DEMOS)
            for role, content in (("user", row.text), ("assistant", row.expected))
        ]
        (folder / name).mkdir(parents=True, exist_ok=True)
        (folder / name / "demos.jsonl").write_text("".join(f"{json.dumps(turn)}\n" for turn in turns))
    return {name: name for name in names}


def completed(campaign: Path, state: Path) -> lux.RunResult:
    result = lux.run(campaign, state_dir=state)
    if result.status != "completed":
        raise lux.Paused(result.status, result.message)
    return result


def choosing_calls(result: lux.RunResult) -> int:
    """All but the test split and the baseline's validation, which any way of choosing has to pay for."""
    common = sum(
        summary.n
        for candidate in result.candidates
        for split, summary in candidate.scores.items()
        if split == "test" or (split, candidate.id) == ("validation", "baseline")
    )
    return result.spend.calls - common


def report(label: str, result: lux.RunResult, id: str | None, sets: int, calls: int) -> None:
    test = next((one.scores.get("test") for one in result.candidates if one.id == id), None)
    score = f"{test.mean:.2f} ({test.lower:.2f} to {test.upper:.2f})" if test else "not tested"
    print(f"{label:<22}{score:<24}{sets:>5}{calls:>17}", flush=True)


def compare(rows: list[Row], folder: Path, model: str, max_calls: int, seed: int) -> None:
    sizes = {split: sum(row.split == split for row in rows) for split in SPLITS}
    print(", ".join(f"{size} {split}" for split, size in sizes.items()), f"cases, drawn with seed {seed}")
    print(f"{'':<22}{'Test score (95%)':<24}{'Sets':>5}{'Calls to choose':>17}", flush=True)
    optimizer = {"type": "demos", "max_demos": MAX_DEMOS}
    campaign = write_campaign(
        folder / "searched", rows, model, seed=seed, optimizer=optimizer, budget={"max_calls": max_calls}
    )
    searched = completed(campaign, folder / "state")
    calls = choosing_calls(searched)
    report("Baseline", searched, "baseline", 0, 0)
    report("demos optimiser", searched, searched.decision.finalist, len(searched.candidates) - 1, calls)

    # Rounded up, in favour of the random sets. Without racing, their number fixes their calls.
    count = max(1, math.ceil(calls / sizes["validation"]))
    variants = write_random_sets(folder / "random", rows, count, seed)
    campaign = write_campaign(folder / "random", rows, model, seed=seed, variants=variants, racing=False)
    drawn = completed(campaign, folder / "state")
    report("Best random set", drawn, drawn.decision.finalist, count, count * sizes["validation"])
    means = [one.scores["validation"].mean for one in drawn.candidates if one.id in variants]
    print(f"Random sets on validation: {min(means):.2f} to {max(means):.2f}, mean {fmean(means):.2f}")
    print(f"Calls in all: {searched.spend.calls + drawn.spend.calls}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", type=Path)
    parser.add_argument("--model", default=local_speed.MODEL)
    parser.add_argument("--max-calls", type=int, default=1300, help="the optimiser's whole run")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--keep", type=Path, help="a folder for the campaigns and state; a rerun resumes")
    parser.add_argument("--skip-speed", action="store_true")
    options = parser.parse_args()
    try:
        rows = sample(options.path, options.seed)
        with tempfile.TemporaryDirectory() as scratch:
            compare(rows, options.keep or Path(scratch), options.model, options.max_calls, options.seed)
        if not options.skip_speed:
            print(f"\n{local_speed.measure(options.path, options.model)}")
    except (lux.LuxError, OSError, UnicodeError) as error:
        parser.error(str(error))


if __name__ == "__main__":
    main()
