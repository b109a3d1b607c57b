r"""From rdflib's syntax tree to patterns, by SPARQL's rules of scope.

rdflib's algebra is not used: it reorders patterns, and a query's tree follows
the order of its text.
"""

from collections.abc import Iterable, Iterator
from typing import Any

import rdflib

from .._arrays import Operator
from .._query import Query
from .._tree import Tree, any_of, from_tree, node
from .._vocabulary import Vocabulary
from ._patterns import Link, Member, Nested, Pattern, Variable, cycle, solve
from ._syntax import deep_recursion, parse_syntax, unsupported
from ._terms import Terms, kind_of, unwrapped

_REFUSED = {
    'AskQuery': 'ASK',
    'ConstructQuery': 'CONSTRUCT',
    'DescribeQuery': 'DESCRIBE',
    'datasetClause': 'FROM',
    'groupby': 'GROUP BY',
    'having': 'HAVING',
    'orderby': 'ORDER BY',
    'offset': 'OFFSET',
    'OptionalGraphPattern': 'OPTIONAL',
    'ServiceGraphPattern': 'SERVICE',
    'GraphGraphPattern': 'GRAPH',
    'Bind': 'BIND',
    'SubSelect': 'A subquery',
}
_VARIABLE = (rdflib.Variable, rdflib.BNode)


class _Scope(dict[Any, Variable]):
    r"""The variable that each of rdflib's terms stands for."""

    def __missing__(self, term: Any) -> Variable:
        is_blank = isinstance(term, rdflib.BNode)
        self[term] = Variable('[]' if is_blank else f'?{term}')
        return self[term]

    def sharing(self, terms: Iterable[Any]) -> '_Scope':
        return _Scope({term: self[term] for term in terms})


def read_sparql(
    text: str, entities: Vocabulary, relations: Vocabulary
) -> Query:
    with deep_recursion():
        declarations, select = parse_syntax(text)
        _refuse_by_name(select)
        selected = _selected(select)
        reader, scope = _Reader(declarations, entities, relations), _Scope()
        patterns = reader.group(select.where, scope, set())
        if select.valuesClause is not None:
            patterns.append(reader.values(select.valuesClause, scope))
        query = from_tree(solve(patterns, scope[selected], {}))
    if select.limitoffset is not None:
        query._limit = int(select.limitoffset.limit)
    return query


def _refuse_by_name(syntax: Any) -> None:
    r"""Comes first, so that an unknown name does not hide the real cause."""
    if isinstance(syntax, dict):
        for word in (kind_of(syntax), *syntax):
            if word in _REFUSED:
                raise unsupported(_REFUSED[word])
        syntax = syntax.values()
    if isinstance(syntax, Iterable) and not isinstance(syntax, str):
        for part in syntax:
            _refuse_by_name(part)


def _selected(select: Any) -> Any:
    if select.projection is None:
        bound = _bound_by(select.where)
        terms = {term for term in bound if isinstance(term, rdflib.Variable)}
    else:
        terms = {item.var for item in select.projection}
    if None in terms:
        raise unsupported('An expression or aggregate in SELECT')
    if len(terms) > 1:
        names = ', '.join(sorted(f'?{term}' for term in terms)[:5])
        raise unsupported(
            f'Selecting several variables ({names})', 'select one'
        )
    if not terms:
        raise ValueError('The query has no variable to select')
    return terms.pop()


def _bound_by(syntax: Any) -> set[Any]:
    r"""The variables that a group, or a part of one, brings into scope."""
    kind = kind_of(syntax)
    if kind == 'TriplesBlock':
        terms = (term for row in syntax.triples for term in row)
        return {term for term in terms if isinstance(term, _VARIABLE)}
    if kind == 'InlineData':
        return set(syntax.var or ())
    if kind == 'GroupGraphPatternSub':
        return set().union(*map(_bound_by, syntax.part or ()))
    if kind == 'GroupOrUnionGraphPattern':
        return set().union(*map(_bound_by, syntax.graph))
    return set()


