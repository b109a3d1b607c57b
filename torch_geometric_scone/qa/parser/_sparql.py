r"""Writes a table as SPARQL."""

import re
from typing import Any, NamedTuple

from ...query import Operator, Text, Tree, having
from ...sparql import Writer, braced, indented, spell
from ..linking import HEAD, Schema
from ..text import Extreme
from ._entries import COUNT, MAX, MEAN, MIN, SUM
from ._executor import Executor
from ._meaning import ENTITIES, Column, Substring, Table, kind_of_variable

_FUNCTIONS = {
    COUNT: 'COUNT(DISTINCT {})',
    SUM: 'SUM({})',
    MEAN: 'AVG({})',
    MIN: 'MIN({})',
    MAX: 'MAX({})',
    'year': 'YEAR({})',
    'month': 'SUBSTR(STR({}), 1, 7)',
    'contains': 'CONTAINS(LCASE(STR({})), {})',
    'startswith': 'STRSTARTS(LCASE(STR({})), {})',
    'endswith': 'STRENDS(LCASE(STR({})), {})',
}
# The writer and the engine give these names to other things.
_RESERVED = re.compile(r'[vn]\d+|probability|known|score|expected')
_ANY = '[]'


def sparql_of(table: Table, schema: Schema) -> str:
    writer = _TableWriter(schema)
    is_plain = len(table.variables) == 1 and table.order is None
    if table.form == ENTITIES and is_plain:
        return writer.query(table.tree, value='?value')
    if not table.columns:
        lines = writer.group(table.tree, '?x')
        return '\n'.join(['ASK {', *indented(lines), '}'])
    return '\n'.join(writer.select(table, *writer.names(table)))


class _Edge(NamedTuple):
    name: str
    relation: str
    head: str = _ANY
    tail: str = _ANY


class _EdgeLine(str):
    r"""A line that says which fact an edge belongs to."""

    edge: _Edge

    def __new__(cls, edge: _Edge) -> '_EdgeLine':
        name, relation, head, tail = edge
        line = super().__new__(
            cls, f'{head} {spell(relation)} {tail} ~ {name} .'
        )
        line.edge = edge
        return line


def _merged(lines: list[str]) -> list[str]:
    r"""Joins the lines about the two ends of an edge."""
    found: list[str] = []
    places: dict[tuple[str, str], int] = {}
    for line in lines:
        if isinstance(line, _EdgeLine):
            at = places.setdefault(line.edge[:2], len(found))
            earlier = found[at] if at < len(found) else None
            if isinstance(earlier, _EdgeLine):
                ends = [
                    {old, new} - {_ANY} or {_ANY}
                    for old, new in zip(
                        earlier.edge[2:], line.edge[2:], strict=True
                    )
                ]
                if all(len(end) == 1 for end in ends):
                    edge = _Edge(*line.edge[:2], *map(min, ends))
                    found[at] = _EdgeLine(edge)
                    continue
        found.append(line)
    return found


