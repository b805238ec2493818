from __future__ import annotations

import click

from lux.cli import options
from lux.cli.output import Output


@click.command("status", short_help="List runs as running, paused, dead or completed.")
@click.argument("run", required=False)
@options.state_dir_option
@options.json_option
@click.pass_obj
def command(output: Output, run: str | None, state_dir: str | None) -> None:
    """Show how RUN stands: an id, a run's folder, or a campaign's runs. With none, every run here."""
    from lux.engine.stored.runs import runs_named, state_of
    from lux.reports.status import status_screen

    states = [state_of(folder) for folder in runs_named(run, state_dir)]
    latest = vars(states[-1]) if run and states else {}
    output.show({**latest, "runs": states}, lambda: status_screen(states))
