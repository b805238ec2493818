"""Run one case against one candidate."""
