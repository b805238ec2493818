from __future__ import annotations

import click

from lux.cli import options
from lux.cli.output import Output


@click.command("doctor", short_help="Check keys, programs, prices and the state folder.")
@click.argument("campaign", required=False)
@options.state_dir_option
@options.json_option
@click.pass_obj
def command(output: Output, campaign: str | None, state_dir: str | None) -> int:
    """Check that CAMPAIGN could run here. Spends nothing.

    Exits with 1 if a check fails, and with 4 if stored data is damaged.
    """
    from lux.engine.stored.doctoring import examine
    from lux.reports.upkeep import doctor_screen

    output.guard_stdout()
    result = examine(campaign, state_dir)
    output.show(result, lambda: doctor_screen(result))
    return 4 if any(check.status == "damaged" for check in result.checks) else int(not result.ok)
