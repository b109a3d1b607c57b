r"""Retraces a walk, from an answer to the facts behind it."""

import json
from typing import Any

import numpy as np

from ..query import Operator
from ..query._sparql._writer import pattern, spell
from ._walk import FuzzySet, Walker

Step = dict[str, Any]


def explain(walker: Walker, reached: FuzzySet, entity: int) -> list[Step]:
    r"""Returns the steps of an entity's best chain, anchors first. A known
    answer gets a chain of stated facts."""
    op, operands = reached.tree.op, reached.operands
    if op == Operator.PROJECTION:
        source, step = _last_hop(walker, reached, entity)
        return [*explain(walker, operands[0], source), step]
    if op == Operator.NEGATION:
        return [_absence(walker, reached, entity)]
    if op == Operator.DISJUNCTION:
        operands = [
            max(operands, key=lambda s: (s.known[entity], s.degree[entity]))
        ]
    return [step for s in operands for step in explain(walker, s, entity)]


def _last_hop(
    walker: Walker, reached: FuzzySet, entity: int
) -> tuple[int, Step]:
    (start,), relation = reached.operands, reached.tree.arg
    sources, targets = walker.edges(relation)
    stated = sources[np.flatnonzero(targets.numpy() == entity)]
    is_known = bool(reached.known[entity])
    if is_known:
        stated = stated[start.known[stated]]
    degrees = start.degree[stated]
    if is_known or (degrees >= reached.degree[entity]).any():
        source, status, score = int(stated[degrees.argmax()]), 'stated', 1.0
    else:
        assert reached.source is not None and reached.chance is not None
        source, status = int(reached.source[entity]), 'predicted'
        score = float(reached.chance[entity])

    graph = walker.graph
    head, tail = (entity, source) if relation % 2 else (source, entity)
    return source, {
        'head': graph.entities[head],
        'relation': graph.relations[relation // 2],
        'tail': graph.entities[tail],
        'status': status,
        'score': score,
    }


def _absence(walker: Walker, reached: FuzzySet, entity: int) -> Step:
    graph = walker.graph

    def readable(index: int) -> str:
        name = graph.entities[index]
        if name not in graph.labels:
            return spell(name)
        return json.dumps(graph.labels[name], ensure_ascii=False)

    lines = pattern(
        reached.operands[0].tree, readable, lambda i: spell(graph.relations[i])
    )
    return {
        'entity': graph.entities[entity],
        'pattern': ' '.join(line.strip() for line in lines).removesuffix(' .'),
        'status': 'absent',
        'score': float(reached.degree[entity]),
    }
