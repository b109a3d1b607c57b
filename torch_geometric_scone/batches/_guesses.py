r"""Training queries whose answers need a fact that the graph lacks.

A model that only sees stated answers learns the missing ones as false. So a
predictor's guesses are drawn by their probabilities and added to the graph.
They play the part that held-out facts have in a test query.
"""

import functools
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from torch import Tensor

from .._ragged import Ragged
from ..graph import (
    MAX_CHANGED_ANSWERS,
    Adjacency,
    KnowledgeGraph,
    difference,
    exact_answers,
    sample_batch,
)
from ..query import AnsweredQueries
from ._settings import BatchSettings

# The share of a batch that learns from guesses, unless another is given.
GUESS_SHARE = 0.5
# One draw of guesses serves so many updates, and more on a large graph, where
# indexing it takes longer.
_UPDATES_A_DRAW, _FACTS_AN_UPDATE = 50, 5000
# So many queries are sampled for each one that is to need a guess.
_SURPLUS = 5


class Guesses(NamedTuple):
    r"""Facts that the train split does not state, and their probabilities.

    :obj:`facts` has a row of ids for each: a head, a relation and a tail.
    """

    facts: np.ndarray
    probability: np.ndarray


def checked_guesses(
    arrays: Mapping[str, Tensor | np.ndarray], graph: KnowledgeGraph
) -> Guesses:
    r"""The kernels trust the ids, which come from a file or a user."""
    facts, probability = (np.asarray(arrays[name]) for name in Guesses._fields)
    sizes = [graph.num_nodes, graph.num_relations, graph.num_nodes]
    if (
        facts.shape != (len(probability), 3)
        or not ((facts >= 0) & (facts < sizes)).all()
    ):
        raise ValueError('The guessed facts are not those of this graph')
    return Guesses(facts, probability)


class GuessedQueries:
    def __init__(
        self, graph: KnowledgeGraph, guesses: Guesses, settings: BatchSettings
    ) -> None:
        self.graph, self.guesses, self.settings = graph, guesses, settings
        self._stated = graph.adjacency('train')
        self._period = max(
            _UPDATES_A_DRAW, len(graph.facts['train']) // _FACTS_AN_UPDATE
        )
        self._completed = functools.lru_cache(maxsize=2)(self._complete)

    def batch(
        self,
        step: int,
        rng: np.random.Generator,
        max_facts: int,
        shares: Mapping[str, float],
    ) -> tuple[AnsweredQueries, Ragged]:
        r"""Returns queries with all their answers, and those to learn from."""
        size, index = (
            self.settings.batch_size,
            self._completed(step // self._period),
        )
        wanted = round(self.settings.guess_share * size)
        count = size + _SURPLUS * wanted
        drawn = sample_batch(index, count, rng, max_facts, shares)
        spare = drawn.take(np.arange(size, count))
        known = exact_answers(self._stated, spare.queries)
        new = difference(spare.answers, known, self.graph.num_nodes)
        is_hard = (new.counts > 0) & (new.counts <= MAX_CHANGED_ANSWERS)
        hard = np.flatnonzero(is_hard)[:wanted]
        plain = drawn.take(np.arange(size - len(hard)))
        return (
            AnsweredQueries.concat([spare.take(hard), plain]),
            Ragged.concat([new.take(hard), plain.answers]),
        )

    def _complete(self, draw: int) -> Adjacency:
        graph, (facts, probability) = self.graph, self.guesses
        rng = np.random.default_rng((self.settings.seed, draw, 5))
        drawn = facts[rng.random(len(facts)) < probability]
        return Adjacency.of(
            np.concatenate([graph.facts['train'], drawn]),
            graph.num_nodes,
            graph.num_relations,
        )
