"""The local server behind `lux view`."""
