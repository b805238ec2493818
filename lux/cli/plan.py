from __future__ import annotations

import click

from lux.cli import options
from lux.cli.output import Output


@click.command("plan", short_help="See what a run would take, spending nothing.")
@options.campaign_argument
@click.option("--fresh", is_flag=True, help="Plan a run that reuses nothing.")
@options.state_dir_option
@options.json_option
@click.pass_obj
def command(output: Output, campaign: str, fresh: bool, state_dir: str | None) -> None:
    """Show the cases, calls and dollars that CAMPAIGN would take, and the smallest gain it can confirm."""
    from lux.api import plan
    from lux.reports.spend import plan_screen

    output.guard_stdout()
    result = plan(campaign, state_dir=state_dir, fresh=fresh)
    output.show(result, lambda: plan_screen(result))
