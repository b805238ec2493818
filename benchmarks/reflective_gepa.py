"""The `gepa` package on a simulated world."""

from __future__ import annotations

from collections import Counter

import gepa

from benchmarks.world import SEED_PROMPT, World


class Adapter:
    """Repeating a call draws a new answer, as it would from a model."""

    propose_new_texts = None

    def __init__(self, world: World) -> None:
        self.world = world
        self.repetitions: Counter[tuple[str, str]] = Counter()

    def evaluate(self, batch, candidate, capture_traces=False):
        prompt, results = candidate["prompt"], []
        for case in batch:
            results.append(self.world.run(prompt, case, self.repetitions[prompt, case]))
            self.repetitions[prompt, case] += 1
        traces = [{"Input": case, "Feedback": r.feedback} for case, r in zip(batch, results, strict=True)]
        scores = [result.score for result in results]
        return gepa.EvaluationBatch(scores, scores, traces if capture_traces else None)

    def make_reflective_dataset(self, candidate, eval_batch, components):
        return dict.fromkeys(components, eval_batch.trajectories)


class Silent:
    def log(self, message: str) -> None:
        pass


def best_prompt(world: World, budget: int, price: int, validation: int = 100, **options) -> str:
    """GEPA checks its budget between iterations, so it may overspend by one."""
    usage = world.usage
    result = gepa.optimize(
        seed_candidate={"prompt": SEED_PROMPT},
        trainset=world.cases("train", 100),
        valset=world.cases("val", validation),
        adapter=Adapter(world),
        reflection_lm=world.reflect,
        max_metric_calls=budget,
        stop_callbacks=lambda _: usage.task_calls + price * usage.reflection_calls >= budget,
        logger=Silent(),
        seed=world.seed,
        **options,
    )
    return str(result.best_candidate["prompt"])
