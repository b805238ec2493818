"""The campaign procedure and the evaluator."""
