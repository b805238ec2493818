from __future__ import annotations

import click

from lux.cli import options
from lux.cli.output import Output


@click.command("audit", short_help="Verify a run's journal and evidence, and total its spend.")
@options.run_argument
@click.option(
    "--by", metavar="NAMES", multiple=True, help="Group by role, model, candidate, split, profile or day."
)
@click.option("--head", metavar="HASH", help="Check that the journal holds this record, whose hash you kept.")
@click.option("--format", "form", type=click.Choice(["table", "json", "csv"]), default="table")
@click.option("--csv", "as_csv", is_flag=True, help="Short for --format csv.")
@options.state_dir_option
@options.json_option
@click.pass_obj
def command(
    output: Output,
    run: str,
    by: tuple[str, ...],
    head: str | None,
    form: str,
    as_csv: bool,
    state_dir: str | None,
) -> int:
    """Verify RUN (an id, a run's folder or a campaign). Exits with 4 if stored data was changed."""
    from lux.api import audit
    from lux.reports.spend import audit_csv, audit_screen
    from lux.reports.text import printable

    output.as_json |= form == "json"
    if output.as_json and (as_csv or form == "csv"):
        raise click.UsageError("Choose JSON or CSV, not both.")
    names = options.comma_separated(by) or ["role"]
    result = audit(run, state_dir=state_dir, by=names, head=head)
    if as_csv or form == "csv":
        output.raw(audit_csv(result, names))
        for problem in result.problems:
            click.echo(printable(problem), err=True)
    else:
        output.show(result, lambda: audit_screen(result))
    return 0 if result.ok else 4
