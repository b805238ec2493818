from __future__ import annotations

import click

from lux.cli import options
from lux.cli.output import Output


@click.command("show", short_help="Show one unit in full.")
@click.argument("locator")
@options.state_dir_option
@options.json_option
@click.pass_obj
def command(output: Output, locator: str, state_dir: str | None) -> None:
    """Show what was sent, what came back and how it was graded. LOCATOR comes from `lux eval` or a report."""
    from lux.engine.stored.showing import show
    from lux.reports.unit import unit_screen

    result = show(locator, state_dir)
    output.show(result, lambda: unit_screen(result))
