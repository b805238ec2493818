"""One process's turn at a run: its session, its evaluator and the evidence that they leave."""
