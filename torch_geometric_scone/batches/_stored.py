import functools
import math
from collections.abc import Iterable

import numpy as np

from .._ragged import Ragged
from ..datasets import QueryDataset
from ..loader import whole
from ..query import (
    PATH_SHAPES,
    AnsweredQueries,
    Operator,
    check_ids,
    have_shape,
    shape_names,
    to_answered,
)
from ._settings import BatchSettings


class StoredQueries:
    r"""Epochs over the paths and over the other shapes, taken 2 : 1."""

    def __init__(
        self, dataset: QueryDataset, settings: BatchSettings, negates: bool
    ) -> None:
        if len(dataset) == 0:
            raise ValueError('There are no training queries')
        self.settings = settings
        self.answered = to_answered(whole(dataset))
        graph = dataset.graph
        self.answered.queries.check(graph.num_nodes, graph.num_relations)
        check_ids(self.answered.answers.values, graph.num_nodes, 'Entity')
        if not self.answered.answers.counts.all():
            raise ValueError('Every training query needs an answer')
        names = shape_names(self.answered.queries)
        is_path = np.logical_or.reduce([names == n for n in PATH_SHAPES])
        is_kept = negates | ~self.answered.queries.contain(Operator.NEGATION)
        if settings.shapes is not None:
            is_kept &= _are_among(names, settings.shapes)
        pools = [
            np.flatnonzero(is_kept & mask) for mask in (is_path, ~is_path)
        ]
        self.pools = [pool for pool in pools if len(pool) > 0]
        if not self.pools:
            raise ValueError('The model cannot negate, and every query does')
        self.shuffled = functools.lru_cache(maxsize=4)(self._shuffle)

    def batch(self, step: int, rank: int, world_size: int) -> AnsweredQueries:
        pool, turn = 0, step
        if len(self.pools) == 2:
            cycle, place = divmod(step, 3)
            pool, turn = (
                (1, cycle) if place == 1 else (0, 2 * cycle + place // 2)
            )
        size = self.settings.batch_size
        per_epoch = math.ceil(len(self.pools[pool]) / size)
        epoch, number = divmod(turn * world_size + rank, per_epoch)
        rows = self.shuffled(pool, epoch)[number * size :][:size]
        taken = self.answered.take(rows)
        values, ptr = taken.answers
        return taken._replace(answers=Ragged(values.astype(np.int32), ptr))

    def compact(self, num_nodes: int) -> None:
        r"""Halves the answers' memory, if nothing else holds them."""
        if num_nodes <= 2**16:
            values, ptr = self.answered.answers
            compacted = Ragged(values.astype(np.uint16), ptr)
            self.answered = self.answered._replace(answers=compacted)

    def _shuffle(self, pool: int, epoch: int) -> np.ndarray:
        rng = np.random.default_rng((self.settings.seed, epoch, pool, 2))
        return rng.permutation(self.pools[pool])


def _are_among(names: np.ndarray, shapes: Iterable[str]) -> np.ndarray:
    is_among = np.zeros(len(names), bool)
    for shape in shapes:
        has_shape = have_shape(names, shape)
        if not has_shape.any():
            raise ValueError(f'No stored training query has the shape {shape}')
        is_among |= has_shape
    return is_among
