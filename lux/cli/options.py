"""The options that commands share."""

from __future__ import annotations

from collections.abc import Iterable

import click

# `main` reads this flag itself, so that even a usage error comes out as JSON.
json_option = click.option(
    "--json", is_flag=True, expose_value=False, help="Print one JSON document. Progress goes to stderr."
)
state_dir_option = click.option(
    "--state-dir", metavar="DIR", help="Where runs are kept. Default: LUX_HOME, or .lux beside the campaign."
)
fresh_option = click.option("--fresh", is_flag=True, help="Begin a numbered run that reuses nothing.")
require_promotion_option = click.option(
    "--require-promotion", is_flag=True, help="Exit with 1 unless a candidate is promoted."
)
campaign_argument = click.argument("campaign", default=".")
run_argument = click.argument("run", default=".")


def comma_separated(values: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(name.strip() for value in values for name in value.split(",") if name.strip()))
