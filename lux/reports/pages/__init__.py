"""The HTML that `lux report` writes and `lux view` serves."""