class _Reader(Terms):
    def group(
        self, syntax: Any, scope: _Scope, outer: set[Any]
    ) -> list[Pattern]:
        r"""``outer`` holds the variables that an enclosing EXISTS fixes."""
        patterns: list[Pattern] = []
        earlier: set[Any] = set()
        visible = _bound_by(syntax) | outer
        for part in syntax.part or ():
            kind = kind_of(part)
            if kind == 'TriplesBlock':
                for row in part.triples:
                    patterns += self._triples(list(row), scope)
            elif kind == 'InlineData':
                patterns.append(self.values(part, scope))
            elif kind == 'GroupOrUnionGraphPattern':
                branches = [self.group(g, scope, outer) for g in part.graph]
                patterns.append(Nested(branches))
            elif kind == 'MinusGraphPattern':
                shared = earlier & _bound_by(part.graph)
                if not shared:
                    raise ValueError(
                        'MINUS shares no variable with the patterns before '
                        'it, so it would remove nothing'
                    )
                inner = scope.sharing(shared | outer)
                branch = self.group(part.graph, inner, outer)
                patterns.append(Nested([branch], negated=True))
            else:
                patterns.append(self._filter(part.expr, scope, visible))
            earlier |= _bound_by(part)
        return patterns

    def values(self, syntax: Any, scope: _Scope) -> Pattern:
        if len(syntax.var or ()) != 1:
            raise unsupported('VALUES of several variables, or of none')
        anchors = []
        for value in syntax.value or ():
            row = [value] if isinstance(value, str | dict) else list(value)
            if len(row) != 1 or type(row[0]) is str:
                raise unsupported('UNDEF, or a row of several VALUES')
            anchors.append(self.anchor(row[0]))
        return Member(scope[syntax.var[0]], any_of(anchors))

    def _triples(self, terms: list[Any], scope: _Scope) -> Iterator[Pattern]:
        def end(term: Any) -> Variable | Tree:
            is_variable = isinstance(term, _VARIABLE)
            return scope[term] if is_variable else self.anchor(term)

        for i in range(0, len(terms), 3):
            subject, path, object_ = terms[i : i + 3]
            if not (isinstance(subject, _VARIABLE) and subject == object_):
                yield Link(end(subject), self.path(path), end(object_))
            elif getattr(unwrapped(path), 'mod', None) == '?':
                yield Member(scope[subject], None)  # No hop leads home.
            else:
                raise cycle([scope[subject]])

    def _filter(self, test: Any, scope: _Scope, visible: set[Any]) -> Pattern:
        test, negated = unwrapped(test), False
        while kind_of(test) == 'UnaryNot':
            test, negated = unwrapped(test.expr), not negated
        if kind_of(test) in ('Builtin_EXISTS', 'Builtin_NOTEXISTS'):
            branch = self.group(test.graph, scope.sharing(visible), visible)
            return Nested([branch], negated != ('NOT' in kind_of(test)))

        variable, terms = _compared(test)
        if variable not in visible:
            raise ValueError(f'A FILTER tests ?{variable}, which is not bound')
        tree = any_of([self.anchor(term) for term in terms])
        if negated != (test.op in ('!=', 'NOT IN')):
            tree = node(Operator.NEGATION, tree)
        return Member(scope[variable], tree)


def _compared(test: Any) -> tuple[Any, list[Any]]:
    r"""Returns the variable and the names that a FILTER compares."""
    if kind_of(test) == 'RelationalExpression':
        terms = []
        if test.op in ('=', '!='):
            terms = [unwrapped(test.expr), unwrapped(test.other)]
            terms.sort(key=lambda term: not isinstance(term, _VARIABLE))
        elif test.op in ('IN', 'NOT IN'):
            listed = () if isinstance(test.other, str) else test.other
            terms = [unwrapped(term) for term in (test.expr, *listed)]
        is_variable = [isinstance(term, _VARIABLE) for term in terms]
        is_plain = all(kind_of(t) in ('', 'pname', 'literal') for t in terms)
        if is_plain and sum(is_variable) == 1 and is_variable[0]:
            return terms[0], terms[1:]
    raise unsupported(
        'This FILTER',
        'use NOT EXISTS or EXISTS, or compare a variable with names by =, '
        '!=, IN or NOT IN',
    )
