r"""Writes a tree as SPARQL that reads back as the same tree."""

import itertools
import re
from collections.abc import Callable, Sequence
from urllib.parse import quote

from ..query import (
    NO_LIMIT,
    SYMBOLS,
    Attributes,
    Operator,
    Text,
    Tree,
    threshold,
)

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
    r"""Writes one query, in which ``?x`` stands for the answers."""

    def __init__(
        self, entity: Speller, relations: Sequence[str], attributes: Attributes
    ) -> None:
        self.entity, self.relations = entity, relations
        self.attributes = attributes
        self.fresh = (f'?v{i}' for i in itertools.count(1))
        self.fresh_values = (f'?n{i}' for i in itertools.count(1))

    def query(self, tree: Tree, limit: int | None) -> str:
        if tree.op in _ORDERS and limit is None:
            return '\n'.join(self.best(tree, '?x'))
        end = '}' if limit is None else f'}} LIMIT {limit}'
        lines = indented(self.group(tree, '?x'))
        return '\n'.join(['SELECT ?x WHERE {', *lines, end])

    def group(self, tree: Tree, x: str, is_bound: bool = False) -> list[str]:
        r"""The lines of a pattern that holds if ``x`` is an answer."""
        is_conjunction = tree.op == Operator.CONJUNCTION
        operands = tree.operands if is_conjunction else (tree,)
        # MINUS needs something to take from, and a path of no hops leads
        # every entity to itself.
        lines = [f'{x} a? {x} .']
        if tree.op == Operator.EVERYTHING:
            return [] if is_bound else lines
        if is_bound or operands[0].op != Operator.NEGATION:
            lines = []
        return lines + [line for t in operands for line in self.part(t, x)]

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
            triple = f'{head} {spell(self.relations[tree.arg // 2])} {tail} .'
            return [triple] + (
                [] if is_anchor else self.group(source, y, True)
            )
        if tree.op == Operator.NEGATION:
            return braced('MINUS ', self.group(tree.operands[0], x))
        if tree.op == Operator.ATTRIBUTE:
            return self.valued(tree, x, next(self.fresh_values))
        if tree.op in _ORDERS:
            return braced('', self.best(tree, x))
        return [
            line
            for i, leaf in enumerate(leaves)
            for line in braced('UNION ' if i else '', self.group(leaf, x))
        ]

    def best(self, tree: Tree, x: str) -> list[str]:
        (among, values), n = tree.operands, next(self.fresh_values)
        lines = self.valued(values, x, n) + self.group(among, x, True)
        limit = '' if tree.arg == NO_LIMIT else f' LIMIT {tree.arg}'
        end = f'}} ORDER BY {_ORDERS[tree.op]}({n}){limit}'
        return [f'SELECT DISTINCT {x} WHERE {{', *indented(lines), end]

    def valued(self, tree: Tree, x: str, n: str) -> list[str]:
        (condition,), name = tree.operands, self.attributes.names[tree.arg]
        lines = [f'{x} {spell(name)} {n} .']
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


def _literal(value: float | str | Text) -> str:
    if isinstance(value, Text):
        return value.spelled
    if not isinstance(value, str):
        return repr(value)
    kind = ('gYear', 'gYearMonth', 'date')[value[1:].count('-')]
    return f'"{value}"^^xsd:{kind}{"Time" * ("T" in value)}'


def braced(keyword: str, lines: list[str]) -> list[str]:
    if len(lines) == 1:
        return [f'{keyword}{{ {lines[0]} }}']
    return [f'{keyword}{{', *indented(lines), '}']


def indented(lines: list[str]) -> list[str]:
    return [f'  {line}' for line in lines]
