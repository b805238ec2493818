"""The search in which a model reads a candidate's failures and rewrites it."""
