"""Regrading, labels, diagnosis and grader campaigns."""
