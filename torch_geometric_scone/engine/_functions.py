r"""The functions that :func:`rewrite_values` makes a query call. They run
in the store's process, which loads this file by its path. One that returns
``None`` is a type error to SPARQL."""

import math
import re
import runpy
from contextlib import suppress
from decimal import Decimal
from functools import lru_cache, partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pyoxigraph as ox

_dates = runpy.run_path(str(Path(__file__).parents[1] / '_dates.py'))
_XSD, _STAND_IN = 'http://www.w3.org/2001/XMLSchema#', 'urn:scone:term:'
_INTEGER, _DECIMAL, _DOUBLE, _FLOAT, _YEAR, _DATE, _INSTANT = (
    ox.NamedNode(_XSD + name)
    for name in (
        'integer',
        'decimal',
        'double',
        'float',
        'gYear',
        'date',
        'dateTime',
    )
)
_LONG = re.compile(r'\d{20}|\.\d{19}')
_DATES = {
    ox.NamedNode(_XSD + name)
    for name in ('date', 'dateTime', 'dateTimeStamp', 'gYear', 'gYearMonth')
}
_SIGNS = {sign: ox.Literal(sign) for sign in (-1, 0, 1)}


def _year(term: Any) -> Any:
    r"""Turns a whole number into a year."""
    if getattr(term, 'datatype', None) != _INTEGER:
        return term
    year = int(term.value)
    return ox.Literal(f'{year:0{5 if year < 0 else 4}}', datatype=_YEAR)


@lru_cache(2**16)
def _period(term: Any) -> Any:
    if getattr(term, 'datatype', None) in _DATES:
        with suppress(ValueError):
            return _dates['Period'].of(term.value)
    return None


def _compare(a: Any, b: Any, is_bound: bool) -> Any:
    r"""Two dates are compared as finely as both are given. A bound stands for
    all of its period, and the value then for its first instant."""
    first, second = _period(a), _period(b)
    if first is None or second is None:
        return None
    unit = second.unit if is_bound else max(first.unit, second.unit)
    return _SIGNS[first.compare(second, unit)]


def _date_order(term: Any) -> Any:
    r"""A number that sorts a period before the shorter ones that it starts
    with."""
    if (period := _period(term)) is None:
        return term
    start = (
        period.start - Decimal(period.unit if period.unit > 1 else 0) / 10**17
    )
    return ox.Literal(f'{start:.18f}', datatype=_DECIMAL)


def _instant(term: Any) -> Any:
    r"""A period's first instant, in UTC."""
    if (period := _period(term)) is None:
        return term
    start, fraction = divmod(period.start * 10**6, 1)
    text = _dates['date_text'](int(start) / 10**6)
    time = '' if 'T' in text else 'T00:00:00'
    return ox.Literal(
        f'{text}{time}{f"{fraction:.9f}"[1:]}Z', datatype=_INSTANT
    )


def _first_day(term: Any) -> Any:
    r"""Turns a year or a month into a date, which a duration can move."""
    if (period := _period(term)) is None or period.unit <= 1:
        return term
    return ox.Literal(_dates['date_text'](period.day), datatype=_DATE)


def _number(term: Any) -> Any:
    r"""Reads a number that has a unit for its datatype, or too many digits."""
    if isinstance(term, ox.Literal) and not term.language:
        is_long = term.datatype in (_INTEGER, _DECIMAL) and _LONG.search(
            term.value
        )
        if is_long or not term.datatype.value.startswith(_XSD):
            with suppress(ValueError):
                return ox.Literal(float(term.value))
    return term


def _finite(term: Any) -> Any:
    r"""A division by zero has no value."""
    return term if math.isfinite(float(term.value)) else None


def _original(term: Any) -> Any:
    r"""The blank node or the invalid IRI that a stand-in stands for."""
    if not (
        isinstance(term, ox.NamedNode) and term.value.startswith(_STAND_IN)
    ):
        return term
    line = f'{unquote(term.value.removeprefix(_STAND_IN))} <a:a> <a:a> .'
    return next(ox.parse(line, ox.RdfFormat.N_TRIPLES, lenient=True)).subject


class _Extreme:
    r"""MIN or MAX of dates or units. Other values count only where a group has
    none of those."""

    def __init__(self, choose: Any) -> None:
        self.choose = choose
        self.terms: list[Any] = []

    def accumulate(self, term: Any) -> None:
        self.terms.append(term)

    def finish(self) -> Any:
        has_dates = any(map(_period, self.terms))
        keys = {}
        for term in self.terms:
            key = _date_order(_year(term)) if has_dates else _number(term)
            if getattr(key, 'datatype', None) in (
                _INTEGER,
                _DECIMAL,
                _DOUBLE,
                _FLOAT,
            ):
                with suppress(ArithmeticError):
                    keys[term] = Decimal(key.value)
        if ordered := [term for term, key in keys.items() if not key.is_nan()]:
            return self.choose(ordered, key=keys.get)
        return self.choose(self.terms, key=_text_order, default=None)


def _text_order(term: Any) -> tuple[bool, str]:
    return isinstance(term, ox.Literal), getattr(term, 'value', '')


def _named(**functions: Any) -> dict[ox.NamedNode, Any]:
    return {ox.NamedNode(f'urn:scone:{n}'): f for n, f in functions.items()}


FUNCTIONS = {
    'custom_functions': _named(
        compare=partial(_compare, is_bound=False),
        compareWithBound=partial(_compare, is_bound=True),
        year=_year,
        firstDay=_first_day,
        instant=_instant,
        dateOrder=_date_order,
        number=_number,
        finite=_finite,
        original=_original,
    ),
    'custom_aggregate_functions': _named(
        lowest=partial(_Extreme, min), highest=partial(_Extreme, max)
    ),
}
