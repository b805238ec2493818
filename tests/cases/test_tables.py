import pytest

from tests.support.cases import THREE_WAYS, load, refusals, save

CLEAN = 'text,expected\n"Café, or tea?",drink\n"Two\nlines; ""quoted""",form\nWhere’s my card,007\n'
SEMICOLONS = 'text;expected\nCafé, or tea?;drink\n"Two\nlines; ""quoted""";form\nWhere’s my card;007\n'
TABS = 'text\texpected\nCafé, or tea?\tdrink\n"Two\nlines; ""quoted"""\tform\nWhere’s my card\t007\n'
SAVED = {
    "bom and crlf": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "cr": CLEAN.replace("\n", "\r"),
    "utf-16": TABS.encode("utf-16"),
    "utf-16 with no mark": CLEAN.encode("utf-16-be"),
    "windows-1252": SEMICOLONS.encode("cp1252"),
    "semicolons": SEMICOLONS,
    "tabs": TABS,
    "sep line": "sep=;\r\n" + SEMICOLONS,
    "title": "Support cases\n\n" + CLEAN,
    "title as wide as the table": "Support cases, March\nExported,2026-01-02\n,\n" + CLEAN,
    "title that is a reserved name": "Prompt\n" + SEMICOLONS,
    "title with commas above semicolons": "One, two, three\n" + SEMICOLONS,
    "empty rows": "\n,\n" + CLEAN.replace("drink\n", "drink\n\n , \n") + ",\n\n",
    "empty columns": ',text,,expected,\n,"Café, or tea?",,drink,\n,"Two\nlines; ""quoted""",,form,,\n'
    ",Where’s my card,,007\n",
    "row numbers": ',text,expected\n0,"Café, or tea?",drink\n1,"Two\nlines; ""quoted""",form\n'
    "2,Where’s my card,007\n",
    "header in another case": CLEAN.replace("text,expected", "TEXT ,Expected"),
    "spaces after commas": 'text, expected\n"Café, or tea?", drink\n"Two\nlines; ""quoted""", "form"\n'
    "Where’s my card , 007\n",
    "header twice": CLEAN.replace("drink\n", "drink\ntext,expected\n"),
    "no last line end": CLEAN.rstrip(),
    "markdown fence": f"```csv\n{CLEAN}```\n",
}


def pairs(loaded):
    return [(case.prompt, case.expected) for case in loaded.cases]


def test_a_clean_file_is_read_as_typed(tmp_path):
    loaded = load(tmp_path, save(tmp_path, "a.csv", CLEAN))
    assert pairs(loaded) == [
        ("Café, or tea?", "drink"),
        ('Two\nlines; "quoted"', "form"),
        ("Where’s my card", "007"),
    ]
    assert loaded.notices == ()


@pytest.mark.parametrize("way", SAVED)
def test_every_way_of_saving_gives_the_same_cases(tmp_path, way):
    clean = load(tmp_path, save(tmp_path, "a.csv", CLEAN), default_shares=THREE_WAYS)
    saved = load(tmp_path, save(tmp_path, "b.csv", SAVED[way]), default_shares=THREE_WAYS)
    assert saved.cases == clean.cases


def test_guesses_are_told(tmp_path):
    title, encoding = (SAVED[way] for way in ("title", "windows-1252"))
    assert (
        "a.csv:3: Read this line as the header" in load(tmp_path, save(tmp_path, "a.csv", title)).notices[0]
    )
    assert "Windows-1252" in load(tmp_path, save(tmp_path, "a.csv", encoding)).notices[0]


def test_a_blank_row_is_skipped_and_a_long_one_refused(tmp_path):
    file = save(tmp_path, "a.csv", "id,input,expected\n,\na,b,c,d\n")
    assert refusals(tmp_path, file, prompt="{{ input }}") == [
        "a.csv:3: 4 cells, but the header has 3. Quote any text that holds a comma."
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('Title\ntext,expected\n"a\nb",c\nlonely\n', "a.csv:5: 1 cell, but the header has 2. Add `expected`"),
        ('text,expected\na,b\n"open,c\nd,e\n', "a.csv:3: A quoted cell is not closed"),
        ('text,expected\n"Hi" she said,c\n', "a.csv:2: A quoted cell is not closed, or has text after"),
        ("text,Text,expected\na,b,c\n", "a.csv:1: `text` and `Text` name the same column"),
        ("text,,expected\na,b,c\n", "a.csv:2: Column 2 holds text but has no name"),
        ("text,expected\n", "a.csv: This file holds no cases"),
        ("", "a.csv: This file holds no cases"),
        (b"PK\x03\x04\0", "cases.0: `a.csv` is a workbook"),
    ],
)
def test_a_broken_table_is_refused_at_its_line(tmp_path, content, message):
    [found] = refusals(tmp_path, save(tmp_path, "a.csv", content))
    assert found.startswith(message)


def test_many_broken_rows_make_few_messages(tmp_path):
    found = refusals(tmp_path, save(tmp_path, "a.csv", "text,expected\n" + "a,b,c\n" * 100))
    assert len(found) == 5
    assert found[-1].endswith("(95 more like this.)")


def test_cells_stay_text(tmp_path):
    cells = ["007", "N/A", "None", "null", "no", "1.10", "2026-01-02", "contains: Oslo"]
    file = save(tmp_path, "a.csv", "text,expected\n" + "".join(f"{cell},{cell}\n" for cell in cells))
    assert pairs(load(tmp_path, file)) == [(cell, cell) for cell in cells]


def test_a_huge_cell_and_a_line_separator_are_read_whole(tmp_path):
    cell = "x" * 200_000 + "\u2028\x85y"
    assert pairs(load(tmp_path, save(tmp_path, "a.csv", f"text,expected\n{cell},a\n"))) == [(cell, "a")]


def test_tsv_written_without_quoting(tmp_path):
    file = save(tmp_path, "a.tsv", 'text\texpected\n"Hi" she said\ta\n"open\tb\n')
    assert pairs(load(tmp_path, file)) == [('"Hi" she said', "a"), ('"open', "b")]


def test_a_row_may_leave_off_cells_that_nothing_needs(tmp_path):
    [case] = load(tmp_path, save(tmp_path, "a.csv", "text,expected,notes\na,b\n")).cases
    assert case.fields == {"text": "a", "notes": ""}


def test_data_that_looks_like_a_column_name_is_not_the_header(tmp_path):
    file = save(tmp_path, "a.csv", "phrase,language\nhello,en\napa kabar,id\n")
    loaded = load(tmp_path, file, prompt=None, needs_prompt=False, assertions=[{"type": "x", "value": "y"}])
    assert [case.fields["language"] for case in loaded.cases] == ["en", "id"]


def test_one_column_is_not_divided_at_other_marks(tmp_path):
    file = save(tmp_path, "a.csv", "question\na; b\nc; d\ne | f\n")
    loaded = load(tmp_path, file, prompt=None, assertions=[{"type": "x", "value": "y"}])
    assert [case.prompt for case in loaded.cases] == ["a; b", "c; d", "e | f"]


def test_a_list_of_questions_with_no_header_is_told(tmp_path):
    file = save(tmp_path, "a.txt", "Where is my card?\nHello, can I pay later?\n")
    loaded = load(tmp_path, file, prompt=None, assertions=[{"type": "x", "value": "y"}])
    assert [case.prompt for case in loaded.cases] == ["Hello, can I pay later?"]
    assert loaded.notices[0].startswith("a.txt:1: Read this line as the header. If it is a case")
