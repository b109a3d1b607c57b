r"""The rule and the stated facts that speak for a predicted fact."""

import itertools
from functools import cache, partial
from typing import Any

import numpy as np

from ..graph import KnowledgeGraph
from ..query import CLASS_RELATIONS, Text
from ..sparql import spell
from ._mining import count_rule
from ._paths import NO_HOP, WeightedFacts, best_path
from ._rules import PSEUDO_COUNT, Rules
from ._shared_values import MENTIONS, SharedValues

# A rule that holds less often than this is no reason.
_MIN_CONFIDENCE, _MIN_HITS = 0.05, 2
# Nor is one that does not make its target this many times as likely,
# or remove a fifth of the doubt.
_MIN_LIFT, _ENOUGH_CASES = 2, 20
_RULES_TO_COUNT, _NOTABLE = 4, 0.05
# A path is usual if this share of a relation's facts comes with it.
_USUAL_SHARE = 0.85
# Unlike a relation of the graph, this word has no colon in a rule.
_MENTIONS = 'mentions'
REASON_KEYS = ('reason', 'rule', 'confidence', 'cases', 'support')


def without_rule(reason: str) -> dict[str, Any]:
    return dict.fromkeys(REASON_KEYS) | {'reason': reason, 'support': []}


def embedding_reason(reads_text: bool = False) -> dict[str, Any]:
    if reads_text:
        return without_rule(
            'Only the embeddings of the facts and of the text or features '
            'speak for it.'
        )
    return without_rule('Only the embedding speaks for it.')


def named(
    graph: KnowledgeGraph, source: int, relation: int, target: int
) -> dict[str, Any]:
    r"""Names a fact's head, relation and tail, also if it is an inverse."""
    head, tail = (target, source) if relation % 2 else (source, target)
    return {
        'head': graph.entities[head],
        'relation': graph.relations[relation // 2],
        'tail': graph.entities[tail],
    }


class Reasons:
    r"""Explains facts by their surest rules. Each rule is counted again on
    ``paths``, since mining saw fewer facts."""

    def __init__(
        self,
        graph: KnowledgeGraph,
        paths: WeightedFacts,
        rules: Rules,
        functional_direction: np.ndarray,
        values: SharedValues | None = None,
        reads_text: bool = False,
    ) -> None:
        self._reads_text = reads_text
        self.graph, self.paths = graph, paths
        self.rules, self.functional_direction = rules, functional_direction
        self.values = values or SharedValues(graph, ())
        self._relations = graph.relations + self.values.attributes
        # That two entities have one class is no reason.
        self._through_class = {
            (2 * i, 2 * i + 1)
            for i, name in enumerate(graph.relations)
            if name in CLASS_RELATIONS
        }
        self._count = cache(partial(count_rule, paths))
        self._sources = cache(
            lambda r: np.count_nonzero(paths.facts.relation == r) or 1
        )

    def __call__(self, head: int, relation: int, tail: int) -> dict[str, Any]:
        if relation % 2:
            head, relation, tail = tail, relation ^ 1, head
        direction = int(self.functional_direction[relation // 2])
        # A rule says nothing if it merely leads to the usual target.
        index, target = self.paths.facts, head if direction % 2 else tail
        usual = len(index.tails(target, direction ^ 1)) / self._sources(
            direction
        )
        floor = max(
            _MIN_CONFIDENCE, min(_MIN_LIFT * usual, usual + (1 - usual) / 5)
        )
        fired = [
            (body, level)
            for body, level in self.rules.strongest(
                self.paths, head, relation, tail
            )
            if self._through_class.isdisjoint(itertools.pairwise(body))
        ]
        counted = [
            self._counted(*rule, direction) for rule in fired[:_RULES_TO_COUNT]
        ]
        if not counted:
            return embedding_reason(self._reads_text)
        hits, cases, words, padded = max(
            counted, key=lambda c: c[0] / (c[1] + PSEUDO_COUNT)
        )
        if cases < _ENOUGH_CASES:  # Too few to compare with the usual target.
            floor = _MIN_CONFIDENCE
        if hits < max(_MIN_HITS, floor * cases):
            return embedding_reason(self._reads_text)

        body = [hop for hop in padded if hop != NO_HOP]
        path = best_path(self.paths.facts, head, body, tail)
        rule = self._property_path(padded)
        support = [
            self._named(*hop)
            for hop in zip(path, body, path[1:], strict=False)
        ]
        quotes = [
            f' The text says "{s["quote"]}".' for s in support if 'quote' in s
        ]
        return {
            'reason': (
                f'The rule {rule} holds in {hits:,} of {cases:,} {words} '
                f'({100 * hits // cases}%).{"".join(quotes)}'
            ),
            'rule': rule,
            'confidence': hits / cases,
            'cases': cases,
            'support': support,
        }

    def _counted(
        self, body: tuple[int, ...], level: int, direction: int
    ) -> tuple[int, int, str, tuple[int, ...]]:
        r"""A body's hits and cases near a level, and words for those cases."""
        counts, near = (
            self._count(body, direction),
            slice(max(0, level - 1), level + 2),
        )
        hits, cases = (
            int(counts.hits[near].sum()),
            int(counts.cases[near].sum()),
        )
        words = 'sampled cases' if counts.is_sampled else 'cases'
        # Strength is only mentioned where it makes a difference.
        overall = counts.hits.sum() / max(1, counts.cases.sum())
        if abs(hits - overall * cases) > _NOTABLE * cases:
            return (
                hits,
                cases,
                f'{words} with paths of about this strength',
                body,
            )
        return int(counts.hits.sum()), int(counts.cases.sum()), words, body

    def against(self, head: int, relation: int, tail: int) -> dict[str, Any]:
        r"""Names a path that nearly all such facts have, and this one not."""
        direction = int(self.functional_direction[relation // 2])
        for body in self.rules.not_firing(self.paths, head, relation, tail):
            share = self._count(body, direction).coverage
            is_telling = self._through_class.isdisjoint(
                itertools.pairwise(body)
            )
            if is_telling and share >= _USUAL_SHARE:
                return without_rule(
                    f'{int(100 * share)}% of such facts come with the path '
                    f'{self._property_path(body)}, and this one does not.'
                )
        return without_rule(
            'It is unlike the other such facts, but no rule speaks against it.'
        )

    def _named(
        self, source: int, relation: int, target: int
    ) -> dict[str, Any]:
        r"""Like :func:`named`, but the fact may end in a shared value. That
        is quoted, so that it cannot be taken for an entity."""
        graph = self.graph
        if relation < graph.num_relations:
            return named(graph, source, relation, target)
        if self._relations[relation // 2] == MENTIONS:
            ends = (target, source) if relation % 2 else (source, target)
            head, tail = (graph.entities[end] for end in ends)
            words = self.values.mentions.quote(*ends)
            return {
                'head': head,
                'relation': _MENTIONS,
                'tail': tail,
                'quote': words,
            }
        entity, value = sorted((source, target))
        return {
            'head': graph.entities[entity],
            'relation': self._relations[relation // 2],
            'tail': Text(self.values.texts[value - graph.num_nodes]).literal,
        }

    def _property_path(self, body: tuple[int, ...]) -> str:
        r"""Writes a body as a property path of SPARQL."""
        return '/'.join(
            ('^' if hop % 2 else '')
            + (
                spell(name)
                if (name := self._relations[hop // 2])
                else _MENTIONS
            )
            for hop in body
            if hop != NO_HOP
        )
