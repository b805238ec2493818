from __future__ import annotations

import click

from lux.cli import options
from lux.cli.output import Output


@click.command("compare", short_help="Show what changed between two runs.")
@click.argument("a")
@click.argument("b", default=".")
@click.option(
    "--significant",
    is_flag=True,
    help="For noisy models: cases that got worse fail the command only if the overall drop is significant.",
)
@click.option("--candidate-a", metavar="ID", help="If A is a tuning run: another candidate than its winner.")
@click.option("--candidate-b", metavar="ID", help="The same for B.")
@options.state_dir_option
@options.json_option
@click.pass_obj
def command(
    output: Output,
    a: str,
    b: str,
    significant: bool,
    candidate_a: str | None,
    candidate_b: str | None,
    state_dir: str | None,
) -> int:
    """Compare B with the earlier A. Each is a run, a campaign (its latest run) or a JSON report.

    Exits with 1 on a regression: a case got worse, or a required assertion was removed or is unavailable.
    """
    from lux.engine.evaluation.comparing import compare
    from lux.engine.evaluation.sides import read_side
    from lux.engine.stored.locators import locator_prefix
    from lux.reports.comparison import compare_screen

    before, after = read_side(a, candidate_a, state_dir), read_side(b, candidate_b, state_dir)
    result = compare(before, after, significant=significant)
    prefix = locator_prefix(after.run_dir) if after.run_dir else ""
    output.show(result, lambda: compare_screen(result, prefix))
    return int(result.regression)
