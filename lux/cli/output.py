"""What a command prints on stdout: its screen, or one JSON document."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterable
from typing import TextIO

import click


class Output:
    def __init__(self, as_json: bool) -> None:
        self.as_json = as_json
        self._stdout: TextIO = sys.stdout

    def guard_stdout(self) -> None:
        """From now on, what the user's hooks and their children print goes to stderr."""
        if self._stdout is sys.stdout:
            sys.stdout.flush()
            self._stdout = os.fdopen(os.dup(1), "w", encoding=sys.stdout.encoding, errors="backslashreplace")
            os.dup2(2, 1)

    @property
    def is_terminal(self) -> bool:
        return self._stdout.isatty()

    @property
    def goes_with_stderr(self) -> bool:
        """Whether whoever reads the screen has also seen the progress."""
        return os.path.sameopenfile(self._stdout.fileno(), 2)

    def show(self, result: object, screen: Callable[[], Iterable[str]]) -> None:
        if self.as_json:
            self.json(result)
            return
        from lux.reports.text import printable

        for number, line in enumerate(screen()):
            bold = number == 0 and "NO_COLOR" not in os.environ
            click.echo(click.style(printable(line), bold=True) if bold else printable(line), self._stdout)

    def json(self, result: object) -> None:
        import json

        from lux.core.plain import to_json

        # ASCII only, so that no terminal acts on a control character in a reply.
        self.raw(json.dumps(to_json(result), indent=2, allow_nan=False) + "\n")

    def raw(self, text: str) -> None:
        """For other programs, byte for byte. A terminal gets it made printable."""
        if self._stdout.isatty():
            from lux.reports.text import printable

            text = printable(text)
        self._stdout.flush()
        self._stdout.buffer.write(text.encode(errors="surrogateescape"))
        self._stdout.buffer.flush()

    def fail(self, code: str, message: str, exit_code: int) -> int:
        from lux.core.secrets import redact
        from lux.reports.text import printable

        message = redact(message)
        if self.as_json:
            self.json({"error": {"code": code, "message": message}})
        click.echo(printable(message), err=True)
        return exit_code
