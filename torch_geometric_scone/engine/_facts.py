r"""A relation's stated and likely facts, as arrays over all entities."""

from collections.abc import Sequence
from functools import lru_cache, partial

import numpy as np

from .._jobs import Limits
from ..prediction import (
    Probabilities,
    expected_missing,
    likeliest,
    named,
    search_priority,
    trust_warnings,
)
from ._reasoner import Step

_CACHED_RELATIONS, _CHECKED = 64, 20
# As many as `complete` lists at the most.
_MAX_LIKELY = 1_000_000


class RelationFacts:
    r"""Three functions take a relation. ``stated`` gives its sources and
    targets, ``expected_missing`` how many of its facts each source is expected
    to lack, and ``priority`` how much each is worth predicting from."""

    def __init__(self, probabilities: Probabilities) -> None:
        self.probabilities, self.graph = probabilities, probabilities.graph
        self.size = self.graph.num_nodes
        self._likely: dict[int, tuple[float, np.ndarray, np.ndarray]] = {}
        cached = lru_cache(_CACHED_RELATIONS)
        self.stated = cached(probabilities.index.edges)
        self.expected_missing = cached(
            partial(expected_missing, probabilities)
        )
        self.priority = cached(partial(search_priority, probabilities))

    def predicted(self, sources: np.ndarray, relation: int) -> np.ndarray:
        r"""Each source's probabilities for all targets, and 0 if stated."""
        if len(sources) == 0:
            return np.zeros((0, self.size), np.float32)
        slots = np.column_stack([sources, np.full(len(sources), relation)])
        table = self.probabilities.rows(slots).cpu().numpy()
        for row, source in enumerate(sources.tolist()):
            table[row, self.probabilities.index.tails(source, relation)] = 0
        return table

    def doubts(self, steps: Sequence[Step]) -> list[str]:
        r"""Where the higher probabilities should not be trusted."""
        entity, relation = self.graph.entity_id, self.graph.relation_id
        chances = {
            (entity(s['head']), relation(s['relation']), entity(s['tail'])): s[
                'score'
            ]
            for s in steps
            if s['status'] == 'predicted'
        }
        likely = [fact for fact, p in chances.items() if p > 0.5][:_CHECKED]
        rows = [
            named(self.graph, *fact) | {'probability': chances[fact]}
            for fact in likely
        ]
        found = trust_warnings(
            self.probabilities, np.array(likely, int).reshape(-1, 3), rows
        )
        return [text[0].upper() + text[1:] for text in found]

    def at_least(
        self,
        floor: float,
        relations: Sequence[int],
        entities: Sequence[int],
        limits: Limits,
    ) -> np.ndarray:
        r"""The unstated facts that reach a probability. A search over a whole
        relation can miss some, so the named entities' are added."""
        search = partial(
            likeliest,
            self.probabilities,
            top=_MAX_LIKELY,
            floor=floor,
            check_time=limits.left,
        )
        found = [np.empty((0, 3), np.int64)]
        for relation in relations:
            if self._likely.get(relation, (1.1,))[0] > floor:
                self._likely[relation] = floor, *search([relation], None)
            _, facts, chances = self._likely[relation]
            found.append(facts[chances >= floor])
            if len(facts) == _MAX_LIKELY or sum(map(len, found)) > _MAX_LIKELY:
                del self._likely[relation]
                raise ValueError(
                    f'More than {_MAX_LIKELY:,} facts have a probability of '
                    f'{floor:g}. Raise the least probability'
                )
        for entity in entities if relations else ():
            found.append(search(relations, entity)[0])
        return np.unique(np.concatenate(found), axis=0)
