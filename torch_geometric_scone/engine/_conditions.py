r"""Finds what a query demands of each node of its tree alone, so that the
search for missing facts looks only where a row can come of them."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

from ..sparql import Part, Token, text_of, variables_of

_BINDERS = ('TRIPLES', 'VALUES')


class Piece(NamedTuple):
    r"""A part of the query beside the tree."""

    kind: str
    text: str
    variables: set[str]


class Condition(NamedTuple):
    r"""A pattern that a node must match. Unless it ``binds`` the node, it only
    filters."""

    node: int
    text: str
    binds: bool


def pieces_of(part: Part) -> list[Piece]:
    r"""A FILTER gives a piece for each side of an ``&&``."""
    tokens = part.tokens
    if part.kind == 'FILTER' and tokens[1].key == '(':
        return [
            Piece('FILTER', f'FILTER({text_of(own)}\n)', variables_of(own))
            for own in _conjuncts(tokens[2:-1])
        ]
    is_partial = any(token.key == 'UNDEF' for token in tokens)
    kind = 'UNDEF' if is_partial and part.kind == 'VALUES' else part.kind
    return [Piece(kind, text_of(tokens), variables_of(tokens))]


def _conjuncts(tokens: list[Token]) -> Iterator[list[Token]]:
    steps = ((t.key in ('(', '{')) - (t.key in (')', '}')) for t in tokens)
    outer = [
        at for at, depth in enumerate(itertools.accumulate(steps)) if not depth
    ]
    cuts = [at for at in outer if tokens[at].key == '&&']
    if any(tokens[at].key == '||' for at in outer):
        yield tokens
    elif tokens[0].key == '(' and len(outer) == 1:
        yield from _conjuncts(tokens[1:-1])
    elif not cuts:
        yield tokens
    else:
        for start, end in itertools.pairwise([-1, *cuts, len(tokens)]):
            yield from _conjuncts(tokens[start + 1 : end])


def conditions_of(
    rest: list[Piece], nodes: dict[str, int]
) -> tuple[list[Condition], bool]:
    r"""Also returns whether the conditions are all that ``rest`` demands."""
    tests = [piece for piece in rest if piece.kind in ('FILTER', 'MINUS')]
    others = [piece for piece in rest if piece not in tests]
    visible = set(nodes).union(*(piece.variables for piece in others))
    found, uses = [], [0] * len(rest)
    for name, node in nodes.items():
        own, bound = _hanging_from(name, others, set(nodes))
        binds = any(piece.kind in _BINDERS for piece in own)
        for piece in tests:
            shared = piece.variables & visible
            if shared and shared <= (
                bound if piece.kind == 'FILTER' else {name}
            ):
                own.append(piece)
        if own:
            found.append(
                Condition(node, '\n'.join(p.text for p in own), binds)
            )
        for at, piece in enumerate(rest):
            uses[at] += piece in own
    return found, all(count == 1 for count in uses)


def _hanging_from(
    name: str, pieces: list[Piece], nodes: set[str]
) -> tuple[list[Piece], set[str]]:
    r"""The required pieces that a node reaches without passing another, and
    the variables that they always bind."""
    own, bound, reached = [], {name}, {name}
    left = [piece for piece in pieces if piece.kind in (*_BINDERS, 'UNION')]
    while near := [piece for piece in left if piece.variables & reached]:
        left = [piece for piece in left if piece not in near]
        for piece in near:
            is_alone = piece.variables & nodes <= {name}
            if is_alone or piece.kind == 'VALUES':
                own.append(piece)
            if is_alone:
                reached |= piece.variables
                bound |= piece.variables if piece.kind in _BINDERS else set()
    return own, bound
