from __future__ import annotations

import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from lux.cli import options
from lux.cli.output import Output

if TYPE_CHECKING:
    from lux.engine.judges.annotating import Annotated
    from lux.store.folder import StateFolder
    from lux.store.labels import Label, Labelled, Labeller


@dataclass(frozen=True)
class _Asked:
    target: str
    passes: bool
    fails: bool
    score: float | None
    note: str
    sheet: str | None
    export: str | None
    candidate: Sequence[str]
    split: Sequence[str]
    again: bool
    name: str
    model: str | None
    state_dir: str | None

    @property
    def labeller(self) -> tuple[Labeller, str]:
        return ("person", self.name) if self.model is None else ("model", self.model)

    @property
    def has_verdict(self) -> bool:
        return self.passes or self.fails or self.score is not None


@click.command("annotate", short_help="Label stored outputs, to calibrate a judge against.")
@click.argument("target", metavar="[RUN | LOCATOR]", default=".")
@click.option("--pass", "passes", is_flag=True, help="Label the LOCATOR's output as good.")
@click.option("--fail", "fails", is_flag=True, help="Label it as bad.")
@click.option("--score", type=float, metavar="0..1", help="Give it a score.")
@click.option("--note", metavar="TEXT", default="", help="Say why.")
@click.option("--csv", "--from", "sheet", metavar="FILE", help="Record the labels in this CSV.")
@click.option(
    "--export", metavar="FILE", help="Write RUN's unlabelled outputs as a CSV to fill in; - is stdout."
)
@click.option("--candidate", metavar="ID", multiple=True, help="Only this candidate's outputs.")
@click.option("--split", metavar="NAME", multiple=True, help="Default: all but test.")
@click.option("--all", "again", is_flag=True, help="Also offer the outputs that have a label.")
@click.option("--by", "name", metavar="NAME", default="", help="The person who labels.")
@click.option(
    "--model-labelled", "model", metavar="MODEL", help="The labels are this model's, not a person's."
)
@options.state_dir_option
@options.json_option
@click.pass_obj
def command(output: Output, /, **given: Any) -> int:
    """Label the outputs of RUN one at a time, or one by its LOCATOR, or many from a CSV."""
    from lux.engine.judges.annotating import is_locator
    from lux.reports.label_sheet import annotated_line

    asked = _Asked(**given)
    if asked.target.lower().endswith(".csv") and not (asked.sheet or asked.export):
        asked = replace(asked, target=".", sheet=asked.target)
    _check(asked, by_locator=is_locator(asked.target))
    if asked.export:
        _export(output, asked, asked.export)
        return 0
    result = _from_sheet(asked, asked.sheet) if asked.sheet else _one_by_one(asked)
    output.show(result, lambda: [annotated_line(result)])
    return 0


def _check(asked: _Asked, *, by_locator: bool) -> None:
    faults = {
        "Choose --pass or --fail, not both.": asked.passes and asked.fails,
        "Choose --by or --model-labelled, not both.": asked.name and asked.model is not None,
        "Choose --csv or --export, not both.": asked.sheet and asked.export,
        "--csv and --export go with a RUN, not a LOCATOR.": by_locator and (asked.sheet or asked.export),
        "A verdict is for one output. Give its LOCATOR: RUN/CANDIDATE/PROFILE/CASE/REPETITION.": (
            asked.has_verdict and not by_locator
        ),
        "--note goes with --pass, --fail or --score.": asked.note and not asked.has_verdict,
    }
    for message, found in faults.items():
        if found:
            raise click.UsageError(message)


def _offered(asked: _Asked) -> tuple[StateFolder, list[Labelled]]:
    from lux.engine.judges.annotating import is_locator, output_at, outputs_of
    from lux.engine.stored.locators import locate_run
    from lux.store.labels import read_labels

    if is_locator(asked.target):
        state, output = output_at(asked.target, asked.state_dir)
        return state, [output]
    run = locate_run(asked.target, asked.state_dir)
    labels = {} if asked.again else read_labels(run.state)
    # A person is offered what only a model has labelled.
    done = {key for key, label in labels.items() if label.by in ("person", asked.labeller[0])}
    outputs = outputs_of(run, asked.candidate, options.comma_separated(asked.split))
    return run.state, [each for each in outputs if each.output_hash not in done]


def _export(output: Output, asked: _Asked, path: str) -> None:
    from lux.core.errors import InputError
    from lux.reports.label_sheet import label_sheet
    from lux.reports.text import counted

    if path == "-" and output.as_json:
        raise click.UsageError("Choose JSON or CSV on stdout, not both.")
    _, outputs = _offered(asked)
    if path == "-":
        output.raw(label_sheet(outputs))
        return
    try:
        # With a byte-order mark, without which Excel misreads UTF-8.
        with Path(path).open("x", encoding="utf-8-sig", newline="") as file:
            file.write(label_sheet(outputs))
    except FileExistsError:
        raise InputError(f"`{path}` exists, and may hold labels. Name a new file.") from None
    except OSError as error:
        raise InputError(f"Cannot write `{path}`: {error.strerror}.") from None
    line = (
        f"Wrote {counted(len(outputs), 'output')} to {path}. Fill in `label`, then use `lux annotate --csv`."
    )
    output.show({"file": path, "outputs": len(outputs)}, lambda: [line])


def _from_sheet(asked: _Asked, path: str) -> Annotated:
    from lux.engine.judges.annotating import record
    from lux.engine.judges.annotating_sheet import read_sheet
    from lux.engine.stored.locators import locate_run

    state_dir = (
        asked.state_dir if asked.target == "." else locate_run(asked.target, asked.state_dir).state.path
    )
    return record(*read_sheet(path, state_dir, *asked.labeller))


def _one_by_one(asked: _Asked) -> Annotated:
    """Each label is on the disk before the next output is shown."""
    from lux.engine.judges.annotating import record
    from lux.store.labels import Label

    state, outputs = _offered(asked)
    if asked.has_verdict:
        passed = asked.passes if asked.passes or asked.fails else None
        return record(state, [Label(outputs[0], passed, asked.score, asked.note, *asked.labeller)])
    if not outputs:
        click.echo("No output is left to label. `--all` offers the labelled ones again.", err=True)
    total = record(state, [])
    for label in _interview(outputs, asked):
        now = record(state, [label])
        total = replace(
            now, recorded=total.recorded + now.recorded, unchanged=total.unchanged + now.unchanged
        )
    return total


def _interview(outputs: Sequence[Labelled], asked: _Asked) -> Iterator[Label]:
    from lux.core.errors import InputError
    from lux.grading.agreement import read_label
    from lux.reports.label_sheet import output_lines
    from lux.reports.text import printable
    from lux.store.labels import Label

    for number, output in enumerate(outputs, 1):
        click.echo("\n".join([f"\n{number:,} of {len(outputs):,}", *output_lines(output)]), err=True)
        while (typed := _answer()) is not None:
            word, _, note = typed.partition(" ")
            if typed.casefold() in ("", "s", "skip"):
                break
            try:
                label = Label(output, *read_label(word.rstrip(",:")), note.strip(), *asked.labeller)
            except InputError as error:
                click.echo(printable(str(error)), err=True)
                continue
            yield label
            break
        else:
            return


def _answer() -> str | None:
    """None to stop."""
    click.echo("p(ass), f(ail) or a score, then any note; s(kip); q(uit): ", nl=False, err=True)
    line = sys.stdin.buffer.readline().decode(errors="replace") if sys.stdin else ""
    return None if not line or line.strip().casefold() in ("q", "quit") else line.strip()
