"""True score against task calls: lux, through `lux.run`, beside the `gepa` package on simulated worlds.

    python -m benchmarks.reflective [--seeds 30] [--cache FILE] [--plot docs/reflective.svg]

Needs `pip install gepa matplotlib`. Exits 1 if a target is missed.
"""

from __future__ import annotations

import argparse
import json
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, stdev

import lux
from benchmarks import reflective_gepa, reflective_hooks
from benchmarks.world import PRESETS, SEED_PROMPT, World

GAINFUL = ("easy", "noisy", "sparse", "harsh")
CASES = 100
NULL_TOLERANCE = 0.3


@dataclass(frozen=True)
class Arm:
    tool: str
    budget: int
    price: int = 0
    """Of one reflection, in task calls."""

    def __str__(self) -> str:
        return f"{self.tool} at {self.budget:,}" + (
            f", reflection = {self.price} calls" if self.price else ""
        )


CURVES = {"lux": (300, 1000, 2000), "gepa": (300, 1000, 3000), "gepa tuned": (300, 1000, 3000)}
TARGETS = (
    (Arm("lux", 1000), Arm("gepa", 3000)),
    (Arm("lux", 1500, 10), Arm("gepa", 3000, 10)),
    (Arm("lux", 2000), Arm("gepa tuned", 3000)),
)
ALSO_REPORTED = ((Arm("lux", 300), Arm("gepa", 1000)),)


def run_lux(world: World, arm: Arm, gate: bool) -> str:
    """The finalist's prompt; with `gate`, the winner's. Test calls come on top of the budget."""
    reflective_hooks.world, reflective_hooks.reflection_price = world, arm.price
    splits = {"train": "train", "val": "validation"} | ({"test": "test"} if gate else {})
    calls = arm.budget + 2 * CASES * gate
    with tempfile.TemporaryDirectory() as folder:
        prompt = Path(folder, "prompt.md")
        prompt.write_text(SEED_PROMPT)
        campaign = lux.Campaign(
            id="world",
            seed=world.seed,
            subject=str(prompt),
            cases=[
                {"id": case, "prompt": case, "split": split}
                for name, split in splits.items()
                for case in world.cases(name, CASES)
            ],
            defaults={"assertions": [{"type": "python", "function": "benchmarks.reflective_hooks:grade"}]},
            profiles={"world": {"driver": "python", "function": "benchmarks.reflective_hooks:answer"}},
            optimizer={"type": "reflective", "function": "benchmarks.reflective_hooks:reflect"},
            budget=(
                {"max_cost_usd": f"{calls * reflective_hooks.CALL_USD:.3f}"}
                if arm.price
                else {"max_metric_calls": calls}
            ),
        )
        result = lux.run(campaign, state_dir=Path(folder, "state"))
    spent = world.usage.task_calls + arm.price * world.usage.reflection_calls
    if result.decision is None or not 0 < spent <= calls:
        raise RuntimeError(f"{arm} spent {spent} calls and ended {result.status}: {result.message}")
    chosen = (result.decision.winner if gate else result.decision.finalist) or "baseline"
    return next(candidate.files["prompt.md"] for candidate in result.candidates if candidate.id == chosen)


def trial(arm: Arm, preset: str, seed: int) -> list[float]:
    """The true score in points, task calls and reflections."""
    world = World(PRESETS[preset], seed)
    if arm.tool == "lux":
        prompt = run_lux(world, arm, gate=preset == "null")
    else:
        tuning = {"validation": 30, "reflection_minibatch_size": 8} if arm.tool == "gepa tuned" else {}
        prompt = reflective_gepa.best_prompt(world, arm.budget, arm.price, **tuning)
    return [100 * world.true_score(prompt), world.usage.task_calls, world.usage.reflection_calls]


