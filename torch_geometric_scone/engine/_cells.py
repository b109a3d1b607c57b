r"""The store's terms as the cells of a table."""

import math
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import pandas as pd

from .._numerals import EXACT_INTEGERS, parse_number
from ..query import BOOLEAN, UNITS, XSD, family
from ..sparql import GraphTerms, original_term, parts_of_triple, unescaped

_DATES: dict[str, Callable[[str], Any]] = {
    XSD + 'date': lambda text: pd.Timestamp(text[:10]),
    XSD + 'dateTime': pd.Timestamp,
    XSD + 'dateTimeStamp': pd.Timestamp,
    XSD + 'gYearMonth': lambda text: pd.Period(text[:7], 'M'),
}


def plain_value(term: str, terms: GraphTerms) -> Any:
    r"""A name, a number, a boolean or text, as JSON has them. A year is a
    number, and any other date is its ISO text."""
    if not term:
        return None
    if term.startswith('"'):
        return _literal_value(*_split(term))
    if parts := parts_of_triple(term):
        names = (str(plain_value(part, terms)) for part in parts)
        return f'<<( {" ".join(names)} )>>'
    if (index := terms.entity_id(term)) is not None:
        return terms.graph.entities[index]
    name = terms.property_names.get(term)
    return name or original_term(term).removeprefix('<').removesuffix('>')


def typed_value(term: str, terms: GraphTerms) -> Any:
    r"""Like :func:`plain_value`, with pandas' types for the dates that they
    can hold."""
    if term.startswith('"'):
        text, datatype = _split(term)
        if datatype in _DATES and text[:4].isdecimal() and text[4:5] == '-':
            with suppress(ValueError):
                return _DATES[datatype](text)
    return plain_value(term, terms)


def label_of(term: str, terms: GraphTerms) -> str | None:
    r"""An entity's label, or else its name."""
    if (index := terms.entity_id(term)) is None:
        return None
    return terms.graph.entity_names.label(index)


def typed_column(cells: list[Any]) -> pd.Series:
    r"""No value changes its type or loses a digit beside a gap or another."""
    kinds = set(map(type, cells))
    if kinds == {str}:
        return pd.Series(cells, dtype=str)
    if kinds == {bool, type(None)}:
        return pd.Series(cells, dtype='boolean')
    largest = max(
        (abs(cell) for cell in cells if type(cell) is int), default=0
    )
    if kinds == {int, type(None)} and largest < 2**63:
        return pd.Series(cells, dtype='Int64')
    is_rounded = len(kinds) > 1 and largest > EXACT_INTEGERS
    return pd.Series(cells, dtype=object if is_rounded or not cells else None)


def _split(literal: str) -> tuple[str, str]:
    text, _, tag = literal[1:].rpartition('"')
    return unescaped(text), tag[3:-1] if tag.startswith('^') else ''


def _literal_value(text: str, datatype: str) -> Any:
    if datatype == BOOLEAN and text in ('true', 'false'):
        return text == 'true'
    is_whole = datatype in (XSD + 'integer', XSD + 'gYear')
    is_whole |= datatype.startswith(UNITS) and text.lstrip('-').isdecimal()
    is_number = is_whole or family(datatype) not in (None, 'dates')
    if is_number and math.isfinite(number := parse_number(text)):
        return int(number) if is_whole else number
    return text
