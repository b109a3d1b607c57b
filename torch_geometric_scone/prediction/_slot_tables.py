r"""Describes slots as the ends of facts: any slots, or all of a relation."""

import numpy as np
import torch
from torch import Tensor

from .._threads import on_threads
from ..graph import Adjacency
from ._kinds import EntityKinds
from ._predictor import (
    LOG_MISSING,
    LOG_NORM,
    LOG_STATED,
    NUM_END_FEATURES,
    Predictor,
)
from ._slots import LOG_COUNT, slot_features
from ._softmax_sums import commonest_targets, softmax_terms

# This column follows the end features, and marks a slot outside the domain.
IS_OUTSIDE = NUM_END_FEATURES - LOG_NORM
MAX_CACHED_SLOTS = 2**25
_NUM_COMMONEST = 96
# The features of this many slots stay in the cache of a CPU, and a thread
# gets several such parts at a time.
_SLOTS_A_PART, _PARTS_AT_ONCE = 2**13, 32


def missing_counts(table: Tensor) -> Tensor:
    r"""How many facts each slot of a table is expected to lack."""
    return table[..., LOG_MISSING - LOG_NORM].exp()


def are_empty(table: Tensor) -> Tensor:
    return table[..., LOG_STATED - LOG_NORM] == 0


def slots_of(entities: np.ndarray, relations: np.ndarray) -> np.ndarray:
    r"""All pairs of an entity and a relation, by relation."""
    return np.column_stack(
        [
            np.tile(entities, len(relations)),
            np.repeat(relations, len(entities)),
        ]
    )


class SlotTables:
    r"""A table has a row for each of some slots, with the end features from
    ``LOG_NORM`` on and then ``IS_OUTSIDE``. ``commonest`` has the targets that
    each relation leads to most often."""

    def __init__(self, predictor: Predictor, index: Adjacency) -> None:
        self.predictor, self.index = predictor, index
        model = predictor.model
        self.kinds = EntityKinds.of(index, model.num_relations)
        self.commonest = commonest_targets(
            index, model.num_relations, min(_NUM_COMMONEST, index.num_nodes)
        )
        self._weights = [
            table.weight.numpy(force=True)
            for table in (model.node_emb, model.rel_emb)
        ]
        self._log_degree = np.log1p(index.degree, dtype=np.float32)
        self._cached: dict[int, Tensor] = {}

    @property
    def device(self) -> torch.device:
        return self.predictor._bias.device

    @torch.no_grad()
    def __call__(self, slots: np.ndarray) -> Tensor:
        def describe(part: np.ndarray) -> tuple[np.ndarray, ...]:
            terms = softmax_terms(
                self.index, *self._weights, self.commonest, part
            )
            return *slot_features(self.index, self.kinds, part), terms

        tables = []
        for parts in _in_parts(slots):
            described = on_threads(describe, parts)
            for part, arrays in zip(parts, described, strict=True):
                x, is_outside, terms, log_degree = (
                    torch.from_numpy(array).to(self.device)
                    for array in (*arrays, self._log_degree[part[:, 0]])
                )
                norm = terms.logsumexp(dim=1)
                columns = [
                    norm,
                    (terms[:, 0] - norm).exp(),
                    self._log_missing(x, part),
                    x[:, LOG_COUNT],
                    log_degree,
                    is_outside.float(),
                ]
                tables.append(torch.stack(columns, dim=1))
        return torch.cat(tables)

    def of_relations(self, relations: list[int]) -> Tensor:
        r"""Stacks the tables of all slots of some relations, which are kept
        for the next call."""
        size, cached = self.index.num_nodes, dict(self._cached)
        if new := [r for r in relations if r not in cached]:
            tables = self(slots_of(np.arange(size), np.array(new)))
            cached.update(zip(new, tables.split(size), strict=True))
        # It is replaced whole, since a server's threads share it.
        kept = max(2, MAX_CACHED_SLOTS // size)
        self._cached = dict(list(cached.items())[-kept:])
        return torch.stack([cached[r].to(self.device) for r in relations])

    @torch.no_grad()
    def expected_missing(self, slots: np.ndarray) -> np.ndarray:
        r"""How many facts each slot would have lacked during the fit."""

        def describe(part: np.ndarray) -> Tensor:
            x, _ = slot_features(self.index, self.kinds, part)
            return torch.from_numpy(x)

        logs = [
            self._log_missing(x.to(self.device), part)
            for parts in _in_parts(slots)
            for part, x in zip(parts, on_threads(describe, parts), strict=True)
        ]
        return torch.cat(logs).exp().cpu().numpy()

    def _log_missing(self, x: Tensor, slots: np.ndarray) -> Tensor:
        relation = torch.tensor(slots[:, 1]).to(self.device)
        return self.predictor._log_expected_missing(x, relation)


def _in_parts(slots: np.ndarray) -> list[list[np.ndarray]]:
    slots = np.ascontiguousarray(slots, np.int64)
    parts = np.split(slots, range(_SLOTS_A_PART, len(slots), _SLOTS_A_PART))
    starts = range(0, len(parts), _PARTS_AT_ONCE)
    return [parts[start : start + _PARTS_AT_ONCE] for start in starts]
