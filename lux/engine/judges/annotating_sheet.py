"""Read labels from a CSV that names each output by its locator."""

from __future__ import annotations

from pathlib import Path

from lux.cases.columns import column_key, folded
from lux.cases.findings import Findings
from lux.cases.rows import Row
from lux.cases.table_file import read_table
from lux.core.errors import InputError, Location, Problem, Problems
from lux.core.text import read_text
from lux.engine.judges.annotating import Outputs
from lux.engine.stored.runs import StateDir
from lux.grading.agreement import read_label
from lux.store.folder import StateFolder
from lux.store.labels import Label, Labelled, Labeller

# Were a verdict under another heading passed over, the score beside it would decide in its place.
_VERDICT_COLUMNS = ("label", "verdict", "passed", "pass", "score")


def sheet_hash(output: Labelled) -> str:
    """With a letter in front, so that no spreadsheet takes it for a number."""
    return f"h{output.output_hash[:12]}"


def read_sheet(path: str, state_dir: StateDir, by: Labeller, name: str) -> tuple[StateFolder, list[Label]]:
    """The labels of the rows that have one, and where they belong. Raises with every row that is wrong."""
    findings, outputs = Findings(), Outputs(state_dir)
    rows = read_table(read_text(Path(path), path), path, ",", {"locator"}, findings)
    if not findings.refusals and not (rows and "locator" in rows[0].names and _has_verdicts(rows[0])):
        message = "This needs the columns `locator` and `label`, and a row. `--export` writes such a file."
        raise InputError(Problem(Location(path, 1), message))
    labels: dict[str, tuple[Label, Location]] = {}
    state: StateFolder | None = None
    for row in rows:
        with findings.collect(row.where, kind="label"):
            if found := _label(row, outputs, by, name):
                home, label = found
                if home != (state := state or home):
                    raise InputError(f"This run is in {home.path}, unlike those above. Use a sheet for each.")
                first, where = labels.setdefault(label.on.output_hash, (label, row.where))
                if first.verdict != label.verdict:
                    raise InputError(f"The same output is labelled `{first.verdict}` at {where}. Keep one.")
    problems = Problems()
    findings.report(problems)
    problems.raise_any()
    if state is None:
        raise InputError(Problem(Location(path), "No row has a label. Write `pass`, `fail` or a score."))
    return state, [label for label, _ in labels.values()]


def _has_verdicts(row: Row) -> bool:
    return any(column_key(name) in row.names for name in _VERDICT_COLUMNS)


def _label(row: Row, outputs: Outputs, by: Labeller, name: str) -> tuple[StateFolder, Label] | None:
    def cell(key: str) -> str:
        return str(row.values.get(column_key(key), "")).strip()

    if not (verdict := " ".join(dict.fromkeys(filter(None, map(cell, _VERDICT_COLUMNS))))):
        if cell("note"):
            raise InputError("This row has a note but no label. Write `pass`, `fail` or a score.")
        return None
    state, output = outputs.at(cell("locator"))
    if cell("output_hash") not in ("", sheet_hash(output)):
        raise InputError(
            "`output_hash` is not that of this locator's output: the columns may have been sorted apart. "
            "Export the sheet again."
        )
    if folded(cell("labelled_by")) not in ("", "person", "model"):
        raise InputError("`labelled_by` is `person` or `model`.")
    labeller: Labeller = "model" if folded(cell("labelled_by")) == "model" else by
    return state, Label(output, *read_label(verdict), cell("note"), labeller, name)
