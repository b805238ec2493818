from __future__ import annotations

from pathlib import Path

import click

from lux.cli import options
from lux.cli.output import Output


@click.command("gc", short_help="Drop chosen or old runs, and free space.")
@click.argument("campaign", required=False)
@click.option("--drop", metavar="RUNS", multiple=True, help="Drop these runs, with their journals.")
@click.option(
    "--older-than", metavar="AGE", help="Drop the runs (CAMPAIGN's, if named) unused for this long: 30d."
)
@click.option("--dry-run", is_flag=True, help="Say what would go, and change nothing.")
@options.state_dir_option
@options.json_option
@click.pass_obj
def command(
    output: Output,
    campaign: str | None,
    drop: tuple[str, ...],
    older_than: str | None,
    dry_run: bool,
    state_dir: str | None,
) -> None:
    """Free space in the state folder here, or in CAMPAIGN's. No run is dropped unless you ask.

    What a kept run's audit needs always stays, and so do labels and the record of test looks.
    """
    from lux.engine.stored.cleaning import collect, seconds_in
    from lux.engine.stored.runs import runs_of, state_of_campaign
    from lux.reports.upkeep import gc_screen
    from lux.store.folder import StateFolder

    age = None if older_than is None else seconds_in(older_than)
    if campaign:
        state, id = state_of_campaign(Path(campaign), state_dir)
        among = runs_of(state, id)
    else:
        state, among = StateFolder.choose(state_dir, Path.cwd()), None
    result = collect(state, options.comma_separated(drop), age, among=among, dry_run=dry_run)
    output.show(result, lambda: gc_screen(result))
