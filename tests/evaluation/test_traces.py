import datetime

import pyarrow
import pytest
from pyarrow import parquet

from multicache import InputError
from multicache.evaluation import Request, read_trace, split_history
from multicache.evaluation.traces import read_curated


@pytest.fixture
def saved(tmp_path):
    def save(text, name="trace.csv"):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path / name

    return save


def test_usual_headings_are_found(saved):
    path = saved("Tenant;Text;Intent;Response\nacme;Why?;007;NA\n;How?;7;\n")
    assert read_trace(path) == [Request("Why?", "007", "NA", "acme"), Request("How?", "7")]


def test_the_case_of_a_label_does_not_matter(saved):
    requests = read_trace(saved("prompt,label\nWhy?,Refund\nHow?,refund\n"))
    assert {request.label for request in requests} == {"refund"}


def test_a_single_column_keeps_its_commas(saved):
    path = saved('prompt\nHi, why?\n"So, how?"\n')
    assert read_trace(path) == [Request("Hi, why?"), Request("So, how?")]


def test_a_named_column_beats_a_usual_one(saved):
    path = saved("prompt,asked,label,kind\nwrong,Why?,wrong,a\n")
    assert read_trace(path, prompt_column="asked", label_column="kind") == [Request("Why?", "a")]
    assert read_trace(path, labels=False) == [Request("wrong")]


def test_parquet_is_read_with_its_types_and_sorted_by_time(tmp_path):
    days = [datetime.datetime(1970, 1, day) for day in (3, 2)]
    table = pyarrow.table({"prompt": ["Why?", "How?"], "label": [0, 1], "at": days})
    parquet.write_table(table, tmp_path / "trace.parquet")
    assert read_trace(tmp_path / "trace.parquet", time_column="at") == [
        Request("How?", "1", time=86_400),
        Request("Why?", "0", time=172_800),
    ]


@pytest.mark.parametrize(
    "time",
    [
        "2024-03-01",
        "2024-03-01T01:00:00+01:00",
        "2024/03/01",
        "20240301",
        "1709251200",
        "1709251200000",
    ],
)
def test_a_time_reads_alike_in_each_clear_form(saved, time):
    assert read_trace(saved(f"prompt,at\nWhy?,{time}\n"), time_column="at")[0].time == 1709251200


def test_an_ambiguous_time_reads_as_its_format_says(saved):
    path = saved("prompt,at\nWhy?,01/03/2024 00:00\n")
    assert read_trace(path, time_column="at", time_format="%d/%m/%Y %H:%M")[0].time == 1709251200


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("prompt,label\nWhy?,a\nHow?,\n", {}, "row 3: the label is empty"),
        ("prompt,label\nWhy?,a\n,b\n", {}, "row 3: the prompt is empty"),
        ("asked\nWhy?\n", {}, "found 'asked'.*--prompt-column"),
        ("prompt\nWhy?\n", {"label_column": "kind"}, "no column is headed 'kind'"),
        ("prompt,at\nWhy?,01/02/2024\n", {"time_column": "at"}, "row 2: the time '01/02/2024'"),
        ("prompt,at\nWhy?,1\n", {"time_column": "at", "time_format": "%d%d"}, "not like %d%d"),
        ("prompt,at\nWhy?,45352.5\n", {"time_column": "at"}, "row 2: the time '45352.5'"),
    ],
)
def test_a_doubtful_trace_is_refused(saved, text, options, message):
    with pytest.raises(InputError, match=message):
        read_trace(saved(text), **options)


def test_the_fewest_classes_that_cover_the_history_give_their_shortest_prompts():
    history = [Request("?" * (10 - at), label) for at, label in enumerate("abacbadaeb")]
    later = [Request("?", "c")] * 40
    curated, rest = split_history(history + later)
    assert curated == [Request("???", "a"), Request("?", "b")]
    assert rest == later


def test_a_faq_goes_to_every_scope_and_needs_labels_if_the_trace_has_them(saved):
    requests = [Request("Why?", "why", scope="a"), Request("How?", "how", scope="b")]
    assert read_curated(saved("q,a\nWhy?,So\n"), requests) == [
        Request("Why?", "why", "So", "a"),
        Request("Why?", "why", "So", "b"),
    ]
    with pytest.raises(InputError, match=r"row 2: .*needs a 'label'"):
        read_curated(saved("q,a\nWhen?,Now\n"), requests)
