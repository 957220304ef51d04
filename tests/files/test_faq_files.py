import datetime
import json

import openpyxl
import pytest

from multicache.errors import InputError, TooLargeError
from multicache.tables import files, sheets
from multicache.text.faq import parse_faq, read_faq

PAIRS = [
    ("How do I log in?", 'Open "Settings",\nthen Sign in.'),
    ("What is the code?", "007"),
    ("Which région?", "NA"),
]
CSV = (
    "question,answer\n"
    'How do I log in?,"Open ""Settings"",\nthen Sign in."\n'
    "What is the code?,007\n"
    "Which région?,NA\n"
)
JSONL = "".join(json.dumps({"question": q, "answer": a}) + "\n" for q, a in PAIRS)
YAML = """\
- question: How do I log in?
  answer: |
    Open "Settings",
    then Sign in.
- {question: "What is the code?", answer: 007}
- question: Which région?
  answer: NA
"""


def separated_by(delimiter):
    return CSV.replace("?,", f"?{delimiter}").replace("question,", f"question{delimiter}")


@pytest.fixture
def saved(tmp_path):
    def save(name, content):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


@pytest.fixture
def workbook(tmp_path):
    def save(formats=(), **sheets):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            for row in rows:
                sheet.append(row)
        for cell, number_format in dict(formats).items():
            sheet[cell].number_format = number_format
        book.save(tmp_path / "faq.xlsx")
        return tmp_path / "faq.xlsx"

    return save


SAME = {
    "clean.csv": CSV,
    "semicolons.csv": separated_by(";"),
    "separator-line.csv": "sep=;\n" + separated_by(";"),
    "tabs.tsv": separated_by("\t"),
    "mark.csv": "\ufeff" + CSV,
    "crlf.csv": CSV.replace("\n", "\r\n"),
    "CAPITALS.CSV": CSV.replace("question,answer", " QUESTION , Answers"),
    "synonyms.csv": CSV.replace("question,answer", "Prompt,Response"),
    "title.csv": "Our FAQ, as of March\n\n" + CSV,
    "padded-title.csv": "Our FAQ,\n" + CSV,
    "empty-rows.csv": CSV.replace("007\n", "007\n,\n\n") + ",\n",
    "joined.csv": CSV + CSV,
    "no-break-space.csv": CSV.replace("I log", "I\xa0log"),
    "decomposed.csv": CSV.replace("é", "e\u0301"),
    "clean.jsonl": JSONL,
    "mark.jsonl": "\ufeff" + JSONL.replace("\n", "\r\n\r\n"),
    "list.json": json.dumps({"faq": [{"Q": q, "A": a} for q, a in PAIRS]}, indent=1),
    "mapping.json": json.dumps(dict(PAIRS)),
    "clean.yaml": YAML,
    "crlf.yml": YAML.replace("\n", "\r\n"),
}


@pytest.mark.parametrize("name", SAME)
def test_a_file_as_saved_reads_as_the_clean_one(saved, name):
    assert read_faq(saved(name, SAME[name])) == PAIRS


