r"""Computes a predictor's log-odds for all targets of some slots."""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from .._products import product
from .._progress import tracked
from ..functional import complex_product
from ..graph import Adjacency
from ._paths import WeightedFacts, chunks
from ._predictor import (
    LOG_NORM,
    LOG_SOFTMAX,
    NUM_PAIR_FEATURES,
    REFINE_THRESHOLD,
    Predictor,
    fading,
    pair_features,
)
from ._ranks import as_tensors, by_slot
from ._rules import LINKED, MIN_CONFIDENCE
from ._slot_tables import SlotTables
from ._type_constraints import TypeConstraints

# The network's inputs for this many facts fit in the cache of a CPU.
_REFINED_AT_ONCE = 2**13
# This keeps a product of a few probabilities above the slow denormal numbers.
_MIN_LOG_ODDS = -28.0
# Each violated type constraint adds this to a fact's log-odds.
_TYPE_PENALTY = -8.0


class LinearOdds(NamedTuple):
    r"""The linear model's log-odds for :math:`S` slots, and their inputs."""

    source: Tensor
    relation: Tensor
    # A target's embedding times `queries[i, 0]` is the ComplEx's score, and
    # times `queries[i, 1]` it is the score from the target's end.
    queries: Tensor
    # The weighted sums of those two scores, of shape (S, N).
    scores: Tensor
    # The text model's scores, of shape (S, N, 1), or (S, N, 0) without one.
    text: Tensor
    # `slot_tables[2 * table_index[i]]` belongs to the relation of row i, and
    # the next table to its inverse.
    slot_tables: Tensor
    table_index: Tensor
    # The log-odds, of shape (S, N).
    linear: Tensor
    # The cells whose two entities are the same, or joined by a rule or a fact.
    joined: Tensor
    # Pair features: a row of zeros, and then one for each joined cell.
    pairs: Tensor
    # The cells of the stated facts.
    stated: Tensor


