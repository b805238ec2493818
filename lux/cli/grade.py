from __future__ import annotations

from typing import Any

import click

from lux.cli import options
from lux.cli.output import Output


@click.command("grade", short_help="Grade a run's stored replies again, without calling the subject.")
@options.run_argument
@click.option("--campaign", metavar="FILE", help="Grade as this campaign does. Default: the run's own.")
@click.option("--candidate", metavar="ID", multiple=True, help="Only this candidate's replies.")
@click.option("--split", metavar="NAME", multiple=True, help="Only this split.")
@options.state_dir_option
@options.json_option
@click.pass_obj
def command(output: Output, /, run: str, **chosen: Any) -> int:
    """Grade the replies of RUN with the campaign's present assertions and judge. RUN stays as it is."""
    from lux.api import conduct_grade
    from lux.cli.ending import finish
    from lux.reports.progress import ProgressDisplay

    chosen["split"] = options.comma_separated(chosen["split"])
    output.guard_stdout()
    with ProgressDisplay() as display:
        result = conduct_grade(run, observer=display, **chosen)
    return finish(output, result)
