from __future__ import annotations

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote

import click

from lux.cli import options
from lux.cli.output import Output

if TYPE_CHECKING:
    from lux.store.folder import StateFolder


@click.command("view", short_help="Browse, watch, compare and label runs in a browser.")
@click.argument("run", required=False)
@click.option("--port", type=click.IntRange(0, 65535), help="Default: 7380, or any free one. 0 takes any.")
@click.option("--open", "in_browser", is_flag=True, help="Open it in your browser.")
@options.state_dir_option
@options.json_option
@click.pass_obj
def command(
    output: Output, run: str | None, port: int | None, in_browser: bool, state_dir: str | None
) -> None:
    """Serve every run in the state folder at 127.0.0.1, until Ctrl-C.

    RUN (an id, a run's folder or a campaign) chooses the state folder, and the first page.
    """
    from lux.reports.dashboard.server import Dashboard

    state, path = _start(run, state_dir)
    with Dashboard(state, port) as dashboard, suppress(KeyboardInterrupt):
        url = dashboard.url + path
        lines = [url, f"Serving the runs in {state.path}. Ctrl-C stops it."]
        output.show({"url": url, "state_dir": state.path}, lambda: lines)
        if in_browser:
            click.launch(url)
        dashboard.serve_forever()


def _start(name: str | None, state_dir: str | None) -> tuple[StateFolder, str]:
    from lux.engine.stored.runs import find_run, state_of_campaign
    from lux.store.folder import StateFolder

    if name is None:
        return StateFolder.choose(state_dir, Path.cwd()), "/"
    if (path := Path(name)).exists() and not (path / "journal.jsonl").is_file():
        return state_of_campaign(path, state_dir)[0], "/"
    run = find_run(name, state_dir)
    return run.state, f"/runs/{quote(run.id)}"