REFUSED = {
    "twice.csv": (CSV + "What is the code?,008\n", "row 5: .* another answer in row 3"),
    "retyped.csv": (CSV + "what is the  code,008\n", "row 5: .* another answer in row 3"),
    "twice.yaml": ("Open?: yes\nFree?: no\nOpen?: no\n", "line 3: .* on line 1"),
    "no-answer.csv": (CSV + "Why?,\n", "row 5: the answer is empty"),
    "comma.csv": (CSV + "Why?,Well, because\n", "row 5: it has more cells than the header"),
    "quote.csv": (CSV + 'Why?,"Because\nHow?,So\n', "row 5: a double quote is unclosed"),
    "no-header.csv": ("Why?,Because\n", "row 1: no column is headed 'question'"),
    "two-columns.csv": ("question,reply,response\na,b,c\n", "'reply' and 'response' could both"),
    "sorted.csv": ("How?,So\nquestion,answer\nWhy?,Because\n", "row 1: it looks like data"),
    "windows.csv": (CSV.encode("cp1252"), "line 5: not UTF-8"),
    "header-only.csv": ("question,answer\n", "has no rows"),
    "empty.csv": ("", "is empty"),
    "cut.jsonl": (JSONL + '{"question": "Why?"\n', "line 4: not valid JSON"),
    "surrogate.jsonl": ('{"question": "\\ud800", "answer": "a"}', "line 1: .* not valid Unicode"),
    "nested.yaml": ("- question: Why?\n  answer:\n    Note: this\n", "line 1: the answer is a"),
    "colon.yaml": ("- question: Why?\n  answer: Note: this\n", "line 2: not valid YAML"),
    "hash.yaml": ("Why?: So  # a note\nWhom do I call?: Dial #123\n", "line 2: YAML would drop"),
    "aliases.yaml": ("a: &a [x]\nb: &b [*a, *a]\nc: [*b, *b]\n", "line 2: an alias cannot"),
    "tenant.csv": ("question,answer,tenant\nWhy?,So,acme\n", "row 2: .* for the scope acme"),
    "unvetted.csv": ("question,answer,curated\nWhy?,So,no\n", "row 2: every row says 'no'"),
    "renamed.xlsx": (CSV, "cannot be read as an xlsx workbook"),
    "faq.docx": (CSV, "the name must end in"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_doubtful_file_is_refused_by_name_row_and_cause(saved, name):
    content, message = REFUSED[name]
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        read_faq(saved(name, content))


def test_a_number_in_json_stays_as_typed(saved):
    assert read_faq(saved("faq.json", '{"Which version?": 3.10}')) == [("Which version?", "3.10")]


def test_a_far_column_is_found_and_no_row_is_read_past_it(workbook, monkeypatch):
    gap, read = [None] * 100, []
    header = ["question", *gap, "answer", *gap * 20, "note"]
    path = workbook(FAQ=[header, *([f"Why {n}?", *gap, "So"] for n in range(50))])
    monkeypatch.setattr(sheets, "_shown", lambda cell: read.append(cell) or cell.value)
    assert read_faq(path) == [(f"Why {n}?", "So") for n in range(50)]
    assert len(read) < 10 * len(header)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"absent\.csv cannot be read"):
        read_faq(tmp_path / "absent.csv")


def test_a_file_past_the_limit_is_refused(saved, workbook, monkeypatch):
    monkeypatch.setattr(files, "MAX_TABLE_BYTES", 50_000)
    with pytest.raises(TooLargeError, match="Split the file"):
        read_faq(saved("faq.csv", CSV * 1000))
    compressed = workbook(
        FAQ=[("question", "answer"), *[(f"{n}?", "a" * 30_000 + str(n)) for n in range(3)]]
    )
    assert compressed.stat().st_size < 50_000
    with pytest.raises(TooLargeError):
        read_faq(compressed)


def test_tsv_without_quoting_keeps_its_quotes(saved):
    path = saved("faq.tsv", 'question\tanswer\nWhich?\t"Basic" or "Pro"\n')
    assert read_faq(path) == [("Which?", '"Basic" or "Pro"')]


def test_yaml_values_stay_as_typed(saved):
    path = saved("faq.yaml", "Open?: no\nWhen?: 12:30\nHow much?: 1.50\n")
    assert [answer for _, answer in read_faq(path)] == ["no", "12:30", "1.50"]


def test_yaml_rows_may_share_an_answer_and_tags(saved):
    rows = "- {q: Why, a: &so So, tags: &all [x]}\n- {q: How, a: *so, tags: *all}\n"
    assert parse_faq(saved("faq.yaml", rows)).entries[1][1:] == ("How", "So", None, ["x"])


def test_rows_carry_scopes_and_tags(saved):
    rows = 'q,a,scope,tags\nWhy?,A,acme,"x, y"\nWhy?,B,tenant=b,\nWhy?,C,(none),\n'
    assert [entry[1:] for entry in parse_faq(saved("faq.csv", rows)).entries] == [
        ("Why?", "A", "acme", ["x", "y"]),
        ("Why?", "B", {"tenant": "b"}, []),
        ("Why?", "C", None, []),
    ]


def test_a_forgotten_scope_cell_is_not_taken_for_no_scope(saved):
    with pytest.raises(InputError, match="row 3: the scope is empty"):
        parse_faq(saved("faq.csv", "q,a,scope\nWhy?,A,acme\nHow?,B,\n"))


def test_the_sheet_that_fits_is_found_under_its_title(workbook):
    path = workbook(Notes=[["Read me"]], FAQ=[["Our FAQ"], [], ["Question", "Answer"], [], *PAIRS])
    assert read_faq(path) == PAIRS


def test_two_sheets_that_fit_need_a_choice(workbook):
    path = workbook(Old=[("q", "a"), ("Why?", "Old")], New=[("q", "a"), ("Why?", "New")])
    with pytest.raises(InputError, match="--sheet"):
        read_faq(path)
    assert parse_faq(path, sheet="New").entries[0].answer == "New"


@pytest.mark.parametrize(
    ("value", "number_format", "shown"),
    [
        (7, "000", "007"),
        (42, "General", "42"),
        (0.1 + 0.2, "General", "0.3"),
        (1234.5, "#,##0.00", "1,234.50"),
        (0.15, "0%", "15%"),
        (datetime.date(2024, 3, 1), "mm-dd-yy", "2024-03-01"),
        (datetime.time(9, 30), "h:mm", "09:30"),
    ],
)
def test_a_number_reads_as_the_spreadsheet_shows_it(workbook, value, number_format, shown):
    path = workbook({"B2": number_format}, FAQ=[("q", "a"), ("What?", value)])
    assert read_faq(path) == [("What?", shown)]


@pytest.mark.parametrize(
    ("value", "number_format", "cause"),
    [("#N/A", "General", "spreadsheet error"), (5, '"$"0.00', "Type it as text")],
)
def test_a_cell_that_would_be_misread_is_refused(workbook, value, number_format, cause):
    path = workbook({"B2": number_format}, FAQ=[("q", "a"), ("What?", value)])
    with pytest.raises(InputError, match=f"sheet 'FAQ', row 2: the answer .*{cause}"):
        read_faq(path)
