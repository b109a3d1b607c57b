r"""FILTERs on numbers and dates, as conditions on an attribute's values."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

from rdflib import Variable

from .._numerals import parse_number
from ..query import Operator, Text, Tree, Value, all_of, any_of, node
from ._syntax import unsupported, variables_in
from ._terms import Terms, kind_of, unwrapped

_MIRRORED = {'<': '>', '>': '<', '<=': '>=', '>=': '<=', '=': '=', '!=': '!='}
_DATE_TYPES = ('date', 'dateTime', 'dateTimeStamp', 'gYear', 'gYearMonth')


def conjuncts(test: Any) -> list[Any]:
    test = unwrapped(test)
    if kind_of(test) != 'ConditionalAndExpression':
        return [test]
    return [c for part in (test.expr, *test.other) for c in conjuncts(part)]


def in_order(test: Any) -> set[Any]:
    r"""The variables that a FILTER asks to be less or more than something."""
    test = unwrapped(test)
    if kind_of(test) == 'UnaryNot':
        return in_order(test.expr)
    if kind_of(test).startswith('Conditional'):
        return set().union(*map(in_order, (test.expr, *test.other)))
    is_ordered = kind_of(test) and test.op in ('<', '<=', '>', '>=')
    return variables_in(test) if is_ordered else set()


def compared_with(test: Any) -> Iterator[tuple[Any, Any]]:
    r"""Yields each variable that a FILTER compares, with the other term."""
    test = unwrapped(test)
    if kind_of(test) == 'UnaryNot':
        yield from compared_with(test.expr)
    elif kind_of(test).startswith('Conditional'):
        for part in (test.expr, *test.other):
            yield from compared_with(part)
    elif kind_of(test) == 'RelationalExpression':
        others = [test.other] if test.op in _MIRRORED else test.other
        for other in () if isinstance(others, str) else others:
            ends = unwrapped(test.expr), unwrapped(other)
            for own, term in (ends, ends[::-1]):
                if isinstance(own, Variable):
                    yield own, term


class Conditions:
    r"""Reads tests of one variable, which holds the values of ``attribute``.
    The ``constants`` are variables that hold a named entity's value."""

    def __init__(
        self,
        terms: Terms,
        attribute: int,
        constants: Mapping[Any, Value],
    ) -> None:
        self.terms, self.attribute = terms, attribute
        self.attributes = terms.attributes
        self.constants = constants

    def read(self, test: Any) -> Tree:
        test = unwrapped(test)
        kind = kind_of(test)
        if kind == 'UnaryNot':
            return node(Operator.NEGATION, self.read(test.expr))
        if kind in ('ConditionalAndExpression', 'ConditionalOrExpression'):
            parts = [self.read(part) for part in (test.expr, *test.other)]
            return all_of(parts) if 'And' in kind else any_of(parts)
        if kind != 'RelationalExpression':
            raise _refusal()
        if test.op in _MIRRORED:
            return self._compare(test.expr, test.op, test.other)
        listed = () if isinstance(test.other, str) else test.other
        tree = any_of([self._compare(test.expr, '=', t) for t in listed])
        return tree if test.op == 'IN' else node(Operator.NEGATION, tree)

    def equal_to(self, term: Any) -> Tree:
        value = self._value(term)
        return self.attributes.comparison(self.attribute, '=', value)

    def _compare(self, left: Any, symbol: str, right: Any) -> Tree:
        if variables_in(right) - self.constants.keys():
            left, symbol, right = right, _MIRRORED[symbol], left
        left, value = unwrapped(left), self._value(right)
        if kind_of(left) == 'Builtin_YEAR' and isinstance(value, int | float):
            left = unwrapped(left.arg)
        if not isinstance(left, Variable) or left in self.constants:
            raise _refusal()
        return self.attributes.comparison(self.attribute, symbol, value)

    def _value(self, term: Any) -> Value:
        term = unwrapped(term)
        if isinstance(term, Variable) and term in self.constants:
            return self.constants[term]
        if (value := self.terms.literal(term)) is None:
            raise _refusal()
        column = self.attributes.columns[self.attribute]
        if column.is_text or not isinstance(value, Text):
            return value
        text, datatype = value.text.strip(), value.tag
        if column.is_date and (not datatype or datatype.endswith(_DATE_TYPES)):
            return text
        if not math.isfinite(number := parse_number(text)):
            raise ValueError(
                f'The attribute holds numbers, and {text[:60]!r} is not one '
                f'such as 1234.5'
            )
        return number


def _refusal() -> ValueError:
    return unsupported(
        'This FILTER',
        'compare one value, or its YEAR, with a constant or with a named '
        "entity's value",
    )
