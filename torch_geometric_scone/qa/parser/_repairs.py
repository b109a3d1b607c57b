r"""Rewrites a finished parse where words far apart belong together, and tells
whether it makes sense."""

import itertools
from collections.abc import Iterator

from ..linking import Schema
from ._entries import EXTREME, KIND, NAME, NOT, OR
from ._partial_parse import NEAR, OPEN, SAME, Node, PartialParse

# So many words may stand between two verbs that share a name.
_MAX_GAP = 3
TWO_EDGES = 'property of another edge'


def repaired(
    parse: PartialParse, schema: Schema
) -> Iterator[tuple[PartialParse, tuple[str, ...]]]:
    r"""Yields the parses that a question can mean, each with its features."""
    joined = parse = _with_shared_names(_with_last_negation(parse))
    nodes = range(len(parse.nodes))
    for at in nodes if schema.edge_parts else ():
        joined = _with_one_edge(joined, at, schema)
    options: list[tuple[PartialParse, tuple[str, ...]]] = [(joined, ())]
    options += [(parse, (TWO_EDGES,))] if joined is not parse else []
    for option, features in options:
        if all(_is_sound(option, at, schema) for at in nodes):
            yield option, features


def _neighbours(parse: PartialParse, at: int) -> dict[int, int]:
    r"""Returns the step from a node to each node beside it."""
    node = parse.nodes[at]
    found = {child: parse.nodes[child].step for child in parse.children(at)}
    found[node.parent] = node.step ^ 1
    return {other: step for other, step in found.items() if step >= 0}


def _is_sound(parse: PartialParse, at: int, schema: Schema) -> bool:
    node, nodes = parse.nodes[at], parse.nodes
    if at > 0 and node.step != SAME:
        reached = schema.reached(nodes[node.parent].kinds, (node.step,))
        if not reached & node.kinds:
            return False
    # "The largest town" ranks towns, and not what they lie in.
    above = parse.lineage(node.parent)
    if (
        at > 0
        and not schema.edge_ends(nodes[node.parent].kinds)
        and any(
            noun.start == extreme.end and i not in above
            for extreme in node.of_type(EXTREME)
            for i, other in enumerate(nodes)
            for noun in other.of_type(KIND)
        )
    ):
        return False
    # What is said of "suppliers and customers" must suit both.
    if not all(
        schema.starts[step] & schema.overlaps[kind]
        for kind in node.either
        for step in _neighbours(parse, at).values()
    ):
        return False
    children = [nodes[child] for child in parse.children(at)]
    # "A, B and C" means all of them or any of them, and not a mixture.
    if any(
        first.step == second.step
        and len(first.of_type(NAME)) > 1
        and second.status == NAME
        and not (first.link or second.link)
        for first, second in itertools.permutations(children, 2)
    ) and all(entry.type != OR for entry in parse.entries()):
        return False
    ranked = [child.step for child in children if child.of_type(EXTREME)]
    return len(set(ranked)) == len(ranked)


def _with_last_negation(parse: PartialParse) -> PartialParse:
    r"""In "what Ada reads and Bo doesn't", the negation follows its name."""
    nodes, at = list(parse.nodes), parse.focus
    node = nodes[at]
    if [e.type for e in parse.waiting] != [NOT] or node.status != NAME:
        return parse
    steps = [nodes[other].step for other in parse.children(node.parent)]
    if node.link or steps.count(node.step) < 2:
        return parse
    nodes[at] = node._replace(link=NOT)
    return parse._replace(nodes=tuple(nodes), waiting=())


def _with_shared_names(parse: PartialParse) -> PartialParse:
    r"""In "who wrote or directed Jaws" and in "what Ada wrote but did not
    direct", both verbs have the name."""
    nodes = list(parse.nodes)
    places = range(len(nodes) - 1)
    for at in (*places, *reversed(places)):
        first, second = nodes[at : at + 2]
        if (
            {first.status, second.status} != {OPEN, NAME}
            or first.parent != second.parent
            or not (
                first.kinds & second.kinds and first.words and second.words
            )
            or parse.children(at) + parse.children(at + 1)
        ):
            continue
        gap = second.words[0][0].start - first.words[-1][0].end
        if second.status == NAME and gap == 1:
            nodes[at] = first._replace(status=NAME, entries=second.entries)
        elif (
            first.status == NAME
            and first.entries[0].start < first.words[0][0].start
            and 0 < gap <= _MAX_GAP
        ):
            nodes[at + 1] = second._replace(status=NAME, entries=first.entries)
    return parse._replace(nodes=tuple(nodes))


def _with_one_edge(
    parse: PartialParse, at: int, schema: Schema
) -> PartialParse:
    r"""In "the products in order 7 with their quantity", the quantity most
    likely belongs to the edge that leads to that order."""
    nodes, beside = list(parse.nodes), _neighbours(parse, at)
    steps = list(beside.values())
    for other, step in beside.items():
        ends = schema.ends_of(step)
        if not ends or step & ~1 in schema.mutual:
            continue
        near, far = ends
        if (steps.count(step), steps.count(near ^ 1)) != (1, 1):
            continue
        edge = next(i for i in beside if beside[i] == near ^ 1)
        has_choice = any(nodes[i].link for i in parse.children(at))
        if has_choice or far in _neighbours(parse, edge).values():
            continue
        places = list(range(len(nodes)))
        if other == nodes[at].parent:
            nodes[edge] = nodes[edge]._replace(
                parent=other, step=far ^ 1, link=nodes[at].link
            )
            nodes[at], places[edge] = _moved(nodes[at], edge, near), at
        else:
            nodes[other] = _moved(nodes[other], edge, far)
        return parse._replace(nodes=_renumbered(nodes, places))
    return parse


def _moved(node: Node, parent: int, step: int) -> Node:
    words = tuple(word for word in node.words if word[1] != NEAR)
    return node._replace(parent=parent, step=step, link='', words=words)


def _renumbered(nodes: list[Node], places: list[int]) -> tuple[Node, ...]:
    r"""Puts parents before their children, and siblings by their places."""

    def family(at: int) -> list[int]:
        children = [i for i, node in enumerate(nodes) if node.parent == at]
        children.sort(key=places.__getitem__)
        return [at, *(i for child in children for i in family(child))]

    order = family(0)
    numbers = {old: new for new, old in enumerate(order)} | {-1: -1}
    return tuple(
        node._replace(parent=numbers[node.parent], twin=numbers[node.twin])
        for node in map(nodes.__getitem__, order)
    )
