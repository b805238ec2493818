"""`lux diff` and `lux apply`."""
