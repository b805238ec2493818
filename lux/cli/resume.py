from __future__ import annotations

import click

from lux.cli import options
from lux.cli.output import Output


@click.command("resume", short_help="Go on with a run, from its own snapshot.")
@options.run_argument
@options.require_promotion_option
@options.state_dir_option
@options.json_option
@click.pass_obj
def command(output: Output, run: str, require_promotion: bool, state_dir: str | None) -> int:
    """Go on with RUN (an id, a run's folder or a campaign), on the files and cases that it began with."""
    from lux.api import conduct_resumed
    from lux.cli.ending import finish
    from lux.reports.progress import ProgressDisplay

    output.guard_stdout()
    with ProgressDisplay() as display:
        result = conduct_resumed(run, state_dir, display)
    return finish(output, result, require_promotion=require_promotion)
