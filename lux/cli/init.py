from __future__ import annotations

import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from lux.cli import options
from lux.cli.output import Output

if TYPE_CHECKING:
    from lux.engine.init.starting import InitResult


@click.command("init", short_help="Write a first campaign for a skill.")
@click.argument("folder", metavar="[DIR]", default=".")
@click.option(
    "--driver", type=click.Choice(["claude-code", "codex"]), help="The agent. Default: one that is installed."
)
@options.state_dir_option
@options.json_option
@click.pass_obj
def command(output: Output, folder: str, driver: str | None, state_dir: str | None) -> None:
    """Write a campaign in DIR, a skill's folder, from the cases that it holds. Nothing is overwritten."""
    from lux.engine.init.starting import init

    result = init(Path(folder), driver)
    output.show(result, lambda: _screen(result, state_dir))


def _screen(result: InitResult, state_dir: str | None) -> Iterator[str]:
    yield f"Wrote {', '.join(map(str, result.written))}."
    yield from (f"Kept {path} as it was." for path in result.kept)
    yield from result.notices
    for campaign in result.campaigns:
        words = shlex.join([str(campaign), *(["--state-dir", state_dir] if state_dir else [])])
        yield from ("", f"  lux plan {words}", f"  lux run {words}")
