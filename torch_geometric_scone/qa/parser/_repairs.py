r"""Rewrites a finished parse where words far apart belong together."""

from collections.abc import Iterator

from ..linking import Schema
from ._entries import NAME, NOT
from ._partial_parse import NEAR, OPEN, Node, PartialParse
from ._soundness import is_sound

# So many words may stand between two verbs that share a name.
_MAX_GAP = 3
TWO_EDGES = 'property of another edge'


def repaired(
    parse: PartialParse, schema: Schema
) -> Iterator[tuple[PartialParse, tuple[str, ...]]]:
    r"""Yields the parses that a question can mean, each with its features."""
    joined = parse = _with_shared_names(_with_last_negation(parse))
    for at in range(len(parse.nodes)) if schema.edge_parts else ():
        joined = _with_one_edge(joined, at, schema)
    options: list[tuple[PartialParse, tuple[str, ...]]] = [(joined, ())]
    options += [(parse, (TWO_EDGES,))] if joined is not parse else []
    for option, features in options:
        if is_sound(option, schema):
            yield option, features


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
    nodes, beside = list(parse.nodes), parse.neighbours(at)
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
        if has_choice or far in parse.neighbours(edge).values():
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
