from __future__ import annotations

from typing import Any

import click

from lux.cli import options
from lux.cli.output import Output


@click.command("eval", short_help="Score one candidate, with no search.")
@options.campaign_argument
@click.option(
    "--candidate", metavar="ID", default="baseline", help="A variant, or a candidate from a search."
)
@click.option(
    "--split", metavar="NAME", multiple=True, help="train, validation, test or all. Default: all but test."
)
@click.option("--profile", metavar="NAME", multiple=True, help="Only this profile.")
@click.option("--case", metavar="ID", multiple=True, help="Only the cases whose id matches this glob.")
@click.option("--tag", metavar="TAG", multiple=True, help="Only the cases with this tag.")
@click.option("--repeat", metavar="N", type=click.IntRange(1), help="Run each case this many times.")
@click.option("--stop-on-pass", is_flag=True, help="Stop repeating a case once it passes. Gives no rate.")
@click.option("--skip-judge", is_flag=True, help="Mark rubrics as skipped, and call no judge.")
@options.fresh_option
@options.state_dir_option
@options.json_option
@click.pass_obj
def command(output: Output, /, campaign: str, **chosen: Any) -> int:
    """Score the baseline of CAMPAIGN, or another candidate. Exits with 1 if a case fails."""
    from lux.api import conduct_eval, open_eval
    from lux.cli.ending import finish
    from lux.engine.stored.locators import locator_prefix
    from lux.reports.progress import ProgressDisplay

    for name in ("split", "profile"):
        chosen[name] = options.comma_separated(chosen[name])
    output.guard_stdout()
    with ProgressDisplay() as display:
        opening = open_eval(campaign, observer=display, **chosen)
        display.show_failures(lambda: locator_prefix(opening.run.path))
        result = conduct_eval(opening)
    return finish(output, result, failures_seen=output.goes_with_stderr)
