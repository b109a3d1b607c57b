r"""Finds the tree of operators in a query for the entities of one variable, by
SPARQL's rules of scope."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ..query import (
    MAX_DEPTH,
    NO_LIMIT,
    Operator,
    TooLarge,
    Tree,
    any_of,
    check_size,
    node,
)
from ._filters import GroupValues
from ._outline import Outline
from ._patterns import (
    Link,
    Member,
    Nested,
    NotATree,
    Pattern,
    Valued,
    Variable,
    cycle,
    misused,
    solve,
    unsupported,
)
from ._syntax import (
    MEMBERSHIPS,
    ORDERINGS,
    Expression,
    Part,
    Path,
    Select,
    Term,
    Triple,
    bound_by,
    is_hidden,
    literal_in,
)
from ._terms import ENTITY, GraphTerms
from ._tokens import one_line, variables_of
from ._triples import anchor_of, attributes_of, ends_in_entity, mixed, walk_of

_CLAUSES = {
    'FROM': 'FROM',
    'GROUP': 'GROUP BY',
    'HAVING': 'HAVING',
    'OFFSET': 'OFFSET',
}
_PARTS = ('TRIPLES', 'VALUES', 'UNION', 'MINUS', 'FILTER', 'SELECT')


class TreeQuery(NamedTuple):
    r"""``tree`` gives the entities of ``variable``. If their values are
    selected too, ``value_pattern`` is the SPARQL that binds those."""

    variable: str
    tree: Tree
    value_pattern: str


def read_tree(outline: Outline, terms: GraphTerms) -> TreeQuery:
    r"""Takes a query whose names are resolved. Raises :class:`NotATree`."""
    if outline.form not in ('SELECT', ''):
        raise unsupported(outline.form)
    if outline.select is None:
        raise NotATree(
            'This is not valid SPARQL 1.1. A query looks like SELECT ?x WHERE '
            '{ ?x :relation :name }'
        )
    for part in outline.parts:
        if part.kind not in _PARTS:
            raise unsupported(part.kind)
        if part.quoted:
            raise unsupported('A property of an edge')
    try:
        check_size(sum(len(part.triples) for part in outline.parts))
        return _Reader(outline, terms).select(outline.select)
    except TooLarge as error:
        raise NotATree(str(error)) from error
    except RecursionError as error:
        raise NotATree(
            f'The query is too deep: the limit is {MAX_DEPTH} levels'
        ) from error


class _Scope(dict[str, Variable]):
    r"""The variable that each name stands for."""

    def __missing__(self, name: str) -> Variable:
        self[name] = Variable('[]' if is_hidden(name) else name)
        return self[name]

    def sharing(self, names: Iterable[str]) -> '_Scope':
        return _Scope({name: self[name] for name in names})


class _Reader:
    def __init__(self, outline: Outline, terms: GraphTerms) -> None:
        self.outline, self.terms = outline, terms
        # A variable that is used once says only that something is there.
        self.uses = Counter(
            end[0].text
            for part in outline.parts
            for triple in part.triples
            for end in (triple.subject, triple.object)
        )
        for part in outline.parts:
            self.uses.update(part.variables)
            if part.expression is not None:
                self.uses.update(
                    x.variable or '' for x in part.expression.parts()
                )
        for select in outline.selects:
            self.uses.update([*select.projection, *variables_of(select.tail)])

    def select(self, select: Select) -> TreeQuery:
        is_outermost, scope = select is self.outline.select, _Scope()
        for key in _CLAUSES.keys() & select.clauses:
            raise unsupported(_CLAUSES[key])
        if select.aliases:
            raise unsupported('An expression or aggregate in SELECT')
        if select.limit is not None and not (select.order or is_outermost):
            raise unsupported('LIMIT in a subquery without ORDER BY')
        values = GroupValues(self.terms)
        patterns = self.group(select.where, scope, set(), values)
        if select.values is not None:
            patterns.append(self._values_block(select.values, scope))

        shown = set(select.projection) & values.of_variables.keys()
        if not is_outermost:
            shown = set()
        name = _only_one(set(select.projection) - shown)
        for value in shown:
            if values.of_variables[value].subject is not scope[name]:
                raise unsupported(
                    f'Selecting the value {value}', f'it must be one of {name}'
                )
        # Without a LIMIT, an order leaves the answers as they are.
        keys = [key.variable for key, _ in select.order]
        is_by_value = (
            len(keys) == 1
            and getattr(
                values.of_variables.get(keys[0] or ''), 'subject', None
            )
            is scope[name]
        )
        if is_by_value or (select.order and select.limit is not None):
            tree = self._sorted(select, patterns, scope[name], values)
        else:
            tree = solve(patterns, scope[name], {})
        return TreeQuery(name, tree, _value_pattern(select, values, shown))

    def _sorted(
        self,
        select: Select,
        patterns: list[Pattern],
        target: Variable,
        values: GroupValues,
    ) -> Tree:
        (key, is_descending), *others = select.order
        if others or key.variable is None:
            raise unsupported('ORDER BY an expression, or by several keys')
        order = values.of_variables.get(key.variable)
        if order is None or order.subject is not target:
            raise unsupported(
                f'ORDER BY anything but a value of {target.name} itself',
                'sort other entities in a subquery, as in { SELECT ?y { ?y '
                ':attribute ?n } ORDER BY DESC(?n) LIMIT 1 }',
            )
        rest = [pattern for pattern in patterns if pattern is not order]
        if any(order.value in pattern.variables for pattern in rest):
            raise misused(order.value)
        candidates = solve([Member(target, None), *rest], target, {})
        op = Operator.HIGHEST if is_descending else Operator.LOWEST
        count = NO_LIMIT if select.limit is None else select.limit
        return node(op, candidates, order.tree, arg=count)

    def group(
        self,
        parts: list[Part],
        scope: _Scope,
        outer: set[str],
        values: GroupValues | None = None,
    ) -> list[Pattern]:
        r"""``outer`` holds the variables that an enclosing EXISTS fixes."""
        values = values or GroupValues(self.terms)
        for subject, path, object_ in (t for p in parts for t in p.triples):
            for end, is_object in ((subject, False), (object_, True)):
                if end[0].kind == 'variable':
                    scope[end[0].text].is_entity |= ends_in_entity(
                        path, is_object, self.terms
                    )
        of_triples = {  # First, as a FILTER may come before its triple.
            part: [
                p for t in part.triples for p in self._triple(t, scope, values)
            ]
            for part in parts
        }
        patterns: list[Pattern] = []
        earlier, visible = set[str](), outer.union(bound_by(parts))
        for part in parts:
            patterns += of_triples[part]
            if part.select is not None:
                name, tree, _ = self.select(part.select)
                patterns.append(Member(scope[name], tree))
            elif part.kind == 'VALUES':
                patterns.append(self._values_block(part, scope))
            elif part.kind == 'UNION':
                branches = [self.group(g, scope, outer) for g in part.groups]
                patterns.append(Nested(branches))
            elif part.kind == 'MINUS':
                patterns.append(self._minus(part, scope, outer, earlier))
            elif part.expression is not None:
                for test in part.expression.conjuncts():
                    if _is_about(test, values):
                        values.filter(test)
                    else:
                        patterns.append(self._filter(test, scope, visible))
            earlier.update(bound_by([part]))
        values.check_uses(patterns, scope)
        return patterns

    def _minus(
        self, part: Part, scope: _Scope, outer: set[str], earlier: set[str]
    ) -> Pattern:
        (group,) = part.groups
        if not (shared := earlier.intersection(bound_by(group))):
            raise NotATree(
                'MINUS shares no variable with the patterns before it, so it '
                'would remove nothing'
            )
        branch = self.group(group, scope.sharing(shared | outer), outer)
        return Nested([branch], negated=True)

    def _values_block(self, part: Part, scope: _Scope) -> Pattern:
        if len(part.variables) != 1:
            raise unsupported('VALUES of several variables, or of none')
        if any(len(row) != 1 or row[0][0].key == 'UNDEF' for row in part.rows):
            raise unsupported('UNDEF, or a row of several VALUES')
        names = self.terms.graph.entity_names
        anchors = [
            node(Operator.ANCHOR, arg=names.find(cell[0].content))
            if cell[-1].kind == 'string' and names.knows(cell[0].content)
            else anchor_of(cell, self.terms)
            for (cell,) in part.rows
        ]
        return Member(scope[part.variables[0]], any_of(anchors))

    def _triple(
        self, triple: Triple, scope: _Scope, values: GroupValues
    ) -> Iterator[Pattern]:
        def end(term: Term) -> Variable | Tree:
            if term[0].kind == 'variable':
                return scope[term[0].text]
            return anchor_of(term, self.terms)

        def link(a: Variable | Tree, path: Path, b: Variable | Tree) -> Link:
            flags = (
                not isinstance(x, Variable) or x.is_entity for x in (a, b)
            )
            return Link(a, walk_of(path, self.terms, *flags), b)

        subject, path, object_ = triple
        name = object_[0].text if object_[0].kind == 'variable' else None
        if name == subject[0].text:
            if path.op != '?':
                raise cycle([scope[name]])
            yield Member(scope[name], None)  # A path of no hops leads home.
            return
        *hops, last = path.operands if path.op == '/' else [path]
        attributes = attributes_of(last, self.terms)
        term = last.tokens[0].text
        is_relation = term in self.terms.relation_ids
        is_entity = scope[name].is_entity if name else object_[0].kind == 'iri'
        if not attributes or (is_relation and is_entity):
            yield link(end(subject), path, end(object_))
            return

        owner = end(subject)
        if hops:
            start, owner = owner, Variable('[]', is_entity=True)
            yield link(start, Path('/', hops, path.tokens), owner)
        if not is_relation and len(attributes) == 1:
            value = scope[name] if name else object_
            yield from values.read(owner, attributes[0], value)
        elif (literal := literal_in(object_)) is not None:
            index = self.terms.graph.value_index
            attribute = index.fitting(attributes, [literal])
            yield from values.read(owner, attribute, object_)
        elif name and self.uses[name] == 1 and isinstance(owner, Variable):
            branches: list[list[Pattern]] = [
                [Valued(owner, attribute, Variable('[]'), [])]
                for attribute in attributes
            ]
            if ENTITY in self.terms.kinds(term):
                branches.append([link(owner, last, Variable('[]', True))])
            yield Nested(branches)
        else:
            raise mixed(term, self.terms)

    def _filter(
        self, test: Expression, scope: _Scope, visible: set[str]
    ) -> Pattern:
        negated = False
        while test.op == '!':
            test, negated = test.operands[0], not negated
        negated ^= test.op in ('!=', 'NOT IN', 'NOT EXISTS')
        if test.op.endswith('EXISTS'):
            branch = self.group(test.group, scope.sharing(visible), visible)
            return Nested([branch], negated)

        operands = test.operands
        if test.op in ('=', '!='):
            operands = sorted(operands, key=lambda side: not side.variable)
        name = operands[0].variable if operands else None
        if name and name not in visible:
            raise NotATree(f'A FILTER tests {name}, which is not bound')
        if name and test.op == 'ISLITERAL' and negated:
            return Member(scope[name], None)
        if name and test.op in ORDERINGS:
            raise unsupported(
                f'Ordering {name}',
                'only a value can be compared, in the group that binds it',
            )
        are_names = not any(x.op or x.variable for x in operands[1:])
        if not (name and are_names and test.op in ('=', '!=', *MEMBERSHIPS)):
            raise unsupported(
                'This FILTER',
                'use NOT EXISTS or EXISTS, or compare a variable with names '
                'by =, !=, IN or NOT IN',
            )
        names = [x.tokens for x in operands[1:]]
        if negated:  # No entity is a property that is no entity.
            names = [n for n in names if not self.terms.is_property(n[0].text)]
        tree = any_of([anchor_of(term, self.terms) for term in names])
        if not negated:
            return Member(scope[name], tree)
        return Member(
            scope[name], node(Operator.NEGATION, tree) if names else None
        )


def _is_about(test: Expression, values: GroupValues) -> bool:
    return any(name in values for name in variables_of(test.tokens))


def _only_one(names: set[str]) -> str:
    if len(names) > 1:
        listed = ', '.join(sorted(names)[:5])
        raise unsupported(
            f'Selecting several variables ({listed})', 'select one'
        )
    if not names:
        raise NotATree('The query has no variable for entities to select')
    return next(iter(names))


def _value_pattern(
    select: Select, values: GroupValues, shown: set[str]
) -> str:
    r"""The triples and filters that bind and test the ``shown`` values."""
    names, lines = shown | values.of_names.keys(), []
    for part in select.where if shown else ():
        for subject, path, object_ in part.triples:
            if object_[0].text in names:
                terms = subject, path.tokens, object_
                lines.append(' '.join(map(one_line, terms)) + ' .')
        for test in part.expression.conjuncts() if part.expression else ():
            if variables_of(test.tokens) & shown:
                lines.append(f'FILTER({one_line(test.tokens)})')
    return '\n'.join(lines)
