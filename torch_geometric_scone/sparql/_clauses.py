r"""The clauses of a SELECT around its pattern: variables, order and limit."""

from collections.abc import Iterable
from typing import Any

import rdflib

from ..query import NO_LIMIT, Operator, Tree, node
from ._patterns import Member, Pattern, Valued, Variable, misused, solve
from ._syntax import unsupported
from ._terms import kind_of, unwrapped

VARIABLE = (rdflib.Variable, rdflib.BNode)
_REFUSED = {
    'AskQuery': 'ASK',
    'ConstructQuery': 'CONSTRUCT',
    'DescribeQuery': 'DESCRIBE',
    'datasetClause': 'FROM',
    'groupby': 'GROUP BY',
    'having': 'HAVING',
    'offset': 'OFFSET',
    'OptionalGraphPattern': 'OPTIONAL',
    'ServiceGraphPattern': 'SERVICE',
    'GraphGraphPattern': 'GRAPH',
    'Bind': 'BIND',
}


def limit_of(select: Any) -> int | None:
    if select.limitoffset is None:
        return None
    return min(int(select.limitoffset.limit), 2**62)


def refuse_by_name(syntax: Any) -> None:
    r"""Comes first, so that an unknown name does not hide the real cause."""
    if isinstance(syntax, dict):
        for word in (kind_of(syntax), *syntax):
            if word in _REFUSED:
                raise unsupported(_REFUSED[word])
        syntax = syntax.values()
    if isinstance(syntax, Iterable) and not isinstance(syntax, str):
        for part in syntax:
            refuse_by_name(part)


def projection(select: Any) -> set[Any]:
    if select.projection is None:
        bound = bound_by(select.where)
        return {term for term in bound if isinstance(term, rdflib.Variable)}
    terms = {item.var for item in select.projection}
    if None in terms:
        raise unsupported('An expression or aggregate in SELECT')
    return terms


def only_one(terms: set[Any]) -> Any:
    if len(terms) > 1:
        names = ', '.join(sorted(f'?{term}' for term in terms)[:5])
        raise unsupported(
            f'Selecting several variables ({names})', 'select one'
        )
    if not terms:
        raise ValueError('The query has no variable for entities to select')
    return next(iter(terms))


def sort_key(select: Any) -> tuple[Any, Operator]:
    key, *others = select.orderby.condition
    if others or not isinstance(unwrapped(key.expr), rdflib.Variable):
        raise unsupported('ORDER BY an expression, or by several keys')
    op = Operator.HIGHEST if key.order == 'DESC' else Operator.LOWEST
    return unwrapped(key.expr), op


def bound_by(syntax: Any) -> set[Any]:
    r"""The variables that a group, or a part of one, brings into scope."""
    kind = kind_of(syntax)
    if kind == 'TriplesBlock':
        terms = (term for row in syntax.triples for term in row)
        return {term for term in terms if isinstance(term, VARIABLE)}
    if kind == 'InlineData':
        return set(syntax.var or ())
    if kind == 'GroupGraphPatternSub':
        return set().union(*map(bound_by, syntax.part or ()))
    if kind == 'GroupOrUnionGraphPattern':
        return set().union(*map(bound_by, syntax.graph))
    if kind == 'SubSelect':
        return projection(syntax)
    return set()


def solve_sorted(
    patterns: list[Pattern],
    target: Variable,
    order: Valued | None,
    op: Operator,
    limit: int | None,
) -> Tree:
    if order is None or order.subject is not target:
        raise unsupported(
            f'ORDER BY anything but a value of {target.name} itself',
            'sort other entities in a subquery, as in { SELECT ?y { ?y '
            ':attribute ?n } ORDER BY DESC(?n) LIMIT 1 }',
        )
    others = [pattern for pattern in patterns if pattern is not order]
    if any(order.value in pattern.variables for pattern in others):
        raise misused(order.value)
    candidates = solve([Member(target, None), *others], target, {})
    count = NO_LIMIT if limit is None else limit
    return node(op, candidates, order.tree, arg=count)