class _TableWriter(Writer):
    r"""Also writes tables, tests of texts, and the parts of edges."""

    def __init__(self, schema: Schema) -> None:
        self.schema, self.executor = schema, Executor(schema)
        super().__init__(
            schema.graph.terms,
            count=lambda tree: len(self.executor.entities(tree)),
        )

    def triple(self, subject: str, name: str, object_: str) -> list[str]:
        if (cast := self.schema.casts.get(name)) is None:
            return self._stated(subject, name, object_)
        text = next(self.fresh_values)
        bind = f'BIND (xsd:{cast}({text}) AS {object_})'
        return [*self._stated(subject, name, text), bind]

    def _stated(self, subject: str, name: str, object_: str) -> list[str]:
        if (part := self.schema.edge_parts.get(name)) is None:
            return super().triple(subject, name, object_)
        edge = _Edge(subject, part.relation)
        if not part.is_end:
            return [
                _EdgeLine(edge),
                *super().triple(subject, part.name, object_),
            ]
        ends = (object_, _ANY) if part.name == HEAD else (_ANY, object_)
        return [_EdgeLine(_Edge(*edge[:2], *ends))]

    def scoped(self, lines: list[str]) -> list[str]:
        return _merged(lines)

    def part(self, tree: Any, x: str) -> list[str]:
        if not isinstance(tree, Table):
            return super().part(tree, x)
        names = [x, *(next(self.fresh) for _ in tree.variables[1:])]
        heads = {tree.columns[1]: next(self.fresh_values)}
        return braced('', self.select(tree, names, heads))

    def test(self, tree: Any, attribute: int, n: str) -> str:
        if not isinstance(tree, Substring):
            return super().test(tree, attribute, n)
        return f'({_FUNCTIONS[tree.how].format(n, Text(tree.text).literal)})'

    def names(self, table: Table) -> tuple[list[str], dict[Column, str]]:
        r"""Names the variables and the aggregates. The first entities that are
        shown are ``x``, and a lone value is ``value``."""
        taken: set[str] = set()

        def free(label: str) -> str:
            name = '_'.join(re.findall('[A-Za-z0-9]+', label)) or 'value'
            while name in taken or _RESERVED.fullmatch(name):
                name += '_'
            taken.add(name)
            return f'?{name}'

        shown = [column.variable for column in table.keys]
        things = [at for at in shown if not table.variables[at].is_value]
        asked = [
            at
            for at, v in enumerate(table.variables)
            if v.is_value and not (v.is_optional and at > 1)
        ]
        is_lone = len(asked) == 1 and not (table.aggregates and table.keys)
        labels = [self._label(table, at) for at in range(len(table.variables))]
        labels[next(iter(things), 0)] = 'x'
        if is_lone and len(things) < 2:
            labels[asked[0]] = 'value'
        names = [column.aggregate for column in table.aggregates]
        heads = {
            column: free(
                column.aggregate
                if names.count(column.aggregate) == 1
                else f'{column.aggregate} {labels[column.variable]}'
            )
            for column in table.aggregates
        }
        return list(map(free, labels)), heads

    def _label(self, table: Table, at: int) -> str:
        variable, schema = table.variables[at], self.schema
        if variable.is_value:
            return variable.period or schema.attribute_label(variable.tree.arg)
        label = schema.class_label(kind_of_variable(table, at, schema))
        if at > 0 and (not label or variable.step & ~1 in schema.mutual):
            return schema.labels[variable.step // 2]
        return label or 'thing'

    def select(
        self, table: Table, names: list[str], heads: dict[Column, str]
    ) -> list[str]:
        lines = self._body(table, names)
        keys = [names[column.variable] for column in table.keys]
        if table.best:
            key, value, is_high = table.best
            n, function = next(self.fresh_values), MAX if is_high else MIN
            best = _FUNCTIONS[function].format(names[value])
            head, tail = (
                f'{names[key]} ({best} AS {n})',
                f'GROUP BY {names[key]}',
            )
            lines += braced('', _select(head, lines, tail))
            lines.append(f'FILTER ({names[value]} = {n})')
        if not heads:
            order = self._order(table, names, heads, lines)
            return _select(f'DISTINCT {" ".join(keys)}', lines, order)
        lines = self._groups(table, names, heads, lines)
        if table.order is None:
            return lines
        # The groups are sorted outside, since a LIMIT may have its own order.
        lines = braced('', lines)
        order = self._order(table, names, heads, lines)
        return _select(
            f'DISTINCT {" ".join([*keys, *heads.values()])}', lines, order
        )

    def _order(
        self,
        table: Table,
        names: list[str],
        heads: dict[Column, str],
        lines: list[str],
    ) -> str:
        r"""Entities sort by their labels, which this adds to ``lines``."""
        if table.order is None:
            return ''
        column, is_high = table.order
        name = heads.get(column, names[column.variable])
        is_entity = not (
            column.aggregate or table.variables[column.variable].is_value
        )
        if is_entity and self.schema.graph.labels:
            entity, name = name, next(self.fresh_values)
            lines.append(f'OPTIONAL {{ {entity} rdfs:label {name} }}')
        return _ordered(name, is_high)

    def _groups(
        self,
        table: Table,
        names: list[str],
        heads: dict[Column, str],
        lines: list[str],
    ) -> list[str]:
        keys = [names[column.variable] for column in table.keys]
        order, tails = '', []
        calls = {
            column: _FUNCTIONS[column.aggregate].format(names[column.variable])
            for column in heads
        }
        if any(column.aggregate in (SUM, MEAN) for column in heads):
            counted = (names[at] for at in table.counted_variables())
            lines = _select(f'DISTINCT {" ".join(counted)}', lines)
        if keys:
            tails.append(f'GROUP BY {" ".join(keys)}')
        tests = [
            f'{calls[column]} {symbol} {value:.15g}'
            for column, limit in table.limits
            if not isinstance(limit, Extreme)
            for symbol, value in limit
        ]
        # The standard gives a row even for the mean or the maximum of nothing.
        tests += [
            f'COUNT({names[column.variable]}) > 0'
            for column in heads
            if not keys and column.aggregate in (MEAN, MIN, MAX)
        ][:1]
        if tests:
            tails.append(f'HAVING ({" && ".join(tests)})')
        for column, limit in table.limits:
            if isinstance(limit, Extreme):
                count = max(limit.places, len(self.executor.rows(table)))
                order = (
                    f'{_ordered(heads[column], limit.is_high)} LIMIT {count}'
                )
        shown = [*keys, *(f'({calls[c]} AS {n})' for c, n in heads.items())]
        return _select(' '.join(shown), lines, ' '.join([*tails, order]))

    def _body(self, table: Table, names: list[str]) -> list[str]:
        r"""The first variable's condition is left out if it is empty, and the
        variables below bind it."""
        required = (v for v in table.variables[1:] if not v.is_optional)
        is_bound = any(variable.parent == 0 for variable in required)
        is_weak = table.tree.op in (Operator.EVERYTHING, Operator.NEGATION)
        below = self._below(table, 0, names)
        if is_weak and is_bound:
            return _merged(below + self.group(table.tree, names[0], True))
        first = self.group(table.tree, names[0])
        if below and table.keys and table.aggregates and _repeats(table.tree):
            # Each repeat would be joined with all the rows of its group.
            first = braced('', _select(f'DISTINCT {names[0]}', _merged(first)))
        return _merged(first + below)

    def _below(self, table: Table, at: int, names: list[str]) -> list[str]:
        lines: list[str] = []
        children = table.children(at)
        for i in sorted(
            children, key=lambda i: table.variables[i].is_optional
        ):
            variable, x, y = table.variables[i], names[at], names[i]
            if variable.is_value:
                more = self._value(table, i, x, y)
            else:
                ends = (y, x) if variable.step % 2 else (x, y)
                name = self.relations[variable.step // 2]
                more = self.triple(ends[0], name, ends[1])
                if variable.is_mutual:
                    back = self.triple(ends[1], name, ends[0])
                    more = braced('', more) + braced('UNION ', back)
                more += self.group(variable.tree, y, True)
                more += self._below(table, i, names)
            if variable.is_optional:
                more = braced('OPTIONAL ', _merged(more))
            lines += more
        return lines

    def _value(self, table: Table, at: int, x: str, y: str) -> list[str]:
        variable = table.variables[at]
        n = next(self.fresh_values) if variable.period else y
        lines = self.valued(variable.tree, x, n)
        if variable.period:
            lines.append(
                f'BIND ({_FUNCTIONS[variable.period].format(n)} AS {y})'
            )
        if variable.also is not None:
            other, tree = next(self.fresh), having(variable.tree.arg, [])
            both = self.group(variable.also, other) + self.valued(
                tree, other, n
            )
            both = _select(f'DISTINCT {n}', _merged(both))
            lines += braced('MINUS ' if variable.is_excluded else '', both)
        return lines


def _repeats(tree: Tree) -> bool:
    r"""Whether its triples may match an entity many times."""
    if tree.op == Operator.PROJECTION:
        return tree.operands[0].op != Operator.ANCHOR
    is_junction = tree.op in (Operator.CONJUNCTION, Operator.DISJUNCTION)
    return is_junction and any(map(_repeats, tree.operands))


def _ordered(name: str, is_high: bool) -> str:
    return f'ORDER BY {"DESC" if is_high else "ASC"}({name})'


def _select(head: str, lines: list[str], tail: str = '') -> list[str]:
    return [f'SELECT {head} WHERE {{', *indented(lines), f'}} {tail}'.strip()]