class Trials:
    def __init__(self, seeds: int, cache: Path | None) -> None:
        self.seeds = range(seeds)
        self._cache = cache
        self._done = json.loads(cache.read_text()) if cache and cache.exists() else {}

    def column(self, arm: Arm, presets: tuple[str, ...], index: int = 0) -> list[float]:
        """One figure a seed: the mean over `presets`."""
        return [fmean(self._trial(arm, preset, seed)[index] for preset in presets) for seed in self.seeds]

    def _trial(self, arm: Arm, preset: str, seed: int) -> list[float]:
        key = f"{arm}/{preset}/{seed}"
        if key not in self._done:
            self._done[key] = trial(arm, preset, seed)
            if self._cache:
                self._cache.write_text(json.dumps(self._done))
        return self._done[key]


def error(values: list[float]) -> float:
    return stdev(values) / len(values) ** 0.5


def start(preset: str, seeds: range) -> float:
    return fmean(100 * World(PRESETS[preset], seed).true_score(SEED_PROMPT) for seed in seeds)


def print_scores(trials: Trials) -> None:
    print(f"| | {' | '.join(GAINFUL)} | Mean | Task calls | Reflections |\n|{' --- |' * 8}")
    arms = [Arm(tool, budget) for tool, budgets in CURVES.items() for budget in budgets]
    for arm in dict.fromkeys([*arms, *(arm for pair in TARGETS for arm in pair)]):
        scores = " | ".join(f"{fmean(trials.column(arm, (preset,))):.1f}" for preset in GAINFUL)
        means, calls, reflections = (trials.column(arm, GAINFUL, index) for index in range(3))
        spent = f"{fmean(calls):,.0f} | {fmean(reflections):.0f}"
        print(f"| {arm} | {scores} | {fmean(means):.1f} ± {error(means):.1f} | {spent} |", flush=True)


def targets_met(trials: Trials) -> bool:
    met = []
    for ours, theirs in (*TARGETS, *ALSO_REPORTED):
        pairs = zip(trials.column(ours, GAINFUL), trials.column(theirs, GAINFUL), strict=True)
        leads = [a - b for a, b in pairs]
        print(f"{ours} minus {theirs}: {fmean(leads):+.1f} ± {error(leads):.1f}")
        met.append(fmean(leads) >= 0 or (ours, theirs) in ALSO_REPORTED)
    before = start("null", trials.seeds)
    ours, theirs = (fmean(trials.column(Arm(tool, 1000), ("null",))) for tool in ("lux", "gepa"))
    print(f"null at 1,000: start {before:.2f}, lux's winner after the gate {ours:.2f}, gepa {theirs:.2f}")
    return all(met) and abs(ours - before) <= NULL_TOLERANCE


def plot(trials: Trials, path: Path) -> None:
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 4.4), layout="constrained")
    panels = figure.subplot_mosaic([["all", "all", *GAINFUL[:2]], ["all", "all", *GAINFUL[2:]]])
    for name, axes in panels.items():
        presets = GAINFUL if name == "all" else (name,)
        for (tool, budgets), colour in zip(CURVES.items(), ("#0b62c4", "#666666", "#d9730d"), strict=True):
            columns = [trials.column(Arm(tool, budget), presets) for budget in budgets]
            scores = [fmean(start(preset, trials.seeds) for preset in presets), *map(fmean, columns)]
            errors = [0, *map(error, columns)]
            axes.errorbar([0, *budgets], scores, errors, color=colour, marker="o", markersize=3, label=tool)
        axes.set_title(f"Mean of four worlds, {len(trials.seeds)} seeds each" if name == "all" else name)
        axes.grid(alpha=0.25)
        axes.spines[["top", "right"]].set_visible(False)
    panels["all"].set(xlabel="Budget in task calls", ylabel="True score (%), ± one standard error")
    panels["all"].legend(frameon=False, loc="lower right")
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "lux"}):
        figure.savefig(path, metadata={"Date": None} if path.suffix == ".svg" else None)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seeds", type=int, default=30)
    parser.add_argument("--cache", type=Path, help="keeps finished trials; delete it after changing lux")
    parser.add_argument("--plot", type=Path)
    options = parser.parse_args()
    trials = Trials(options.seeds, options.cache)
    print_scores(trials)
    met = targets_met(trials)
    if options.plot:
        plot(trials, options.plot)
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
