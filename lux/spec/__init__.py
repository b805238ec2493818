"""The campaign file as frozen, strict models."""
