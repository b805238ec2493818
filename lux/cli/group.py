"""The `lux` command: find the subcommand, and turn every failure into a message and an exit code."""

from __future__ import annotations

import os
import signal
import sys
from importlib import import_module
from typing import NoReturn

import click

from lux.cli.output import Output
from lux.core.version import __version__

COMMANDS = (
    *("init", "plan", "doctor", "run", "resume", "status", "eval", "compare", "grade", "annotate"),
    *("diagnose", "show", "diff", "report", "view", "audit", "apply", "schema", "gc"),
)


class LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = import_module(f"lux.cli.{cmd_name}").command
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in COMMANDS and not args[0].startswith("-") and not ctx.resilient_parsing:
            from lux.core.errors import suggest

            raise click.UsageError(f"There is no command `{args[0]}`. {suggest(args[0], COMMANDS)}", ctx)
        return super().resolve_command(ctx, args)


@click.group(
    cls=LazyGroup, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100}
)
@click.version_option(__version__, prog_name="lux")
def group() -> None:
    """Tune prompts and agent skills, with evidence that the winner is better and a journal of every call."""


def main() -> NoReturn:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    output = Output(as_json="--json" in sys.argv[1:])
    try:
        code = _dispatch(output)
    except BrokenPipeError:
        # The reader has gone, as with `| head`. This keeps Python from complaining as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        code = 128 + signal.SIGPIPE
    sys.exit(code)


def _dispatch(output: Output) -> int:
    try:
        return int(group.main(prog_name="lux", standalone_mode=False, obj=output) or 0)
    except click.ClickException as error:
        if not output.as_json:
            error.show()
            return error.exit_code
        return output.fail("usage", error.format_message(), error.exit_code)
    except click.Abort:
        return output.fail("interrupted", "Interrupted. Run the same command to go on.", 130)
    except Exception as error:
        from lux.core.errors import LuxError

        if isinstance(error, BrokenPipeError):
            raise
        if not isinstance(error, LuxError):
            return _own_fault(output, error)
        return output.fail(error.code, str(error), error.exit_code)


def _own_fault(output: Output, error: Exception) -> int:
    """Python would exit with 1, which a script reads as a failed check."""
    import traceback

    from lux.core.secrets import redact
    from lux.reports.text import printable

    click.echo(printable(redact("".join(traceback.format_exception(error)))), err=True)
    message = f"lux itself failed ({type(error).__name__}). Please report it, with the lines on stderr."
    return output.fail("fault", message, os.EX_SOFTWARE)
