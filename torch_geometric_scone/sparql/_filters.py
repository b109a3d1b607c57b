r"""FILTERs on numbers and dates, as conditions on an attribute's values."""

from collections.abc import Mapping
from typing import Any

from rdflib import Literal, Variable

from ..query import Attributes, Operator, Tree, Value, all_of, any_of, node
from ._syntax import unsupported, variables_in
from ._terms import kind_of, unwrapped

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


class Conditions:
    r"""Reads tests of one variable, which holds the values of ``attribute``.
    The ``constants`` are variables that hold a named entity's value."""

    def __init__(
        self,
        attributes: Attributes,
        attribute: int,
        constants: Mapping[Any, Value],
    ) -> None:
        self.attributes, self.attribute = attributes, attribute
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
        if kind_of(left) == 'Builtin_YEAR' and not isinstance(value, str):
            left = unwrapped(left.arg)
        if not isinstance(left, Variable) or left in self.constants:
            raise _refusal()
        return self.attributes.comparison(self.attribute, symbol, value)

    def _value(self, term: Any) -> Value:
        term = unwrapped(term)
        kind = kind_of(term)
        if kind in ('UnaryMinus', 'UnaryPlus'):
            number = self._value(term.expr)
            if isinstance(number, int | float):
                return -number if kind == 'UnaryMinus' else number
        elif isinstance(term, Variable) and term in self.constants:
            return self.constants[term]
        elif isinstance(term, Literal):
            return _number(str(term))
        elif kind == 'literal':
            return self._typed(str(term.string).strip(), term.datatype)
        raise _refusal()

    def _typed(self, text: str, datatype: Any) -> Value:
        name = str(datatype.localname if kind_of(datatype) else datatype)
        if self.attributes.columns[self.attribute].is_date:
            is_date = datatype is None or name.endswith(_DATE_TYPES)
            return text if is_date else _number(text)
        return _number(text)


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise ValueError(
            f'The attribute holds numbers, and {text[:60]!r} is not one such '
            f'as 1234.5'
        ) from None


def _refusal() -> ValueError:
    return unsupported(
        'This FILTER',
        'compare one value, or its YEAR, with a number, a date or a named '
        "entity's value",
    )
