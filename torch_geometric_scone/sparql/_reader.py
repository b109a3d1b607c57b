r"""From rdflib's syntax tree to patterns, by SPARQL's rules of scope.

rdflib's algebra is not used: it reorders patterns, and a query's tree follows
the order of its text.
"""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import rdflib

from ..query import (
    Attributes,
    Operator,
    Query,
    Tree,
    Vocabulary,
    any_of,
    deciding,
    from_tree,
    measured,
    node,
)
from ._clauses import (
    VARIABLE,
    bound_by,
    limit_of,
    only_one,
    projection,
    refuse_by_name,
    solve_sorted,
    sort_key,
)
from ._filters import compared_with, conjuncts, in_order
from ._patterns import (
    Link,
    Member,
    Nested,
    Path,
    Pattern,
    Valued,
    Variable,
    cycle,
    solve,
)
from ._properties import Properties
from ._syntax import deep_recursion, parse_syntax, unsupported, variables_in
from ._terms import Terms, kind_of, unwrapped
from ._values import GroupValues


class _Scope(dict[Any, Variable]):
    r"""The variable that each of rdflib's terms stands for."""

    def __missing__(self, term: Any) -> Variable:
        is_blank = isinstance(term, rdflib.BNode)
        self[term] = Variable('[]' if is_blank else f'?{term}')
        return self[term]

    def sharing(self, terms: Iterable[Any]) -> '_Scope':
        return _Scope({term: self[term] for term in terms})


def read_sparql(
    text: str,
    entities: Vocabulary,
    relations: Vocabulary,
    attributes: Attributes,
    prefixes: Mapping[str, str],
    is_strict: bool,
) -> Query:
    with deep_recursion():
        declarations, select = parse_syntax(text)
        refuse_by_name(select)
        terms = Terms(declarations, entities, relations, attributes, prefixes)
        reader = _Reader(terms, Properties(terms, select, is_strict))
        _, tree = reader.select(select, is_outermost=True)
        reader.properties.check(tree)
        query = from_tree(tree)
    if select.orderby is None:
        query._limit = limit_of(select)
    return query


