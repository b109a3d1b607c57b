r"""The rule and the stated facts that speak for a predicted fact."""

from functools import cache, partial
from typing import Any

import numpy as np

from ..graph import KnowledgeGraph
from ..query._sparql._writer import spell
from ._mining import count_rule
from ._paths import NO_HOP, PathIndex, best_path
from ._rules import Rules

# A rule that holds less often than this is no reason.
_MIN_CONFIDENCE = 0.05
REASON_KEYS = ('reason', 'rule', 'confidence', 'cases', 'support')


def without_rule(reason: str) -> dict[str, Any]:
    return dict.fromkeys(REASON_KEYS) | {'reason': reason, 'support': []}


def only_embedding() -> dict[str, Any]:
    return without_rule('Only the embedding speaks for it.')


def named(
    graph: KnowledgeGraph, source: int, relation: int, target: int
) -> dict[str, Any]:
    r"""A fact's names, the right way round."""
    head, tail = (target, source) if relation % 2 else (source, target)
    return {
        'head': graph.entities[head],
        'relation': graph.relations[relation // 2],
        'tail': graph.entities[tail],
    }


class Reasons:
    r"""A rule is counted anew on ``index``, since mining saw fewer facts."""

    def __init__(
        self,
        graph: KnowledgeGraph,
        index: PathIndex,
        rules: Rules,
        narrow: np.ndarray,
    ) -> None:
        self.graph, self.index = graph, index
        self.rules, self.narrow = rules, narrow
        self._count = cache(partial(count_rule, index))

    def __call__(self, head: int, relation: int, tail: int) -> dict[str, Any]:
        if relation % 2:
            head, relation, tail = tail, relation ^ 1, head
        found = self.rules.strongest(self.index, head, relation, tail)
        if found is None:
            return only_embedding()
        padded, level = found
        counts = self._count(padded, int(self.narrow[relation // 2]))
        hits, cases = (int(count[level]) for count in counts)
        if hits < max(1, _MIN_CONFIDENCE * cases):
            return only_embedding()

        graph, body = self.graph, [hop for hop in padded if hop != NO_HOP]
        path = best_path(self.index, head, body, tail)
        rule = '/'.join(
            '^' * (hop % 2) + spell(graph.relations[hop // 2]) for hop in body
        )
        return {
            'reason': f'The rule {rule} holds in {hits:,} of {cases:,} such '
            f'cases ({100 * hits // cases}%).',
            'rule': rule,
            'confidence': hits / cases,
            'cases': cases,
            'support': [
                named(graph, *hop)
                for hop in zip(path, body, path[1:], strict=False)
            ],
        }
