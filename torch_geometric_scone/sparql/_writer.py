r"""Writes a tree as SPARQL that reads back as the same tree."""

import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from urllib.parse import quote

from ..query import (
    NO_LIMIT,
    SYMBOLS,
    Named,
    Operator,
    Text,
    Tree,
    all_of,
    deciding,
    having,
    measured,
    threshold,
)
from ._terms import GraphTerms

# Letters that SPARQL admits in a prefixed name.
_PLAIN = re.compile(
    '[0-9A-Za-z_\xc0-\xd6\xd8-\xf6\xf8-\u02ff\u0370-\u037d\u037f-\u1fff'
    '\u3001-\ud7ff]+'
)
_IN_IRI = re.compile(r'[^ <>"{}|^`\\]+')
_ORDERS = {Operator.LOWEST: 'ASC', Operator.HIGHEST: 'DESC'}

Speller = Callable[[int], str]


def spell(name: str) -> str:
    r"""Returns the term for a name. No name can end its term early."""
    if name.isprintable() and _PLAIN.fullmatch(name):
        return f':{name}'
    if name.isprintable() and _IN_IRI.fullmatch(name):
        return f'<{name}>'
    return ':' + ''.join(map(_escape, name))


def _escape(letter: str) -> str:
    if letter.isprintable() and _PLAIN.fullmatch(letter):
        return letter
    return f'%{ord(letter):02X}' if letter.isascii() else quote(letter)


