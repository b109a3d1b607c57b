r"""Tells which readings of an example are right."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..._text import words_of
from ...query import Text, local_name
from ..linking import Schema
from ..text import entity_text
from ._entries import (
    COUNT,
    EXTREME,
    KIND,
    MAX,
    MEAN,
    MIN,
    NAME,
    NOT,
    SKIP,
    SORT,
    STEP,
    SUM,
    TALLY,
    TEXT,
    VALUE,
    LexicalEntry,
)
from ._executor import Executor
from ._lookup import SKIPPED_LINK
from ._meaning import Column
from ._readings import Reading

_TERM = re.compile(r'(?<=<)[^<>\s]+(?=>)|(?<![?\w])\w[\w-]*|<>|!')
_JOIN = re.compile(r'\b(ON|AND) \S+\.\S+ = \S+\.`\w+`')
# A query that has an entry of some type has one of these words.
_KEYWORDS = {
    COUNT: 'count',
    TALLY: 'count',
    SUM: 'sum',
    MEAN: 'avg',
    MIN: 'min limit',
    MAX: 'max limit',
    EXTREME: 'min max limit',
    SORT: 'order',
    TEXT: 'like contains strstarts strends regex',
    NOT: 'not except minus <> ! false',
}
# A reading gains this much for a word that it uses well, and loses as much for
# each of its nodes.
_SMALL, _GOOD_MATCH = 0.3, 0.75


class Terms(NamedTuple):
    r"""The lower-case names and keywords of a query in SPARQL or SQL, the
    names that SQL selects, and all its words."""

    names: set[str]
    selected: set[str]
    words: set[str]

    @staticmethod
    def of(query: str) -> 'Terms':
        def names(text: str) -> set[str]:
            return {local_name(term).lower() for term in _TERM.findall(text)}

        query = _JOIN.sub('', query)
        head, is_sql, _ = query.partition(' FROM ')
        selected = names(head if is_sql else query)
        return Terms(names(query), selected, set(words_of(query)))


class Example(NamedTuple):
    r"""``compare`` takes the columns of a table, and returns their precision
    and recall. ``terms`` are those of the example's query, if it has one."""

    text: str
    topics: Sequence[str]
    num_answers: int
    num_columns: int
    compare: Callable[[Sequence[Sequence[Any]]], tuple[float, float]]
    terms: Terms | None


def recalls(
    example: Example, readings: list[Reading], schema: Schema
) -> list[float]:
    r"""Returns each reading's recall, or 0 if it has a wrong answer."""
    executor, found = Executor(schema), []
    for table, rows in ((reading.table, reading.rows) for reading in readings):
        columns = [
            executor.readable(table, rows, at)
            for at, cells in enumerate(rows.T)
            if len(np.unique(cells)) <= example.num_answers
        ]
        precision, recall = example.compare(columns) if columns else (0, 0)
        found.append(recall if precision == 1 else 0.0)
    return found


def closest(
    example: Example,
    readings: list[Reading],
    rights: list[bool],
    schema: Schema,
) -> list[bool]:
    r"""In a small graph, wrong readings often give the right answers. This
    keeps those that agree best with the example."""
    totals = [
        sum(agreements(example, reading, schema)) if is_right else -np.inf
        for reading, is_right in zip(readings, rights, strict=True)
    ]
    floor = max(totals, default=0) - _SMALL / 2
    return [bool(total > floor) for total in totals]


def faults(example: Example, reading: Reading, schema: Schema) -> int:
    return list(agreements(example, reading, schema)).count(-1)


def agreements(
    example: Example, reading: Reading, schema: Schema
) -> Iterator[float]:
    r"""Yields a gain for what a reading shares with an example, and -1 for
    each fault, such as a column or a condition that the example lacks."""
    table, parse = reading.table, reading.parse
    asked = [table.columns[at] for at in reading.asked if table.columns]
    values = [table.variables[c.variable] for c in asked]
    values = [variable for variable in values if variable.is_value]
    # These columns are shown without being asked for.
    given = [column for column, _ in table.limits]
    given += [table.order[0]] if table.order else []
    given += [Column(variable.parent) for variable in values]
    count = sum(column not in given for column in asked)
    yield from (-1 for _ in range(example.num_columns, count))
    # The answers should not be in a column that is only shown beside others.
    readable = Executor(schema).readable
    columns = [readable(table, reading.rows, at) for at in reading.asked]
    if (
        len(columns) < reading.rows.shape[1]
        and example.compare(columns)[0] < 1
    ):
        yield -1
    yield from (
        -1
        for name, _, _ in reading.features
        if name == 'hidden value says nothing'
    )
    for entry in parse.entries():
        if entry.type == SKIP and entry.content in ('name', 'number'):
            yield -_SMALL * 2
        if (
            entry.type in (KIND, STEP, NAME, VALUE)
            and entry.match >= _GOOD_MATCH
        ):
            yield _SMALL * (entry.end - entry.start)
    if (terms := example.terms) is None:
        names = [name for name, _, _ in reading.all_features()]
        yield -2 * _SMALL * names.count(SKIPPED_LINK)
        yield -_SMALL * sum(name.startswith('hidden leaf') for name in names)
        return
    yield -_SMALL * len(parse.nodes)
    shown = {term_of(schema.step_of(v.tree.arg), schema) for v in values}
    yield len(shown & terms.selected)
    steps = {node.step for node in parse.nodes if node.step >= 0}
    for step, term in ((step, term_of(step, schema)) for step in steps):
        if schema.is_attribute(step):
            yield 0 if term in terms.names else -1
    conditions = {
        term_of(node.step, schema)
        for node in parse.nodes[1:]
        if node.entries and schema.is_attribute(node.step)
    }
    yield len(conditions & terms.names)
    types = {entry.type for entry in parse.entries()}
    types.update(column.aggregate for column in table.aggregates)
    if not any(column.aggregate == COUNT for column in table.columns):
        types.discard(COUNT)
    for type_ in types & _KEYWORDS.keys():
        is_named = not terms.names.isdisjoint(_KEYWORDS[type_].split())
        yield _SMALL if is_named else -1
    for entry in parse.entries():
        if entry.type in (NAME, VALUE):
            # A name is worth as much as a value with its attribute's node.
            worth = 0.5 if entry.type == VALUE else 1.5 - _SMALL
            yield worth if _is_named(entry, terms, schema) else -1


def term_of(step: int, schema: Schema) -> str:
    r"""Returns the name by which a query has a step."""
    name = schema.names[step // 2]
    if part := schema.edge_parts.get(name):
        name = part.relation if part.is_end else part.name
    return local_name(name).lower()


def _is_named(entry: LexicalEntry, terms: Terms, schema: Schema) -> bool:
    if entry.type == VALUE:
        index = schema.label_index_of_mask(entry.kinds)
        levels = schema.columns[schema.attribute_of(2 * index)].levels
        texts = [Text.from_level(levels[rank]).text for rank in entry.content]
    else:
        texts = [entity_text(schema.graph, e) for e in entry.content]
        texts += [
            schema.graph.entities[e].rpartition(':')[2] for e in entry.content
        ]
    return any(terms.words.issuperset(words_of(text)) for text in texts)
