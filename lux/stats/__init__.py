"""Pure numerics, with no I/O."""