class FactOdds:
    r"""The log-odds of facts, which are the same from either end.

    The linear model costs one matrix product for all targets. The network
    then refines the few that pass a threshold. Rules follow ``paths``, which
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
        self._types = TypeConstraints(index, predictor.functional_direction)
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
        self,
        source: Tensor,
        relation: Tensor,
        source_weight: Tensor | None = None,
    ) -> Tensor:
        r"""Returns log-odds of shape :math:`(S, N)`, which are the lowest
        possible for stated facts.

        ``source_weight`` is each row's share in a sum of rows that the caller
        forms. To save time, a row of low weight skips its weakest rules, and
        fewer of its facts are refined.
        """
        return self.with_verdicts(source, relation, source_weight)[0]

    @torch.no_grad()
    def with_verdicts(
        self, source: Tensor, relation: Tensor, source_weight: Tensor | None
    ) -> tuple[Tensor, list[tuple[Tensor, Tensor]]]:
        r"""Also returns batches of cells, with what people's verdicts add to
        the log-odds of their probabilities."""
        predictor, changes = self.predictor, []
        rows = self.linear_odds(source, relation, source_weight)
        odds, size = rows.linear, rows.linear.size(1)
        is_refined = predictor._is_refined[relation // 2]
        floor = torch.where(
            is_refined | bool(predictor.verdicts), REFINE_THRESHOLD, math.inf
        )
        if source_weight is not None:
            floor = floor - 1.5 * source_weight.log()
        is_wanted = (odds > floor.unsqueeze(1)).view(-1)
        # Joined cells have their own row of pair features, and others row 0.
        joined = is_wanted[rows.joined].nonzero().squeeze(1)
        is_wanted[rows.joined] = False
        others = _nonzero(is_wanted)
        cells = torch.cat([rows.joined[joined], others])
        pair = torch.cat([joined + 1, torch.zeros_like(others)])

        step = _REFINED_AT_ONCE if odds.is_cpu else 2**20
        for batch, pair_rows in zip(
            cells.split(step), pair.split(step), strict=True
        ):
            x = self._inputs(rows, batch, pair_rows)
            row = batch // size
            refined = predictor._refined(x, relation[row])
            odds.view(-1)[batch] = refined.where(is_refined[row], x[:, 0])
            if predictor.verdicts is not None:
                target = source[row].where(
                    predictor._side(relation[row]).bool(), batch % size
                )
                change = predictor.verdicts(x, relation[row] // 2, target)
                changes.append((batch, change * fading(x[:, 0])))
        return odds.clamp_(min=_MIN_LOG_ODDS), changes

    @torch.no_grad()
    def linear_odds(
        self,
        source: Tensor,
        relation: Tensor,
        source_weight: Tensor | None = None,
    ) -> LinearOdds:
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
        # The weights change during a fit, so they are the key of the cache.
        keys = list(map(tuple, weights.tolist()))
        offset = self.slots.derived(both.tolist(), self._offset, keys)
        of_source = offset[2 * place, source] + predictor._bias[relation // 2]

        factors = weights[:, LOG_SOFTMAX].view(-1, 2, 1)[place]
        scores = product((queries * factors).sum(dim=1), entities.T)
        linear = offset.index_select(0, 2 * place + 1)
        linear.add_(of_source.unsqueeze(1)).add_(scores)
        text = scores.new_empty(*scores.shape, 0)
        if predictor.text is not None:
            text = predictor.text(source, relation).unsqueeze(2)
            linear.addcmul_(
                text[:, :, 0], predictor._text_weights[relation // 2]
            )

        joined, rule_features, stated = self._joined(
            source, relation, source_weight
        )
        row = joined // size
        undirected = relation[row] // 2
        pairs = pair_features(
            rule_features,
            (joined - row * size == source[row]).float(),
            self._log_loop_rate.to(self.device)[undirected],
        )
        weights = predictor._pair_weights.index_select(0, undirected)
        change = (pairs[:, :NUM_PAIR_FEATURES] * weights).sum(dim=1)
        linear.view(-1).index_add_(0, joined, change)
        violations = self._types.class_violations(
            source.cpu().numpy(), relation.cpu().numpy()
        )
        cells = torch.from_numpy(violations).to(self.device)
        linear.view(-1)[cells] += _TYPE_PENALTY
        linear.view(-1)[stated] = -math.inf
        pairs = torch.nn.functional.pad(pairs, (0, 0, 1, 0))
        return LinearOdds(
            source=source,
            relation=relation,
            queries=queries,
            scores=scores,
            text=text,
            slot_tables=slots,
            table_index=place,
            linear=linear,
            joined=joined,
            pairs=pairs,
            stated=stated,
        )

    def _inputs(
        self, rows: LinearOdds, cells: Tensor, pair_rows: Tensor
    ) -> Tensor:
        columns = [
            rows.linear.view(-1)[cells, None],
            rows.scores.view(-1)[cells, None],
            self._slot_features(rows, cells).flatten(1),
            rows.text.flatten(0, 1)[cells],
            rows.pairs.index_select(0, pair_rows),
        ]
        return torch.cat(columns, dim=1)

    @torch.no_grad()
    def inputs(self, facts: np.ndarray) -> Tensor:
        r"""What the predictor's networks read of some unstated facts."""
        size, (slots, members) = self.index.num_nodes, by_slot(facts)
        parts = []
        for chunk in tracked(chunks(len(slots), size), 'Describing facts'):
            rows, part = (
                self.linear_odds(*as_tensors(slots[chunk], self.device)),
                members.take(chunk),
            )
            row = np.repeat(np.arange(len(chunk)), part.counts)
            cells = torch.from_numpy(row * size + facts[part.values, 2]).to(
                self.device
            )
            parts.append(self._inputs(rows, cells, _pair_rows(rows, cells)))
        return torch.cat(parts)[np.argsort(members.values)]

    def _offset(self, relation: int, table: Tensor) -> Tensor:
        r"""What each entity's slot adds to the log-odds of its facts."""
        side = self.predictor._side(torch.tensor(relation, device=self.device))
        weights = self.predictor._end_weights[relation // 2, side]
        of_slot = weights[LOG_NORM:].clone()
        # A log-softmax is a score minus the slot's first feature, LOG_NORM.
        of_slot[0] -= weights[LOG_SOFTMAX]
        is_outside = torch.from_numpy(self._types.outside_domain(relation))
        return table @ of_slot + _TYPE_PENALTY * is_outside.to(table)

    def _joined(
        self, source: Tensor, relation: Tensor, source_weight: Tensor | None
    ) -> tuple[Tensor, Tensor, Tensor]:
        r"""Returns the joined cells, their rule features, and the stated
        cells."""
        sources, size = source.cpu().numpy(), self.index.num_nodes
        floor = MIN_CONFIDENCE / (
            1 if source_weight is None else source_weight.cpu().numpy()
        )
        cells, rule_features, is_stated = self.predictor._rules.fire(
            self.paths, sources, relation.cpu().numpy(), floor, size
        )
        if not self.predictor._use_links:
            rule_features[:, LINKED] = 0
        loops = sources + size * np.arange(len(sources))
        loops = loops[~np.isin(loops, cells[cells == loops[cells // size]])]
        joined = np.concatenate([cells, loops])
        rule_features = np.pad(rule_features, ((0, len(loops)), (0, 0)))
        return (
            torch.from_numpy(joined).to(self.device),
            torch.from_numpy(rule_features).to(self.device),
            torch.from_numpy(cells[is_stated]).to(self.device),
        )

    def _slot_features(self, rows: LinearOdds, cells: Tensor) -> Tensor:
        r"""The features of each cell's slots, functional direction first."""
        size = self.index.num_nodes
        row = cells // size
        start = 2 * size * rows.table_index[row]
        source, target = start + rows.source[row], start + size + cells % size
        swap = self.predictor._side(rows.relation).bool()[row]
        ends = [target.where(swap, source), source.where(swap, target)]
        table = rows.slot_tables.flatten(0, 1)
        found = table.index_select(0, torch.stack(ends, dim=1).view(-1))
        return found.view(len(cells), 2, table.size(1))

    @torch.no_grad()
    def features(self, rows: LinearOdds, cells: Tensor) -> Tensor:
        r"""The features of both ends, functional direction first, and those
        of the text and the pair. The cells must be sorted, and all of one
        relation."""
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
        slots = self._slot_features(rows, cells)
        ends = torch.cat(
            [(scores - slots[:, :, 0]).unsqueeze(2), slots], dim=2
        )
        return torch.cat(
            [
                ends.flatten(1),
                rows.text.flatten(0, 1)[cells],
                rows.pairs[_pair_rows(rows, cells)],
            ],
            dim=1,
        )


def _pair_rows(rows: LinearOdds, cells: Tensor) -> Tensor:
    r"""Each cell's row among the pair features."""
    places = torch.zeros_like(rows.linear, dtype=torch.int32).view(-1)
    places[rows.joined] = torch.arange(1, len(rows.pairs)).to(places)
    return places[cells]


def _nonzero(mask: Tensor) -> Tensor:
    if mask.is_cpu:  # NumPy skips runs of zeros many times as fast.
        return torch.from_numpy(np.flatnonzero(mask.numpy()))
    return mask.nonzero().squeeze(1)
