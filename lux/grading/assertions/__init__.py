"""The built-in assertion types, one small class each."""
