r"""Question files: JSON lines, MetaQA's text, and NSM's and GRAFT-Net's."""

import itertools
import os
import re
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from .._files import PathLike
from ..engine import Result
from ..graph import Triple
from ._lines import (
    Names,
    as_list,
    as_names,
    as_text,
    field,
    only_json,
    read_records,
)
from ._sidecar import ordinal_ids
from .text import BRACKETED

_MARKS = ('ordinal', 'simple')
# As a spreadsheet saves them.
_QUOTED = re.compile(r'"((?:[^"]|"")*)"')
_HEADER = re.compile(
    r'(questions?|query|text|q)\t(answers?|answer\(s\)|a)', re.I
)


class Question(NamedTuple):
    r"""A question, with entities given by name or label.

    Args:
        text (str): The question.
        answers ([str], optional): Its answers: entities, values, a count, or
            :obj:`True` or :obj:`False`.
        topics ([str], optional): The entities that it is about. (default:
            those that its text names)
        id (str, optional): What messages call it.
        marks ([str], optional): :obj:`"ordinal"` and :obj:`"simple"`, which
            only break the results of :func:`evaluate` down.
        sparql (str, optional): The query that it means: a SELECT or an
            ASK. It gives the answers if none are listed.
        rows ([[str]], optional): In place of :obj:`answers`, the rows of a
            table.
    """

    text: str
    answers: tuple[str, ...] = ()
    topics: tuple[str, ...] = ()
    id: str = ''
    marks: tuple[str, ...] = ()
    sparql: str | None = None
    rows: tuple[tuple[str, ...], ...] = ()


Questions = PathLike | Iterable[PathLike | Question]


def as_questions(given: Questions) -> list[Question]:
    questions = []
    for item in [given] if isinstance(given, str | os.PathLike) else given:
        if isinstance(item, Question):
            answers = tuple(filter(None, map(_answer, as_list(item.answers))))
            item = item._replace(answers=answers, topics=as_names(item.topics))
            questions.append(
                _with_rows(item, item.rows) if item.rows else item
            )
        else:
            questions += read_questions(item)
    return questions


def answered(question: Question, ask: Callable[[str], Result]) -> Question:
    r"""Fills in a question's answers, by its SPARQL on the stated facts."""
    if question.sparql is None or question.answers or question.rows:
        return question
    title = question.id or question.text[:80]
    try:
        result = ask(question.sparql)
    except (TimeoutError, ValueError) as error:
        raise ValueError(f'The SPARQL of {title!r} failed. {error}') from error
    rows = [list(map(result.value, row)) for row in result.rows]
    return _with_rows(question, rows)


def _with_rows(question: Question, given: Any) -> Question:
    r"""Rows of one cell are answers."""
    rows = tuple(
        dict.fromkeys(
            tuple(
                '' if cell is None else _answer(cell) for cell in as_list(row)
            )
            for row in as_list(given)
        )
    )
    widths = set(map(len, rows))
    if len(widths) > 1 or 0 in widths:
        raise ValueError('all rows must have the same number of cells')
    if widths == {1}:
        answers = tuple(filter(None, (cell for (cell,) in rows)))
        return question._replace(answers=answers, rows=())
    return question._replace(rows=rows)


def read_questions(*paths: PathLike) -> list[Question]:
    r"""Reads files of questions. A line's SPARQL is read only if the line
    lists no answers. A malformed line raises a :class:`ValueError` that names
    it."""
    return [
        question
        for path in map(Path, paths)
        for question in read_records(
            path,
            partial(_from_json, Names(path), ordinal_ids(path)),
            _from_text,
        )
    ]


def read_subgraph_facts(*paths: PathLike) -> list[Triple]:
    r"""Returns the distinct facts in the subgraphs that come with questions
    in the layouts of NSM and GRAFT-Net."""
    subgraphs = (
        facts
        for path in map(Path, paths)
        for facts in read_records(
            path, partial(_facts, Names(path)), only_json('subgraph')
        )
    )
    return list(dict.fromkeys(itertools.chain.from_iterable(subgraphs)))


def _from_json(
    names: Names, ordinal: set[str], record: dict[str, Any]
) -> Question:
    text = _filled(as_text(field(record, 'question'), 'the question'))
    id_ = '' if record.get('id') is None else str(record['id'])
    if 'topics' in record:
        topics = as_names(record['topics'])
    else:
        topics = tuple(map(names, as_list(record.get('entities'))))
    if id_ in ordinal:
        record['ordinal'] = True
    marks = tuple(mark for mark in _MARKS if record.get(mark) is True)
    if 'rows' in record and 'answers' not in record:
        return _with_rows(
            Question(text, (), topics, id_, marks), record['rows']
        )
    if 'sparql' in record and 'answers' not in record:
        sparql = as_text(record['sparql'], 'the SPARQL')
        return Question(text, (), topics, id_, marks, sparql)
    answers = map(_answer, as_list(field(record, 'answers')))
    return Question(text, tuple(filter(None, answers)), topics, id_, marks)


def _filled(text: str) -> str:
    if not text.strip():
        raise ValueError('the question is empty')
    return text.strip()


def _answer(item: Any) -> str:
    if isinstance(item, dict):
        is_number = type(field(item, 'kb_id')) is int
        item = field(item, 'text' if is_number else 'kb_id')
    if isinstance(item, bool | float):
        return str(item).lower()
    return as_text(item, 'an answer')


def _from_text(line: str) -> Question | None:
    r"""Returns nothing for a header or an empty row."""
    cells = [
        match[1].replace('""', '"')
        if (match := _QUOTED.fullmatch(c.strip()))
        else c
        for c in line.rstrip().split('\t')
    ]
    while cells and not cells[-1].strip():
        cells.pop()
    if not cells or _HEADER.fullmatch('\t'.join(map(str.strip, cells))):
        return None
    if len(cells) != 2:
        raise ValueError(
            f"expected a question, a tab, and answers separated by '|', but "
            f'found {len(cells) - 1} tabs in {line.strip()[:80]!r}'
        )
    if cells[0].strip().lower() in ('answer', 'answers') or (
        BRACKETED.search(cells[1]) and ' ' not in cells[0].strip()
    ):
        raise ValueError('expected the question first, and its answers second')
    text, answers = _filled(cells[0]), map(str.strip, cells[1].split('|'))
    return Question(
        BRACKETED.sub(r'\1', text),
        tuple(filter(None, answers)),
        tuple(map(str.strip, BRACKETED.findall(text))),
    )


def _facts(names: Names, record: dict[str, Any]) -> list[Triple]:
    rows = as_list(field(field(record, 'subgraph'), 'tuples'))
    return [names.triple(row, 'entities.txt', 'relations.txt') for row in rows]
