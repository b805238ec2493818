"""`lux eval` and `lux compare`."""
