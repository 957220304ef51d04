import csv
import io

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from multicache.errors import TooLargeError
from multicache.tables.columns import Column
from multicache.tables.reading import read_table
from multicache.tables.scopes import parse_scope, scope_text
from multicache.tables.writing import write_table

FORMULAS = ["=1+1", "+1+1", "-1+1", "@SUM(A1)", "\t=1+1", "\r=1+1", " =1+1", "a;=1+1", "a\n=1+1"]
AWKWARD = [*FORMULAS, "007", "NA", "null", "~", "1/2", "", "a\r\nb", "_x000D_", "#N/A", '"', "\0"]
AWKWARD += ["e\u0301", "a\xa0b"]
COLUMNS = [Column("question", required=True), Column("answer", required=True)]
HEADINGS = ["question", "answer"]

texts = st.sampled_from(AWKWARD) | st.text() | st.text(',;\t\n"\\=+ a\xa0')
values = (
    texts
    | st.binary()
    | st.none()
    | st.integers()
    | st.dictionaries(texts, st.lists(texts | st.booleans(), max_size=2), max_size=2)
)


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".jsonl", ".yaml", ".xlsx"])
@settings(max_examples=25, derandomize=True, deadline=None, database=None)
@given(pairs=st.lists(st.tuples(texts, values), max_size=8))
def test_whatever_is_written_reads_back_the_same(tmp_path_factory, suffix, pairs):
    path = tmp_path_factory.getbasetemp() / f"written{suffix}"
    pairs = [*pairs, *zip(AWKWARD, AWKWARD, strict=True)]
    write_table(path, HEADINGS, [dict(zip(HEADINGS, pair, strict=True)) for pair in pairs])
    rows = read_table(path, COLUMNS)
    assert [(row.text("question"), row.value("answer")) for row in rows] == pairs


@pytest.mark.parametrize("suffix", [".csv", ".tsv"])
@pytest.mark.parametrize("separator", ",;\t")
def test_no_cell_starts_a_formula_whatever_the_separator(tmp_path, suffix, separator):
    path = tmp_path / f"out{suffix}"
    write_table(path, HEADINGS, [{"question": text, "answer": text} for text in FORMULAS])
    rows = csv.reader(io.StringIO(path.read_text("utf-8-sig")), delimiter=separator)
    assert [cell for row in rows for cell in row if cell.startswith(tuple("=+-@"))] == []


def test_a_workbook_holds_only_text(tmp_path):
    path = tmp_path / "out.xlsx"
    write_table(path, HEADINGS, [{"question": text, "answer": "#N/A"} for text in FORMULAS])
    sheet = openpyxl.load_workbook(path).active
    assert sheet["A2"].value == "=1+1"
    assert {cell.data_type for row in sheet["A:B"] for cell in row} == {"s"}


def test_a_cell_too_long_for_a_workbook_leaves_the_old_file(tmp_path):
    path = tmp_path / "out.xlsx"
    path.write_text("old")
    with pytest.raises(TooLargeError, match=r"\.jsonl"):
        write_table(path, HEADINGS, [{"question": "q", "answer": "a" * 40_000}])
    assert path.read_text() == "old"


@pytest.mark.parametrize(
    "scope", [None, "acme", "007", "(none)", "a=b", "{", " a", "TRUE", {"tenant": "a", "level": 2}]
)
def test_a_scope_survives_as_text(scope):
    assert parse_scope(scope_text(scope)) == scope
