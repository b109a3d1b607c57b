r"""Writes a tree as SPARQL that reads back as the same tree."""

import itertools
import re
from collections.abc import Callable
from urllib.parse import quote

from .._arrays import Operator
from .._tree import Tree

# Letters that SPARQL admits in a prefixed name.
_PLAIN = re.compile(
    '[0-9A-Za-z_\xc0-\xd6\xd8-\xf6\xf8-\u02ff\u0370-\u037d\u037f-\u1fff'
    '\u3001-\ud7ff]+'
)
_IN_IRI = re.compile(r'[^ <>"{}|^`\\]+')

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


def write_sparql(
    tree: Tree, entity: Speller, relation: Speller, limit: int | None
) -> str:
    lines = ['SELECT ?x WHERE {', *_indented(pattern(tree, entity, relation))]
    return '\n'.join([*lines, '}' if limit is None else f'}} LIMIT {limit}'])


def pattern(tree: Tree, entity: Speller, relation: Speller) -> list[str]:
    r"""Returns the lines of a pattern that holds if ``?x`` is an answer."""
    fresh = (f'?v{i}' for i in itertools.count(1))

    def group(tree: Tree, x: str, is_bound: bool = False) -> list[str]:
        is_conjunction = tree.op == Operator.CONJUNCTION
        operands = tree.operands if is_conjunction else (tree,)
        # MINUS needs something to take from, and a path of no hops leads
        # every entity to itself.
        lines = [f'{x} a? {x} .']
        if tree.op == Operator.EVERYTHING:
            return [] if is_bound else lines
        if is_bound or operands[0].op != Operator.NEGATION:
            lines = []
        return lines + [line for each in operands for line in part(each, x)]

    def part(tree: Tree, x: str) -> list[str]:
        leaves = tree.operands if tree.op == Operator.DISJUNCTION else [tree]
        if all(leaf.op == Operator.ANCHOR for leaf in leaves):
            names = ' '.join(entity(leaf.arg) for leaf in leaves)
            return [f'VALUES {x} {{ {names} }}']
        if tree.op == Operator.PROJECTION:
            (source,) = tree.operands
            is_anchor = source.op == Operator.ANCHOR
            y = entity(source.arg) if is_anchor else next(fresh)
            head, tail = (x, y) if tree.arg % 2 else (y, x)
            triple = f'{head} {relation(tree.arg // 2)} {tail} .'
            return [triple, *([] if is_anchor else group(source, y, True))]
        if tree.op == Operator.NEGATION:
            return _braced('MINUS ', group(tree.operands[0], x))
        return [
            line
            for i, leaf in enumerate(leaves)
            for line in _braced('UNION ' if i else '', group(leaf, x))
        ]

    return group(tree, '?x')


def _braced(keyword: str, lines: list[str]) -> list[str]:
    if len(lines) == 1:
        return [f'{keyword}{{ {lines[0]} }}']
    return [f'{keyword}{{', *_indented(lines), '}']


def _indented(lines: list[str]) -> list[str]:
    return [f'  {line}' for line in lines]
