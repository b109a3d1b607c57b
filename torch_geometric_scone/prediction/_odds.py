r"""A predictor at work on the stated facts of a graph."""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from .._products import product
from ..functional import complex_product
from ..graph import Adjacency
from ._kinds import Kinds
from ._paths import WeightedFacts
from ._predictor import (
    NORM,
    NUM_PAIR_FEATURES,
    REFINED_FROM,
    SOFTMAX,
    Predictor,
    pair_features,
)
from ._rules import LINKED, MIN_CONFIDENCE
from ._slot_tables import SlotTables

# So many stay in the cache of a CPU.
_REFINED_AT_ONCE = 2**13
# A product of a few chances stays above the denormal numbers, which are slow.
_LOWEST = -28.0
# Is added to the log-odds of a fact between the wrong kinds of entities.
_FOREIGN = -8.0


class Rows(NamedTuple):
    r"""Sources and relations, with what is known of their facts to all
    entities. A cell is a position in the flattened :math:`(S, N)` guesses.

    ``queries[i, 0]`` times a target's embedding is the model's score, and
    ``queries[i, 1]`` gives its score from the other end. ``scores`` are their
    weighted sums. ``slots`` holds the features of each row's relation at
    ``2 * place[i]``, and then those of its inverse. ``pairs`` has a row of
    zeros, and then one for each of the ``joined`` cells.
    """

    source: Tensor
    relation: Tensor
    queries: Tensor
    scores: Tensor
    slots: Tensor
    place: Tensor
    guess: Tensor
    joined: Tensor
    pairs: Tensor
    stated: Tensor


