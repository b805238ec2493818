from __future__ import annotations

from typing import Any

import click

from lux.cli import options
from lux.cli.output import Output


@click.command("diagnose", short_help="Group a run's failures by cause.")
@options.run_argument
@click.option("--candidate", metavar="ID", help="Default: the winner, or the candidate that was evaluated.")
@click.option(
    "--split", metavar="NAME", multiple=True, help="train, validation, test or all. Default: all but test."
)
@click.option(
    "--max-calls",
    metavar="N",
    type=click.IntRange(0),
    default=8,
    show_default=True,
    help="To the judge, in all.",
)
@click.option("--skip-judge", is_flag=True, help="Group by assertion, and call no judge.")
@options.fresh_option
@options.state_dir_option
@options.json_option
@click.pass_obj
def command(output: Output, /, run: str, **chosen: Any) -> int:
    """Group the failures of RUN, each group with an example and a fix to try."""
    from lux.api import conduct_diagnosis
    from lux.cli.ending import exit_code
    from lux.reports.diagnosis import diagnosis_screen
    from lux.reports.progress import ProgressDisplay

    chosen["split"] = options.comma_separated(chosen["split"])
    output.guard_stdout()
    with ProgressDisplay() as display:
        result = conduct_diagnosis(run, observer=display, **chosen)
    output.show(result, lambda: diagnosis_screen(result))
    return exit_code(result.status)
