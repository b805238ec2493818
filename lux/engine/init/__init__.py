"""`lux init`."""
