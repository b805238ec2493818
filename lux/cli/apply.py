from __future__ import annotations

import click

from lux.cli import options
from lux.cli.output import Output


@click.command("apply", short_help="Write the winner to your files.")
@options.run_argument
@click.option("--candidate", metavar="ID", help="Another candidate than the winner.")
@click.option("--dry-run", is_flag=True, help="Check, and list the files, but write nothing.")
@click.option("--undo", is_flag=True, help="Put back the files that the latest apply changed.")
@options.state_dir_option
@options.json_option
@click.pass_obj
def command(
    output: Output, run: str, candidate: str | None, dry_run: bool, undo: bool, state_dir: str | None
) -> None:
    """Write the winner of RUN to your files: all of them or none. Refuses if they were edited since."""
    from lux.api import apply
    from lux.reports.applied import apply_screen

    result = apply(run, candidate=candidate, dry_run=dry_run, undo=undo, state_dir=state_dir)
    output.show(result, lambda: apply_screen(result))
