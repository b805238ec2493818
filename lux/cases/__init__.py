"""Read cases, and divide them into splits."""
