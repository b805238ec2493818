"""Text for people. Reads results, never writes them."""
