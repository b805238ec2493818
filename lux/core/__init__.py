"""Errors, hashing, money, templates and file handling that every layer shares."""
