"""Optimisers, racing, ranking and the promotion gate."""
