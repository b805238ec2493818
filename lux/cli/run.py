from __future__ import annotations

import click

from lux.cli import options
from lux.cli.output import Output


@click.command("run", short_help="Run a campaign, or go on with it.")
@options.campaign_argument
@options.fresh_option
@click.option(
    "--extend", is_flag=True, help="Search on after a decision. Counts as another look at the test cases."
)
@options.require_promotion_option
@options.state_dir_option
@options.json_option
@click.pass_obj
def command(
    output: Output, campaign: str, fresh: bool, extend: bool, require_promotion: bool, state_dir: str | None
) -> int:
    """Run CAMPAIGN, a file or its folder. If it was begun, go on from where it stopped."""
    from lux.api import conduct_run, open_run
    from lux.cli.ending import finish
    from lux.reports.progress import ProgressDisplay

    output.guard_stdout()
    with ProgressDisplay() as display:
        opening = open_run(campaign, state_dir=state_dir, fresh=fresh, extend=extend, observer=display)
        result = conduct_run(opening, extend=extend)
    return finish(output, result, require_promotion=require_promotion)
