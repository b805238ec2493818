from __future__ import annotations

import click

from lux.cli import options
from lux.cli.output import Output


@click.command("diff", short_help="Show the winner against the baseline, as a patch.")
@options.run_argument
@click.option("--candidate", metavar="ID", help="Another candidate than the winner.")
@options.state_dir_option
@options.json_option
@click.pass_obj
def command(output: Output, run: str, candidate: str | None, state_dir: str | None) -> None:
    """Print the change from the baseline of RUN to its winner, as a patch for `git apply`."""
    from lux.engine.shipping.diffing import diff
    from lux.engine.stored.locators import locate_run
    from lux.reports.text import printable

    result = diff(locate_run(run, state_dir, prefer_tuning=True), candidate)
    if output.as_json:
        output.json(result)
    elif not result.patch:
        click.echo("The baseline stands, so nothing differs. Give --candidate to see another.", err=True)
    elif output.is_terminal:
        output.raw(result.readable)
    else:
        output.raw(result.patch)
    for notice in () if output.as_json else result.notices:
        click.echo(printable(f"Note: {notice}"), err=True)
