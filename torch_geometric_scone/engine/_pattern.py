r"""Finds the tree of relations in a query, whose facts can be predicted. All
else in the query has to hold on the stated facts."""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..sparql import Outline, Part, Token, Triple, text_of, variables_of
from ._conditions import Condition, Piece, conditions_of, pieces_of
from ._names import Lexicon

_MAX_BRANCHES, _MAX_EDGES = 8, 16


class NoTree(Exception):
    r"""Completes the sentence "Nothing is predicted, since"."""


class Edge(NamedTuple):
    source: int
    relation: int
    target: int


class Pattern(NamedTuple):
    r"""A node is a variable or an entity's id. The ``conditions`` repeat
    some of the ``rest``, and all of it if the pattern ``is_separable``."""

    nodes: list[str | int]
    edges: list[Edge]
    rest: list[Piece]
    conditions: list[Condition]
    is_separable: bool

    def neighbours(self, node: int) -> Iterator[Edge]:
        r"""The edges at a node, turned to leave it."""
        for source, relation, target in self.edges:
            if source == node:
                yield Edge(source, relation, target)
            elif target == node:
                yield Edge(target, relation ^ 1, source)


def patterns_of(outline: Outline, lexicon: Lexicon) -> list[Pattern]:
    r"""Returns one for each way to take the query's unions."""
    if outline.where is None:
        raise NoTree('the query has no pattern')
    branches = list(
        itertools.islice(_branches(outline.where), _MAX_BRANCHES + 1)
    )
    if len(branches) > _MAX_BRANCHES:
        raise NoTree(f'the unions make more than {_MAX_BRANCHES} patterns')
    found = [_pattern(parts, outline, lexicon) for parts in branches]
    if not any(pattern.edges for pattern in found):
        raise NoTree(
            'the pattern has no plain relation outside its other clauses'
        )
    return found


def _branches(parts: Sequence[Part]) -> Iterator[list[Part]]:
    def ways(part: Part) -> list[list[Part]]:
        is_plain = all(
            p.kind == 'TRIPLES' for group in part.groups for p in group
        )
        return part.groups if part.kind == 'UNION' and is_plain else [[part]]

    for chosen in itertools.product(*map(ways, parts)):
        yield list(itertools.chain.from_iterable(chosen))


def single_steps(triple: Triple, outline: Outline) -> Iterator[Triple]:
    r"""Cuts a path ``a/^b`` into triples that each go forwards."""
    subject, path, object_ = triple
    if any(token.key not in ('', '/', '^') for token in path):
        yield triple
        return
    is_backwards = False
    for token in path:
        is_backwards |= token.key == '^'
        if not token.key:
            end = object_ if token is path[-1] else [outline.variable()]
            ends = (end, subject) if is_backwards else (subject, end)
            yield Triple(ends[0], [token], ends[1])
            subject, is_backwards = end, False


def triple_text(triple: Triple) -> str:
    return ' '.join(text_of(tokens) for tokens in triple) + ' .'


def _pattern(parts: list[Part], outline: Outline, lexicon: Lexicon) -> Pattern:
    def node(tokens: list[Token]) -> str | int | None:
        if tokens[0].kind == 'variable':
            return tokens[0].text
        return lexicon.terms.entity_ids.get(tokens[0].text)

    links, rest = [], []
    bound: set[str] = set()
    # A variable that an OPTIONAL or the like saw first depends on the order.
    unsure: set[str] = set()
    for part in parts:
        if part.kind != 'TRIPLES':
            own = variables_of(part.tokens)
            if part.kind == 'LIST':
                raise NoTree('the pattern has a list')
            rest += pieces_of(part)
            if part.kind == 'VALUES':
                bound |= own
            elif part.kind != 'FILTER':
                unsure |= own - bound
            continue
        for triple in (
            t for own in part.triples for t in single_steps(own, outline)
        ):
            subject, path, object_ = triple
            own = variables_of([*subject, *path, *object_])
            relation = (
                lexicon.relation_ids.get(path[0].text)
                if len(path) == 1
                else None
            )
            head, tail = node(subject), node(object_)
            if None in (head, relation, tail) or own & unsure:
                rest.append(Piece('TRIPLES', triple_text(triple), own))
            else:
                links.append((head, relation, tail))
            bound |= own
    nodes, edges = _tree(links)
    variables = {
        name: i for i, name in enumerate(nodes) if isinstance(name, str)
    }
    return Pattern(nodes, edges, rest, *conditions_of(rest, variables))


def _tree(links: list) -> tuple[list[str | int], list[Edge]]:
    r"""An entity that is named twice is two nodes, where one would close a
    cycle."""
    if len(links := list(dict.fromkeys(links))) > _MAX_EDGES:
        raise NoTree(f'the pattern has more than {_MAX_EDGES} relations')
    nodes: list[str | int] = []
    part: list[int] = []
    edges = []

    def place(name: str | int, avoided: int | None = None) -> int:
        for at, own in enumerate(nodes):
            if own == name and (isinstance(name, str) or part[at] != avoided):
                return at
        nodes.append(name)
        part.append(len(part))
        return len(nodes) - 1

    for head, relation, tail in sorted(
        links, key=lambda link: sum(isinstance(end, int) for end in link[::2])
    ):
        if isinstance(head, int):
            head, relation, tail = tail, relation ^ 1, head
        source = place(head)
        target = place(tail, part[source])
        if part[source] == part[target]:
            raise NoTree('the pattern has a cycle')
        part[:] = [
            part[source] if own == part[target] else own for own in part
        ]
        edges.append(Edge(source, relation, target))
    if len(set(part)) > 1:
        raise NoTree('its relations are not all connected')
    return nodes, edges
