"""Ask a model for a verdict, and read what it writes."""