class Writer:
    r"""Writes one query.

    ``entity`` spells an entity's id, by default as its name. ``count`` gives
    the number of an extreme's answers. SPARQL cuts a tie at a LIMIT, so the
    LIMIT is raised to that number.
    """

    def __init__(
        self,
        terms: GraphTerms,
        entity: Speller | None = None,
        count: Callable[[Tree], int] = lambda _: 0,
    ) -> None:
        self.count = count
        self.terms, graph = terms, terms.graph
        self.entity = entity or (lambda index: spell(graph.entities[index]))
        self.relations, self.attributes = graph.relations, graph.value_index
        self.fresh: Iterator[str] = (f'?v{i}' for i in itertools.count(1))
        self.fresh_values = (f'?n{i}' for i in itertools.count(1))

    def query(
        self,
        tree: Tree,
        limit: int | None = None,
        x: str = '?x',
        value: str | None = None,
    ) -> str:
        r"""``x`` stands for the answers. With ``value``, the value that sorts
        or filters them is selected too, unless an entity can have several."""
        shown = deciding(tree) if value else None
        if shown and not self._has_one_value(measured(shown).arg):
            shown = None
        if tree.op in _ORDERS and limit is None:
            return '\n'.join(self.best(tree, x, value if shown else None))
        if shown is None or value is None:
            return self._select(x, self.group(tree, x), limit)
        operands = (
            tree.operands if tree.op == Operator.CONJUNCTION else (tree,)
        )
        others = [t for t in operands if t is not measured(shown)]
        if len(others) == len(operands):  # A subquery holds the value.
            shown = having(measured(shown).arg, [])
        lines = self.valued(shown, x, value)
        lines = (
            self.group(all_of(others), x, True) + lines
            if _binds(others)
            else (lines + self.group(all_of(others), x, True))
        )
        return self._select(f'{x} {value}', lines, limit)

    def _has_one_value(self, attribute: int) -> bool:
        term = self.terms.properties[self.attributes.names[attribute]]
        is_relation = term in self.terms.relation_ids
        return not is_relation and self.attributes.is_single_valued(attribute)

    def _select(self, head: str, lines: list[str], limit: int | None) -> str:
        end = '}' if limit is None else f'}} LIMIT {limit}'
        lines = indented(self.scoped(lines))
        return '\n'.join([f'SELECT DISTINCT {head} WHERE {{', *lines, end])

    def _every_entity(self, x: str) -> list[str]:
        r"""A path of no hops leads every node to itself."""
        lines, others = [f'{x} a? {x} .'], self.terms.other_nodes
        if others is not None:
            lines.append(f'FILTER (!isLiteral({x}))')
        if others:
            lines.append(
                f'FILTER ({x} NOT IN ({", ".join(map(spell, others))}))'
            )
        return lines

    def group(self, tree: Tree, x: str, is_bound: bool = False) -> list[str]:
        r"""The lines of a pattern that holds if ``x`` is an answer."""
        is_conjunction = tree.op == Operator.CONJUNCTION
        operands = tree.operands if is_conjunction else (tree,)
        if tree.op == Operator.EVERYTHING:
            return [] if is_bound else self._every_entity(x)
        # MINUS needs something to take from.
        lines = [] if is_bound or _binds(operands) else self._every_entity(x)
        lines += [line for t in operands for line in self.part(t, x)]
        return self.scoped(lines)

    def scoped(self, lines: list[str]) -> list[str]:
        r"""A subclass may tidy the lines that share a pair of braces."""
        return lines

    def triple(self, subject: str, name: str, object_: str) -> list[str]:
        return [f'{subject} {spell(name)} {object_} .']

    def part(self, tree: Tree, x: str) -> list[str]:
        leaves = tree.operands if tree.op == Operator.DISJUNCTION else [tree]
        if all(leaf.op == Operator.ANCHOR for leaf in leaves):
            names = ' '.join(self.entity(leaf.arg) for leaf in leaves)
            return [f'VALUES {x} {{ {names} }}']
        if tree.op == Operator.PROJECTION:
            (source,) = tree.operands
            is_anchor = source.op == Operator.ANCHOR
            y = self.entity(source.arg) if is_anchor else next(self.fresh)
            head, tail = (x, y) if tree.arg % 2 else (y, x)
            triple = self.triple(head, self.relations[tree.arg // 2], tail)
            if repeats_often(source):
                inner = self._select(y, self.group(source, y), None)
                return [*braced('', inner.split('\n')), *triple]
            return triple + ([] if is_anchor else self.group(source, y, True))
        if tree.op == Operator.NEGATION:
            return braced('MINUS ', self.group(tree.operands[0], x))
        if tree.op == Operator.ATTRIBUTE:
            (test,), name = tree.operands, self.attributes.names[tree.arg]
            if test.op == Operator.EQUAL:
                value = self.attributes.readable(tree.arg, threshold(test))
                if isinstance(value, Text):  # The store then uses its index.
                    return self.triple(x, name, value.spelled)
            return self.valued(tree, x, next(self.fresh_values))
        if tree.op in _ORDERS:
            return braced('', self.best(tree, x))
        return [
            line
            for i, leaf in enumerate(leaves)
            for line in braced('UNION ' if i else '', self.group(leaf, x))
        ]

    def best(self, tree: Tree, x: str, value: str | None = None) -> list[str]:
        (among, values), n = tree.operands, value or next(self.fresh_values)
        lines = self.valued(values, x, n) + self.group(among, x, True)
        limit = (
            ''
            if tree.arg == NO_LIMIT
            else f' LIMIT {max(tree.arg, self.count(tree))}'
        )
        end = f'}} ORDER BY {_ORDERS[tree.op]}({n}){limit}'
        head = f'{x} {value}' if value else x
        lines = indented(self.scoped(lines))
        return [f'SELECT DISTINCT {head} WHERE {{', *lines, end]

    def valued(self, tree: Tree, x: str, n: str) -> list[str]:
        (condition,), name = tree.operands, self.attributes.names[tree.arg]
        lines = self.triple(x, name, n)
        if condition.op != Operator.EVERYTHING:
            lines.append(f'FILTER {self.test(condition, tree.arg, n)}')
        return lines

    def test(self, tree: Tree, attribute: int, n: str) -> str:
        r"""A condition on the value ``n``, in brackets."""
        is_negated = tree.op == Operator.NEGATION
        leaf = tree.operands[0] if is_negated else tree
        if leaf.op in SYMBOLS:
            value = self.attributes.readable(attribute, threshold(leaf))
            is_year = isinstance(value, str) and '-' not in value[1:]
            if is_year and leaf.op == Operator.LESS:  # As all engines read it.
                n, value = f'YEAR({n})', int(str(value))
            return f'({n} {SYMBOLS[leaf.op][is_negated]} {_literal(value)})'
        parts = [self.test(each, attribute, n) for each in tree.operands]
        if is_negated:
            return f'(!{parts[0]})'
        joint = ' || ' if tree.op == Operator.DISJUNCTION else ' && '
        return f'({joint.join(parts) or f"{n} NOT IN ()"})'


def repeats_often(tree: Tree) -> bool:
    r"""Whether a pattern gives an answer once for each of many chains. A store
    follows all chains, so a further hop should start from a DISTINCT subquery.
    """
    if tree.op == Operator.PROJECTION:
        (source,) = tree.operands
        many = Operator.PROJECTION, Operator.EVERYTHING
        return any(branch.op in many for branch in _branches(source))
    return _branches(tree) != [tree] and any(
        map(repeats_often, _branches(tree))
    )


def _branches(tree: Tree) -> list[Tree]:
    if tree.op not in (Operator.CONJUNCTION, Operator.DISJUNCTION):
        return [tree]
    return [leaf for operand in tree.operands for leaf in _branches(operand)]


def _binds(operands: Sequence[Tree]) -> bool:
    return bool(operands) and operands[0].op != Operator.NEGATION


def _literal(value: float | str | Text) -> str:
    if isinstance(value, Text):
        return value.spelled
    if not isinstance(value, str):
        return repr(value)
    kind = ('gYear', 'gYearMonth', 'date')[value[1:].count('-')]
    return f'"{value}"^^xsd:{"dateTime" if "T" in value else kind}'


def braced(keyword: str, lines: list[str]) -> list[str]:
    if len(lines) == 1:
        return [f'{keyword}{{ {lines[0]} }}']
    return [f'{keyword}{{', *indented(lines), '}']


def indented(lines: list[str]) -> list[str]:
    return [f'  {line}' for line in lines]


def readable(graph: Named, entity: int) -> str:
    r"""An entity for a message: its label in quotes, or else its term."""
    name = graph.entities[entity]
    return (
        Text(graph.labels[name]).literal
        if name in graph.labels
        else spell(name)
    )
