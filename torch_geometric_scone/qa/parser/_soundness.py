r"""Tells whether a finished parse makes sense."""

import itertools

from ..linking import Schema
from ._entries import EXTREME, KIND, NAME, OR
from ._partial_parse import SAME, PartialParse


def is_sound(parse: PartialParse, schema: Schema) -> bool:
    nodes = range(len(parse.nodes))
    return all(_is_sound_at(parse, at, schema) for at in nodes)


def _is_sound_at(parse: PartialParse, at: int, schema: Schema) -> bool:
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
        for step in parse.neighbours(at).values()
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
