"""The reserved fields that name and sort a case: `id`, `cluster`, `split` and `tags`."""

from __future__ import annotations

from lux.cases.case import SPLITS, Split
from lux.cases.columns import column_key, tidy
from lux.cases.findings import Findings
from lux.cases.rows import Row
from lux.core.errors import suggest
from lux.core.templates import as_text
from lux.core.text import shorten

_SPLIT_NAMES: dict[str, Split] = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("validation", "val", "valid", "validate", "dev", "development"), "validation"),
    **dict.fromkeys(("test", "testing", "holdout", "heldout"), "test"),
}


def read_name(row: Row, key: str, findings: Findings) -> str | None:
    value = row.values.get(key)
    if isinstance(value, list | dict):
        findings.refuse(row.where, f"`{key}` is one name, not a list or a mapping. Write it as text.")
        return None
    return None if value is None else tidy(as_text(value)) or None


def read_split(row: Row, findings: Findings) -> Split | None:
    name = read_name(row, "split", findings)
    if name is None:
        return None
    split = _SPLIT_NAMES.get(column_key(name))
    if split is None:
        name = shorten(name, 40)
        findings.refuse(row.where, f"Unknown split `{name}`. {suggest(name, SPLITS)}", kind="split name")
    return split


def read_tags(row: Row, findings: Findings) -> tuple[str, ...]:
    if "tags" not in row.values:
        return ()
    value = row.values["tags"]
    tags = value if isinstance(value, list) else _listed(value) if isinstance(value, str) else [value]
    if any(isinstance(tag, list | dict) for tag in tags):
        findings.refuse(row.where, "`tags` is a list of names, or names with commas between them.")
        return ()
    return tuple(dict.fromkeys(name for tag in tags if tag is not None and (name := tidy(as_text(tag)))))


def _listed(cell: str) -> list[str]:
    cell = cell.strip()
    if cell.startswith("[") and cell.endswith("]"):  # A list, as JSON or pandas writes it into a cell.
        return [tag.strip().strip("\"'") for tag in cell[1:-1].split(",")]
    return cell.split(",")
