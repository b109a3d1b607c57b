r"""Finds the tree that a query's relations join its variables in. The facts of
that tree can be predicted, and all else has to hold on the stated facts."""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..query import SYMMETRIC
from ..sparql import Outline, Part, Term, Triple, text_of, variables_of
from ._conditions import Condition, Piece, conditions_of, pieces_of
from ._prepared import NoPrediction, PreparedQuery

_MAX_BRANCHES, _MAX_EDGES = 8, 16


class Edge(NamedTuple):
    source: int
    relation: int
    target: int

    @property
    def inverse(self) -> 'Edge':
        return Edge(self.target, self.relation ^ 1, self.source)


class JoinTree(NamedTuple):
    r"""A node is a variable or an entity's id. The ``conditions`` repeat
    some of the ``rest``, and all of it if the pattern ``is_separable``. The
    ``stated`` edges, in both directions, are asked for their properties, which
    no predicted fact has. The ``closing`` edges make cycles of the tree."""

    nodes: list[str | int]
    edges: list[Edge]
    rest: list[Piece]
    conditions: list[Condition]
    is_separable: bool
    stated: set[Edge]
    closing: list[Edge]

    def neighbours(self, node: int) -> Iterator[Edge]:
        r"""The edges at a node, turned to leave it."""
        for edge in self.edges:
            if node in (edge.source, edge.target):
                yield edge if edge.source == node else edge.inverse


def join_trees(query: PreparedQuery) -> list[JoinTree]:
    r"""Returns one for each way to take the query's unions."""
    every = _branches(query.select.where)
    branches = list(itertools.islice(every, _MAX_BRANCHES + 1))
    if len(branches) > _MAX_BRANCHES:
        raise NoPrediction(
            f'the unions make more than {_MAX_BRANCHES} patterns'
        )
    found = [_join_tree(parts, query) for parts in branches]
    if not any(tree.edges for tree in found):
        raise NoPrediction('it has no triple of one relation between entities')
    if all(
        tree.stated.issuperset(tree.edges + tree.closing) for tree in found
    ):
        raise NoPrediction(
            'a predicted fact has no properties. Ask for those in an OPTIONAL'
        )
    return found


def _branches(parts: Sequence[Part]) -> Iterator[list[Part]]:
    def choices(part: Part) -> list[list[Part]]:
        is_plain = all(
            p.kind == 'TRIPLES' for group in part.groups for p in group
        )
        return part.groups if part.kind == 'UNION' and is_plain else [[part]]

    for chosen in itertools.product(*map(choices, parts)):
        yield list(itertools.chain.from_iterable(chosen))


def single_steps(triple: Triple, outline: Outline) -> Iterator[Triple]:
    r"""Cuts a path ``a/^b`` into triples that each go forwards."""
    subject, path, object_ = triple
    if path.op == '^':
        yield from single_steps(
            Triple(object_, path.operands[0], subject), outline
        )
    elif path.op == '/':
        joints = [[outline.variable()] for _ in path.operands[1:]]
        ends = itertools.pairwise([subject, *joints, object_])
        for step, (start, end) in zip(path.operands, ends, strict=True):
            yield from single_steps(Triple(start, step, end), outline)
    else:
        yield triple


def triple_text(triple: Triple) -> str:
    subject, path, object_ = triple
    return ' '.join(map(text_of, (subject, path.tokens, object_))) + ' .'


def _join_tree(parts: list[Part], query: PreparedQuery) -> JoinTree:
    def node(term: Term) -> str | int | None:
        if term[0].kind == 'variable':
            return term[0].text
        return query.terms.entity_id(term[0].text)

    links, rest = [], []
    bound: set[str] = set()
    # A variable that an OPTIONAL or the like saw first depends on the order.
    unsure: set[str] = set()
    for part in parts:
        if part.kind != 'TRIPLES':
            names = variables_of(part.tokens)
            if part.kind == 'LIST':
                raise NoPrediction('the pattern has a list')
            rest += pieces_of(part)
            if part.kind == 'VALUES':
                bound |= names
            elif part.kind != 'FILTER':
                unsure |= names - bound
            continue
        for triple in (
            s for t in part.triples for s in single_steps(t, query.outline)
        ):
            subject, path, object_ = triple
            names = variables_of([*subject, *path.tokens, *object_])
            relations = {} if path.op else query.terms.relation_ids
            relation = relations.get(path.tokens[0].text)
            head, tail = node(subject), node(object_)
            if relation is None or None in (head, tail) or names & unsure:
                rest.append(Piece('TRIPLES', triple_text(triple), names))
            else:
                # Both directions of a symmetric relation are one fact.
                if query.terms.graph.has_trait(relation, SYMMETRIC):
                    head, tail = sorted((head, tail), key=str)
                links.append((head, relation, tail))
            bound |= names
    nodes, edges, closing = _tree(links)
    variables = {
        name: i for i, name in enumerate(nodes) if isinstance(name, str)
    }
    quoted = {
        (
            node(subject),
            query.terms.relation_ids.get(path.tokens[0].text),
            node(object_),
        )
        for part in parts
        for subject, path, object_ in part.quoted
    }
    stated = {
        either
        for edge in edges + closing
        for source, relation, target in (edge, edge.inverse)
        if (nodes[source], relation, nodes[target]) in quoted
        or (
            query.terms.graph.has_trait(relation, SYMMETRIC)
            and (nodes[target], relation, nodes[source]) in quoted
        )
        for either in (edge, edge.inverse)
    }
    return JoinTree(
        nodes, edges, rest, *conditions_of(rest, variables), stated, closing
    )


def _tree(links: list) -> tuple[list[str | int], list[Edge], list[Edge]]:
    r"""An entity that is named twice is two nodes, where one would close a
    cycle. Returns the nodes, the tree's edges and the closing ones."""
    if len(links := list(dict.fromkeys(links))) > _MAX_EDGES:
        raise NoPrediction(f'the pattern has more than {_MAX_EDGES} relations')
    nodes: list[str | int] = []
    # For each node, a label that it shares with all that it is joined to.
    component: list[int] = []
    edges: list[Edge] = []
    closing: list[Edge] = []

    def place(name: str | int, avoided: int | None = None) -> int:
        for at, other in enumerate(nodes):
            if other == name and (
                isinstance(name, str) or component[at] != avoided
            ):
                return at
        nodes.append(name)
        component.append(len(component))
        return len(nodes) - 1

    for head, relation, tail in sorted(
        links, key=lambda link: sum(isinstance(end, int) for end in link[::2])
    ):
        if isinstance(head, int):
            head, relation, tail = tail, relation ^ 1, head
        source = place(head)
        target = place(tail, component[source])
        if component[source] == component[target]:
            if source == target:
                raise NoPrediction('a triple links a variable to itself')
            closing.append(Edge(source, relation, target))
            continue
        component[:] = [
            component[source] if label == component[target] else label
            for label in component
        ]
        edges.append(Edge(source, relation, target))
    if len(set(component)) > 1:
        raise NoPrediction('its relations are not all connected')
    return nodes, edges, closing
