"""Turn one reply into a verdict."""
