r"""Chooses the column by which a table is sorted."""

from ..linking import Schema
from ._entries import EXTREME, SORT
from ._meaning import Column
from ._mentions import mentions_of
from ._partial_parse import PartialParse


def order_of(
    parse: PartialParse, shown: list[Column], schema: Schema
) -> tuple[Column, bool] | None:
    r"""Returns one of the ``shown`` columns, whose variables are nodes, and
    whether its highest value comes first."""
    sorts = [entry for entry in parse.operators if entry.type == SORT]
    if not sorts:
        ranked = (
            (column, entry.content.is_high)
            for column in shown
            for entry in parse.nodes[column.variable].of_type(EXTREME)
            if entry.content.places > 1
        )
        return next(ranked, None)
    key = _key(parse, shown, sorts[0].start, schema)
    step = parse.value_step(key.variable)
    is_time = (
        not parse.nodes[key.variable].kinds & schema.entities
        and schema.is_attribute(step)
        and schema.is_time(schema.attribute_of(step))
    )
    # "Oldest first" is ascending for a date, and descending for an age.
    grades = [grade for entry in sorts for grade in entry.content]
    grades.sort(key=lambda g: (g.is_guess, g.is_time != is_time))
    return key, bool(grades) and grades[0].sign > 0


def _key(
    parse: PartialParse, shown: list[Column], start: int, schema: Schema
) -> Column:
    r"""Returns the column that is named after the word ``start``, or else the
    last that was named. Values and aggregates go before entities."""
    named = [
        (entry.start, column)
        for entry, at in mentions_of(parse)
        for column in shown
        if column.variable == at
    ] or [(0, shown[0])]
    named += [
        (entry.start, column)
        for entry in parse.operators
        for column in shown
        if column.aggregate == entry.type
    ]
    named.sort(key=lambda pair: (pair[0], not pair[1].aggregate))
    later = [column for at, column in named if at > start]
    candidates = later or [column for _, column in reversed(named)]
    # "Tallest first" cannot be about a name.
    sorts = (entry for entry in parse.operators if entry.type == SORT)
    is_graded = any(g.sign > 0 or g.nouns for e in sorts for g in e.content)

    def rank(column: Column) -> int:
        step = parse.value_step(column.variable)
        if column.aggregate:
            return 0
        if parse.nodes[column.variable].kinds & schema.entities:
            return 2
        is_text = schema.columns[schema.attribute_of(step)].is_text
        return int(is_text and is_graded and not later)

    return min(candidates, key=rank)
