"""FAQ files: questions with the answers that a person approved."""

import json
from collections.abc import Sequence
from os import PathLike
from typing import Any, NamedTuple

from multicache.errors import InputError
from multicache.query import Scope
from multicache.tables.columns import Column
from multicache.tables.reading import read_table
from multicache.tables.rows import Row
from multicache.tables.scopes import row_scope, scope_text, split_tags
from multicache.text.modality import MAX_PROMPT_CHARACTERS
from multicache.values import pack_value

QUESTION_HEADINGS = (
    "question",
    "q",
    "prompt",
    "query",
    "queries",
    "faq",
    "input",
    "request",
    "question text",
    "user question",
    "user query",
    "customer question",
)
ANSWER_HEADINGS = (
    "a",
    "response",
    "reply",
    "replies",
    "output",
    "completion",
    "solution",
    "answer text",
    "approved answer",
)
_CURATED = {"": True, "yes": True, "true": True, "no": False, "false": False}


class FaqEntry(NamedTuple):
    row: Row
    question: str
    answer: Any
    scope: Scope
    tags: Sequence[str]


class Faq(NamedTuple):
    entries: list[FaqEntry]
    names_scopes: bool
    """Whether the rows name their own scopes."""
    unvetted: int
    """How many rows were left out because their `curated` column says no."""


def read_faq(path: str | PathLike[str], *, scope: Scope = None) -> list[tuple[str, str]]:
    """The pairs of a file, for `Cache.curate` in `scope`. A row for another scope is an error."""
    entries = parse_faq(path, scope=scope).entries
    _confine(entries, scope)
    return [(entry.question, entry.answer) for entry in entries]


def parse_faq(
    path: str | PathLike[str],
    *,
    scope: Scope = None,
    question_column: str | None = None,
    answer_column: str | None = None,
    sheet: str | None = None,
    more: Sequence[Column] = (),
) -> Faq:
    """The entries of a file, with their scopes and tags. With `scope`, all must belong to it.

    The cells of the columns in `more` are left in each entry's row.
    """
    columns = [
        Column("question", QUESTION_HEADINGS, required=True, chosen=question_column),
        Column("answer", ANSWER_HEADINGS, required=True, chosen=answer_column),
        Column("scope", ["tenant"]),
        Column("tag"),
        Column("curated"),
        *more,
    ]
    rows = read_table(path, columns, sheet=sheet)
    vetted = [row for row in rows if _is_curated(row)]
    if not vetted:
        raise rows[0].error("every row says 'no' under 'curated'. Write 'yes' where you approve.")
    names_scopes = any(row.data("scope") for row in rows)
    entries: dict[tuple[str, str], FaqEntry] = {}
    alike: dict[tuple[str, str], FaqEntry] = {}
    for row in vetted:
        own = row.data("scope") or (names_scopes and scope is None)
        entry = _entry(row, row_scope(row) if own else scope)
        first = entries.setdefault(key := (scope_text(entry.scope), entry.question), entry)
        # An export marks its rows as curated, and may hold questions that differ only in case.
        rival = (
            first
            if row.data("curated")
            else alike.setdefault(gist(entry.scope, entry.question), entry)
        )
        for other in (first, rival):
            if other.answer != entry.answer:
                raise row.error(
                    f"the question {entry.question[:80]!r} has another answer in {other.row.place}."
                )
        entries[key] = first._replace(tags=sorted({*first.tags, *entry.tags}))
    faq = Faq(list(entries.values()), names_scopes, len(rows) - len(vetted))
    if scope is not None:
        _confine(faq.entries, scope)
    return faq


def gist(scope: Scope, question: str) -> tuple[str, str]:
    """What is the same in a question that somebody typed again."""
    return scope_text(scope), " ".join(question.casefold().rstrip("?. ").split())


def row_prompt(row: Row, column: str) -> str:
    prompt = row.text(column, required=True)
    if len(prompt) > MAX_PROMPT_CHARACTERS:
        raise row.error(f"the {column} is longer than {MAX_PROMPT_CHARACTERS:,} characters.")
    return prompt


def tags_text(tags: Sequence[str]) -> str:
    """Tags as a cell holds them: between commas, or as a JSON list where that would alter one."""
    text = ", ".join(tags)
    if split_tags(text) == list(tags) and not text.startswith("["):
        return text
    return json.dumps(list(tags), ensure_ascii=False)


def _is_curated(row: Row) -> bool:
    mark = row.text("curated")
    if mark.lower() not in _CURATED:
        raise row.error(f"'curated' must be yes or no, not {mark[:40]!r}.")
    return _CURATED[mark.lower()]


def _entry(row: Row, scope: Scope) -> FaqEntry:
    question = row_prompt(row, "question")
    if row.data("answer") == "":
        raise row.empty("answer")
    answer = row.value("answer")
    try:
        pack_value(answer)
    except InputError as error:
        raise row.error(str(error)) from error
    return FaqEntry(row, question, answer, scope, _tags(row))


def _tags(row: Row) -> list[str]:
    tags = row.data("tag")
    if not isinstance(tags, list):
        text = row.text("tag")
        try:
            tags = json.loads(text) if text.startswith("[") else split_tags(text)
        except (ValueError, RecursionError) as error:
            raise row.error(f"the tags start with '[' but are not a JSON list: {error}.") from error
    if not all(isinstance(tag, str) and tag for tag in tags):
        raise row.error("each tag must be text.")
    return list(tags)


def _confine(entries: Sequence[FaqEntry], scope: Scope) -> None:
    for entry in entries:
        if scope_text(entry.scope) != scope_text(scope):
            raise entry.row.error(
                f"this answer is for the scope {scope_text(entry.scope)}, not {scope_text(scope)}. "
                "To move it, change its scope cell."
            )