class _Reader:
    def __init__(self, terms: Terms, properties: Properties) -> None:
        self.terms, self.anchor = terms, terms.anchor
        self.properties = properties

    def select(
        self, syntax: Any, is_outermost: bool = False
    ) -> tuple[Any, Tree]:
        r"""Returns the selected variable, and the tree of its answers."""
        projected, scope = projection(syntax), _Scope()
        key, op = sort_key(syntax) if syntax.orderby else (None, None)
        if op is None and not is_outermost and syntax.limitoffset:
            raise unsupported('LIMIT in a subquery without ORDER BY')
        patterns = self.group(syntax.where, scope, set(), key)
        if syntax.valuesClause is not None:
            patterns.append(self.values(syntax.valuesClause, scope))
        valued = {p.value: p for p in patterns if isinstance(p, Valued)}
        hidden = valued if is_outermost else {}
        selected = only_one({t for t in projected if scope[t] not in hidden})
        target = scope[selected]

        if op is None:
            tree = solve(patterns, target, {})
        else:
            order = valued.get(scope[key])
            tree = solve_sorted(patterns, target, order, op, limit_of(syntax))
        for term in projected - {selected} if syntax.projection else ():
            shown, own = deciding(tree), valued[scope[term]]
            if (
                own.subject is not target
                or measured(shown or tree) != own.tree
            ):
                raise unsupported(
                    f'Selecting the value ?{term}',
                    'answers come with the one value that sorts them, or '
                    'else with their first',
                )
        return selected, tree

    def group(
        self, syntax: Any, scope: _Scope, outer: set[Any], key: Any = None
    ) -> list[Pattern]:
        r"""``outer`` holds the variables that an enclosing EXISTS fixes, and
        ``key`` is one that must be a value."""
        if kind_of(syntax) == 'SubSelect':
            selected, tree = self.select(syntax)
            return [Member(scope[selected], tree)]
        patterns: list[Pattern] = []
        earlier: set[Any] = set()
        visible, parts = bound_by(syntax) | outer, syntax.part or ()
        tests = [part.expr for part in parts if kind_of(part) == 'Filter']
        wanted = {key}.union(*map(in_order, tests))
        compared = [pair for test in tests for pair in compared_with(test)]
        values = GroupValues(self.terms)
        triples = {  # First, as a FILTER may come before its triple.
            at: [
                pattern
                for row in part.triples
                for pattern in self._triples(
                    list(row), scope, values, wanted, compared
                )
            ]
            for at, part in enumerate(parts)
            if kind_of(part) == 'TriplesBlock'
        }
        for at, part in enumerate(parts):
            kind = kind_of(part)
            if kind == 'TriplesBlock':
                patterns += triples[at]
            elif kind == 'InlineData':
                patterns.append(self.values(part, scope))
            elif kind == 'GroupOrUnionGraphPattern':
                branches = [self.group(g, scope, outer) for g in part.graph]
                patterns.append(Nested(branches))
            elif kind == 'MinusGraphPattern':
                shared = earlier & bound_by(part.graph)
                if not shared:
                    raise ValueError(
                        'MINUS shares no variable with the patterns before '
                        'it, so it would remove nothing'
                    )
                inner = scope.sharing(shared | outer)
                branch = self.group(part.graph, inner, outer)
                patterns.append(Nested([branch], negated=True))
            else:
                for test in conjuncts(part.expr):
                    if in_order(test) or any(
                        term in values for term in variables_in(test)
                    ):
                        values.filter(test)
                    else:
                        patterns.append(self._filter(test, scope, visible))
            earlier |= bound_by(part)
        values.check_uses(patterns, scope)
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

    def _triples(
        self,
        terms: list[Any],
        scope: _Scope,
        values: GroupValues,
        wanted: set[Any],
        compared: list[tuple[Any, Any]],
    ) -> Iterator[Pattern]:
        def end(term: Any) -> Variable | Tree:
            is_variable = isinstance(term, VARIABLE)
            return scope[term] if is_variable else self.anchor(term)

        for i in range(0, len(terms), 3):
            subject, path, object_ = terms[i : i + 3]
            is_variable = isinstance(object_, VARIABLE)
            if is_variable and subject == object_:
                if getattr(unwrapped(path), 'mod', None) != '?':
                    raise cycle([scope[subject]])
                yield Member(scope[subject], None)  # No hop leads home.
                continue
            constants = [
                term
                for own, term in compared
                if is_variable and own == object_
            ]
            hops, relation, attributes = self.properties.read(
                terms[i : i + 3], is_variable and object_ in wanted, constants
            )
            if attributes:
                owner = end(subject)
                if hops is not None:
                    start, owner = owner, Variable('[]')
                    yield Link(start, hops, owner)
                if relation is not None or len(attributes) > 1:
                    yield _anything(owner, relation, attributes)
                    continue
                value = scope[object_] if is_variable else None
                yield from values.read(owner, attributes[0], object_, value)
            else:
                assert relation is not None
                yield Link(end(subject), relation, end(object_))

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


def _anything(
    owner: Variable | Tree, relation: Path | None, attributes: list[int]
) -> Pattern:
    r"""An entity has a property, whatever kind of thing that leads to."""
    if not isinstance(owner, Variable):
        raise unsupported('A triple that is not connected to a variable')
    branches: list[list[Pattern]] = [
        [Valued(owner, attribute, Variable('[]'), [])]
        for attribute in attributes
    ]
    if relation is not None:
        branches.append([Link(owner, relation, Variable('[]'))])
    return Nested(branches)


def _compared(test: Any) -> tuple[Any, list[Any]]:
    r"""Returns the variable and the names that a FILTER compares."""
    if kind_of(test) == 'RelationalExpression':
        terms = []
        if test.op in ('=', '!='):
            terms = [unwrapped(test.expr), unwrapped(test.other)]
            terms.sort(key=lambda term: not isinstance(term, VARIABLE))
        elif test.op in ('IN', 'NOT IN'):
            listed = () if isinstance(test.other, str) else test.other
            terms = [unwrapped(term) for term in (test.expr, *listed)]
        is_variable = [isinstance(term, VARIABLE) for term in terms]
        is_plain = all(kind_of(t) in ('', 'pname', 'literal') for t in terms)
        if is_plain and sum(is_variable) == 1 and is_variable[0]:
            return terms[0], terms[1:]
    raise unsupported(
        'This FILTER',
        'use NOT EXISTS or EXISTS, or compare a variable with names by =, '
        '!=, IN or NOT IN',
    )
