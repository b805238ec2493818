"""Tune prompts and agent skills."""
