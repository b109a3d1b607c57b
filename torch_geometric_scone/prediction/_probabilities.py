import math

import numpy as np
import torch
from torch import Tensor

from ..graph import KnowledgeGraph
from ._odds import FactOdds
from ._paths import PathIndex, chunks
from ._predictor import Predictor, check_missing
from ._ranks import by_slot
from ._reasons import Reasons

# What is predicted never looks as sure as what is stated.
_SUREST = 0.99


class Probabilities:
    r"""A predictor's probabilities for what a graph does not state by the
    end of ``split``, if the whole graph lacks the share ``missing``."""

    def __init__(
        self,
        predictor: Predictor,
        graph: KnowledgeGraph,
        split: str = 'test',
        missing: float | None = None,
    ) -> None:
        missing = predictor.missing if missing is None else missing
        check_missing(missing)
        model = predictor.model
        sizes = graph.num_nodes, graph.num_relations
        if (model.num_nodes, model.num_relations) != sizes:
            raise ValueError(f'{predictor} is not a predictor of {graph}')
        self.predictor, self.graph, self.missing = predictor, graph, missing
        self.index = PathIndex.of(graph._index(split))
        self.odds = FactOdds(predictor, self.index)
        narrow = predictor._narrow.cpu().numpy()
        self.reason = Reasons(graph, self.index, predictor._rules, narrow)

        total = sum(map(len, graph.facts.values()))
        read = len(self.index.tail) / 2 / total

        def unread(share: float) -> float:
            r"""True facts that are not read, for each that the graph has."""
            return 1 / (1 - share) - read

        gap = unread(predictor.missing) * (1 - predictor.missing)
        self._shift = math.log(gap / predictor._fitted_gap)
        # The graph looks the same however much it lacks, so more missing
        # facts raise every probability in proportion.
        self._factor = unread(missing) / unread(predictor.missing)

    def __call__(
        self, source: Tensor, relation: Tensor, claim: Tensor | None = None
    ) -> Tensor:
        r"""Returns the probabilities of the facts from each source to every
        entity, and next to zero for stated ones. ``claim`` is as in
        :class:`FactOdds`."""
        odds = self.odds(source, relation, claim)
        chance = odds.add_(self._shift).sigmoid_()
        if self._factor > 1:
            chance /= 1 + (self._factor - 1) * chance
        return chance.mul_(_SUREST * self._factor)

    def of(self, facts: np.ndarray) -> np.ndarray:
        r"""The probabilities of facts, which are 1 for stated ones."""
        narrow = self.reason.narrow[facts[:, 1] // 2]
        is_wide = (facts[:, 1] != narrow)[:, None]
        facts = np.where(is_wide, facts[:, ::-1] ^ [0, 1, 0], facts)
        slots, members = by_slot(facts)
        chances = np.empty(len(facts))
        for rows in chunks(len(slots), self.index.num_nodes):
            own = members.take(rows)
            row = np.repeat(np.arange(len(rows)), own.counts)
            table = self.rows(slots[rows]).cpu().numpy()
            chances[own.values] = table[row, facts[own.values, 2]]
        return np.where(self.index.are_stated(facts), 1.0, chances)

    def rows(self, slots: np.ndarray) -> Tensor:
        r"""Like a call, for rows of source and relation."""
        return self(*torch.from_numpy(slots.T.copy()).to(self.odds.device))
