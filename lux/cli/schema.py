from __future__ import annotations

import click

from lux.cli import options
from lux.cli.output import Output


@click.command("schema", short_help="Print the JSON Schema of a campaign file.")
@options.json_option
@click.pass_obj
def command(output: Output) -> None:
    """Print the JSON Schema of a campaign file, for editors."""
    from lux.grading.assertion import NEGATION
    from lux.grading.registry import ASSERTIONS
    from lux.spec.schema import campaign_schema

    kinds = {prefix + name: ASSERTIONS.get(name) for name in ASSERTIONS.names() for prefix in ("", NEGATION)}
    output.json(campaign_schema(kinds))
