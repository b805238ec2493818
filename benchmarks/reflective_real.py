"""One small trial of the reflective search with real models on the CPU.

python -m benchmarks.reflective_real CASES.csv    (columns: text, expected)
"""

from __future__ import annotations

import argparse
import csv
import json
import random
import tempfile
from pathlib import Path

import lux

SPLITS = {"train": 40, "validation": 30, "test": 40}


def write_campaign(folder: Path, options: argparse.Namespace) -> Path:
    with options.path.open(encoding="utf-8-sig", newline="") as file:
        labels = {row.get("text"): row.get("expected") for row in csv.DictReader(file)}
    splits = [split for split, size in SPLITS.items() for _ in range(size)]
    if len(labels) < len(splits) or not all(text and label for text, label in labels.items()):
        raise lux.InputError(f"`{options.path}` needs {len(splits)} rows, each with `text` and `expected`.")
    texts = random.Random(0).sample(list(labels), len(splits))
    intents = ", ".join(sorted(set(labels.values())))
    prompt = (
        f"Classify the user's message by intent. The intents are: {intents}.\nReply with the intent only.\n"
    )
    campaign = {
        "id": "real",
        "subject": "prompt.md",
        "cases": [
            {"text": text, "expected": labels[text], "split": split}
            for text, split in zip(texts, splits, strict=True)
        ],
        "defaults": {"prompt": "{{ text }}\nIntent:"},
        "profiles": {
            "task": {"model": {"provider": "local", "name": options.model, "max_output_tokens": 10}}
        },
        "optimizer": {
            "type": "reflective",
            "model": {
                "provider": "local",
                "name": options.proposer,
                "max_output_tokens": 200,
                "timeout": 900,
            },
        },
        "budget": {"max_proposal_calls": options.proposals, "max_metric_calls": 300},
    }
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "prompt.md").write_text(prompt, encoding="utf-8")
    (folder / "campaign.yaml").write_text(json.dumps(campaign, indent=2))
    return folder


def report(result: lux.RunResult) -> None:
    for proposal in result.proposals:
        print(f"{proposal.step}: {'accepted, ' if proposal.accepted else ''}{proposal.reason}")
    for candidate in result.candidates:
        scores = ", ".join(
            f"{split} {s.mean:.2f} (n = {s.n})" for split, s in candidate.scores.items() if s.n
        )
        print(f"{candidate.id}: {scores}")
    print(result.decision.reason if result.decision else result.message)
    print(f"{result.spend.calls} calls; the search ended on {result.stop_reason}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", type=Path)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-360M-Instruct")
    parser.add_argument("--proposer", default="HuggingFaceTB/SmolLM2-1.7B-Instruct")
    parser.add_argument("--proposals", type=int, default=4)
    parser.add_argument("--keep", type=Path, help="a folder for the campaign and its state; a rerun resumes")
    options = parser.parse_args()
    try:
        with tempfile.TemporaryDirectory() as scratch:
            report(lux.run(write_campaign(options.keep or Path(scratch), options)))
    except (lux.LuxError, OSError, UnicodeError) as error:
        parser.error(str(error))


if __name__ == "__main__":
    main()
