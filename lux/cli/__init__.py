"""One small file a command. Each imports the rest of lux only when it runs."""

from lux.cli.group import main

__all__ = ["main"]