class FactOdds:
    r"""The log-odds of facts, which are the same from either end.

    A first guess for every target costs one matrix product. The network then
    refines the few whose guess is not hopeless. Rules follow ``paths``, which
    may add shared values to the facts of ``index``.
    """

    def __init__(
        self,
        predictor: Predictor,
        index: Adjacency,
        paths: WeightedFacts,
    ) -> None:
        self.predictor, self.index = predictor, index
        self.paths = paths
        self.slots = SlotTables(predictor, index)
        self._kinds = Kinds(index, predictor._narrow.cpu().numpy())
        head, relation, tail = index.leaving()
        loops, sources = (
            np.bincount(ids // 2, minlength=len(predictor._narrow))
            for ids in (relation[head == tail], index.relation)
        )
        rate = (loops + 1e-3) / (sources + 4)
        self._log_loop_rate = torch.from_numpy(np.log(rate)).float()

    @property
    def device(self) -> torch.device:
        return self.slots.device

    @torch.no_grad()
    def __call__(
        self, source: Tensor, relation: Tensor, claim: Tensor | None = None
    ) -> Tensor:
        r"""Returns log-odds of shape :math:`(S, N)`, which are the lowest
        possible for stated facts.

        A row with a ``claim`` below 1 has only that share in a sum of rows.
        It is spared its weakest rules, and fewer of its facts are refined.
        """
        rows, predictor = self.rows(source, relation, claim), self.predictor
        odds, size = rows.guess, rows.guess.size(1)
        is_refined = predictor._is_refined[relation // 2]
        floor = torch.where(is_refined, REFINED_FROM, math.inf)
        if claim is not None:
            floor = floor - 1.5 * claim.log()
        is_wanted = (odds > floor.unsqueeze(1)).view(-1)
        joined = is_wanted[rows.joined].nonzero().squeeze(1)
        is_wanted[rows.joined] = False
        others = _true_places(is_wanted)
        cells = torch.cat([rows.joined[joined], others])
        pair = torch.cat([joined + 1, torch.zeros_like(others)])

        step = _REFINED_AT_ONCE if odds.is_cpu else 2**20
        for some, own in zip(cells.split(step), pair.split(step), strict=True):
            model = [part.view(-1)[some, None] for part in (odds, rows.scores)]
            pairs = rows.pairs.index_select(0, own)
            x = torch.cat(
                [*model, self._ends(rows, some).flatten(1), pairs], 1
            )
            odds.view(-1)[some] = predictor._refined(x, relation[some // size])
        return odds.clamp_(min=_LOWEST)

    @torch.no_grad()
    def rows(
        self, source: Tensor, relation: Tensor, claim: Tensor | None = None
    ) -> Rows:
        predictor, size = self.predictor, self.index.num_nodes
        entities = predictor.model.node_emb.weight
        relations = predictor.model.rel_emb.weight
        x = entities[source]
        forward = complex_product(x, relations[relation])
        backward = complex_product(relations[relation ^ 1], x, conjugate=True)
        queries = torch.stack([forward, backward], dim=1)

        distinct, place = relation.unique(return_inverse=True)
        both = torch.stack([distinct, distinct ^ 1], dim=1).flatten()
        slots = self.slots(both.tolist())
        weights = predictor._end_weights[both // 2, predictor._side(both)]
        of_score = weights[:, SOFTMAX]
        # The weights are the key, since they change while they are fitted.
        keys = list(map(tuple, weights.tolist()))
        offset = self.slots.derived(both.tolist(), self._offset, keys)
        of_source = offset[2 * place, source] + predictor._bias[relation // 2]

        factors = of_score.view(-1, 2, 1)[place]
        scores = product((queries * factors).sum(dim=1), entities.T)
        guess = offset.index_select(0, 2 * place + 1)
        guess.add_(of_source.unsqueeze(1)).add_(scores)

        joined, signals, stated = self._joined(source, relation, claim)
        row = joined // size
        own = relation[row] // 2
        pairs = pair_features(
            signals,
            (joined - row * size == source[row]).float(),
            self._log_loop_rate.to(self.device)[own],
        )
        weights = predictor._pair_weights.index_select(0, own)
        change = (pairs[:, :NUM_PAIR_FEATURES] * weights).sum(dim=1)
        guess.view(-1).index_add_(0, joined, change)
        misfits = self._kinds.misfits(
            source.cpu().numpy(), relation.cpu().numpy()
        )
        guess.view(-1)[torch.from_numpy(misfits).to(self.device)] += _FOREIGN
        guess.view(-1)[stated] = -math.inf
        pairs = torch.nn.functional.pad(pairs, (0, 0, 1, 0))
        return Rows(
            *(source, relation, queries, scores, slots, place),
            *(guess, joined, pairs, stated),
        )

    def _offset(self, relation: int, table: Tensor) -> Tensor:
        r"""What each entity's slot adds to the log-odds of its facts."""
        side = self.predictor._side(torch.tensor(relation, device=self.device))
        weights = self.predictor._end_weights[relation // 2, side]
        of_slot = weights[NORM:].clone()
        of_slot[0] -= weights[SOFTMAX]
        is_foreign = torch.from_numpy(self._kinds.is_foreign(relation))
        return table @ of_slot + _FOREIGN * is_foreign.to(table)

    def _joined(
        self, source: Tensor, relation: Tensor, claim: Tensor | None
    ) -> tuple[Tensor, Tensor, Tensor]:
        r"""The cells that rules, links or loops join, their signals, and the
        stated cells."""
        sources, size = source.cpu().numpy(), self.index.num_nodes
        floor = MIN_CONFIDENCE / (1 if claim is None else claim.cpu().numpy())
        cells, signals, is_stated = self.predictor._rules.fire(
            self.paths, sources, relation.cpu().numpy(), floor, size
        )
        signals[:, LINKED] *= self.predictor._use_links
        loops = sources + size * np.arange(len(sources))
        loops = loops[~np.isin(loops, cells[cells == loops[cells // size]])]
        arrays = (
            np.concatenate([cells, loops]),
            np.pad(signals, ((0, len(loops)), (0, 0))),
            cells[is_stated],
        )
        joined, signals_, stated = (
            torch.from_numpy(array).to(self.device) for array in arrays
        )
        return joined, signals_, stated

    def _ends(self, rows: Rows, cells: Tensor) -> Tensor:
        r"""The features of each cell's two slots, the narrow one first."""
        size = self.index.num_nodes
        row = cells // size
        start = 2 * size * rows.place[row]
        own, other = start + rows.source[row], start + size + cells % size
        is_wide = self.predictor._side(rows.relation).bool()[row]
        ends = [own.where(~is_wide, other), own.where(is_wide, other)]
        table = rows.slots.flatten(0, 1)
        found = table.index_select(0, torch.stack(ends, dim=1).view(-1))
        return found.view(len(cells), 2, table.size(1))

    @torch.no_grad()
    def features(self, rows: Rows, cells: Tensor) -> Tensor:
        r"""The features of both ends, the narrow one first, and those of the
        pair. All of the rows must have one relation."""
        size, entities = self.index.num_nodes, self.predictor.model.node_emb
        counts = (cells // size).bincount(minlength=len(rows.source)).tolist()
        scores = torch.cat(
            [
                entities.weight.index_select(0, targets) @ query.T
                for query, targets in zip(
                    rows.queries, (cells % size).split(counts), strict=True
                )
            ]
        )
        if self.predictor._side(rows.relation[0]):
            scores = scores.flip(1)
        slots = self._ends(rows, cells)
        ends = torch.cat(
            [(scores - slots[:, :, 0]).unsqueeze(2), slots], dim=2
        )
        at = torch.zeros_like(rows.guess, dtype=torch.int32).view(-1)
        at[rows.joined] = torch.arange(1, len(rows.pairs)).to(at)
        return torch.cat([ends.flatten(1), rows.pairs[at[cells]]], dim=1)


def _true_places(mask: Tensor) -> Tensor:
    if mask.is_cpu:  # NumPy skips runs of zeros many times as fast.
        return torch.from_numpy(np.flatnonzero(mask.numpy()))
    return mask.nonzero().squeeze(1)
