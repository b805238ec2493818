"""The optimiser that chooses which train cases to show as chat turns, and in what order."""
