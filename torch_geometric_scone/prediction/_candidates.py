r"""Chooses the targets to score on a graph that has too many."""

from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from .._log import logger
from ..graph import Adjacency
from ._predictor import Predictor
from ._rules import LINKED, TOTAL, Firings
from ._slot_tables import MAX_CACHED_SLOTS

NUM_CANDIDATES = 768
# The most candidates that rules may give a slot.
_FROM_RULES = 256
# The search for neighbours looks past at most so many stated targets.
_MAX_PASSED_OVER = 2**13
# All targets are scored below the first number of entities, and below the
# second if the tables of all relations fit in their cache.
_MAY_BE_LARGE, _IS_LARGE = 2**15, 2**18
# The index has a cell for so many entities, and is trained on some of each.
_CELL_SIZE, _TRAINED_A_CELL = 256, 40
_MAX_CELLS, _CELLS_TO_SEARCH = 2048, 32

# A predictor has one index, whichever facts it is asked beside.
_indexes: WeakKeyDictionary[Predictor, Any] = WeakKeyDictionary()


def needs_candidates(num_nodes: int, num_relations: int) -> bool:
    is_cached = num_nodes * num_relations <= MAX_CACHED_SLOTS
    return num_nodes >= (_IS_LARGE if is_cached else _MAY_BE_LARGE)


class Candidates:
    r"""A slot's candidates are the entities that its surest rules reach, the
    ``commonest`` targets of its relation, and those whose embeddings score
    highest. FAISS finds these last ones approximately."""

    def __init__(
        self, predictor: Predictor, facts: Adjacency, commonest: np.ndarray
    ) -> None:
        self.predictor, self.facts, self.commonest = (
            predictor,
            facts,
            commonest,
        )

    def __call__(
        self,
        slots: np.ndarray,
        queries: Tensor,
        firings: Firings,
        also: np.ndarray | None,
    ) -> np.ndarray:
        r"""Returns a sorted row of distinct targets for each slot, which has
        the slot's entry of ``also``."""
        model = self.predictor.model
        if self.predictor not in _indexes:
            _indexes[self.predictor] = _index_of(model.node_emb.weight)
        search, vectors = (
            _indexes[self.predictor].search,
            queries.numpy(force=True),
        )
        nearest = list(search(vectors, NUM_CANDIDATES)[1])
        unstated = np.flatnonzero(~firings.stated)
        row, target = np.divmod(firings.cell[unstated], model.num_nodes)
        merit = firings.features[unstated, TOTAL]
        merit += 1e-3 * firings.features[unstated, LINKED]
        by_row: dict[Any, Any] = pd.Series(row).groupby(row).indices
        chosen = np.empty((len(slots), NUM_CANDIDATES), np.int64)
        for at, (source, relation) in enumerate(slots):
            fired = by_row.get(at, row[:0])
            if len(fired) > _FROM_RULES:
                surest = np.argpartition(-merit[fired], _FROM_RULES)
                fired = fired[surest[:_FROM_RULES]]
            # A slot's stated targets tend to be its nearest neighbours.
            stated = self.facts.tails(source, relation)
            if len(stated) > NUM_CANDIDATES // 8:
                count = NUM_CANDIDATES + min(len(stated), _MAX_PASSED_OVER)
                (nearest[at],) = search(vectors[at, None], count)[1]
            others = np.append(self.commonest[relation], nearest[at])
            wanted: list[Any] = [
                [source if also is None else also[at], source],
                target[fired],
                others[(others >= 0) & ~np.isin(others, stated)],
                np.arange(NUM_CANDIDATES),  # The index may find too few.
            ]
            chosen[at] = pd.unique(np.concatenate(wanted))[:NUM_CANDIDATES]
        return np.sort(chosen, axis=1)


def _index_of(entities: Tensor) -> Any:
    import faiss  # Only here, since it brings its own OpenMP.

    logger.info('Indexing the entities for a search of neighbours.')
    faiss.omp_set_num_threads(torch.get_num_threads())
    rows = entities.numpy(force=True)
    cells = min(_MAX_CELLS, max(1, len(rows) // _CELL_SIZE))
    index: Any = faiss.index_factory(
        rows.shape[1], f'IVF{cells},SQ8', faiss.METRIC_INNER_PRODUCT
    )
    index.train(rows[:: max(1, len(rows) // (cells * _TRAINED_A_CELL))])
    index.add(rows)
    index.nprobe = _CELLS_TO_SEARCH
    return index
