"""From the campaign's `cases` key to rows: find the files, and hand each to its reader."""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Iterable, Iterator, Set
from pathlib import Path

from lux.cases.columns import column_key
from lux.cases.findings import Findings
from lux.cases.json_file import read_json
from lux.cases.request import CaseRequest
from lux.cases.rows import Row, row_from_mapping
from lux.cases.skill_files import in_plain_form
from lux.cases.table_file import read_table
from lux.core.errors import InputError, Location, Problem, Problems
from lux.core.text import FALLBACK_ENCODING, decode, detect_encoding, read_bytes
from lux.core.yaml_source import YamlList, YamlMap, is_null, load_yaml

_TABLES = {".csv": ",", ".tsv": "\t", ".tab": "\t", ".txt": "\t"}
_JSON = (".json", ".jsonl", ".ndjson")
_YAML = (".yaml", ".yml")
_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods", ".numbers")
_WORKBOOK_MARKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_OPENING_FENCE = re.compile(r"\s*+```\w*+ *+\n")


def read_rows(request: CaseRequest, named: Set[str], findings: Findings) -> list[Row]:
    """`named` holds the keys of the columns that the campaign's templates use."""
    rows: list[Row] = []
    seen: set[str] = set()
    for index, source in enumerate(request.sources):
        where = request.locate(("cases", index))
        if not isinstance(source, str | os.PathLike):
            rows.extend(_rows([(source, where)], findings))
            continue
        for file in _files(request.folder, str(source), where, findings):
            with findings.collect(where):
                path = request.folder / os.path.expanduser(file)  # noqa: PTH111 (Path's raises on `~typo`)
                data = read_bytes(path, file)
                if (real_path := os.path.realpath(path)) not in seen:
                    seen.add(real_path)
                    rows.extend(_read_file(data, file, named, findings))
    if not rows and not findings.refusals:
        findings.refuse(request.locate(("cases",)), "There are no cases. Name a file, or write some here.")
    return rows


def _files(folder: Path, pattern: str, where: Location, findings: Findings) -> list[str]:
    if "\0" in pattern or not pattern.strip():
        findings.refuse(where, "This is not a path. Name a case file, such as `cases.csv`.")
        return []
    if not os.path.lexists(folder / pattern):
        pattern = pattern.replace("\\", "/")
    if os.path.isdir(folder / pattern):  # noqa: PTH112 (Path's raises on a name that is too long)
        example = Path(pattern, "*.csv")
        findings.refuse(where, f"`{pattern}` is a folder. Name its files with a glob, such as `{example}`.")
        return []
    if os.path.lexists(folder / pattern) or not glob.has_magic(pattern):
        return [pattern]
    campaign = os.path.realpath(folder / Path(where.file).name)
    files = sorted(
        file
        for file in glob.glob(pattern, root_dir=folder, recursive=True)  # noqa: PTH207 (skips dot files)
        if not (folder / file).is_dir()
        and not Path(file).name.startswith("~$")  # Excel's lock on an open file.
        and os.path.realpath(folder / file) != campaign
    )
    if not files:
        findings.refuse(where, f"`{pattern}` matches no file. Paths are relative to the campaign file.")
    return files


def _read_file(data: bytes, file: str, named: Set[str], findings: Findings) -> list[Row]:
    suffix = Path(file).suffix.lower()
    if suffix in _WORKBOOKS or data.startswith(_WORKBOOK_MARKS):
        raise InputError(f"`{file}` is a workbook, which lux does not read. Export the sheet as CSV (UTF-8).")
    refused_before = findings.refusals
    if suffix in _TABLES:
        rows = read_table(_text(data, file, findings), file, _TABLES[suffix], named, findings)
    elif suffix in _JSON:
        text = _text(data, file, findings)
        rows = _rows(in_plain_form(read_json(text, file, findings), text, named, findings), findings)
    elif suffix in _YAML:
        rows = _rows(_read_yaml(_text(data, file, findings), file, findings), findings)
    else:
        raise InputError(f"`{file}` is not a case file. Use .csv, .tsv, .json, .jsonl or .yaml.")
    if not rows and findings.refusals == refused_before:
        advice = "Write a header, then a row for each case." if suffix in _TABLES else "Add some."
        raise InputError(Problem(Location(file), f"This file holds no cases. {advice}"))
    if len(rows) == 1:
        _check_not_wrapper(rows[0], named)
    return rows


def _check_not_wrapper(row: Row, named: Set[str]) -> None:
    """`{"data": [cases]}` would otherwise pass for one case."""
    telling = {"expected", "assertions", "prompt", *named}
    if telling.intersection(row.values):
        return
    for key, value in row.values.items():
        first = value[0] if isinstance(value, list) and value else None
        if isinstance(first, dict) and telling.intersection(map(column_key, first)):
            message = f"The cases seem to be under `{row.names[key]}`. Make that list the whole file."
            raise InputError(Problem(row.where, message))


def _text(data: bytes, file: str, findings: Findings) -> str:
    text = decode(data, file)
    if detect_encoding(data) == FALLBACK_ENCODING:
        findings.note(Location(file), "Read as Windows-1252. If letters come out wrong, save it as UTF-8.")
    fence = _OPENING_FENCE.match(text)
    if fence and text.rstrip().endswith("\n```"):  # Pasted from a chat, with its Markdown fence.
        return "\n" * fence[0].count("\n") + text.rstrip()[fence.end() : -len("```")]
    return text


def _rows(cases: Iterable[tuple[object, Location]], findings: Findings) -> list[Row]:
    rows = []
    for case, where in cases:
        try:
            rows.append(row_from_mapping(case, where))
        except InputError as error:
            findings.refuse(where, str(error), kind=f"values in {where.file}")
    return rows


def _read_yaml(text: str, file: str, findings: Findings) -> Iterator[tuple[object, Location]]:
    """A list of cases, that list under `cases`, or one case."""
    problems = Problems()
    document = load_yaml(text, file, problems)
    for problem in problems.found:
        findings.refuse(problem.where, problem.message, kind=f"YAML in {file}")
    if isinstance(document, YamlMap) and list(document) == ["cases"]:
        document = document["cases"]
    if isinstance(document, YamlList):
        for case, line in zip(document, document.lines, strict=True):
            if not is_null(case):
                yield case, Location(file, line)
    elif not is_null(document):
        yield document, Location(file, document.line if isinstance(document, YamlMap) else 1)
