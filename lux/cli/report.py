from __future__ import annotations

import click

from lux.cli import options
from lux.cli.output import Output


@click.command("report", short_help="Write a run up as HTML, Markdown, JUnit, JSON or CSV.")
@options.run_argument
@click.option(
    "--format",
    "form",
    metavar="NAME",
    help="html, markdown, junit, json, csv or a plug-in's. Default: by the name of FILE, else markdown.",
)
@click.option("-o", "--output", "file", metavar="FILE", help="Write it here, not to stdout.")
@click.option("--test-cases", is_flag=True, help="Show the cases of the test split too, not just its scores.")
@options.state_dir_option
@options.json_option
@click.pass_obj
def command(
    output: Output, run: str, form: str | None, file: str | None, test_cases: bool, state_dir: str | None
) -> None:
    """Report on RUN (an id, a run's folder or a campaign), whether it has ended or not. Spends nothing."""
    from lux.engine.stored.runs import find_run
    from lux.reports.reporters import make_report

    file = None if file == "-" else file
    if output.as_json and not file:
        form = form or "json"
    report = make_report(find_run(run, state_dir), form, file, test_cases=test_cases)
    if file:
        output.show(report, lambda: [f"Wrote {report.output}"])
    elif output.as_json and report.format != "json":
        output.json({"run": report.run, "format": report.format, "text": report.text})
    else:
        output.raw(report.text)
