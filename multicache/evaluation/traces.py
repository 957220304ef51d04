"""Recorded requests, and the curated answers that go with them."""

import json
import re
from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime
from os import PathLike
from typing import NamedTuple

from multicache.query import Scope
from multicache.tables.columns import Column
from multicache.tables.reading import read_table
from multicache.tables.rows import Row
from multicache.tables.scopes import row_scope, scope_text
from multicache.text.faq import ANSWER_HEADINGS, QUESTION_HEADINGS, parse_faq, row_prompt

_PROMPT_HEADINGS = (*QUESTION_HEADINGS, "text", "message", "utterance", "user message")
_LABEL_HEADINGS = ("intent", "class", "cluster")
# As seconds this is after the year 5000, and as milliseconds it is in 1973.
_FIRST_MILLISECOND = 1e11


class Request(NamedTuple):
    prompt: str
    label: str | None = None
    """Shared by the prompts that one answer serves."""
    answer: str | None = None
    """What the model said, if that was recorded."""
    scope: Scope = None
    time: float = 0.0

    @property
    def value(self) -> str:
        """What the model answers in a replay."""
        return self.answer or self.label or self.prompt


def read_trace(
    path: str | PathLike[str],
    *,
    prompt_column: str | None = None,
    label_column: str | None = None,
    answer_column: str | None = None,
    scope_column: str | None = None,
    time_column: str | None = None,
    time_format: str | None = None,
    sheet: str | None = None,
    labels: bool = True,
) -> list[Request]:
    """The requests of a file, in order of time if `time_column` is named, else as they stand."""
    columns = [
        Column("prompt", _PROMPT_HEADINGS, required=True, chosen=prompt_column),
        Column("answer", ANSWER_HEADINGS, chosen=answer_column),
        Column("scope", ["tenant"], chosen=scope_column),
    ]
    if labels:
        columns.append(Column("label", _LABEL_HEADINGS, chosen=label_column))
    if time_column is not None:
        columns.append(Column("time", chosen=time_column))
    rows = read_table(path, columns, sheet=sheet)
    labelled = label_column is not None or any(row.data("label") for row in rows)
    requests = [
        Request(
            row_prompt(row, "prompt"),
            row.text("label", required=True).casefold() if labelled else None,
            _answer(row),
            row_scope(row) if row.data("scope") else None,
            0.0 if time_column is None else _time(row, time_format),
        )
        for row in rows
    ]
    return sorted(requests, key=lambda request: request.time)


def read_curated(path: str | PathLike[str], requests: Sequence[Request]) -> list[Request]:
    """A FAQ as the curated answers of a replay. One that names no scopes is given to them all."""
    faq = parse_faq(path, more=[Column("label", _LABEL_HEADINGS)])
    labels = {request.prompt: request.label for request in requests}
    scopes = {scope_text(request.scope): request.scope for request in requests}.values()
    curated = []
    for entry in faq.entries:
        label = None
        if requests[0].label is not None:
            label = entry.row.text("label").casefold() or labels.get(entry.question)
            if label is None:
                raise entry.row.error("the trace has labels, so this answer needs a 'label' too.")
        for scope in [entry.scope] if faq.names_scopes else scopes:
            curated.append(Request(entry.question, label, _answer(entry.row), scope))
    return curated


def split_history(
    requests: Sequence[Request], history: float = 0.2, coverage: float = 0.6
) -> tuple[list[Request], list[Request]]:
    """The answers that a curator would have written from the first requests, and the rest.

    The fewest labels that cover `coverage` of the history each give their shortest prompt.
    """
    cut = int(len(requests) * history)
    classes: dict[tuple[str, str | None], list[Request]] = defaultdict(list)
    for request in requests[:cut]:
        classes[scope_text(request.scope), request.label].append(request)
    curated, covered = [], 0
    for members in sorted(classes.values(), key=len, reverse=True):
        if covered >= coverage * cut:
            break
        curated.append(min(members, key=lambda request: len(request.prompt)))
        covered += len(members)
    return curated, list(requests[cut:])


def _answer(row: Row) -> str | None:
    answer = row.data("answer")
    if isinstance(answer, str):
        answer = row.value("answer")
    return (answer if isinstance(answer, str) else json.dumps(answer, default=str)) or None


def _time(row: Row, form: str | None) -> float:
    text = row.text("time", required=True)
    number = float(text) if text.replace(".", "", 1).isdecimal() else 0
    # Fewer digits are a date such as 20240301, or a spreadsheet's count of days.
    if form is None and 1e8 <= number < 1000 * _FIRST_MILLISECOND:
        return number / (1000 if number >= _FIRST_MILLISECOND else 1)
    try:
        if form is None:
            moment = datetime.fromisoformat(text.replace("/", "-"))
        else:
            moment = datetime.strptime(text, form)
    except ValueError, re.error:  # strptime raises the second for a repeated field.
        expected = form or "2025-03-01 14:30, or Unix seconds or milliseconds"
        raise row.error(
            f"the time {text[:40]!r} is not like {expected}. Give its form with --time-format."
        ) from None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
